//! Decides whether a pass rate reaches a bar, however often it is asked. With the true rate on the
//! bar, the chance that it ever says so is at most `1 - confidence`, and likewise that it ever denies it.
//!
//! Clearing spends that error a failure at a time (after Lan and DeMets, 1983): the clean streak takes
//! what the interval's own streak costs, and each further count of failures gets a share of the rest.

use std::cell::RefCell;

use statrs::function::factorial::ln_binomial;

use crate::runs::{fewest, log_mean, with_odds_times};
use crate::{Interval, Method, Runs};

/// At low bars the interval's streak would leave nothing for builds with failures.
const MOST_SPENT_ON_STREAK: f64 = 0.7;
/// Half of the rest is spent by this many failures.
const HALF_SPENT_AT: f64 = 12.0;
/// The exact recursion is quadratic. Past this a cruder bound on the same chance takes over.
const MOST_EXACT_FAILURES: u64 = 400;
/// The worse rates that denial weighs, as multiples of the bar's odds of failure.
const WORSE_ODDS: [f64; 7] = [1.1, 1.4, 2.0, 4.0, 10.0, 50.0, 1000.0];

/// The fewest runs that clear the bar with some count of failures, and the chance of first doing so there.
#[derive(Clone, Copy)]
struct Step {
    runs: u64,
    chance: f64,
}

#[derive(Clone)]
pub struct Boundary {
    bar: f64,
    confidence: f64,
    method: Method,
    /// By count of failures, as far as they have been needed.
    steps: RefCell<Vec<Step>>,
}

impl Boundary {
    /// `bar` and `confidence` are below 1.
    pub fn new(bar: f64, confidence: f64, method: Method) -> Self {
        let bar = bar.max(1e-9);
        let chance = |runs| bar.powf(runs as f64);
        let runs = fewest(|runs| {
            chance(runs) <= MOST_SPENT_ON_STREAK * (1.0 - confidence)
                && method.interval(runs, runs, confidence).lower >= bar
        });
        Self { bar, confidence, method, steps: vec![Step { runs, chance: chance(runs) }].into() }
    }

    /// Of the pass rate. It is never on the wrong side of the bar from a decision.
    pub fn interval(&self, runs: Runs) -> Interval {
        self.method.interval(runs.passes, runs.total(), self.confidence)
    }

    /// How many passes clear the bar when nothing fails.
    pub fn streak(&self) -> u64 {
        self.steps.borrow()[0].runs
    }

    pub fn is_cleared(&self, runs: Runs) -> bool {
        let failures = runs.failures;
        if failures == 0 {
            return runs.passes >= self.streak();
        }
        // The chance of being here at all bounds the chance of first crossing here.
        let share = || self.spent_by(failures) - self.spent_by(failures - 1);
        self.interval(runs).lower >= self.bar
            && (self.chance(failures, runs.total()) <= share()
                || failures <= MOST_EXACT_FAILURES && runs.total() >= self.step(failures).runs)
    }

    /// A mixture of likelihood ratios is a martingale, so Ville's inequality covers every look.
    pub fn is_missed(&self, runs: Runs) -> bool {
        let allowed = 1.0 - self.bar;
        let worse =
            WORSE_ODDS.iter().map(|&odds| runs.log_likelihood(with_odds_times(allowed, odds)));
        log_mean(worse) - runs.log_likelihood(allowed) >= -(1.0 - self.confidence).ln()
            && self.interval(runs).upper < self.bar
    }

    /// How many further passes in a row clear the bar.
    pub fn passes_needed(&self, runs: Runs) -> u64 {
        fewest(|more| self.is_cleared(runs + Runs::new(more, 0)))
    }

    /// Of exactly `failures` in `runs`, with the true rate on the bar.
    fn chance(&self, failures: u64, runs: u64) -> f64 {
        runs.checked_sub(failures).map_or(0.0, |passes| {
            let one_order = Runs::new(passes, failures).log_likelihood(1.0 - self.bar);
            (ln_binomial(runs, failures) + one_order).exp()
        })
    }

    /// The error that may be spent on up to this many failures, beyond the streak's.
    fn spent_by(&self, failures: u64) -> f64 {
        let rest = 1.0 - self.confidence - self.bar.powf(self.streak() as f64);
        rest * failures as f64 / (failures as f64 + HALF_SPENT_AT)
    }

    fn step(&self, failures: u64) -> Step {
        loop {
            let steps = self.steps.borrow();
            if let Some(&step) = steps.get(failures as usize) {
                return step;
            }
            // To cross next, a path must stand one failure above the last step, and then only pass.
            let (failures, last) = (steps.len() as u64, steps[steps.len() - 1].runs);
            let crossed = (0..).zip(steps.iter()).map(|(earlier, step)| {
                step.chance * self.chance(failures - earlier, last - step.runs)
            });
            let standing = self.chance(failures, last) - crossed.sum::<f64>();
            let spent: f64 = steps[1..].iter().map(|step| step.chance).sum();
            let allowed = self.spent_by(failures) - spent;
            let passes = ((allowed / standing).ln() / self.bar.ln()).ceil().max(1.0);
            let step =
                Step { runs: last + passes as u64, chance: standing * self.bar.powf(passes) };
            drop(steps);
            self.steps.borrow_mut().push(step);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chance_of_stopping;

    fn boundary(bar: f64) -> Boundary {
        Boundary::new(bar, 0.95, Method::Wilson)
    }

    #[test]
    fn a_clean_streak_is_as_long_as_the_intervals() {
        assert_eq!([0.9, 0.95, 0.99].map(|bar| boundary(bar).streak()), [35, 73, 381]);
        assert_eq!(boundary(0.99).passes_needed(Runs::new(20, 0)), 361);
        assert_eq!(boundary(0.95).passes_needed(Runs::new(500, 1)), 0);
        assert_eq!(Boundary::new(0.99, 0.95, Method::ClopperPearson).streak(), 368);
    }

    #[test]
    fn on_the_bar_either_answer_stays_within_the_error() {
        for (bar, confidence) in [(0.2, 0.95), (0.5, 0.8), (0.8, 0.999), (0.95, 0.95), (0.99, 0.95)]
        {
            let boundary = Boundary::new(bar, confidence, Method::Wilson);
            let cleared = chance_of_stopping(bar, 3000, |runs| boundary.is_cleared(runs));
            let missed = chance_of_stopping(bar, 3000, |runs| boundary.is_missed(runs));
            let error = 1.0 - confidence;
            assert!((error / 2.0..=error).contains(&cleared), "{bar}: cleared {cleared}");
            assert!((error / 10.0..=error).contains(&missed), "{bar}: missed {missed}");
        }
    }

    #[test]
    fn rates_above_the_bar_clear_it_soon() {
        let boundary = boundary(0.95);
        assert!(chance_of_stopping(0.99, 300, |runs| boundary.is_cleared(runs)) >= 0.9);
        assert!(chance_of_stopping(0.97, 2000, |runs| boundary.is_cleared(runs)) >= 0.9);
    }
}
