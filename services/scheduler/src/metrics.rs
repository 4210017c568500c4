//! What the scheduler measures of its own work.

use greenflag_machine::{Metric, MetricKind, Outbox};

use crate::fleet::Fleet;
use crate::station::Station;

pub static LEASES: Metric = Metric {
    name: "greenflag_leases_total",
    help: "Jobs given to benches.",
    labels: &["purpose"],
    kind: MetricKind::Counter,
};
pub static EXPIRED_LEASES: Metric = Metric {
    name: "greenflag_leases_expired_total",
    help: "Leases lost to a bench that left or fell silent.",
    labels: &[],
    kind: MetricKind::Counter,
};
static WAITING_JOBS: Metric = Metric {
    name: "greenflag_waiting_jobs",
    help: "Jobs that wait for a bench.",
    labels: &[],
    kind: MetricKind::Gauge,
};
static WAITING_SUITES: Metric = Metric {
    name: "greenflag_waiting_suites",
    help: "Suites that wait for memory in the scheduler.",
    labels: &[],
    kind: MetricKind::Gauge,
};
static BENCHES: Metric = Metric {
    name: "greenflag_benches",
    help: "Known benches.",
    labels: &["state"],
    kind: MetricKind::Gauge,
};

pub fn measure(fleet: &Fleet, outbox: &mut Outbox) {
    let state = |station: &Station| match station.lease {
        _ if station.health.is_drained() => "drained",
        _ if !station.is_online() => "offline",
        Some(_) => "busy",
        None => "idle",
    };
    for wanted in ["drained", "offline", "busy", "idle"] {
        outbox.measure(
            &BENCHES,
            &[wanted],
            fleet.stations.values().filter(|it| state(it) == wanted).count() as f64,
        );
    }
    outbox.measure(&WAITING_SUITES, &[], fleet.suites.count_waiting() as f64);
    outbox.measure(&WAITING_JOBS, &[], fleet.jobs.queue.len() as f64);
}
