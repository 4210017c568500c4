//! Maven Failsafe's `failsafe-summary.xml`. It lists no tests, and is the only file that tells of
//! a forked JVM that crashed or timed out.

use greenflag_events::Outcome;

use super::tree::{Node, TreeReader};
use crate::case::log_of;
use crate::collector::Collector;
use crate::{Attempt, Cause};

#[derive(Default)]
pub struct Summary;

impl TreeReader for Summary {
    const DETAILS: &[&str] = &["failuremessage"];

    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        if !ancestors.is_empty() {
            return Ok(());
        }
        let failure = node.get_text(&["failuremessage"]);
        let message = match failure.lines().next() {
            Some(first_line) => first_line,
            None if node.get_attribute("timeout")? == "true" => "a forked JVM timed out",
            None => return Err(Cause::NoResults("it is Failsafe's summary".into())),
        };
        collector.add_run_failure(Attempt::with(Outcome::Fail, message, log_of([&*failure])))
    }
}
