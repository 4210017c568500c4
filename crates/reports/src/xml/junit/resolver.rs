//! Reads the cases whose meaning depends on the rest of their suite: retries that are written as
//! cases of their own, and cases that look like passes and that the header does not count.

use std::sync::LazyLock;

use greenflag_events::{Digest, Outcome};
use regex::Regex;

use super::producer::Producer;
use super::pytest::resolve_pytest;
use crate::collector::Collector;
use crate::name_groups::{NameGroups, merge_attempts, split_into_tests};
use crate::xml::robot;
use crate::xml::testng::strip_identity_hashes;
use crate::{Attempt, Case, Cause, compile_pattern, go_test};

/// Surefire writes a TestNG invocation as `method[parameters](number)`, and each retry takes a new number.
static INVOCATION: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"(?s)^((.*?)\[.*\])\(\d+\)$"));

pub struct SuiteResolver {
    producer: Producer,
    groups: NameGroups,
}

impl SuiteResolver {
    /// `None` for a producer whose cases can each be read alone.
    pub fn new(producer: Producer) -> Option<Box<Self>> {
        let needs_whole_suite = matches!(
            producer,
            Producer::Pytest { .. }
                | Producer::Testng
                | Producer::Go
                | Producer::Robot
                | Producer::Jest { .. }
        );
        needs_whole_suite.then(|| Box::new(Self { producer, groups: NameGroups::default() }))
    }

    pub fn push(&mut self, mut case: Case) -> Result<(), Cause> {
        let key = match self.producer {
            Producer::Testng => identify_invocation(&mut case),
            _ => case.get_key(),
        };
        self.groups.push(key, case)
    }

    pub fn finish(self, collector: &mut Collector) -> Result<(), Cause> {
        match self.producer {
            Producer::Pytest { header_count } => {
                resolve_pytest(self.groups, header_count, collector)
            }
            Producer::Testng => self.groups.drain(|group| resolve_testng(group, collector)),
            Producer::Jest { header_count } => resolve_jest(self.groups, header_count, collector),
            Producer::Robot => self.groups.drain(|group| resolve_robot(group, collector)),
            _ => self.groups.drain(|group| resolve_go(group, collector)),
        }
    }
}

/// The name before a trailing `[number]`.
fn strip_index(name: &str) -> Option<&str> {
    let (method, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    index.parse::<u64>().ok().map(|_| method)
}

/// The key that a test shares with its retries. Also gives it the names that TestNG's own files use.
fn identify_invocation(case: &mut Case) -> Digest {
    let name = case.name.clone();
    if let Some(parts) = name.ends_with(')').then(|| INVOCATION.captures(&name)).flatten() {
        case.name = strip_identity_hashes(&name);
        case.add_alias(&strip_identity_hashes(&parts[1]));
        case.add_alias(&parts[2]);
        Digest::of(&parts[1])
    } else if let Some(method) = strip_index(&name) {
        case.add_alias(method);
        Digest::of(method).and("[]")
    } else {
        case.get_key()
    }
}

/// TestNG writes a failed attempt that it retried as a skip. On the JUnit Platform each attempt has
/// an index, as the rows of a parameterised test do, and only the type of its exception tells them apart.
fn resolve_testng(mut group: Vec<Case>, collector: &mut Collector) -> Result<(), Cause> {
    let last_run_index = group.iter().rposition(|case| case.last.outcome != Outcome::Skip);
    let trailing_skips = group.split_off(last_run_index.map_or(0, |index| index + 1));
    let was_retried = |case: &Case| {
        let exception = case.last.log.lines().next().unwrap_or_default();
        let is_deliberate = ["Skip", "Abort", "Assum"].iter().any(|word| exception.contains(word));
        let may_be_row = exception.is_empty() && strip_index(&case.name).is_some();
        case.last.outcome == Outcome::Skip && !is_deliberate && !may_be_row
    };
    let tests = split_into_tests(group, was_retried);
    tests.into_iter().chain(trailing_skips).try_for_each(|case| collector.add_distinct(case))
}

fn resolve_robot(group: Vec<Case>, collector: &mut Collector) -> Result<(), Cause> {
    for mut case in split_into_tests(group, robot::was_retried) {
        robot::add_unlisted_attempts(&mut case);
        collector.add(case)?;
    }
    Ok(())
}

/// jest-junit writes a `test.todo` as a pass that took no time. Which of several such cases it is
/// does not show, so only their number is right for sure.
fn resolve_jest(
    groups: NameGroups,
    header_count: Option<u64>,
    collector: &mut Collector,
) -> Result<(), Cause> {
    let case_count: u64 = groups.get_group_sizes().sum();
    let mut todo_count = case_count.saturating_sub(header_count.unwrap_or(case_count));
    groups.drain(|group| {
        for mut case in group {
            if todo_count > 0
                && case.last.outcome == Outcome::Pass
                && case.last.duration_s == Some(0.0)
            {
                todo_count -= 1;
                case.last = Attempt::with(Outcome::Skip, "todo", "");
            }
            collector.add(case)?;
        }
        Ok(())
    })
}

/// Go allows a name once in a package, so a repeat is another run. A test that never ended is
/// written as a failure, whatever the cause.
fn resolve_go(mut group: Vec<Case>, collector: &mut Collector) -> Result<(), Cause> {
    for Case { last, .. } in group.iter_mut().filter(|case| case.last.outcome == Outcome::Fail) {
        let last_line = last.log.lines().next_back().unwrap_or_default();
        if last_line.starts_with("=== PAUSE ") {
            *last = Attempt::with(Outcome::Infra, go_test::PAUSED_MESSAGE, "");
        } else if go_test::is_interruption(last_line) {
            *last = Attempt::with(Outcome::Infra, go_test::INTERRUPTED_MESSAGE, "");
        }
    }
    merge_attempts(group).map_or(Ok(()), |case| collector.add_distinct(case))
}
