//! The sequential probability ratio test (Wald, 1945) between two pass rates.

use crate::Runs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Healthy,
    Broken,
    /// No answer is possible in fewer than this many further runs, so they can all be ordered now.
    Needs(u32),
}

/// Weighs the log likelihood ratio of "broken" against "healthy".
#[derive(Clone, Copy, Debug)]
pub struct Sprt {
    per_pass: f64,
    per_failure: f64,
    threshold: f64,
}

impl Sprt {
    /// Needs `0 < broken < healthy < 1`. Each wrong answer has a chance of about `error` at most.
    pub fn new(healthy_pass_rate: f64, broken_pass_rate: f64, error: f64) -> Self {
        Self {
            per_pass: (broken_pass_rate / healthy_pass_rate).ln(),
            per_failure: ((1.0 - broken_pass_rate) / (1.0 - healthy_pass_rate)).ln(),
            threshold: ((1.0 - error) / error).ln(),
        }
    }

    pub fn finding(&self, runs: Runs) -> Finding {
        let ratio = runs.passes as f64 * self.per_pass + runs.failures as f64 * self.per_failure;
        if ratio >= self.threshold {
            Finding::Broken
        } else if ratio <= -self.threshold {
            Finding::Healthy
        } else {
            let to_broken = (self.threshold - ratio) / self.per_failure;
            let to_healthy = (-self.threshold - ratio) / self.per_pass;
            Finding::Needs(to_broken.min(to_healthy).ceil() as u32)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chance_of_stopping;

    #[test]
    fn both_errors_stay_within_the_stated_rate() {
        let sprt = Sprt::new(0.95, 0.5, 0.01);
        assert!(
            chance_of_stopping(0.95, 400, |runs| sprt.finding(runs) == Finding::Broken) <= 0.0102
        );
        assert!(
            chance_of_stopping(0.5, 400, |runs| sprt.finding(runs) == Finding::Healthy) <= 0.0102
        );
    }

    #[test]
    fn asks_for_the_fewest_runs_that_could_decide() {
        let findings =
            [0, 1, 2].map(|failures| Sprt::new(0.95, 0.5, 0.01).finding(Runs::new(0, failures)));
        assert_eq!(findings, [Finding::Needs(2), Finding::Needs(1), Finding::Broken]);
    }
}
