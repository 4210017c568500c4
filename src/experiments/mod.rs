//! The seeded measurements that the docs quote.

pub mod benches;
pub mod bisect;
mod boundary;
pub mod faults;
pub mod gate;
pub mod race;
pub mod schedule;
pub mod triage;
pub mod year;

use greenflag_machine::{Service, ServiceName};
use greenflag_runtime::{Faults, Simulator};
use serde::Serialize;

#[derive(Serialize)]
pub struct Table {
    pub title: String,
    /// The first names the rows.
    pub columns: Vec<&'static str>,
    pub rows: Vec<(String, Vec<f64>)>,
}

/// Stands in for a service that an experiment leaves out.
struct Absent;

impl Service for Absent {}

fn scheduler_alone() -> Simulator {
    let services = |name| match name {
        ServiceName::Intake | ServiceName::Scheduler => crate::services(name),
        _ => Box::new(Absent),
    };
    Simulator::new(services, 0, Faults::default())
}

/// Of each figure, over the trials.
fn means(trials: &[Vec<f64>]) -> Vec<f64> {
    let mean = |index: usize| {
        trials.iter().map(|figures| figures[index]).sum::<f64>() / trials.len() as f64
    };
    (0..trials.first().map_or(0, Vec::len)).map(mean).collect()
}
