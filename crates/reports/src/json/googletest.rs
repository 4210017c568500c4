//! GoogleTest's JSON. Names match those of its XML.

use greenflag_events::Outcome;
use serde_json::Value;

use super::{list, text};
use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, spelling};

pub fn read_suite(suite: &Value, collector: &mut Collector) -> Result<(), Cause> {
    for test in list(&suite["testsuite"]) {
        let log = log_of(list(&test["failures"]).iter().map(|failure| text(&failure["failure"])));
        let [status, result] =
            ["status", "result"].map(|key| text(&test[key]).trim().to_ascii_uppercase());
        let mut attempt = match (status.as_str(), result.as_str()) {
            _ if !list(&test["failures"]).is_empty() => Attempt::with(Outcome::Fail, &log, &log),
            ("RUN", "COMPLETED" | "") => Attempt::new(Outcome::Pass),
            ("RUN", "SKIPPED") | ("NOTRUN", _) => Attempt::new(Outcome::Skip),
            ("", _) => Attempt::with(Outcome::Infra, "it was listed and has no result", ""),
            (status, result) => Attempt::from_unknown_status(&qualified(status, " ", result)),
        };
        attempt.duration_s = collector.detail(spelling::seconds(text(&test["time"])));
        let mut case =
            Case::new(qualified(text(&suite["name"]), ".", text(&test["name"])), attempt);
        case.at = spelling::iso_time(text(&test["timestamp"]));
        // A failure of the suite's setup or teardown is an entry with no name.
        let is_nameless = text(&test["name"]).is_empty();
        collector.add_distinct(if is_nameless { case.standing_for("suite") } else { case })?;
    }
    Ok(())
}
