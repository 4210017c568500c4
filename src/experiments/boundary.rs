//! What repeated looks do to a bound. These chances are exact, over every sequence of runs.

use greenflag_stats::{Boundary, Method, Runs, chance_of_stopping};
use rayon::prelude::*;

use super::Table;

#[derive(Clone, Copy)]
enum Answer {
    Clears,
    Misses,
}

/// The bar, the true pass rate, the looks, and the answer whose chance is wanted.
const ROWS: [(f64, f64, u64, Answer); 8] = [
    (0.95, 0.95, 1000, Answer::Clears),
    (0.95, 0.95, 50_000, Answer::Clears),
    (0.99, 0.99, 50_000, Answer::Clears),
    (0.95, 0.95, 50_000, Answer::Misses),
    (0.99, 0.99, 50_000, Answer::Misses),
    (0.99, 0.995, 50_000, Answer::Misses),
    (0.95, 0.99, 300, Answer::Clears),
    (0.95, 0.97, 2000, Answer::Clears),
];

pub fn run() -> Table {
    let row = |(bar, rate, looks, answer): (f64, f64, u64, Answer)| {
        let boundary = Boundary::new(bar, 0.95, Method::Wilson);
        let chance = |stops: &dyn Fn(Runs) -> bool| chance_of_stopping(rate, looks, stops);
        let (word, ours, wilson) = match answer {
            Answer::Clears => (
                "ships",
                chance(&|runs| boundary.is_cleared(runs)),
                chance(&|runs| boundary.interval(runs).lower >= bar),
            ),
            Answer::Misses => (
                "is called flaky",
                chance(&|runs| boundary.is_missed(runs)),
                chance(&|runs| boundary.interval(runs).upper < bar),
            ),
        };
        (format!("bar {bar}: a true rate of {rate} {word} within {looks} runs"), vec![ours, wilson])
    };
    Table {
        title: "The chance of an answer, with a look after every run, at 95% confidence".into(),
        columns: vec!["event", "greenflag", "Wilson bound"],
        rows: ROWS.into_par_iter().map(row).collect(),
    }
}
