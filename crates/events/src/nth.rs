//! "2/5": one of a known number of shards or parts.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits;

/// `I/N`, counting from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct Nth {
    pub count: u32,
    pub index: u32,
}

impl FromStr for Nth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(index, count)| {
                Some(Nth { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
            })
            .filter(|nth| (1..=nth.count).contains(&nth.index) && nth.count <= limits::PARTS)
            .ok_or_else(|| {
                format!("{text:?} is not I/N with I from 1 to N, and N at most {}", limits::PARTS)
            })
    }
}

impl TryFrom<String> for Nth {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Nth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl From<Nth> for String {
    fn from(nth: Nth) -> String {
        nth.to_string()
    }
}
