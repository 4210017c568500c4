//! Ceedling's console. Its summary names the tests that failed or were ignored, and counts the passes.

use std::sync::LazyLock;

use greenflag_events::Outcome;
use regex::Regex;

use super::unity::Unity;
use super::{add_unnamed_passes, qualify_with_file};
use crate::case::log_of;
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, Counts, compile_pattern};

/// A plugin such as gcov puts its name before a banner, and a terminal that can show one gets an emoji.
static BANNER: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(r"^(?:\w+: )?\W*(TEST OUTPUT|(?:IGNORED|FAILED|OVERALL) TEST SUMMARY)$")
});
/// Lines that only a test build of Ceedling prints.
static BUILD_STEP: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(
        r"^(?:Test '\S+\.c'$|Generating runner for \S+\.c\.\.\.$|\W*Collecting Test Context$)",
    )
});
/// Ceedling prints a summary of the tests so far even when it stops on one of these.
static BUILD_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(
        r"^\W*(?:rake aborted!|EXCEPTION: |ERROR: (?:Test executable |Shell command failed|Ceedling Failed)|Ceedling could not complete operations)",
    )
});
/// An entry of the `ide` style of summary.
static IDE_ENTRY: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"^(\S.*?\.\w+):\d+:(?:\d+: \w+: )?(\w[^:]*):? ?(.*)$"));

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Build,
    Output,
    /// The tests with this outcome.
    Listing(Outcome),
    Totals,
}

#[derive(Default)]
pub struct Ceedling {
    section: Section,
    /// A build step or a listing has come since the last totals.
    is_run_open: bool,
    has_totals: bool,
    file: String,
    /// The listed test whose message may still go on.
    current: Option<Case>,
    listed: Counts,
    /// TESTED, PASSED and FAILED, until IGNORED ends them.
    totals: [Option<u64>; 3],
    /// How many of Unity's tests belong to earlier runs.
    earlier_unity_count: u64,
    build_error: Option<String>,
}

impl Ceedling {
    /// Returns whether `line` is part of a summary. A verbose build also echoes what `unity` reads.
    pub fn read_line(
        &mut self,
        line: &str,
        unity: &Unity,
        collector: &mut Collector,
    ) -> Result<bool, Cause> {
        let echoed_count = unity.summarized_count - self.earlier_unity_count;
        let may_be_banner = line.ends_with("TEST SUMMARY") || line.ends_with("TEST OUTPUT");
        if let Some(banner) = may_be_banner.then(|| BANNER.captures(line)).flatten() {
            self.finish_entry(echoed_count, collector)?;
            self.section = match &banner[1] {
                "TEST OUTPUT" if self.is_run_open => Section::Output,
                "TEST OUTPUT" => Section::Build,
                "IGNORED TEST SUMMARY" => Section::Listing(Outcome::Skip),
                "FAILED TEST SUMMARY" => Section::Listing(Outcome::Fail),
                _ => Section::Totals,
            };
            return Ok(true);
        }
        match self.section {
            Section::Build => {
                self.is_run_open |= BUILD_STEP.is_match(line);
                if self.build_error.is_none() && BUILD_ERROR.is_match(line) {
                    self.build_error = Some(line.to_owned());
                }
                // The output section quotes what the tests printed.
                return Ok(line.starts_with("- \""));
            }
            _ if line.bytes().all(|byte| byte == b'-') => {}
            Section::Output => {}
            Section::Listing(outcome) => {
                self.read_listing(line, outcome, echoed_count, collector)?
            }
            Section::Totals => return self.read_totals(line, echoed_count, collector),
        }
        Ok(true)
    }

