//! Holds each variant's pass rate to the bar. A pooled rate would let many good boards hide a bad one.

use greenflag_events::text::counted;
use greenflag_events::{Reason, ReasonKind};
use greenflag_reruns::{Health, Reading};
use greenflag_stats::{Boundary, Finding, Runs};

use crate::reasons::{on, reason, variant_name};
use crate::summary::Counts;

/// What counts towards one variant's bound.
pub struct Sample<'a> {
    pub variant: &'a str,
    pub all: Counts,
    /// Without the tests that were already in quarantine, and the failures that are waived.
    pub own: Runs,
    pub top_ups: Option<Reading>,
    /// The top-ups that it wants have been ordered.
    pub is_topping_up: bool,
}

/// The sequential test that top-ups serve.
pub fn finding(boundary: &Boundary, runs: Runs) -> Finding {
    match boundary.passes_needed(runs) {
        0 => Finding::Healthy,
        _ if boundary.is_missed(runs) => Finding::Broken,
        needed => Finding::Needs(needed.try_into().unwrap_or(u32::MAX)),
    }
}

impl Sample<'_> {
    pub fn runs(&self) -> Runs {
        self.own + self.top_ups.map(|reading| reading.runs).unwrap_or_default()
    }

    fn shortfall(&self, boundary: &Boundary, bar: f64) -> Option<Reason> {
        let (runs, variant) = (self.runs(), self.variant);
        let mut evidence =
            format!("{} of {} passed{}", runs.passes, counted(runs.total(), "run"), on(variant));
        if let left_out @ 1.. = self.all.runs().total() - self.own.total() {
            evidence += &format!(", not counting {left_out} in quarantine or waived");
        }
        let (kind, message) = match finding(boundary, runs) {
            _ if self.all.runs().total() + self.all.infra == 0 => (
                ReasonKind::Empty,
                format!("no test passed or failed on {}", variant_name(variant)),
            ),
            Finding::Healthy => return None,
            Finding::Broken => {
                let most = boundary.interval(runs).upper;
                (
                    ReasonKind::BelowBar,
                    format!(
                        "{evidence}: the pass rate is at most {most:.4}, under the bar of {bar}"
                    ),
                )
            }
            Finding::Needs(passes) => {
                let benches = match self.top_ups.map(|reading| reading.health) {
                    _ if self.is_topping_up => ". The benches are running them",
                    Some(Health::Wants(_)) | None => "",
                    Some(_) => ". The rerun budget is spent",
                };
                let needed = counted(passes, "more clean run");
                (
                    ReasonKind::TooFewRuns,
                    format!("{evidence}: {needed} would show a pass rate of {bar}{benches}"),
                )
            }
        };
        Some(reason(kind, message, None, variant))
    }
}

pub fn lower_bound(samples: &[Sample], boundary: &Boundary) -> f64 {
    samples
        .iter()
        .map(|sample| boundary.interval(sample.runs()).lower)
        .reduce(f64::min)
        .unwrap_or(0.0)
}

/// What follows from the bounds of a complete build.
pub fn reasons(samples: &[Sample], boundary: &Boundary, bar: f64) -> Vec<Reason> {
    let shortfalls: Vec<Reason> =
        samples.iter().filter_map(|sample| sample.shortfall(boundary, bar)).collect();
    if samples.is_empty() {
        vec![reason(ReasonKind::Empty, "no test passed or failed in this build".into(), None, "")]
    } else if shortfalls.is_empty() {
        let least = lower_bound(samples, boundary);
        let message =
            format!("the pass rate is at least {least:.4} on every variant, and the bar is {bar}");
        vec![reason(ReasonKind::BarCleared, message, None, "")]
    } else {
        shortfalls
    }
}
