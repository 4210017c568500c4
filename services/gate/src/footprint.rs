//! What history keeps of a complete mainline build, long after its results are dropped.

use std::collections::BTreeMap;
use std::sync::Arc;

use greenflag_events::{Digest, Time};
use greenflag_machine::{Key, Result, Store, codec};
use greenflag_stats::Runs;
use itertools::Itertools;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

/// The tests that a variant ran, by their numbers in the catalog.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Roster {
    pub ran: RoaringBitmap,
    /// The passes of those that did not pass exactly once.
    pub passes: BTreeMap<u32, u32>,
}

impl Roster {
    pub fn passes_of(&self, number: u32) -> u64 {
        self.passes.get(&number).map_or(self.ran.contains(number).into(), |&passes| passes.into())
    }
}

/// By variant.
pub type Rosters = BTreeMap<String, Roster>;

/// What one build showed of a test that failed or was rerun.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sighting {
    pub runs: Runs,
    pub reruns: Runs,
    /// The most runs that are known to have failed in a row.
    pub streak: u64,
    /// Those of its failures, each once.
    pub clusters: Vec<Digest>,
    /// It stands for a suite or a parent, whose passes no report shows.
    pub is_container: bool,
    /// Of its longest run.
    pub duration_s: f32,
}

impl Sighting {
    /// With the runs of an earlier build of the same commit.
    pub fn after(&self, earlier: &Sighting) -> Sighting {
        Sighting {
            runs: earlier.runs + earlier.reruns + self.runs,
            streak: earlier.streak.max(self.streak),
            clusters: self.clusters.iter().chain(&earlier.clusters).copied().unique().collect(),
            duration_s: earlier.duration_s.max(self.duration_s),
            ..*self
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Notes {
    pub build: String,
    pub commit: String,
    /// When it began, for operators' orders.
    pub at: Time,
    pub is_trials: bool,
    /// An operator accepted the tests that it lost.
    pub is_accepted: bool,
    /// By test and variant.
    pub sightings: BTreeMap<(String, String), Sighting>,
}

/// Its halves are stored apart, since the large one seldom changes.
#[derive(Default)]
pub struct Footprint {
    pub rosters: Arc<Rosters>,
    pub notes: Notes,
}

/// The digests of a footprint's halves.
pub type Stamp = [Digest; 2];

fn keys(project: &str, build: &str) -> [Key; 2] {
    ["rosters", "notes"].map(|table| Key::new(table).name(project).name(build))
}

impl Footprint {
    pub fn load(project: &str, build: &str, store: &Store) -> Result<Self> {
        let [rosters, notes] = keys(project, build);
        Ok(Self {
            rosters: Arc::new(store.get(&rosters)?.unwrap_or_default()),
            notes: store.get(&notes)?.unwrap_or_default(),
        })
    }

    /// Writes the halves that differ from `stored`.
    pub fn save(&self, project: &str, build: &str, stored: Stamp, store: &mut Store) -> Stamp {
        let halves = [codec::encode(&*self.rosters), codec::encode(&self.notes)];
        let stamp = halves.each_ref().map(Digest::of);
        for (index, (key, half)) in keys(project, build).into_iter().zip(halves).enumerate() {
            if stamp[index] != stored[index] {
                store.put_encoded(key, half);
            }
        }
        stamp
    }

    pub fn discard(project: &str, build: &str, store: &mut Store) {
        keys(project, build).into_iter().for_each(|key| store.delete(key));
    }
}
