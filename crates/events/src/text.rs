//! Users' text: borrowed while decoding, and cut to size on character boundaries.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::pattern::{fits, is_pattern};

/// A string that borrows from its record unless it holds escapes. A bare `Cow` inside an `Option`
/// would always allocate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(Cow::Borrowed(text))
    }
}

impl From<String> for Text<'_> {
    fn from(text: String) -> Self {
        Self(Cow::Owned(text))
    }
}

/// The longest start of `text` that fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The longest end of `text` that fits in `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// "1 test", "2 tests".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A test as people name it: "brake/abs on rev_c".
pub fn test_on_variant(test: &str, variant: &str) -> String {
    if variant.is_empty() { test.to_owned() } else { format!("{test} on {variant}") }
}

/// The first ten digits of a full hash, and any other name whole.
pub fn short_commit(commit: &str) -> &str {
    let is_hash = commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hash { &commit[..10] } else { commit }
}

/// Shorter ones than git prints could be revision numbers.
pub fn is_abbreviation(short: &str, hash: &str) -> bool {
    short.len() >= 7 && short_commit(hash) != hash && short != hash && hash.starts_with(short)
}

/// Rounded down, so that only certainty reads as 100%.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", (1000.0 * share + 1e-9).floor() / 10.0)
}
