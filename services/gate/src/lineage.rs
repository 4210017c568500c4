//! Which mainline builds came before which: by commit ancestry where that is known, else by time.
//! There are two times: the one that a build declares, and the one at which the gate received it.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Digest, Time};
use greenflag_machine::{Result, Store};
use serde::{Deserialize, Serialize};

use crate::footprint::Stamp;

/// Recorded trials have a limit of their own, so that they cannot push builds out.
const MOST_TRIALS: usize = 500;

/// A build's place in history.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub build: String,
    pub commit: Option<String>,
    /// With the build's turn of arrival, if it gave no time at all.
    pub at: (Time, u64),
    /// With its turn of arrival. `None` for a backfill.
    #[serde(default)]
    pub received_at: Option<(Time, u64)>,
}

impl Place {
    /// A backfill counts as having arrived at its `at`.
    pub fn get_arrival_time(&self) -> (Time, u64) {
        self.received_at.unwrap_or(self.at)
    }

    /// For a lineage from [`Lineage::order_by_arrival`].
    pub fn with_arrival_time(&self) -> Self {
        Self { at: self.get_arrival_time(), ..self.clone() }
    }
}

/// A complete mainline build.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    pub place: Place,
    pub stamp: Stamp,

    pub is_trials: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Lineage {
    /// Oldest first.
    milestones: Vec<Milestone>,
    /// The index of the milestone before each one.
    previous: Vec<Option<usize>>,
}

impl Lineage {
    pub fn milestones(&self) -> &[Milestone] {
        &self.milestones
    }

    fn index_of(&self, build: &str) -> Option<usize> {
        self.milestones.iter().rposition(|known| known.place.build == build)
    }

    pub fn get(&self, build: &str) -> Option<&Milestone> {
        Some(&self.milestones[self.index_of(build)?])
    }

    /// Keeps the newest `most`. Returns the builds that are milestones no longer.
    pub fn set(
        &mut self,
        project: &str,
        build: &str,
        milestone: Option<Milestone>,
        most: usize,
        store: &Store,
    ) -> Result<Vec<String>> {
        let (index, mut gone) = (self.index_of(build), Vec::new());
        match (index, milestone) {
            (Some(index), Some(new)) if self.milestones[index].place == new.place => {
                self.milestones[index] = new;
                return Ok(gone);
            }
            (Some(index), Some(new)) => self.milestones[index] = new,
            (Some(index), None) => gone.push(self.milestones.remove(index).place.build),
            (None, new) => self.milestones.extend(new),
        }
        // By arrival, so that a wrong `at` drops no new build.
        self.milestones.sort_by_key(|milestone| milestone.place.get_arrival_time());
        for (is_trials, most) in [(false, most), (true, MOST_TRIALS)] {
            let is_kind = |milestone: &Milestone| milestone.is_trials == is_trials;
            let surplus =
                self.milestones.iter().filter(|it| is_kind(it)).count().saturating_sub(most);
            gone.extend(
                self.milestones
                    .extract_if(.., |it| is_kind(it))
                    .take(surplus)
                    .map(|old| old.place.build),
            );
        }
        self.sort();
        self.link(project, store)?;
        Ok(gone)
    }

    fn sort(&mut self) {
        self.milestones
            .sort_by(|a, b| (a.place.at, &a.place.build).cmp(&(b.place.at, &b.place.build)));
    }

    /// The same milestones, each at its arrival time.
    pub fn order_by_arrival(&self, project: &str, store: &Store) -> Result<Self> {
        let redate = |milestone: &Milestone| Milestone {
            place: milestone.place.with_arrival_time(),
            ..*milestone
        };
        let milestones = self.milestones.iter().map(redate).collect();
        let mut reordered = Self { milestones, previous: self.previous.clone() };
        if !self.is_strictly_ordered() || !reordered.is_strictly_ordered() {
            reordered.sort();
            reordered.link(project, store)?;
        }
        Ok(reordered)
    }

    fn is_strictly_ordered(&self) -> bool {
        self.milestones.is_sorted_by(|a, b| a.place.at < b.place.at)
    }

