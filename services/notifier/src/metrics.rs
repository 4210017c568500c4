//! What the notifier measures of its own work.

use greenflag_machine::{Metric, MetricKind};

pub static DELIVERIES: Metric = Metric {
    name: "greenflag_deliveries_total",
    help: "Tries at sending alerts.",
    labels: &["receiver", "outcome"],
    kind: MetricKind::Counter,
};
pub static WAITING: Metric = Metric {
    name: "greenflag_waiting_alerts",
    help: "Alerts that have not been sent yet.",
    labels: &["receiver"],
    kind: MetricKind::Gauge,
};
