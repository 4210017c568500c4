//! What a case's results teach about its next run.

use greenflag_events::{Job, Outcome};
use serde::{Deserialize, Serialize};

use crate::Wish;

/// Older runs fade at about this many runs' distance.
const MEMORY: u32 = 8;
/// A case that has never run is likelier to fail than one that always passes.
const VALUE_OF_NEW: f64 = 0.1;
const LEAST_VALUE: f64 = 0.002;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Estimate {
    /// On a bench of speed 1.
    duration_s: f64,
    timed_runs: u32,
    failure_rate: f64,
    runs: u32,
}

impl Estimate {
    /// Only passes are timed, since a failure may end at once or at its timeout.
    pub fn learn(&mut self, outcome: Outcome, duration_s: Option<f64>, speed: f64) {
        let blend = |mean: &mut f64, count: &mut u32, value: f64| {
            *count = MEMORY.min(*count + 1);
            *mean += (value - *mean) / f64::from(*count);
        };
        if let Outcome::Pass | Outcome::Fail = outcome {
            blend(&mut self.failure_rate, &mut self.runs, f64::from(outcome == Outcome::Fail));
        }
        if let Some(duration_s) =
            duration_s.filter(|&seconds| outcome == Outcome::Pass && seconds < 1e7)
        {
            blend(&mut self.duration_s, &mut self.timed_runs, duration_s * speed);
        }
    }

    pub fn wish<'a>(&self, job: &'a Job, avoid: &'a [String]) -> Wish<'a> {
        Wish {
            job,
            priority: job.case.priority,
            duration_s: if self.timed_runs == 0 { job.case.duration_s } else { self.duration_s },
            value: if self.runs == 0 { VALUE_OF_NEW } else { self.failure_rate + LEAST_VALUE },
            avoid,
        }
    }
}
