//! What the gate measures of its own work.

use greenflag_machine::{Metric, MetricKind};

pub static VERDICTS: Metric = Metric {
    name: "greenflag_verdicts_total",
    help: "Times that a build's verdict became ship, block or pending.",
    labels: &["project", "verdict"],
    kind: MetricKind::Counter,
};
pub static LOWER_BOUND: Metric = Metric {
    name: "greenflag_lower_bound_ratio",
    help: "The weakest variant's bound in the complete mainline build that was judged last.",
    labels: &["project"],
    kind: MetricKind::Gauge,
};
pub static QUARANTINED: Metric = Metric {
    name: "greenflag_quarantined_tests",
    help: "Tests in quarantine after the newest mainline build.",
    labels: &["project"],
    kind: MetricKind::Gauge,
};
pub static TIME_TO_VERDICT: Metric = Metric {
    name: "greenflag_time_to_verdict_seconds",
    help: "From a build's first event to its first ship or block.",
    labels: &["project"],
    kind: MetricKind::Histogram(&[
        1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 43_200.0, 172_800.0,
    ]),
};
