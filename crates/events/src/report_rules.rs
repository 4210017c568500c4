//! A project's rules for reading its reports, as `greenflag.toml` states them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::require;
use crate::{Invalid, to_json};

/// Every assignment of the project carries the rules.
const MAX_RULES_BYTES: usize = 16_000;

/// How a project's reports are read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReportRules {
    pub infra: InfraPatterns,
    pub repeated_names: RepeatedNames,
    /// Patterns of the files that are not read. `*` stands for any text.
    pub exclude: Vec<String>,
}

/// The messages that turn a failure into `infra`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InfraPatterns {
    /// Regular expressions, matched without regard to case.
    pub messages: Vec<String>,
    /// Whether the built-in patterns apply too.
    pub defaults: bool,
}

impl Default for InfraPatterns {
    fn default() -> Self {
        Self { messages: Vec::new(), defaults: true }
    }
}

/// What cases of one name in one report are, where the report does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RepeatedNames {
    /// Different tests.
    #[default]
    Distinct,
    /// Attempts of one test.
    Retries,
}

impl ReportRules {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        require(
            to_json(self).len() <= MAX_RULES_BYTES,
            "report_rules: they are over the limit of 16 kB",
        )
    }
}
