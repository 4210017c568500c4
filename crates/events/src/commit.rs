//! The `commits` topic.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{name, names, optional_name};
use crate::{Input, Invalid, Time};

const MOST_PARENTS: usize = 256;

/// One commit of a project's history. Commits may arrive in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub project: String,
    pub commit: String,
    /// The first is the branch that was merged into.
    pub parents: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

impl Input<'_> for Commit {
    fn validate(&self) -> Result<(), Invalid> {
        name("project", &self.project)?;
        name("commit", &self.commit)?;
        names("parents", &self.parents, MOST_PARENTS)?;
        optional_name("author", self.author.as_deref())
    }
}
