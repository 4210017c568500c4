//! twister.json, from Zephyr's test runner.

use greenflag_events::Outcome;
use serde_json::Value;

use super::{list, number, optional_text, text};
use crate::case::{log_of, qualified, qualify_once};
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, spelling};

pub fn read_suite(
    suite: &Value,
    environment: &Value,
    collector: &mut Collector,
) -> Result<(), Cause> {
    if !suite["platform"].is_string() {
        return Err(Cause::Unsupported(
            "its testsuites have no platform, so it is not twister's".into(),
        ));
    }
    let scenario = text(&suite["name"]).rsplit(['/', '\\']).next().unwrap_or_default();
    let suite_outcome = spelling::outcome(text(&suite["status"]));
    let case = |name: String, outcome: Outcome, own: &Value, fallback_reason: &str| {
        let reasons = [text(&own["reason"]), text(&suite["reason"]), fallback_reason];
        let message = reasons.into_iter().find(|reason| !reason.is_empty()).unwrap_or_default();
        let log = if outcome == Outcome::Fail {
            own.get("log").unwrap_or(&suite["log"])
        } else {
            &Value::Null
        };
        let attempt = Attempt {
            duration_s: number(&own["execution_time"]),
            ..Attempt::with(outcome, message, log_of([text(log)]))
        };
        let mut case = Case {
            variant: optional_text(&suite["platform"]),
            bench: optional_text(&suite["dut"]),
            at: spelling::iso_time(text(&environment["run_date"])),
            ..Case::new(name, attempt)
        };
        // Its names in twister_report.xml and twister.xml.
        case.add_alias(&qualify_once(scenario, text(&own["identifier"])));
        case.add_alias(scenario);
        case
    };

    let mut has_failed_case = false;
    for test in list(&suite["testcases"]) {
        let was_only_built = suite["runnable"] == false && suite_outcome == Some(Outcome::Pass);
        let (outcome, reason) = match (spelling::outcome(text(&test["status"])), suite_outcome) {
            (Some(Outcome::Pass) | None, _) if was_only_built => (Outcome::Skip, "built only"),
            (Some(outcome), _) => (outcome, ""),
            (None, Some(outcome @ (Outcome::Skip | Outcome::Fail))) => (outcome, ""),
            (None, _) => (Outcome::Infra, "No results captured"),
        };
        has_failed_case |= outcome == Outcome::Fail;
        collector.add(case(
            qualified(scenario, ".", text(&test["identifier"])),
            outcome,
            test,
            reason,
        ))?;
    }
    if suite_outcome == Some(Outcome::Fail) && !has_failed_case {
        collector.add(case(scenario.to_owned(), Outcome::Fail, suite, "").standing_for("suite"))?;
    }
    Ok(())
}
