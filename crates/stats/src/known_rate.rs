//! A sequential test of new runs against a test's history: does it fail as it used to, or far more?
//!
//! A history gives the old rate only roughly, and a point estimate would block every flaky test that had
//! been lucky. So the likelihoods are averaged over the rates that the history allows.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::runs::{fewest, log_mean, with_odds_times};
use crate::{Finding, Runs};

/// The failure rates that a test may have had, each as likely as the next before its history is read.
const RATES: [f64; 12] = [0.001, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5];
/// How many of them count as healthy for a test that is not known to be flaky.
const HEALTHY_RATES: usize = 9;
/// "Far more" is half of the time, or four times the old odds if that is more.
const WORSE_RATE: f64 = 0.5;
const WORSE_ODDS: f64 = 4.0;
/// Weighing this too lets a few straight failures decide.
const BROKEN_RATE: f64 = 0.97;
/// The likelihood ratios that decide. A night has several flakes, and each is a chance to block it wrongly.
const RATIO_TO_CLEAR: f64 = 200.0;
const RATIO_TO_BLOCK: f64 = 1000.0;
/// Where more runs can be had, a few more make a wrong block rarer still.
const RATIO_TO_STOP_RUNNING: f64 = 30_000.0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct KnownRate {
    history: Runs,
    /// How many of [`RATES`] it may have had.
    rates: usize,
}

/// Of "far more" and of "broken". Every rerun has its build judged again, which asks the same few questions.
fn log_ratios(known: KnownRate, runs: Runs) -> [f64; 2] {
    const MOST_REMEMBERED: usize = 20_000;
    thread_local!(static REMEMBERED: RefCell<FxHashMap<(KnownRate, Runs), [f64; 2]>> = RefCell::default());
    let worse = |rate| with_odds_times(rate, WORSE_ODDS).max(WORSE_RATE);
    REMEMBERED.with_borrow_mut(|remembered| {
        if remembered.len() == MOST_REMEMBERED {
            remembered.clear();
        }
        *remembered.entry((known, runs)).or_insert_with(|| {
            [known.log_ratio(runs, worse), known.log_ratio(runs, |_| BROKEN_RATE)]
        })
    })
}

impl KnownRate {
    pub fn of_healthy(history: Runs) -> Self {
        Self { history, rates: HEALTHY_RATES }
    }

    pub fn of_flaky(history: Runs) -> Self {
        Self { history, rates: RATES.len() }
    }

    fn log_likelihood(self, runs: Runs, rate_now: fn(f64) -> f64) -> f64 {
        log_mean(RATES[..self.rates].iter().map(move |&rate| {
            self.history.log_likelihood(rate) + runs.log_likelihood(rate_now(rate))
        }))
    }

    fn log_ratio(self, runs: Runs, rate_now: fn(f64) -> f64) -> f64 {
        self.log_likelihood(runs, rate_now) - self.log_likelihood(runs, |rate| rate)
    }

    /// The log likelihood ratio of "far more" against "as it used to".
    pub fn suspicion(self, runs: Runs) -> f64 {
        log_ratios(self, runs)[0]
    }

    pub fn is_kept(self, runs: Runs) -> bool {
        self.suspicion(runs) <= -RATIO_TO_CLEAR.ln()
    }

    pub fn is_exceeded(self, runs: Runs) -> bool {
        self.is_exceeded_by(RATIO_TO_BLOCK, runs)
    }

    /// For the longest streak of failures among `runs` runs, any of which could have started one.
    pub fn is_exceeded_by_streak(self, failures: u64, runs: u64) -> bool {
        self.is_exceeded_by(RATIO_TO_BLOCK * runs as f64, Runs::new(0, failures))
    }

    fn is_exceeded_by(self, ratio: f64, runs: Runs) -> bool {
        log_mean(log_ratios(self, runs).into_iter()) >= ratio.ln()
    }

    /// How many further passes in a row show that the rate is kept.
    pub fn passes_needed(self, runs: Runs) -> u64 {
        fewest(|more| self.is_kept(runs + Runs::new(more, 0)))
    }

    pub fn finding(self, runs: Runs) -> Finding {
        let is_broken = |runs| self.is_exceeded_by(RATIO_TO_STOP_RUNNING, runs);
        if is_broken(runs) {
            Finding::Broken
        } else if self.is_kept(runs) {
            Finding::Healthy
        } else {
            Finding::Needs(fewest(|more| {
                self.is_kept(runs + Runs::new(more, 0)) || is_broken(runs + Runs::new(0, more))
            }) as u32)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chance_of_stopping;

    #[test]
    fn a_test_that_fails_half_the_time_is_seldom_cleared() {
        let rates = [
            KnownRate::of_healthy(Runs::default()),
            KnownRate::of_healthy(Runs::new(90, 0)),
            KnownRate::of_flaky(Runs::new(400, 100)),
        ];
        for known in rates {
            assert!(chance_of_stopping(0.5, 200, |runs| known.is_kept(runs)) < 0.008);
        }
    }

    #[test]
    fn a_flaky_test_with_a_lucky_history_is_seldom_blocked() {
        let known = KnownRate::of_flaky(Runs::new(81, 9));
        assert!(chance_of_stopping(0.8, 200, |runs| known.is_exceeded(runs)) < 0.02);
        assert!(chance_of_stopping(0.8, 120, |runs| known.is_kept(runs)) > 0.99);
    }

    #[test]
    fn asks_for_the_fewest_runs_that_could_decide() {
        let known = KnownRate::of_healthy(Runs::new(90, 0));
        assert_eq!(known.finding(Runs::default()), Finding::Needs(3));
        assert_eq!(known.finding(Runs::new(0, 3)), Finding::Broken);
        assert_eq!(known.passes_needed(Runs::default()), 8);
        assert_eq!(known.finding(Runs::new(8, 0)), Finding::Healthy);
    }
}
