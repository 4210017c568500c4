//! Ranks a project's flaky tests for the `flakes` topic.

use greenflag_events::{Flake, FlakeState, Flakes, limits};
use greenflag_stats::{Method, Runs};
use itertools::Itertools;

use crate::past::{Past, Sources};
use crate::reasons::fitting;

const MAX_LISTED: usize = 3000;

/// Without its id.
pub fn rank(project: &str, past: &Past, sources: &Sources) -> Flakes {
    let flaky =
        past.tracks.iter().filter(|(_, track)| track.is_quarantined || track.flaking.failures > 0);
    let flakes = flaky.map(|((test, variant), track)| {
        let runs @ Runs { failures, .. } = track.flaking;
        let interval =
            Method::Wilson.interval(failures, runs.total(), sources.rules.policy.confidence);
        Flake {
            test: test.clone(),
            variant: variant.clone(),
            state: track.state(),
            runs: runs.total(),
            failures,
            rate: runs.failure_rate(),
            interval: [interval.lower, interval.upper],
            wasted_s: track.wasted_s,
            clusters: track.flaking_clusters(),
            runs_to_leave: track
                .is_quarantined
                .then(|| sources.certifying.saturating_sub(track.clean_streak)),
        }
    });
    let by_rate = |a: &Flake, b: &Flake| b.interval[0].total_cmp(&a.interval[0]);
    // Those that are only watched give up their room first.
    let mut tests = flakes
        .sorted_by(by_rate)
        .sorted_by_key(|flake| flake.state == FlakeState::Watched)
        .collect_vec();
    let quarantined = tests.iter().filter(|flake| flake.runs_to_leave.is_some()).count();
    let omitted = tests.drain(fitting(&tests, MAX_LISTED, limits::RECORD_BYTES - 10_000)..).count();
    tests.sort_by(by_rate);
    Flakes {
        project: project.to_owned(),
        build: past.builds().next_back().map(str::to_owned),
        builds: past.builds().count(),
        quarantined,
        tests,
        omitted,
        ..Flakes::default()
    }
}
