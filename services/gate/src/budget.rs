//! Shares a build's budget of reruns among the series that want them.

use std::collections::BTreeMap;

use greenflag_events::Digest;
use greenflag_reruns::{Health, Reading, Series};
use greenflag_stats::{Finding, Runs};

pub struct Budget<'a> {
    /// By job subject.
    series: &'a BTreeMap<Digest, Series>,
    left: u32,
}

impl<'a> Budget<'a> {
    pub fn new(series: &'a BTreeMap<Digest, Series>, allowed: u32) -> Self {
        Self { series, left: allowed.saturating_sub(series.values().map(Series::ordered).sum()) }
    }

    /// Reads a series, and sets aside the runs that it wants. One that can have no more is unclear.
    pub fn read(&mut self, subject: Digest, most: u32, test: impl Fn(Runs) -> Finding) -> Reading {
        let unstarted = Series::default();
        let series = self.series.get(&subject).unwrap_or(&unstarted);
        let reading = series.read(most.min(series.ordered() + self.left), test);
        if let Health::Wants(target_run_count) = reading.health {
            self.left -= target_run_count.saturating_sub(series.ordered());
        }
        reading
    }
}
