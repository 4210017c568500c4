//! Shares one bench's time: evenly between the projects that want it, and by weight between a project's
//! lanes. Each bench keeps its own account, so work that only some benches can do earns no credit on others.

use std::collections::BTreeMap;

use greenflag_events::JobId;
use serde::{Deserialize, Serialize};

use crate::queue::Lane;

/// Work that needs a flash must be owed this many flashes' time first, so flashing to be fair costs a tenth at most.
const FLASHES_OF_SLACK: f64 = 10.0;

/// What a lane of a project would have the bench run.
pub struct Bid {
    pub project: String,
    pub lane: Lane,
    pub job: JobId,
    pub flash_s: f64,
    pub duration_s: f64,
}

/// The seconds that each contender has had beyond the least served. One that is absent is forgotten.
#[derive(Serialize, Deserialize)]
struct Accounts<K: Ord>(BTreeMap<K, f64>);

impl<K: Ord> Default for Accounts<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Accounts<K> {
    fn choose<'a>(
        &mut self,
        bids: impl Iterator<Item = &'a Bid> + Clone,
        key: impl Fn(&Bid) -> K,
    ) -> Option<&'a Bid> {
        let least = bids
            .clone()
            .filter_map(|bid| self.0.get(&key(bid)).copied())
            .reduce(f64::min)
            .unwrap_or(0.0);
        self.0 = bids
            .clone()
            .map(&key)
            .map(|key| (key.clone(), self.0.get(&key).map_or(0.0, |served| served - least)))
            .collect();
        let claim = |bid: &Bid| self.0[&key(bid)] + FLASHES_OF_SLACK * bid.flash_s;
        bids.min_by(|a, b| claim(a).total_cmp(&claim(b)))
    }

    fn charge(&mut self, key: K, seconds: f64) {
        *self.0.entry(key).or_default() += seconds;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Shares {
    projects: Accounts<String>,
    lanes: BTreeMap<String, Accounts<Lane>>,
}

impl Shares {
    pub fn choose(&mut self, bids: &[Bid]) -> Option<JobId> {
        let project = &self.projects.choose(bids.iter(), |bid| bid.project.clone())?.project;
        self.lanes.retain(|project, _| self.projects.0.contains_key(project));
        let lanes = self.lanes.entry(project.clone()).or_default();
        let bid =
            lanes.choose(bids.iter().filter(|bid| bid.project == *project), |bid| bid.lane)?;
        // A case that claims to take no time must still use up its turn.
        let seconds = (bid.flash_s + bid.duration_s).max(1.0);
        lanes.charge(bid.lane, if bid.lane == Lane::Searches { 3.0 * seconds } else { seconds });
        self.projects.charge(project.clone(), seconds);
        Some(bid.job)
    }
}
