//! The `results` and `logs` topics.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::decode::{long_name, name, optional_name, require};
use crate::{Digest, Input, Invalid, Text, Time, is_default};

/// Ordered from best to worst. Letter case is ignored on input.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(ascii_case_insensitive)]
pub enum Outcome {
    Pass,
    Skip,
    /// The bench gave no answer.
    Infra,
    Fail,
}

impl<'de> Deserialize<'de> for Outcome {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let word = Text::deserialize(from)?;
        word.parse()
            .map_err(|_| de::Error::unknown_variant(&word, &["pass", "fail", "skip", "infra"]))
    }
}

/// One run of one test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult<'a> {
    /// Unique in the project. A repeat counts once.
    #[serde(borrow)]
    pub id: Text<'a>,
    #[serde(borrow)]
    pub project: Text<'a>,
    #[serde(borrow)]
    pub build: Text<'a>,
    #[serde(borrow)]
    pub test: Text<'a>,
    pub outcome: Outcome,
    /// The board or configuration. A test is a name on a variant.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Text<'a>>,
    /// The physical machine.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub bench: Option<Text<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub message: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// The `id` of the assignment that this run answers.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Text<'a>>,
    /// In a race of games: how many pairs scored 0, 1/4, 1/2, 3/4 and 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pairs: Option<crate::Pairs>,
    /// The `id` of the upload, in a manifest on `builds`, that this result was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upload: Option<Digest>,
    /// It stands for a suite or a parent that failed by itself. Such a thing is never reported as passing,
    /// so a later upload of the same file without it counts as its retry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub container: bool,
    /// It failed, and its report repeats its name without saying whether that is a retry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeated_name: bool,
    /// A case in the report that an assignment wrote. The assignment's own result counts for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: bool,
    /// Old history, which announces no cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backfill: bool,
    /// The `pull_request` of its build, so that it applies before the `builds` event arrives.
    #[serde(default, deserialize_with = "crate::pull_request::deserialize_id")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::pull_request::generate_schema")]
    pub pull_request: Option<String>,
}

impl<'a> TestResult<'a> {
    /// A result with only the required fields.
    pub fn new(
        id: Text<'a>,
        project: &'a str,
        build: &'a str,
        test: &'a str,
        outcome: Outcome,
    ) -> Self {
        Self {
            id,
            project: project.into(),
            build: build.into(),
            test: test.into(),
            outcome,
            variant: None,
            commit: None,
            bench: None,
            message: None,
            attempt: None,
            duration_s: None,
            at: None,
            assignment: None,
            pairs: None,
            upload: None,
            container: false,
            repeated_name: false,
            detail: false,
            backfill: false,
            pull_request: None,
        }
    }
}

impl<'a> Input<'a> for TestResult<'a> {
    fn validate(&self) -> Result<(), Invalid> {
        name("id", &self.id)?;
        name("project", &self.project)?;
        name("build", &self.build)?;
        long_name("test", &self.test)?;
        optional_name("variant", self.variant.as_deref())?;
        optional_name("commit", self.commit.as_deref())?;
        optional_name("bench", self.bench.as_deref())?;
        optional_name("pull_request", self.pull_request.as_deref())?;
        optional_name("assignment", self.assignment.as_deref())?;
        require(
            self.pairs.iter().flatten().all(|&count| count <= u32::MAX.into()),
            "pairs: a count is too large",
        )?;
        require(
            self.duration_s.is_none_or(|seconds| seconds >= 0.0),
            "duration_s: must not be negative",
        )
    }
}

/// What one run printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Log<'a> {
    /// The `id` of the result.
    #[serde(borrow)]
    pub result: Text<'a>,
    #[serde(borrow)]
    pub project: Text<'a>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub test: Option<Text<'a>>,
    #[serde(borrow)]
    pub text: Text<'a>,
    /// Where the original is, when `text` was cut.
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub url: Option<Text<'a>>,
}

impl<'a> Input<'a> for Log<'a> {
    fn validate(&self) -> Result<(), Invalid> {
        name("result", &self.result)?;
        name("project", &self.project)
    }
}
