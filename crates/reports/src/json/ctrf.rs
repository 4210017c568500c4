//! The Common Test Report Format. Its summary is not trusted.

use greenflag_events::Outcome;
use serde_json::Value;

use super::{list, number, optional_text, text};
use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, spelling};

/// Of the retries that a report counts without listing them.
const MOST_UNLISTED_RETRIES: u64 = 100;

fn attempt(of: &Value) -> Attempt {
    let (status, message, trace) = (text(&of["status"]), text(&of["message"]), text(&of["trace"]));
    let output =
        ["stdout", "stderr"].into_iter().flat_map(|stream| list(&of[stream]).iter().map(text));
    let log = log_of(output.chain([if trace.contains(message) { "" } else { message }, trace]));
    let status = if status == "other" && of["rawStatus"] == "todo" { "todo" } else { status };
    let attempt = match spelling::outcome(status) {
        Some(outcome) => Attempt::with(outcome, message, log),
        None => Attempt::with(
            Outcome::Infra,
            qualified(&format!("the report marks it {status:?}"), ": ", message),
            log,
        ),
    };
    Attempt { duration_s: number(&of["duration"]).map(|ms| ms / 1000.0), ..attempt }
}

pub fn read_test(test: &Value, collector: &mut Collector) -> Result<(), Cause> {
    if !test["name"].is_string() {
        return Err(Cause::Malformed("a test has no name".into()));
    }
    let suite = optional_text(&test["suite"])
        .unwrap_or_else(|| list(&test["suite"]).iter().map(text).collect::<Vec<_>>().join(" > "));
    let last = attempt(test);
    let retries = test["retries"].as_u64();

    let mut earlier: Vec<Attempt> = list(&test["retryAttempts"]).iter().map(attempt).collect();
    // Some producers list the final attempt among the retries.
    let lists_more = retries.is_some_and(|retries| earlier.len() as u64 > retries);
    earlier.pop_if(|listed| {
        listed.outcome == last.outcome && (lists_more || last.outcome == Outcome::Pass)
    });
    if earlier.is_empty() && last.outcome != Outcome::Skip {
        let unlisted =
            retries.unwrap_or(0).max((test["flaky"] == true).into()).min(MOST_UNLISTED_RETRIES);
        earlier =
            vec![Attempt::with(Outcome::Fail, "an earlier attempt failed", ""); unlisted as usize];
    }
    let mut case = Case {
        variant: optional_text(&test["device"])
            .or_else(|| text(&test["browser"]).split_whitespace().next().map(str::to_owned)),
        at: test["start"].as_i64().and_then(spelling::unix_time),
        earlier,
        ..Case::new(qualified(&suite, " > ", text(&test["name"])), last)
    };
    // Jest's JUnit file leaves the suite out.
    case.add_alias(text(&test["name"]));
    collector.add(case)
}
