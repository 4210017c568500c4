//! A project's rules for reading its reports, compiled.

use greenflag_events::text::fits;
use greenflag_events::{RepeatedNames, ReportRules};

use crate::ReportFile;
use crate::infra::InfraRules;

#[derive(Default)]
pub struct Rules {
    pub(crate) infra: InfraRules,
    pub(crate) repeated_names: RepeatedNames,
    /// Each pattern as written, and below any directory.
    exclude_patterns: Vec<String>,
}

impl Rules {
    pub fn compile(rules: &ReportRules) -> Result<Self, regex::Error> {
        let patterns =
            rules.exclude.iter().flat_map(|pattern| [pattern.clone(), format!("*/{pattern}")]);
        Ok(Self {
            infra: InfraRules::compile(&rules.infra)?,
            repeated_names: rules.repeated_names,
            exclude_patterns: patterns.collect(),
        })
    }

    pub(crate) fn is_excluded(&self, file: &ReportFile) -> bool {
        self.exclude_patterns.iter().any(|pattern| fits(pattern, &file.name))
    }
}
