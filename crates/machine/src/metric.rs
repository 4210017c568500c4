//! What a service measures of its own work. The runtime exports it.

pub struct Metric {
    pub name: &'static str,
    pub help: &'static str,
    pub labels: &'static [&'static str],
    pub kind: MetricKind,
}

pub enum MetricKind {
    Counter,
    Gauge,
    /// With these upper bounds.
    Histogram(&'static [f64]),
}

pub struct Sample {
    pub metric: &'static Metric,
    pub labels: Vec<String>,
    pub value: f64,
}
