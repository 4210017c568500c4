//! CTest's `LastTest.log`, the only file that shows the attempts of `--repeat`. It marks a skipped
//! test as passed, so only the tests with a failed attempt are read from it.

use greenflag_events::Outcome;
use greenflag_triage::Excerpt;

use crate::collector::Collector;
use crate::layout::Layout;
use crate::name_groups::{NameGroups, merge_attempts};
use crate::source::Source;
use crate::spool::Spool;
use crate::{Attempt, Case, Cause};

pub fn is_ctest_log(start: &str) -> bool {
    start.starts_with("Start testing: ")
}

#[derive(Default)]
struct Log {
    runs: NameGroups,
    /// The test whose result is still to come.
    current_test: Option<String>,
    is_in_output: bool,
    output: Excerpt,
    has_ended: bool,
}

impl Log {
    fn read_line(&mut self, line: &str) -> Result<(), Cause> {
        if self.is_in_output {
            // The marker follows the output directly, whether or not that ends with a line break.
            let last_output = line.strip_suffix("<end of output>");
            self.is_in_output = last_output.is_none();
            if !line.starts_with("----") {
                self.output.push_line(last_output.unwrap_or(line));
            }
            return Ok(());
        }
        let outcome = match line {
            "Test Passed." | "Test Pass Reason:" => Some(Outcome::Pass),
            "Test Failed." | "Test Fail Reason:" => Some(Outcome::Fail),
            _ => None,
        };
        if let Some(outcome) = outcome
            && let Some(name) = self.current_test.take()
        {
            let output = std::mem::take(&mut self.output).finish();
            let log = if outcome == Outcome::Fail { output } else { String::new() };
            let case = Case::new(name, Attempt::with(outcome, "", log));
            self.runs.push(case.get_key(), case)?;
        } else if let Some((position, name)) = line.split_once(" Testing: ")
            && position.bytes().all(|byte| byte.is_ascii_digit() || byte == b'/')
        {
            (self.current_test, self.has_ended) = (Some(name.to_owned()), false);
        }
        self.is_in_output = line == "Output:";
        self.has_ended |= line.starts_with("End testing: ");
        Ok(())
    }
}

pub fn read(source: &mut Source, collector: &mut Collector) -> Result<(), Cause> {
    let mut log = Log::default();
    source.for_each_line(|line| log.read_line(line))?;
    if !log.has_ended {
        return Err(Cause::Truncated(
            "CTest's log has no \"End testing\" line, so its run was interrupted".into(),
        ));
    }
    let (mut failed_tests, mut has_retry) = (Spool::<Case>::default(), false);
    log.runs.drain(|runs| {
        let Some(case) = merge_attempts(runs) else { return Ok(()) };
        if case.attempts().any(Attempt::has_failed) {
            has_retry |= !case.earlier.is_empty();
            failed_tests.push(&case)?;
        }
        Ok(())
    })?;
    let mut failed_tests = failed_tests.read_items()?;
    if !has_retry {
        // CTest's reports say more of these failures, such as that a test timed out.
        return Err(match failed_tests.next().transpose()? {
            Some(case) => Cause::ConsoleFailure(format!("{}: Test Failed.", case.name)),
            None => Cause::NoResults("it is CTest's log, and shows no failure".into()),
        });
    }
    collector.layout = Some(Layout::CtestLog);
    failed_tests.try_for_each(|case| collector.add_distinct(case?))
}
