//! `greenflag.toml`: a project's rules for reading its reports, and its policy.

use std::path::Path;

use greenflag_events::{InfraPatterns, Policy, RepeatedNames, ReportRules};
use greenflag_reports::Rules;
use serde::Deserialize;

use crate::{Problems, read_text};

#[derive(Default)]
pub struct ProjectConfig {
    /// As the file states them, and compiled.
    pub report_rules: ReportRules,
    pub compiled_rules: Rules,
    pub policy: Option<Policy>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProjectFile {
    #[serde(default)]
    infra: InfraPatterns,
    #[serde(default)]
    reports: ReportsTable,
    policy: Option<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ReportsTable {
    repeated_names: RepeatedNames,
    exclude: Vec<String>,
}

impl ProjectConfig {
    pub const FILE_NAME: &str = "greenflag.toml";

    pub fn read(path: &Path) -> Result<Self, Problems> {
        Self::parse_file(path)
            .map_err(|error| Problems(vec![format!("{}: {error}", path.display())]))
    }

    fn parse_file(path: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let ProjectFile { infra, reports, policy } = toml::from_str(&read_text(path)?)?;
        policy.iter().try_for_each(Policy::validate)?;
        let report_rules =
            ReportRules { infra, repeated_names: reports.repeated_names, exclude: reports.exclude };
        Ok(Self { compiled_rules: Rules::compile(&report_rules)?, report_rules, policy })
    }
}