    /// Call it when the commit graph has changed.
    pub fn link(&mut self, project: &str, store: &Store) -> Result<()> {
        let on_commit = self.by_commit();
        let by_ancestry =
            |milestone: &Milestone| self.ancestor(project, &milestone.place, &on_commit, store);
        self.previous = self.milestones.iter().map(by_ancestry).collect::<Result<_>>()?;
        for index in 0..self.milestones.len() {
            if self.previous[index].is_none() {
                let is_descendant = |other| self.back_from(Some(other)).any(|older| older == index);
                let found = self
                    .earlier(&self.milestones[index].place)
                    .find(|&other| !is_descendant(other));
                self.previous[index] = found;
            }
        }
        Ok(())
    }

    fn by_commit(&self) -> BTreeMap<&str, Vec<usize>> {
        let mut on_commit: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, milestone) in self.milestones.iter().enumerate() {
            on_commit
                .entry(milestone.place.commit.as_deref().unwrap_or_default())
                .or_default()
                .push(index);
        }
        on_commit
    }

    /// An earlier build of the same commit, else the last build of the nearest ancestor that has one.
    fn ancestor(
        &self,
        project: &str,
        place: &Place,
        on_commit: &BTreeMap<&str, Vec<usize>>,
        store: &Store,
    ) -> Result<Option<usize>> {
        let Some(commit) = place.commit.as_deref() else { return Ok(None) };
        let same = on_commit.get(commit).into_iter().flatten().copied();
        match same.filter(|&other| self.milestones[other].place.at < place.at).max() {
            None => greenflag_commits::nearest_ancestor(store, project, commit, |older| {
                on_commit.get(older)?.last().copied()
            }),
            rebuilt => Ok(rebuilt),
        }
    }

    /// The latest first.
    fn earlier(&self, place: &Place) -> impl Iterator<Item = usize> + use<> {
        (0..self.milestones.partition_point(|other| other.place.at < place.at)).rev()
    }

    /// A commit graph with a cycle must not make it endless.
    fn back_from(&self, start: Option<usize>) -> impl Iterator<Item = usize> {
        let mut seen = vec![false; self.milestones.len()];
        std::iter::successors(start, |&index| self.previous[index])
            .take_while(move |&index| !std::mem::replace(&mut seen[index], true))
    }

    /// Up to `most` of the milestones before `place`, the nearest first.
    pub fn before(
        &self,
        project: &str,
        place: &Place,
        most: usize,
        store: &Store,
    ) -> Result<Vec<&Milestone>> {
        let nearest = match self.index_of(&place.build) {
            Some(index) => self.previous[index],
            None if self.milestones.is_empty() => None,
            None => self
                .ancestor(project, place, &self.by_commit(), store)?
                .or(self.earlier(place).next()),
        };
        let chain = self.back_from(nearest).map(|index| &self.milestones[index]);
        Ok(window(chain.take_while(|older| older.place.build != place.build), most))
    }

    /// The same, from the newest milestone that nothing comes after.
    pub fn newest(&self, most: usize) -> Vec<&Milestone> {
        let followed: BTreeSet<usize> = self.previous.iter().flatten().copied().collect();
        let tip = (0..self.milestones.len()).rfind(|index| !followed.contains(index));
        window(self.back_from(tip).map(|index| &self.milestones[index]), most)
    }
}

/// Up to `builds` builds, with the trials among them.
fn window<'a>(chain: impl Iterator<Item = &'a Milestone>, mut builds: usize) -> Vec<&'a Milestone> {
    let has_room = |milestone: &&Milestone| {
        let has_room = builds > 0;
        builds = builds.saturating_sub((!milestone.is_trials).into());
        has_room
    };
    chain.take_while(has_room).collect()
}

/// The builds that make up one history.
pub struct Chain {
    /// Oldest first.
    pub builds: Vec<String>,
    /// Stands for everything that these builds say.
    pub digest: Digest,
}

impl Chain {
    /// `milestones` has the nearest first.
    pub fn new(milestones: &[&Milestone]) -> Self {
        let add_stamp = |digest: Digest, &&Milestone { stamp: [rosters, notes], .. }| {
            digest.and_number(rosters.0 ^ notes.0.rotate_left(1))
        };
        Self {
            builds: milestones.iter().rev().map(|older| older.place.build.clone()).collect(),
            digest: milestones.iter().fold(Digest::default(), add_stamp),
        }
    }
}
