//! TestNG's `testng-results.xml`.

use std::sync::LazyLock;

use greenflag_events::{Digest, Outcome};
use regex::Regex;

use super::tree::{Node, TreeReader, find_ancestor};
use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::name_groups::{NameGroups, merge_attempts};
use crate::{Attempt, Case, Cause, compile_pattern, spelling};

/// What Java's default `toString` appends. It differs in every run.
static IDENTITY_HASH: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r"@[0-9a-f]{1,8}\b"));

pub fn strip_identity_hashes(text: &str) -> String {
    IDENTITY_HASH.replace_all(text, "").into_owned()
}

#[derive(Default)]
pub struct Testng {
    /// Those of the open `<class>`.
    invocations: NameGroups,
}

fn read_attempt(method: &Node, collector: &mut Collector) -> Result<Attempt, Cause> {
    let [status, retried, duration_ms, data_provider] =
        method.get_attributes(["status", "retried", "duration-ms", "data-provider"])?;
    // TestNG marks a failed attempt that it retried as skipped.
    let mut attempt = if retried == "true" || status == "SUCCESS_PERCENTAGE_FAILURE" {
        Attempt::new(Outcome::Fail)
    } else {
        Attempt::from_status(&status)
    };
    attempt.duration_s = collector.detail(spelling::number(&duration_ms)).map(|ms| ms / 1000.0);
    if let Some(exception) = method.find_node(&["exception"]) {
        let class = exception.get_attribute("class")?;
        let has_no_rows = !data_provider.is_empty() && method.find_node(&["params"]).is_none();
        if attempt.outcome == Outcome::Skip && has_no_rows && class == "java.lang.RuntimeException"
        {
            // Its data provider threw, and nothing else in the run says so.
            attempt.outcome = Outcome::Infra;
        }
        attempt.set_message(class.into_owned());
        attempt.set_message(exception.get_text(&["message"]));
        let trace = exception.get_text(&["full-stacktrace"]);
        attempt.log = log_of([if trace.is_empty() { &*attempt.message } else { &trace }]);
    }
    Ok(attempt)
}

impl Testng {
    fn read_method(
        &mut self,
        method: &Node,
        class: &str,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let [name, signature, is_config, started_at] =
            method.get_attributes(["name", "signature", "is-config", "started-at"])?;
        let (name, attempt) = (qualified(class, ".", &name), read_attempt(method, collector)?);
        // The time's zone is an abbreviation, of which only "UTC" has one meaning.
        let at = spelling::iso_time(started_at.trim_end_matches(" UTC"));
        let mut case = Case { at, ..Case::new(name.clone(), attempt) };
        case.add_alias(&name);
        if is_config == "true" {
            if !case.last.has_failed() {
                return Ok(());
            }
            return self.invocations.push(case.get_key(), case.standing_for("configuration"));
        }
        let parameters: Vec<String> = method
            .get_children("params")
            .flat_map(|params| params.get_children("param"))
            .map(|param| param.get_text(&["value"]))
            .collect();
        let parameters = parameters.join(", ");
        if !parameters.is_empty() {
            case.name = format!("{name}[{}]", strip_identity_hashes(&parameters));
        }
        collector.sample_test(&case.name);
        // The signature names the instance, which tells apart the tests that a factory made.
        self.invocations.push(Digest::of(name).and(&*signature).and(parameters), case)
    }
}

impl TreeReader for Testng {
    const DETAILS: &[&str] =
        &["params", "param", "value", "exception", "message", "full-stacktrace"];

    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        if node.name == "test-method" {
            let class = find_ancestor(ancestors, "class").map(|class| class.get_attribute("name"));
            self.read_method(node, &class.transpose()?.unwrap_or_default(), collector)
        } else if node.name == "class" || ancestors.is_empty() {
            std::mem::take(&mut self.invocations).drain(|attempts| {
                merge_attempts(attempts).map_or(Ok(()), |case| collector.add_distinct(case))
            })
        } else {
            Ok(())
        }
    }
}
