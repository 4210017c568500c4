//! Exports the samples that services take. Their labels hold users' names, so each metric has a limit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use greenflag_machine::{Metric, MetricKind, Sample};
use prometheus::{
    GaugeVec, HistogramVec, IntCounterVec, register_gauge_vec, register_histogram_vec,
};

use crate::metrics::{FIXED, counter};

/// Past this, the first label of a new series reads "other".
const MOST_SERIES: usize = 300;

enum Family {
    Counter(IntCounterVec),
    Gauge(GaugeVec),
    Histogram(HistogramVec),
}

struct Exported {
    family: Family,
    series: BTreeSet<Vec<String>>,
}

static EXPORTED: Mutex<BTreeMap<&str, Exported>> = Mutex::new(BTreeMap::new());

fn export(&Metric { name, help, labels, ref kind }: &Metric) -> Exported {
    let family = match kind {
        MetricKind::Counter => Family::Counter(counter(name, help, labels)),
        MetricKind::Gauge => Family::Gauge(register_gauge_vec!(name, help, labels).expect(FIXED)),
        MetricKind::Histogram(bounds) => Family::Histogram(
            register_histogram_vec!(name, help, labels, bounds.to_vec()).expect(FIXED),
        ),
    };
    Exported { family, series: BTreeSet::new() }
}

pub fn record(samples: Vec<Sample>) {
    let mut exported = EXPORTED.lock().unwrap_or_else(PoisonError::into_inner);
    for Sample { metric, mut labels, value } in samples {
        let Exported { family, series } =
            exported.entry(metric.name).or_insert_with(|| export(metric));
        if series.len() < MOST_SERIES {
            series.insert(labels.clone());
        } else if !series.contains(&labels) {
            labels[0] = "other".into();
        }
        match family {
            Family::Counter(counter) => counter.with_label_values(&labels).inc_by(value as u64),
            Family::Gauge(gauge) => gauge.with_label_values(&labels).set(value),
            Family::Histogram(histogram) => histogram.with_label_values(&labels).observe(value),
        }
    }
}
