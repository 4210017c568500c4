//! What a series of trials adds up to.

use std::collections::BTreeMap;
use std::time::Duration;

use greenflag_events::Outcome;
use greenflag_stats::{Boundary, Method, Runs};
use greenflag_triage::{Masks, Origin, Rules, Sketch};
use itertools::Itertools;
use serde::Serialize;

use super::MethodName;
use super::launch::Trial;
use crate::triage::{Cluster, Failure, Failures};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Certificate {
    Certified,
    Flaky,
    Inconclusive,
}

#[derive(Serialize)]
pub struct Rate {
    pub trials: u64,
    pub passes: u64,
    pub failures: u64,
    /// Of failure, like the intervals.
    pub rate: f64,
    pub wilson_ci: [f64; 2],
    /// By the chosen method.
    pub interval: [f64; 2],
}

#[derive(Serialize)]
pub struct TestRate {
    pub test: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub variant: String,
    #[serde(flatten)]
    pub rate: Rate,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub rate: Rate,
    pub confidence: f64,
    pub method: MethodName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Certificate>,
    pub target_rate: f64,
    /// The clean runs that would certify the target.
    pub runs_needed: u64,
    pub mean_duration_s: f64,
    /// How many trials failed for each reason.
    pub reasons: BTreeMap<String, u64>,
    /// Their members are the trials' numbers.
    pub clusters: Vec<Cluster>,
    /// From the reports, the flakiest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestRate>,
    /// The trials that failed without a report that names a test. The rates in `tests` leave them out.
    pub unexplained: u64,
    #[serde(rename = "interrupted")]
    pub is_interrupted: bool,
    /// The build that holds the trials in a project's history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_as: Option<String>,
}

#[derive(Default)]
pub struct Tally {
    pub runs: Runs,
    pub unexplained: u64,
    duration: Duration,
    reasons: BTreeMap<String, u64>,
    failures: Failures,
    tests: BTreeMap<(String, String), Runs>,
}

impl Tally {
    pub fn add(&mut self, trial: Trial) {
        self.runs += Runs::one(trial.failure.is_none());
        self.duration += trial.duration;
        self.unexplained += u64::from(trial.is_unexplained());
        if let Some((why, output)) = trial.failure {
            let sketch = Sketch::of(&output, Origin::default(), &Masks::default());
            *self.reasons.entry(why.clone()).or_default() += 1;
            let id = trial.number.to_string();
            self.failures.add(Failure {
                project: String::new(),
                id,
                test: why,
                variant: String::new(),
                sketch,
            });
        }
        for case in trial.cases.into_iter().flatten() {
            let ran = case.attempts().filter(|attempt| attempt.outcome != Outcome::Skip);
            let runs =
                ran.fold(Runs::default(), |sum, attempt| sum + Runs::one(!attempt.has_failed()));
            if runs.total() > 0 {
                *self.tests.entry((case.name, case.variant.unwrap_or_default())).or_default() +=
                    runs;
            }
        }
    }

    pub fn summary(
        self,
        method: MethodName,
        confidence: f64,
        target_rate: f64,
        target: &Boundary,
    ) -> Summary {
        let rate = |runs: Runs| {
            let [wilson_ci, interval] = [Method::Wilson, method.into()]
                .map(|method| method.interval(runs.failures, runs.total(), confidence))
                .map(|interval| [interval.lower, interval.upper]);
            let Runs { passes, failures } = runs;
            Rate {
                trials: runs.total(),
                passes,
                failures,
                rate: runs.failure_rate(),
                wilson_ci,
                interval,
            }
        };
        let tests = self.tests.into_iter().map(|((test, variant), runs)| TestRate {
            test,
            variant,
            rate: rate(runs),
        });
        Summary {
            rate: rate(self.runs),
            confidence,
            method,
            verdict: None,
            target_rate,
            runs_needed: target.passes_needed(self.runs),
            mean_duration_s: self.duration.as_secs_f64() / self.runs.total().max(1) as f64,
            reasons: self.reasons,
            clusters: self.failures.into_clusters(Rules::default()),
            tests: tests.sorted_by(|a, b| b.rate.rate.total_cmp(&a.rate.rate)).collect(),
            unexplained: self.unexplained,
            is_interrupted: false,
            recorded_as: None,
        }
    }
}
