//! Prometheus metrics of every task, counted only after a batch commits.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use greenflag_machine::{ServiceName, Stream};
use prometheus::{
    GaugeVec, HistogramVec, IntCounterVec, register_histogram_vec, register_int_counter_vec,
};

use crate::Batch;

pub(crate) const FIXED: &str = "metric names are fixed, and registered once";

pub(crate) fn counter(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register_int_counter_vec!(name, help, labels).expect(FIXED)
}

static READ: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("greenflag_records_read_total", "Input records in committed batches.", &["service"])
});
static WRITTEN: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("greenflag_records_written_total", "Output records committed.", &["service", "topic"])
});
static STATE_BYTES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter("greenflag_state_written_bytes_total", "State committed.", &["service"])
});
static RESTORES: LazyLock<IntCounterVec> = LazyLock::new(|| {
    counter(
        "greenflag_restores_total",
        "Times that a task started from its stored state.",
        &["service"],
    )
});
static BATCH_SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "From a batch's first record to its commit.";
    register_histogram_vec!("greenflag_batch_duration_seconds", help, &["service"]).expect(FIXED)
});

fn task_gauge(name: &str, help: &str) -> GaugeVec {
    prometheus::register_gauge_vec!(name, help, &["service", "partition"]).expect(FIXED)
}

static LAG: LazyLock<GaugeVec> = LazyLock::new(|| {
    task_gauge("greenflag_lag_records", "Offsets of input that a task has yet to read.")
});
static STATE: LazyLock<GaugeVec> =
    LazyLock::new(|| task_gauge("greenflag_state_bytes", "The size of a task's stored state."));
static RESTORE_SECONDS: LazyLock<GaugeVec> = LazyLock::new(|| {
    task_gauge("greenflag_restore_duration_seconds", "How long a task's last restore took.")
});

pub fn count_restore(service: ServiceName, partition: i32, took: Duration) {
    RESTORES.with_label_values(&[service.name()]).inc();
    RESTORE_SECONDS
        .with_label_values(&[service.name(), &partition.to_string()])
        .set(took.as_secs_f64());
    // A series that starts at its first count would hide that count from rate().
    READ.with_label_values(&[service.name()]);
    WRITTEN.with_label_values(&[service.name(), greenflag_events::Topic::DeadLetters.name()]);
}

pub fn report_task(service: ServiceName, partition: i32, lag: i64, state_bytes: usize) {
    let labels = [service.name(), &partition.to_string()];
    LAG.with_label_values(&labels).set(lag as f64);
    STATE.with_label_values(&labels).set(state_bytes as f64);
}

/// Another replica has it now.
pub fn forget_task(service: ServiceName, partition: i32) {
    for gauge in [&LAG, &STATE, &RESTORE_SECONDS] {
        let _ = gauge.remove_label_values(&[service.name(), &partition.to_string()]);
    }
}

pub struct BatchTally {
    records: u64,
    state_bytes: usize,
    outputs: BTreeMap<Stream, u64>,
}

impl BatchTally {
    pub fn of(batch: &Batch, records: u64) -> Self {
        let mut outputs = BTreeMap::new();
        for output in &batch.outputs {
            *outputs.entry(output.stream).or_default() += 1;
        }
        Self { records, state_bytes: batch.writes.values().flatten().map(Vec::len).sum(), outputs }
    }

    pub fn count(self, service: ServiceName, took: Duration) {
        let name = service.name();
        tracing::debug!(service = name, records = self.records, ?took, "committed a batch");
        READ.with_label_values(&[name]).inc_by(self.records);
        STATE_BYTES.with_label_values(&[name]).inc_by(self.state_bytes as u64);
        BATCH_SECONDS.with_label_values(&[name]).observe(took.as_secs_f64());
        for (stream, count) in self.outputs {
            WRITTEN.with_label_values(&[name, &stream.to_string()]).inc_by(count);
        }
    }
}
