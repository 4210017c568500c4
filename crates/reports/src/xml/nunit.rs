//! NUnit's `TestResult.xml`, in the layouts of versions 3 and 2.

use greenflag_events::Outcome;

use super::tree::{Node, TreeReader, mark_ancestors};
use crate::case::log_of;
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, spelling};

#[derive(Default)]
pub struct Nunit;

/// Cases, suites and the run all state their result in this way.
fn read_attempt(node: &Node) -> Result<Attempt, Cause> {
    let [result, label, executed, success] =
        node.get_attributes(["result", "label", "executed", "success"])?;
    // The console runner writes the run's result as "Failed(Child)" or "Skipped:Ignored".
    let status = result.split(['(', ':']).next().unwrap_or_default();
    let mut attempt = match status.to_ascii_lowercase().as_str() {
        _ if label.eq_ignore_ascii_case("cancelled") => Attempt::from_status(&label),
        "warning" => Attempt::new(Outcome::Pass),
        "inconclusive" => Attempt::new(Outcome::Skip),
        "notrunnable" => Attempt::new(Outcome::Fail),
        "skipped" if label.eq_ignore_ascii_case("invalid") => Attempt::new(Outcome::Fail),
        // Before version 2.5 there is no `result`.
        "" if executed.eq_ignore_ascii_case("false") => Attempt::new(Outcome::Skip),
        "" if success.eq_ignore_ascii_case("true") => Attempt::new(Outcome::Pass),
        "" if success.eq_ignore_ascii_case("false") => Attempt::new(Outcome::Fail),
        "" => Attempt::with(Outcome::Infra, "it was listed and has no result", ""),
        _ => Attempt::from_status(status),
    };
    if attempt.outcome == Outcome::Skip {
        attempt.set_message(node.get_text(&["reason", "message"]));
    } else if attempt.has_failed() {
        attempt.set_message(label.into_owned());
        attempt.set_message(node.get_text(&["reason", "message"]));
        attempt.set_message(node.get_text(&["failure", "message"]));
        let (output, trace) =
            (node.get_text(&["output"]), node.get_text(&["failure", "stack-trace"]));
        attempt.log = log_of([&*output, &attempt.message, &trace]);
    }
    Ok(attempt)
}

fn read_case(node: &Node, collector: &mut Collector) -> Result<Case, Cause> {
    let [full_name, name, duration, time, start_time] =
        node.get_attributes(["fullname", "name", "duration", "time", "start-time"])?;
    let name = if full_name.is_empty() { name } else { full_name };
    let duration = if duration.is_empty() { time } else { duration };
    let duration_s = collector.detail(spelling::seconds(&duration));
    let attempt = Attempt { duration_s, ..read_attempt(node)? };
    Ok(Case { at: spelling::iso_time(&start_time), ..Case::new(name.into_owned(), attempt) })
}

/// The suite as a case, if it failed in a way that none of its cases shows.
fn read_suite_failure(node: &Node, collector: &mut Collector) -> Result<Option<Case>, Cause> {
    let [result, site, kind] = node.get_attributes(["result", "site", "type"])?;
    let mut case = read_case(node, collector)?;
    let failed_in_teardown = site.eq_ignore_ascii_case("teardown");
    if result.is_empty() || !case.last.has_failed() || node.has_failed_case && !failed_in_teardown {
        return Ok(None);
    }
    if kind.eq_ignore_ascii_case("assembly") {
        // The directory differs from one machine to the next.
        case.name = case.name.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
    }
    if case.last.message.is_empty() {
        case.last.message = format!("its result is {result}, and none of its cases failed");
    }
    Ok(Some(case.standing_for("suite")))
}

impl TreeReader for Nunit {
    const DETAILS: &[&str] = &["failure", "reason", "message", "stack-trace", "output"];

    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let case = match node.name.as_str() {
            "test-case" => Some(read_case(node, collector)?),
            "test-suite" | "test-run" => read_suite_failure(node, collector)?,
            _ => None,
        };
        let Some(case) = case else { return Ok(()) };
        mark_ancestors(ancestors, &case.last);
        collector.add(case)
    }
}
