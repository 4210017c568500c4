//! What every format is read into.

use greenflag_events::{Digest, Outcome, Time};
use greenflag_triage::Excerpt;
use serde::{Deserialize, Serialize};

/// One leaf test of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub variant: Option<String>,
    pub bench: Option<String>,
    pub at: Option<Time>,
    /// The attempts before the last, oldest first.
    pub earlier: Vec<Attempt>,
    pub last: Attempt,
    /// It stands for a suite or a parent, which is reported only when it fails by itself.
    pub is_container: bool,
    /// It failed, and the report repeats its name without saying whether that is a retry.
    pub has_ambiguous_name: bool,
    /// The [`hash_loose_name`] of each other name under which another layout may list it.
    pub(crate) aliases: Vec<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub outcome: Outcome,
    /// Why it failed or was skipped.
    pub message: String,
    /// Failure text and captured output. Empty unless it failed.
    pub log: String,
    pub duration_s: Option<f64>,
}

impl Attempt {
    pub(crate) fn new(outcome: Outcome) -> Self {
        Self { outcome, message: String::new(), log: String::new(), duration_s: None }
    }

    pub(crate) fn with(
        outcome: Outcome,
        message: impl Into<String>,
        log: impl Into<String>,
    ) -> Self {
        Self { outcome, message: message.into(), log: log.into(), duration_s: None }
    }

    /// A `status` that is not a known outcome is `infra`, never a pass.
    pub(crate) fn from_status(status: &str) -> Self {
        match crate::spelling::outcome(status) {
            Some(Outcome::Infra) | None => Self::from_unknown_status(status),
            Some(outcome) => Self::new(outcome),
        }
    }

    pub(crate) fn from_unknown_status(status: &str) -> Self {
        Self::with(Outcome::Infra, format!("the report marks it {status:?}"), "")
    }

    /// Keeps the current message if `message` is empty.
    pub(crate) fn set_message(&mut self, message: String) {
        if !message.is_empty() {
            self.message = message;
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Fail | Outcome::Infra)
    }
}

impl Case {
    pub(crate) fn new(name: String, last: Attempt) -> Self {
        Self {
            name,
            variant: None,
            bench: None,
            at: None,
            earlier: Vec::new(),
            last,
            is_container: false,
            has_ambiguous_name: false,
            aliases: Vec::new(),
        }
    }

    /// Identifies the name on the variant.
    pub(crate) fn get_key(&self) -> Digest {
        Digest::of(&self.name).and(self.variant.as_deref().unwrap_or_default())
    }

    pub(crate) fn add_alias(&mut self, name: &str) {
        self.aliases.push(hash_loose_name(name));
    }

    /// Makes it the stand-in for a `kind` of container, such as a suite.
    pub(crate) fn standing_for(self, kind: &str) -> Self {
        Self { name: qualified(&self.name, " ", &format!("[{kind}]")), is_container: true, ..self }
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.earlier.iter().chain([&self.last])
    }
}

/// The parts that are not blank, a line apart, cut to the size of a log.
pub(crate) fn log_of<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut log = Excerpt::default();
    parts
        .into_iter()
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .for_each(|part| log.push_line(part));
    log.finish()
}

/// "parent.child", leaving out a part that is empty.
pub(crate) fn qualified(parent: &str, separator: &str, child: &str) -> String {
    [parent, if parent.is_empty() || child.is_empty() { "" } else { separator }, child].concat()
}

/// Hashes `name` without its punctuation and spaces, since layouts join its parts with different separators.
pub(crate) fn hash_loose_name(name: &str) -> Digest {
    let is_kept = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    Digest::of(name.bytes().filter(is_kept).collect::<Vec<u8>>())
}

/// `name` under `class`, unless it starts with `class` already.
pub(crate) fn qualify_once(class: &str, name: &str) -> String {
    let repeats_class = name
        .strip_prefix(class)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':', ' ']));
    if repeats_class { name.to_owned() } else { qualified(class, ".", name) }
}

pub(crate) fn copy_nonempty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
