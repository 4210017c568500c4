//! What a project's stored results say of its cases.

use anyhow::{Result, ensure};
use greenflag_events::{Bench, Digest, Job, Outcome, Topic};
use greenflag_machine::case_digest;
use greenflag_planner::Estimate;
use greenflag_runtime::{Client, Cursor, Error};
use rustc_hash::FxHashMap;
use serde::Deserialize;

#[derive(Default)]
pub struct Estimates(FxHashMap<Digest, Estimate>);

/// Those of a `history` event that matter here.
#[derive(Deserialize)]
struct Columns {
    project: String,
    test: Vec<String>,
    outcome: Vec<Outcome>,
    #[serde(default)]
    variant: Vec<Option<String>>,
    #[serde(default)]
    bench: Vec<Option<String>>,
    #[serde(default)]
    duration_s: Vec<Option<f64>>,
}

impl Estimates {
    pub fn learn(project: &str, fleet: &[Bench], client: &mut dyn Client) -> Result<Self> {
        let speeds: FxHashMap<&str, f64> =
            fleet.iter().map(|bench| (bench.name.as_str(), bench.speed)).collect();
        let mut estimates = Self::default();
        client.read(Topic::History, &mut Cursor::new(), &mut |record| {
            let columns: Columns = serde_json::from_slice(record).map_err(Error::backend)?;
            let runs = columns.test.iter().zip(&columns.outcome).enumerate();
            for (row, (test, &outcome)) in runs.filter(|_| columns.project == project) {
                let [variant, bench] = [&columns.variant, &columns.bench]
                    .map(|column| column.get(row).and_then(Option::as_deref).unwrap_or_default());
                let (duration_s, speed) =
                    (columns.duration_s.get(row).copied().flatten(), speeds.get(bench).copied());
                estimates.0.entry(case_digest(test, variant)).or_default().learn(
                    outcome,
                    duration_s,
                    speed.unwrap_or(1.0),
                );
            }
            Ok(())
        })?;
        ensure!(!estimates.0.is_empty(), "project {project} has no stored results to learn from");
        Ok(estimates)
    }

    pub fn of(&self, job: &Job) -> Estimate {
        self.0.get(&case_digest(&job.case.name, &job.variant)).copied().unwrap_or_default()
    }
}
