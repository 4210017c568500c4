//! xUnit.net's own XML, whose root element is `<assemblies>`.

use greenflag_events::Outcome;

use super::tree::{Node, TreeReader, find_ancestor, mark_ancestors};
use crate::case::{log_of, qualified, qualify_once};
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, spelling};

#[derive(Default)]
pub struct Xunit;

fn add_failure_details(node: &Node, attempt: &mut Attempt) {
    attempt.set_message(node.get_text(&["failure", "message"]));
    let (output, trace) = (node.get_text(&["output"]), node.get_text(&["failure", "stack-trace"]));
    attempt.log = log_of([&*output, &attempt.message, &trace]);
}

fn read_test(node: &Node, ancestors: &[Node], collector: &mut Collector) -> Result<Case, Cause> {
    let [name, class, result, time, start_time] =
        node.get_attributes(["name", "type", "result", "time", "start-rtf"])?;
    let mut attempt = Attempt::from_status(&result);
    attempt.duration_s = collector.detail(spelling::seconds(&time));
    attempt.set_message(node.get_text(&["reason"]));
    if attempt.has_failed() {
        add_failure_details(node, &mut attempt);
    }
    let mut at = spelling::iso_time(&start_time);
    if let (None, Some(assembly)) = (at, find_ancestor(ancestors, "assembly")) {
        let [date, time] = assembly.get_attributes(["run-date", "run-time"])?;
        at = spelling::iso_time(&qualified(&date, "T", &time));
    }
    Ok(Case { at, ..Case::new(qualify_once(&class, &name), attempt) })
}

/// A failure outside any test, such as a fixture's cleanup or a fatal error of the runner.
fn read_error(node: &Node) -> Result<Case, Cause> {
    let [name, kind] = node.get_attributes(["name", "type"])?;
    let mut attempt =
        Attempt::with(Outcome::Fail, format!("the run had an error of type {kind}"), "");
    add_failure_details(node, &mut attempt);
    Ok(Case::new(name.into_owned(), attempt).standing_for("error"))
}

/// The assembly as a case, if it failed in a way that none of its tests shows.
fn read_assembly_failure(node: &Node) -> Result<Option<Case>, Cause> {
    let [path, total, failed, errors] =
        node.get_attributes(["name", "total", "failed", "errors"])?;
    let counts_failures = [failed, errors].iter().any(|count| count.parse().unwrap_or(0_u64) > 0);
    let attempt = if counts_failures && !node.has_failed_case {
        Attempt::with(Outcome::Fail, "the assembly counts failures, and lists none", "")
    } else if total.is_empty() && !node.has_case {
        // The runner fills in the element only when the assembly finishes.
        Attempt::with(Outcome::Infra, "the assembly has no results: it crashed or ran no test", "")
    } else {
        return Ok(None);
    };
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    Ok(Some(Case::new(name.to_owned(), attempt).standing_for("assembly")))
}

impl TreeReader for Xunit {
    const DETAILS: &[&str] = &["failure", "reason", "message", "stack-trace", "output"];

    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let case = match node.name.as_str() {
            "test" => Some(read_test(node, ancestors, collector)?),
            "error" => Some(read_error(node)?),
            "assembly" => read_assembly_failure(node)?,
            _ => None,
        };
        let Some(case) = case else { return Ok(()) };
        mark_ancestors(ancestors, &case.last);
        collector.add(case)
    }
}
