//! Which of a name's results are runs of one test. A pass of a namesake, in a file that was sent with
//! the failure, in another shard or from another job, is another case and excuses nothing.

use std::collections::BTreeSet;

use greenflag_events::{Digest, Outcome, Time, UploadJob};
use greenflag_stats::Runs;
use itertools::{Itertools, iproduct};

use crate::declaration::{Accepted, Declaration};
use crate::footprint::Sighting;
use crate::summary::{Attempts, Trouble};
use crate::tally::Kept;
use crate::upload_jobs::is_same_job;
use crate::upload_times::UploadTimes;

/// Whether the passes of one upload are of the same case as the trouble in another. `None` holds the
/// results that came from no report.
fn is_same_case(
    passed: Option<&Accepted>,
    troubled: Option<&Accepted>,
    has_failed: bool,
    all_jobs: &[UploadJob],
    upload_times: &UploadTimes,
) -> bool {
    let (Some(passed), Some(troubled)) = (passed, troubled) else { return true };
    let is_same_shard = passed.shard.zip(troubled.shard).is_none_or(|(one, other)| one == other);
    let times = passed.sent_at.first().zip(troubled.sent_at.last());
    let is_later =
        !has_failed || times.is_some_and(|(&pass, &failure)| upload_times.is_later(pass, failure));
    let is_from_same_job = passed.jobs.is_empty()
        || troubled.jobs.is_empty()
        || iproduct!(&passed.jobs, &troubled.jobs).any(|(&one, &other)| {
            is_same_job(one.min(other), one.max(other), all_jobs.iter().copied())
        });
    is_same_shard
        && is_from_same_job
        && passed.sent_at.is_disjoint(&troubled.sent_at)
        && (is_later || !passed.files.is_disjoint(&troubled.files))
}

/// The test's runs, or `None` if its only trouble was a bench that gave no answer and later did.
/// A sighting with no runs is of a test that never got an answer.
pub fn sighting(
    trouble: &Trouble,
    declaration: &Declaration,
    superseded: &BTreeSet<Digest>,
) -> Option<Sighting> {
    let accepted = |upload: &Option<Digest>| declaration.uploads.get(upload.as_ref()?);
    let uploads = trouble.by_upload.keys().filter_map(accepted);
    let all_jobs = uploads.flat_map(|upload| &upload.jobs).copied().collect_vec();
    let is_replaced = |upload: &Option<Digest>, attempts: &Attempts| {
        attempts.is_container && upload.is_some_and(|upload| superseded.contains(&upload))
    };
    let never_passed = |(upload, attempts): &(&Option<Digest>, &Attempts)| {
        let counts = attempts.counts;
        let mut passing = trouble.by_upload.iter().filter(|(_, other)| other.counts.passes > 0);
        counts.passes == 0
            && counts.failures + counts.infra > 0
            && !is_replaced(upload, attempts)
            && !passing.any(|(other, _)| {
                is_same_case(
                    accepted(other),
                    accepted(upload),
                    counts.failures > 0,
                    &all_jobs,
                    &declaration.upload_times,
                )
            })
    };
    let alone =
        trouble.by_upload.iter().filter(never_passed).map(|(_, attempts)| attempts.counts.runs());
    let is_container = trouble.by_upload.values().any(|attempts| attempts.is_container);
    let runs = match alone.reduce(|sum, runs| sum + runs) {
        Some(runs) if runs.failures > 0 || trouble.counts.passes > 0 => runs,
        Some(_) => trouble.counts.runs(),
        None if trouble.counts.failures == 0 => return None,
        // A container's pass is its absence from the file that replaced its own.
        None => Runs { passes: trouble.counts.passes.max(1), ..trouble.counts.runs() },
    };

    let turns = trouble.by_upload.iter().flat_map(|(upload, attempts)| {
        let sent_at: Option<Time> =
            accepted(upload).and_then(|upload| upload.sent_at.first().copied());
        attempts.turns.iter().map(move |&(turn, passed)| ((sent_at, turn), passed))
    });
    Some(Sighting {
        runs,
        streak: find_longest_streak(turns).max(find_streak_by_arrival(&trouble.unnumbered_runs)),
        is_container,
        duration_s: trouble.duration_s,
        ..Sighting::default()
    })
}

/// From each run's position and whether it passed. Failures that share a position with a pass make no streak.
fn find_longest_streak<T: Ord>(runs: impl Iterator<Item = (T, bool)>) -> u64 {
    let runs = runs.sorted().collect_vec();
    let streaks = runs.chunk_by(|a, b| a.0 == b.0).scan(0, |streak, tied_runs| {
        let has_pass = tied_runs.iter().any(|(_, passed)| *passed);
        *streak = if has_pass { 0 } else { *streak + tied_runs.len() as u64 };
        Some(*streak)
    });
    streaks.max().unwrap_or(0)
}

/// Ids that do not end in distinct numbers, such as UUIDs, leave only the order of arrival.
fn find_streak_by_arrival(runs: &[Kept]) -> u64 {
    if runs.iter().map(|run| run.turn).all_unique() {
        return 0;
    }
    find_longest_streak(runs.iter().map(|run| (run.arrival, run.outcome == Outcome::Pass)))
}
