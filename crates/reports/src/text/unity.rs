//! The output of Unity, the C test framework, and of its fixture add-on. Each run ends with a
//! summary, which shows that no line was lost.

use std::sync::LazyLock;

use greenflag_events::Outcome;
use greenflag_triage::Excerpt;
use regex::Regex;

use super::{add_unnamed_passes, qualify_with_file};
use crate::case::log_of;
use crate::collector::Collector;
use crate::name_groups::{NameGroups, merge_attempts};
use crate::{Attempt, Case, Cause, Counts, compile_pattern};

/// What stands before ":PASS": `file:line:test`, or its form for Eclipse or Qt Creator.
static SOURCE_LOCATION: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"\.(?i:c|cc|cpp|cxx|h|hpp|ino):\d+[: ]|^[^\s:]*:\d+:"));
static IAR_LOCATION: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r#"<SRCREF line=\d+ file="([^"]*)">(.*)</SRCREF> ?$"#));
static STATUS: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"[: ](PASS|FAIL|IGNORE)(?:$|:| \(\d+ ms\)$)"));
static FIXTURE_NAME: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^(IGNORE_)?TEST\((\w+), (\w+)\)"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(
        r"^(\d+) (?:Tests|TOTAL TESTS) (\d+) (?:Failures|TOTAL FAILURES) (\d+) (?:Ignored|IGNORED)$",
    )
});
static RUN_HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^Unity test run (\d+) of (\d+)$"));

#[derive(Default)]
pub struct Unity {
    /// The tests that the summaries so far have counted.
    pub summarized_count: u64,
    has_summary: bool,
    /// A result, or a fixture's header, has come since the last summary.
    is_run_open: bool,
    /// The results since the last summary.
    counts: Counts,
    /// The failures and skips since then, while no pass has a name.
    held_cases: Vec<Case>,
    /// The verbose fixture prints a test's name when it starts, and its result when it ends.
    started_test: Option<String>,
    /// The fixture without `-v`, and the `unity_test_summary` script, do not name passes.
    may_omit_passes: bool,
    /// How many more times the fixture's `-r` runs the tests, and their runs so far.
    remaining_runs: u64,
    repeats: Option<NameGroups>,
    /// What the current test printed.
    output: Excerpt,
}

/// Splits "detail (12 ms)" into the detail and seconds.
fn split_duration(text: &str) -> (&str, Option<f64>) {
    let split = text.strip_suffix(" ms)").and_then(|text| text.rsplit_once('('));
    match split.and_then(|(detail, ms)| Some((detail, ms.parse::<f64>().ok()?))) {
        Some((detail, ms)) => (detail.trim(), Some(ms / 1000.0)),
        None => (text.trim(), None),
    }
}

/// The path and the test's name in what stands before a status.
fn split_location(prefix: &str) -> Option<(&str, &str)> {
    if let Some(location) = IAR_LOCATION.captures(prefix) {
        return Some((location.get(1)?.as_str(), location.get(2)?.as_str()));
    }
    let location = SOURCE_LOCATION.find(prefix)?;
    let path = prefix[..location.end() - 1].rsplit_once(':')?.0;
    let path = path.rsplit(' ').next()?.trim_start_matches(['.', '!']);
    Some((path, prefix[location.end()..].trim_matches([' ', ':'])))
}

impl Unity {
    pub fn read_line(&mut self, line: &str, collector: &mut Collector) -> Result<(), Cause> {
        if line.ends_with(" TEST SUMMARY") && line.contains("UNITY ") {
            self.may_omit_passes = true;
        }
        let may_be_summary = line.ends_with("Ignored") || line.ends_with("IGNORED");
        if let Some(summary) = may_be_summary.then(|| SUMMARY.captures(line)).flatten() {
            let [total, failed, ignored] =
                summary.extract().1.map(|it| it.parse().unwrap_or(u64::MAX));
            return self.finish_run(total, failed, ignored, collector);
        }
        if let Some(header) = line.starts_with("Unity").then(|| RUN_HEADER.captures(line)).flatten()
        {
            let [index, count] = header.extract().1.map(|it| it.parse::<u64>().unwrap_or(1));
            self.check_run_closed()?;
            (self.is_run_open, self.may_omit_passes) = (true, true);
            self.remaining_runs = count.saturating_sub(index);
            if count > 1 {
                self.repeats.get_or_insert_default();
            }
            return Ok(());
        }
        let mut rest = line;
        if let Some(start) = line.contains("TEST(").then(|| FIXTURE_NAME.captures(line)).flatten() {
            let name = format!("{}.{}", &start[2], &start[3]);
            if start.get(1).is_some() {
                return self.add_result(name, Attempt::new(Outcome::Skip), collector);
            }
            (self.started_test, rest) = (Some(name), &line[start[0].len()..]);
        }
        if !self.read_result(rest, collector)? {
            self.output.push_line(rest);
        }
        Ok(())
    }

