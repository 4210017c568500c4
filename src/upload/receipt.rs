//! What an upload made of each file.

use anyhow::Result;
use greenflag_reports::{Counts, Format, Refusal, Report};
use itertools::Itertools;
use serde::Serialize;

use crate::render::inert;

const REFUSALS_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct Receipt {
    /// That of every report, or "mixed".
    pub format: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub reports: Vec<Accepted>,
    pub refused: Vec<Refused>,
    /// Files that hold no results.
    pub ignored: Vec<String>,
    /// How many of the build's records became dead letters, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_records: Option<String>,
}

#[derive(Serialize)]
pub struct Accepted {
    pub file: String,
    pub format: Format,
    #[serde(flatten)]
    pub counts: Counts,
    /// Another file that holds the same run. The counts are of what that one lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicate_of: Option<String>,
}

#[derive(Serialize)]
pub struct Refused {
    file: String,
    line: u64,
    cause: String,
}

impl Receipt {
    pub fn accept(&mut self, file: &str, report: &Report) {
        let format = report.format.to_string();
        let is_counted = report.duplicate_of.is_none() || report.results > 0;
        if is_counted && (report.format != Format::ExitCode || self.format.is_empty()) {
            let is_uniform = self.format.is_empty() || self.format == format;
            self.format = if is_uniform { format } else { "mixed".into() };
        }
        self.counts += report.counts;
        self.reports.push(Accepted {
            file: file.to_owned(),
            format: report.format,
            counts: report.counts,
            duplicate_of: report.duplicate_of.clone(),
        });
        for warning in &report.warnings {
            eprintln!("warning: {}: {}", inert(file), inert(warning));
        }
    }

    pub fn refuse(&mut self, file: &str, refusal: &Refusal) {
        self.refused.push(Refused {
            file: file.to_owned(),
            line: refusal.line,
            cause: refusal.cause.to_string(),
        });
    }

    /// Fails if any file or record was refused.
    pub fn check(&self) -> Result<()> {
        let describe = |Refused { file, line, cause }: &Refused| {
            inert(&format!("{file} was refused at line {line}: {cause}"))
        };
        let has_unknown_file =
            self.refused.iter().any(|it| it.cause.starts_with("not a test report"));
        let advice = has_unknown_file.then(|| {
            "To pass over a file that holds no results, add it to `exclude` under [reports] in greenflag.toml".to_owned()
        });
        let more = (self.refused.len() > REFUSALS_SHOWN)
            .then(|| format!("and {} more", self.refused.len() - REFUSALS_SHOWN));
        anyhow::ensure!(
            self.refused.is_empty() && self.refused_records.is_none(),
            self.refused
                .iter()
                .take(REFUSALS_SHOWN)
                .map(describe)
                .chain(more)
                .chain(advice)
                .chain(self.refused_records.as_deref().map(inert))
                .join("\n")
        );
        Ok(())
    }
}
