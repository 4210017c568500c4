//! pytest's reruns, teardown errors and unfinished tests, which its JUnit file does not mark.

use greenflag_events::Outcome;

use crate::case::log_of;
use crate::collector::Collector;
use crate::name_groups::{NameGroups, split_into_tests};
use crate::{Attempt, Case, Cause};

/// pytest-rerunfailures and flaky write a failed attempt as a case with no failure in it.
pub fn resolve_pytest(
    groups: NameGroups,
    header_count: Option<u64>,
    collector: &mut Collector,
) -> Result<(), Cause> {
    let name_count = groups.get_group_sizes().count() as u64;
    // `--dist each` repeats every test equally often, and its header counts every case.
    let is_dist_each = header_count == Some(groups.get_group_sizes().sum())
        && groups.get_group_sizes().min() == groups.get_group_sizes().max();
    let finished_count = header_count.unwrap_or(name_count);

    let mut group_count = 0;
    groups.drain(|mut group| {
        group_count += 1;
        merge_teardown_errors(&mut group);
        if is_dist_each {
            return group.into_iter().try_for_each(|case| collector.add_distinct(case));
        }
        for mut case in split_into_tests(group, |case| case.last.outcome == Outcome::Pass) {
            copy_failure_to_earlier_attempts(&mut case);
            if group_count > finished_count && case.last.outcome == Outcome::Pass {
                case.last =
                    Attempt::with(Outcome::Infra, "pytest lists it and did not finish it", "");
            }
            collector.add(case)?;
        }
        Ok(())
    })?;
    if name_count <= finished_count {
        return Ok(());
    }
    // Under xdist the unfinished tests need not be the last ones, so the run holds the build too.
    let message = format!("pytest lists {name_count} tests and finished {finished_count}");
    collector.add_run_failure(Attempt::with(Outcome::Infra, message, ""))
}

/// pytest writes a test whose body and teardown both failed as two cases.
fn merge_teardown_errors(group: &mut Vec<Case>) {
    group.dedup_by(|case, previous| {
        let is_teardown =
            previous.last.has_failed() && case.last.message.starts_with("failed on teardown with");
        if is_teardown {
            previous.last.log = log_of([previous.last.log.as_str(), &case.last.log]);
        }
        is_teardown
    });
}

/// Only the last attempt says how the test fails. Without that, a test that failed to flash three
/// times would have two plain failures, and one with a waiver would have two outside its cluster.
fn copy_failure_to_earlier_attempts(case: &mut Case) {
    if !case.last.has_failed() {
        return;
    }
    for attempt in case.earlier.iter_mut().filter(|attempt| attempt.message.is_empty()) {
        *attempt = Attempt { duration_s: attempt.duration_s, ..case.last.clone() };
    }
}
