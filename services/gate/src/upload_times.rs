//! The order of a build's uploads. It is that of their `uploaded_at`, and the order of arrival must
//! agree where it is known to be the true one or a time is known to be wrong.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Manifest, Time};

#[derive(Default)]
pub struct UploadTimes {
    /// The index of each time in the order of arrival.
    arrivals: BTreeMap<Time, usize>,
    /// The times that are implausible, and those of manifests that name a job, whose command waits
    /// until they are processed.
    pub requiring_arrival: BTreeSet<Time>,
}

impl UploadTimes {
    pub fn add(&mut self, manifest: &Manifest) {
        let index = self.arrivals.len();
        self.arrivals.entry(manifest.uploaded_at).or_insert(index);
        self.requiring_arrival.extend(manifest.job.map(|_| manifest.uploaded_at));
    }

    /// Records the times that are implausible at `now`, and returns those that are new.
    pub fn mark_implausible(&mut self, now: Time) -> Vec<Time> {
        let times = self.arrivals.keys().copied().filter(|time| !time.is_plausible(now));
        times.filter(|&time| self.requiring_arrival.insert(time)).collect()
    }

    pub fn is_later(&self, time: Time, other: Time) -> bool {
        let requires_arrival = [time, other].iter().any(|it| self.requiring_arrival.contains(it));
        time > other && (!requires_arrival || self.arrivals.get(&time) > self.arrivals.get(&other))
    }
}
