//! TRX, from `dotnet test` and Visual Studio.

use greenflag_events::{Digest, Outcome};
use rustc_hash::FxHashMap;

use super::tree::{Node, TreeReader, mark_ancestors};
use crate::case::{copy_nonempty, log_of, qualify_once};
use crate::collector::Collector;
use crate::spool::Spool;
use crate::{Attempt, Case, Cause, spelling};

#[derive(Default)]
pub struct Trx {
    /// With their test ids. The definitions that give their classes usually follow them.
    cases: Spool<(Digest, Case)>,
    class_by_test: FxHashMap<Digest, u32>,
    classes: Vec<String>,
    /// The first error of the run that is not a test's own.
    run_error: Option<String>,
    summary_outcome: Option<Attempt>,
}

fn parse_outcome(word: &str) -> Attempt {
    match word.to_ascii_lowercase().as_str() {
        "passedbutrunaborted" | "warning" => Attempt::new(Outcome::Pass),
        "notexecuted" | "inconclusive" => Attempt::new(Outcome::Skip),
        "notrunnable" => Attempt::new(Outcome::Fail),
        // The run ended before the test's turn.
        "pending" => Attempt::from_unknown_status(word),
        _ => Attempt::from_status(word),
    }
}

impl Trx {
    fn read_result(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let [name, id, outcome, duration, start_time, computer] = node.get_attributes([
            "testName",
            "testId",
            "outcome",
            "duration",
            "startTime",
            "computerName",
        ])?;
        let mut attempt = parse_outcome(&outcome);
        let has_inner_results = node.has_case;
        if has_inner_results && (node.has_failed_case || !attempt.has_failed()) {
            return Ok(());
        }
        attempt.set_message(node.get_text(&["output", "errorinfo", "message"]));
        attempt.duration_s = collector.detail(spelling::seconds(&duration));
        if attempt.has_failed() {
            if attempt.message.is_empty() {
                attempt.message = format!("the test's outcome is {outcome}");
            }
            let [stdout, stderr] = ["stdout", "stderr"].map(|it| node.get_text(&["output", it]));
            let trace = node.get_text(&["output", "errorinfo", "stacktrace"]);
            attempt.log = log_of([&*stdout, &stderr, &attempt.message, &trace]);
        }
        mark_ancestors(ancestors, &attempt);
        let case = Case {
            at: spelling::iso_time(&start_time),
            bench: copy_nonempty(&computer),
            is_container: has_inner_results,
            ..Case::new(name.into_owned(), attempt)
        };
        Ok(self.cases.push(&(Digest::of(&*id), case))?)
    }

    fn read_definition(&mut self, node: &Node) -> Result<(), Cause> {
        let Some(method) = node.find_node(&["testmethod"]) else { return Ok(()) };
        let class = method.get_attribute("className")?;
        // MSTest appends the assembly's name and version.
        let class = class.split_once(", ").map_or(&*class, |(class, _)| class);
        if self.classes.last().is_none_or(|last| last != class) {
            self.classes.push(class.to_owned());
        }
        let test_id = Digest::of(&*node.get_attribute("id")?);
        self.class_by_test.insert(test_id, self.classes.len() as u32 - 1);
        Ok(())
    }

    fn read_run_info(&mut self, node: &Node) -> Result<(), Cause> {
        let text = node.get_text(&["text"]);
        let is_error = parse_outcome(&node.get_attribute("outcome")?).has_failed();
        // xUnit.net's adapter logs each failed test as an error of the run.
        // Microsoft.Testing.Platform adds its exit code, which is 2 for failed tests.
        if is_error
            && !text.ends_with("[FAIL]")
            && !text.starts_with("Exit code indicates failure: '2'")
        {
            self.run_error.get_or_insert(text);
        }
        Ok(())
    }

    fn finish_run(&mut self, root: &Node, collector: &mut Collector) -> Result<(), Cause> {
        let Self { mut cases, class_by_test, classes, run_error, summary_outcome } =
            std::mem::take(self);
        for item in cases.read_items()? {
            let (test_id, mut case) = item?;
            if let Some(&index) = class_by_test.get(&test_id) {
                case.name = qualify_once(&classes[index as usize], &case.name);
            }
            collector.add(case)?;
        }
        if summary_outcome.is_none() && !root.has_case {
            return Err(Cause::Unsupported("its <TestRun> has no results and no summary".into()));
        }
        let summary = summary_outcome.filter(Attempt::has_failed);
        let failure = match (run_error, summary) {
            (Some(error), summary) => Attempt::with(
                summary.map_or(Outcome::Fail, |summary| summary.outcome),
                error.lines().next().unwrap_or("the run had an error"),
                log_of([error.as_str()]),
            ),
            (None, Some(summary)) if !root.has_failed_case || summary.outcome == Outcome::Infra => {
                summary
            }
            (None, _) => return Ok(()),
        };
        collector.add_run_failure(failure)
    }
}

impl TreeReader for Trx {
    const DETAILS: &[&str] =
        &["output", "errorinfo", "message", "stacktrace", "stdout", "stderr", "testmethod", "text"];

    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let parent = ancestors.last().map_or("", |parent| &parent.name);
        match (parent, node.name.as_str()) {
            // Web, manual and ordered tests have elements of other names.
            ("results" | "innerresults", _) => self.read_result(node, ancestors, collector),
            ("testdefinitions", _) => self.read_definition(node),
            (_, "runinfo") => self.read_run_info(node),
            (_, "resultsummary") => {
                let word = node.get_attribute("outcome")?;
                let is_complete = word.eq_ignore_ascii_case("completed");
                let outcome =
                    if is_complete { Outcome::Pass } else { parse_outcome(&word).outcome };
                let message = format!("the run's outcome is {word}");
                self.summary_outcome = Some(Attempt::with(outcome, message, ""));
                Ok(())
            }
            // CppUnit's root element has the same name.
            ("testrun", "failedtests" | "successfultests") => {
                Err(Cause::Unsupported("it is CppUnit's XML".into()))
            }
            ("", _) => self.finish_run(node, collector),
            _ => Ok(()),
        }
    }
}
