//! A project's flaky tests.

use greenflag_events::text::{counted, test_on_variant};
use greenflag_events::{Flake, FlakeState, Flakes};

use super::{columns, duration, inert};
use crate::rates::{percent, percent_range};

fn table(tests: &[Flake]) -> String {
    let rows = tests.iter().map(|flake| {
        vec![
            percent(flake.rate),
            percent_range(flake.interval),
            format!("{}/{}", flake.failures, flake.runs),
            duration(flake.wasted_s),
            flake.state.to_string(),
            flake.runs_to_leave.map(|runs| counted(runs, "run")).unwrap_or_default(),
            inert(&test_on_variant(&flake.test, &flake.variant)),
        ]
    });
    columns(&["rate", "interval", "failed", "wasted", "state", "leaves in", "test"], rows)
}

pub fn flakes(flakes: &Flakes, most: usize) -> String {
    let (builds, count) =
        (counted(flakes.builds, "mainline build"), flakes.tests.len() + flakes.omitted);
    if count == 0 {
        return format!("No test has flaked in {builds}.");
    }
    let wasted = duration(flakes.tests.iter().map(|flake| flake.wasted_s).sum());
    let mut text = format!(
        "{}\n\n{} flaked in {builds}, which wasted {wasted}. In quarantine: {}.",
        table(&flakes.tests[..most.min(flakes.tests.len())]),
        counted(count, "test"),
        flakes.quarantined,
    );
    if flakes.tests.iter().any(|flake| flake.state == FlakeState::Proposed) {
        text += "\nAccept a proposal with `greenflag quarantine add TEST`.";
    }
    text
}

pub fn quarantine(flakes: &Flakes) -> String {
    if flakes.tests.is_empty() { "No test is in quarantine.".into() } else { table(&flakes.tests) }
}