    /// Returns whether `line` is a result.
    fn read_result(&mut self, line: &str, collector: &mut Collector) -> Result<bool, Cause> {
        if self.started_test.is_some()
            && let (detail, duration_s) = split_duration(line)
            && (detail == "PASS" || detail.ends_with(" PASS"))
        {
            let name = self.started_test.take().unwrap_or_default();
            self.add_result(
                name,
                Attempt { duration_s, ..Attempt::new(Outcome::Pass) },
                collector,
            )?;
            return Ok(true);
        }
        let is_result = |status: &regex::Match| {
            status.as_str().starts_with(':') || line[..status.start()].ends_with(['>', ':'])
        };
        let Some(status) = STATUS.find_iter(line).find(is_result) else { return Ok(false) };
        let Some((path, test)) = split_location(&line[..status.start()]) else { return Ok(false) };
        let name = match FIXTURE_NAME.captures(test) {
            Some(fixture) => format!("{}.{}", &fixture[2], &fixture[3]),
            None if test.is_empty() => match self.started_test.take() {
                Some(name) => name,
                None => return Ok(false),
            },
            None => qualify_with_file(path, test),
        };
        let (detail, duration_s) = split_duration(&line[status.start() + 1..]);
        let (word, message) = detail.split_once(':').unwrap_or((detail, ""));
        let mut attempt = Attempt::with(Outcome::Fail, message.trim(), "");
        match word {
            "PASS" => attempt.outcome = Outcome::Pass,
            "IGNORE" => attempt.outcome = Outcome::Skip,
            _ => attempt.log = log_of([&std::mem::take(&mut self.output).finish(), line]),
        }
        self.add_result(name, Attempt { duration_s, ..attempt }, collector)?;
        Ok(true)
    }

    fn add_result(
        &mut self,
        name: String,
        attempt: Attempt,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        (self.is_run_open, self.started_test, self.output) = (true, None, Excerpt::default());
        self.counts.add_outcome(attempt.outcome);
        self.held_cases.push(Case::new(name, attempt));
        if self.counts.passed > 0 || !self.may_omit_passes {
            self.add_held_cases(false, collector)?;
        }
        Ok(())
    }

    /// Where passes have no names, a failure ends only by being absent from a later upload, as a container's does.
    fn add_held_cases(
        &mut self,
        has_unnamed_passes: bool,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        for mut case in self.held_cases.drain(..) {
            case.is_container = has_unnamed_passes && case.last.has_failed();
            match &mut self.repeats {
                Some(repeats) => repeats.push(case.get_key(), case)?,
                None => collector.add(case)?,
            }
        }
        Ok(())
    }

    fn finish_run(
        &mut self,
        total: u64,
        failed: u64,
        ignored: u64,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let counts = std::mem::take(&mut self.counts);
        let passed = total.saturating_sub(failed).saturating_sub(ignored);
        let is_terse = self.may_omit_passes && counts.passed == 0;
        let is_complete = counts.failed == failed
            && (counts.passed, counts.skipped) <= (passed, ignored)
            && (is_terse || (counts.passed, counts.skipped) == (passed, ignored));
        if !is_complete {
            return Err(Cause::Malformed(format!(
                "Unity's summary counts {passed} passed, {failed} failed and {ignored} ignored tests, \
                 and the lines before it show {}, {} and {}",
                counts.passed, counts.failed, counts.skipped
            )));
        }
        self.add_held_cases(counts.passed < passed, collector)?;
        add_unnamed_passes(passed - counts.passed, collector)?;
        self.summarized_count += total;
        (self.has_summary, self.is_run_open, self.may_omit_passes) = (true, false, false);
        (self.started_test, self.output) = (None, Excerpt::default());
        if self.remaining_runs > 0 {
            return Ok(());
        }
        self.repeats.take().map_or(Ok(()), |repeats| {
            repeats.drain(|runs| merge_attempts(runs).map_or(Ok(()), |case| collector.add(case)))
        })
    }

    /// No line so far was Unity's.
    pub fn is_unused(&self) -> bool {
        !self.has_summary
            && !self.is_run_open
            && !self.may_omit_passes
            && self.started_test.is_none()
    }

    fn check_run_closed(&self) -> Result<(), Cause> {
        if !self.is_run_open {
            return Ok(());
        }
        let reason = "Unity's summary, such as \"12 Tests 0 Failures 0 Ignored\", is missing, \
            so the run crashed, hung or was cut";
        Err(Cause::Truncated(reason.into()))
    }

    /// Returns whether the console held Unity's output.
    pub fn finish(self) -> Result<bool, Cause> {
        self.check_run_closed()?;
        if self.remaining_runs > 0 {
            return Err(Cause::Truncated(format!(
                "{} of Unity's runs are missing",
                self.remaining_runs
            )));
        }
        Ok(self.has_summary)
    }
}