    fn read_listing(
        &mut self,
        line: &str,
        outcome: Outcome,
        echoed_count: u64,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let (name, detail) = if let Some(function) = line.strip_prefix("Test: ") {
            (Some(qualify_with_file(&self.file, function)), "")
        } else if let Some(file) = line.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            self.file = file.to_owned();
            return Ok(());
        } else if let Some(entry) = IDE_ENTRY.captures(line).filter(|_| self.file.is_empty()) {
            let [path, function, message] = entry.extract().1;
            (Some(qualify_with_file(path, function)), message)
        } else {
            let message = line.strip_prefix("At line (").and_then(|rest| rest.split_once(')'));
            (None, message.map_or(line, |(_, message)| message.trim_start_matches(':')))
        };
        if let Some(name) = name {
            self.finish_entry(echoed_count, collector)?;
            self.is_run_open = true;
            self.current = Some(Case::new(name, Attempt::new(outcome)));
        }
        if let Some(Case { last, .. }) = &mut self.current {
            let detail = detail.trim_matches([' ', '"']);
            last.log = log_of([last.log.as_str(), detail]);
            if last.message.is_empty() {
                last.message = detail.to_owned();
            }
        }
        Ok(())
    }

    fn finish_entry(&mut self, echoed_count: u64, collector: &mut Collector) -> Result<(), Cause> {
        let Some(mut case) = self.current.take() else { return Ok(()) };
        self.listed.add_outcome(case.last.outcome);
        // Its pass has no name, so its failure ends only by being absent from a later upload.
        case.is_container = case.last.has_failed();
        if echoed_count == 0 { collector.add_distinct(case) } else { Ok(()) }
    }

    fn read_totals(
        &mut self,
        line: &str,
        echoed_count: u64,
        collector: &mut Collector,
    ) -> Result<bool, Cause> {
        let (label, count) = line.split_once(':').unwrap_or((line, ""));
        let count = count.trim().parse::<u64>().ok();
        let totals = match (label, self.totals, count) {
            ("TESTED", [None, ..], Some(_)) => {
                (self.totals[0], self.is_run_open) = (count, true);
                return Ok(true);
            }
            ("PASSED" | "FAILED", [Some(_), ..], Some(_)) => {
                self.totals[if label == "PASSED" { 1 } else { 2 }] = count;
                return Ok(true);
            }
            ("IGNORED", [Some(tested), Some(passed), Some(failed)], Some(ignored)) => {
                [tested, passed, failed, ignored]
            }
            ("No tests executed.", ..) => [0; 4],
            // Another program's banner, or totals that were cut, which leave the run open.
            _ => {
                self.section = Section::Build;
                return Ok(false);
            }
        };
        self.finish_run(totals, echoed_count, collector).map(|()| true)
    }

    fn finish_run(
        &mut self,
        totals: [u64; 4],
        echoed_count: u64,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let [tested, passed, failed, ignored] = totals;
        let sum = passed.saturating_add(failed).saturating_add(ignored);
        if sum != tested || self.listed.failed != failed || self.listed.skipped > ignored {
            return Err(Cause::Malformed(format!(
                "Ceedling's summary counts {tested} tests, {passed} passed, {failed} failed and \
                 {ignored} ignored, and lists {} failed and {} ignored",
                self.listed.failed, self.listed.skipped
            )));
        }
        if echoed_count == 0 {
            add_unnamed_passes(passed, collector)?;
        } else if echoed_count != tested {
            return Err(Cause::Malformed(format!(
                "Ceedling's summary counts {tested} tests, and Unity's output before it {echoed_count}. \
                 Upload the .pass and .fail files in build/test/results"
            )));
        }
        *self = Self {
            has_totals: true,
            earlier_unity_count: self.earlier_unity_count + echoed_count,
            build_error: self.build_error.take(),
            ..Self::default()
        };
        Ok(())
    }

    /// Returns whether the console held Ceedling's summary.
    pub fn finish(self, collector: &mut Collector) -> Result<bool, Cause> {
        if self.is_run_open {
            return Err(Cause::Truncated(
                "Ceedling's OVERALL TEST SUMMARY is missing or cut".into(),
            ));
        }
        if let Some(error) = self.build_error.filter(|_| self.has_totals) {
            collector.add_run_failure(Attempt::with(Outcome::Fail, &error, &error))?;
        }
        Ok(self.has_totals)
    }
}
