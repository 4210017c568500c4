//! The exact behaviour of a stopping rule, over every sequence of runs.

use std::collections::VecDeque;

use crate::Runs;

/// Paths less likely than this are dropped, which is far below any figure that is printed.
const NEGLIGIBLE: f64 = 1e-16;

/// The chance that `stops` holds at some look, with a look after each of `looks` runs. The rule must
/// hold for the fewest failures, or for the most, and not in between.
pub fn chance_of_stopping(pass_rate: f64, looks: u64, stops: impl Fn(Runs) -> bool) -> f64 {
    // The chance of each count of failures from `least` on, for paths that have not stopped.
    let (mut open, mut least, mut stopped) = (VecDeque::from([1.0]), 0, 0.0);
    for runs in 1..=looks {
        open.push_back(0.0);
        let mut failed = 0.0;
        for chance in &mut open {
            (*chance, failed) = (*chance * pass_rate + failed, *chance * (1.0 - pass_rate));
        }
        let mut ends = |chance: f64, failures: u64| {
            let stops = stops(Runs::new(runs - failures, failures));
            stopped += if stops { chance } else { 0.0 };
            stops || chance < NEGLIGIBLE
        };
        while open.front().is_some_and(|&chance| ends(chance, least)) {
            open.pop_front();
            least += 1;
        }
        while open.back().is_some_and(|&chance| ends(chance, least + open.len() as u64 - 1)) {
            open.pop_back();
        }
        if open.is_empty() {
            break;
        }
    }
    stopped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Method;

    #[test]
    fn matches_a_closed_form_and_the_known_leak_of_repeated_looks() {
        let any_failure = chance_of_stopping(0.9, 10, |runs| runs.failures > 0);
        assert!((any_failure - (1.0 - 0.9_f64.powi(10))).abs() < 1e-12);
        let clears =
            |runs: Runs| Method::Wilson.interval(runs.passes, runs.total(), 0.95).lower >= 0.95;
        assert!((chance_of_stopping(0.95, 1000, clears) - 0.1322).abs() < 1e-4);
    }
}
