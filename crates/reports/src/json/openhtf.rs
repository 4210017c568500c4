//! OpenHTF's test record. A phase is a case, and its station is the bench.

use greenflag_events::Outcome;
use serde_json::Value;

use super::{list, optional_text, text};
use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, spelling};

pub fn read_record(record: &Value, collector: &mut Collector) -> Result<(), Cause> {
    let test = text(&record["metadata"]["test_name"]);
    let verdict = spelling::outcome(text(&record["outcome"])).unwrap_or(Outcome::Infra);
    let case = |name, attempt| Case {
        bench: optional_text(&record["station_id"]),
        ..Case::new(name, attempt)
    };

    let (mut earlier, mut has_failed_phase) = (Vec::new(), false);
    let mut phases = list(&record["phases"]).iter().peekable();
    while let Some(phase) = phases.next() {
        let attempt = attempt(phase, record, verdict);
        let is_run_again = phases.peek().is_some_and(|next| {
            next["name"] == phase["name"] && next["descriptor_id"] == phase["descriptor_id"]
        });
        if is_run_again && asks_for_repeat(phase, &attempt) {
            earlier.push(attempt);
            continue;
        }
        // An earlier failure does not explain an abort.
        has_failed_phase |= attempt.has_failed()
            && (verdict != Outcome::Infra || attempt.outcome == Outcome::Infra);
        let at = phase["start_time_millis"].as_i64().and_then(spelling::unix_time);
        collector.add_distinct(Case {
            at,
            earlier: std::mem::take(&mut earlier),
            ..case(qualified(test, ".", text(&phase["name"])), attempt)
        })?;
    }
    if verdict != Outcome::Pass && !has_failed_phase {
        let details = list(&record["outcome_details"])
            .iter()
            .map(|detail| qualified(text(&detail["code"]), ": ", text(&detail["description"])));
        let lines: Vec<String> =
            details.chain([format!("the test's outcome is {}", record["outcome"])]).collect();
        collector.add_distinct(
            case(
                test.to_owned(),
                Attempt::with(verdict, "", log_of(lines.iter().map(String::as_str))),
            )
            .standing_for("test"),
        )?;
    }
    Ok(())
}

/// Whether OpenHTF repeats `phase` after `attempt`. Otherwise the test lists the phase twice.
fn asks_for_repeat(phase: &Value, attempt: &Attempt) -> bool {
    let (options, result) = (&phase["options"], &phase["result"]["phase_result"]);
    result == "REPEAT"
        || options["force_repeat"] == true
        || options["repeat_on_measurement_fail"] == true && attempt.has_failed()
        || options["repeat_on_timeout"] == true && result.is_null()
}

fn attempt(phase: &Value, record: &Value, verdict: Outcome) -> Attempt {
    let measurements = phase["measurements"].as_object().into_iter().flatten();
    let mut faults: Vec<String> = measurements
        .filter(|(_, measurement)| measurement["outcome"] != "PASS")
        .map(|(name, measurement)| match measurement.get("measured_value") {
            Some(value) => {
                let limits: Vec<&str> = list(&measurement["validators"]).iter().map(text).collect();
                format!(
                    "measurement {name} failed: expected {}, measured {value}",
                    limits.join(" and ")
                )
            }
            None => format!("measurement {name} was never set"),
        })
        .collect();
    let raised = &phase["result"]["phase_result"];
    if raised.is_object() {
        faults.insert(0, qualified(text(&raised["exc_type"]), ": ", text(&raised["exc_val"])));
    }
    // The oldest records give phases no outcome.
    let mut outcome = spelling::outcome(text(&phase["outcome"])).unwrap_or(match verdict {
        Outcome::Pass => Outcome::Pass,
        _ if faults.is_empty() => Outcome::Skip,
        _ => Outcome::Fail,
    });
    let mut measured = phase["measurements"].as_object().into_iter().flatten();
    let has_failed_measurement = measured.any(|(_, measurement)| measurement["outcome"] == "FAIL");
    if outcome == Outcome::Skip && has_failed_measurement && raised != "SKIP" {
        // An attempt that is repeated is recorded as skipped.
        outcome = Outcome::Fail;
    } else if phase["outcome"] == "ERROR"
        && verdict == Outcome::Infra
        && (raised == "" || raised.is_null())
    {
        outcome = Outcome::Infra;
        faults.insert(0, "the test was aborted during this phase".into());
    } else if phase["outcome"] == "ERROR" && raised.is_null() {
        faults.insert(0, "the phase timed out".into());
    }

    let span = phase["start_time_millis"].as_i64().zip(phase["end_time_millis"].as_i64());
    let is_during = |entry: &&Value| {
        span.zip(entry["timestamp_millis"].as_i64())
            .is_some_and(|((start, end), at)| (start..=end).contains(&at))
    };
    let entries = if outcome == Outcome::Fail { list(&record["log_records"]) } else { &[] };
    // Below level 20 is the framework's own chatter.
    let logged = entries
        .iter()
        .filter(is_during)
        .filter(|entry| entry["level"].as_i64() >= Some(20))
        .map(|entry| text(&entry["message"]));
    let log =
        log_of(logged.chain([text(&raised["exc_tb"])]).chain(faults.iter().map(String::as_str)));
    let duration_s = span.map(|(start, end)| end.saturating_sub(start) as f64 / 1000.0);
    Attempt { duration_s, ..Attempt::with(outcome, faults.first().map_or("", String::as_str), log) }
}
