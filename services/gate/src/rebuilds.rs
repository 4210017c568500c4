//! The builds of one commit, on any branch and complete or not. Each hands the failures that nothing has
//! excused to the next, so that building again is one more retry and never a fresh start.
//!
//! Pull requests form a chain of their own. They inherit from a branch's build and never hand on to
//! one, so they neither add to the mainline's open failures nor clear them.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::Time;
use greenflag_machine::{Key, Result, Store, codec};

use crate::dossier::Dossier;
use crate::footprint::Sighting;
use crate::lineage::Place;
use crate::past::Case;

/// Each with all of the test's runs on the commit so far.
pub type OpenFailures = BTreeMap<Case, Sighting>;

/// A build's place in time, and its name.
type Turn = ((Time, u64), String);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    /// Between two branch builds, or two pull requests.
    SameChain,
    BranchToPullRequest,
    /// From a build that arrived earlier and declares a later time.
    ArrivedEarlier,
}

/// A build that inherits another's open failures.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Heir {
    pub build: String,
    link: Link,
}

pub struct Rebuilds<'a> {
    project: &'a str,
    key: Key,
    /// Oldest first.
    turns: Vec<Turn>,
    pull_requests_key: Key,
    /// The builds in `turns` that are pull requests.
    pull_requests: BTreeSet<String>,
    arrivals_key: Key,
    /// The turn of arrival of each build in `turns` that is no backfill.
    arrivals: BTreeMap<String, u64>,
}

fn inheritance_key(project: &str, build: &str, link: Link) -> Key {
    let table = match link {
        Link::SameChain => "inherited",
        Link::BranchToPullRequest => "inherited_from_branch",
        Link::ArrivedEarlier => "inherited_by_arrival",
    };
    Key::new(table).name(project).name(build)
}

fn load_inheritance(project: &str, build: &str, link: Link, store: &Store) -> Result<OpenFailures> {
    Ok(store.get(&inheritance_key(project, build, link))?.unwrap_or_default())
}

/// Two chains may have counted the same runs of a test, so the one with more failures is taken, and
/// not their sum.
fn merge_open_failures(mut open: OpenFailures, others: OpenFailures) -> OpenFailures {
    let count_failures = |sighting: &Sighting| (sighting.runs + sighting.reruns).failures;
    for (case, sighting) in others {
        if open.get(&case).is_none_or(|known| count_failures(known) < count_failures(&sighting)) {
            open.insert(case, sighting);
        }
    }
    open
}

/// What the builds before it left open.
pub fn inherited(project: &str, build: &str, store: &Store) -> Result<OpenFailures> {
    Ok(merge_open_failures(
        load_inheritance(project, build, Link::SameChain, store)?,
        load_inheritance(project, build, Link::BranchToPullRequest, store)?,
    ))
}

/// Adds to `inherited` what a build that only arrived before it left open. `None` if that is nothing.
pub fn add_inherited_by_arrival(
    project: &str,
    build: &str,
    inherited: &OpenFailures,
    store: &Store,
) -> Result<Option<OpenFailures>> {
    let open = load_inheritance(project, build, Link::ArrivedEarlier, store)?;
    Ok((!open.is_empty()).then(|| merge_open_failures(inherited.clone(), open)))
}

/// Returns whether what `heir` inherits has changed.
pub fn hand_on(project: &str, heir: &Heir, open: &OpenFailures, store: &mut Store) -> Result<bool> {
    let known = load_inheritance(project, &heir.build, heir.link, store)?;
    let has_changed = codec::encode(open) != codec::encode(&known);
    if has_changed {
        store.put(inheritance_key(project, &heir.build, heir.link), open);
    }
    Ok(has_changed)
}

/// Enters a build among those of its commit, and returns its heirs. Those that it disturbs become `due`.
pub fn take_turn(
    dossier: &Dossier,
    due: &mut BTreeSet<String>,
    store: &mut Store,
) -> Result<Vec<Heir>> {
    let (project, place) = (&dossier.project, dossier.place());
    let Some(commit) = &place.commit else { return Ok(Vec::new()) };
    if let Some(former) = dossier.status.commit().filter(|former| former != commit) {
        Rebuilds::load(project, former, store)?.leave(&place.build, store);
    }
    let mut rebuilds = Rebuilds::load(project, commit, store)?;
    due.extend(rebuilds.enter(&place, dossier.declaration.is_pull_request(), store));
    let mut predecessors = rebuilds.find_predecessors();
    predecessors.retain(|_, predecessor| *predecessor == place.build);
    Ok(predecessors.into_keys().collect())
}

impl<'a> Rebuilds<'a> {
    pub fn load(project: &'a str, commit: &str, store: &Store) -> Result<Self> {
        let key = Key::new("rebuilds").name(project).name(commit);
        let pull_requests_key = Key::new("pull_request_rebuilds").name(project).name(commit);
        let arrivals_key = Key::new("rebuild_arrivals").name(project).name(commit);
        Ok(Self {
            project,
            arrivals: store.get(&arrivals_key)?.unwrap_or_default(),
            arrivals_key,
            turns: store.get(&key)?.unwrap_or_default(),
            key,
            pull_requests: store.get(&pull_requests_key)?.unwrap_or_default(),
            pull_requests_key,
        })
    }

    /// Maps each heir to the build that it inherits from.
    fn find_predecessors(&self) -> BTreeMap<Heir, String> {
        let mut predecessors = BTreeMap::new();
        let mut last_branch_build = None;
        let mut last_pull_request = None;
        // The last branch build, until a pull request has inherited from it.
        let mut unlinked_branch_build = None;
        for (_, build) in &self.turns {
            let mut add_link = |link, predecessor: Option<&String>| {
                if let Some(predecessor) = predecessor {
                    predecessors.insert(Heir { build: build.clone(), link }, predecessor.clone());
                }
            };
            if self.pull_requests.contains(build) {
                add_link(Link::SameChain, last_pull_request.replace(build));
                add_link(Link::BranchToPullRequest, unlinked_branch_build.take());
            } else {
                add_link(Link::SameChain, last_branch_build.replace(build));
                unlinked_branch_build = Some(build);
            }
        }
        predecessors.extend(self.find_predecessors_by_arrival());
        predecessors
    }

    /// For each build, the last in `turns` that follows it there and arrived before it.
    fn find_predecessors_by_arrival(&self) -> Vec<(Heir, String)> {
        let live_builds: Vec<(u64, &String)> = (self.turns.iter())
            .filter_map(|(_, build)| Some((*self.arrivals.get(build)?, build)))
            .collect();
        let mut predecessors = Vec::new();
        if live_builds.is_sorted() {
            return predecessors;
        }
        for (index, &(arrival, build)) in live_builds.iter().enumerate() {
            let is_pull_request = self.pull_requests.contains(build);
            let is_predecessor = |&&(other_arrival, other): &&(u64, &String)| {
                other_arrival < arrival && (is_pull_request || !self.pull_requests.contains(other))
            };
            if let Some(&(_, predecessor)) = live_builds[index..].iter().rfind(is_predecessor) {
                let heir = Heir { build: build.clone(), link: Link::ArrivedEarlier };
                predecessors.push((heir, predecessor.clone()));
            }
        }
        predecessors
    }

    /// Puts a build in its turn. Returns the builds to judge again, since their neighbours have changed.
    fn enter(&mut self, place: &Place, is_pull_request: bool, store: &mut Store) -> Vec<String> {
        let Place { build, at, received_at, .. } = place;
        let turn = (*at, build.clone());
        let arrival = received_at.map(|(_, arrival)| arrival);
        if self.turns.contains(&turn)
            && self.pull_requests.contains(build) == is_pull_request
            && self.arrivals.get(build).copied() == arrival
        {
            return Vec::new();
        }
        let before = self.find_predecessors();
        self.turns.retain(|(_, other)| other != build);
        self.turns.insert(self.turns.partition_point(|other| *other < turn), turn);
        store.put(self.key.clone(), &self.turns);
        if is_pull_request && self.pull_requests.insert(build.clone()) {
            store.put(self.pull_requests_key.clone(), &self.pull_requests);
        }

        self.set_arrival(build, arrival, store);

        let after = self.find_predecessors();
        let mut due = Vec::new();
        for (heir, predecessor) in &after {
            if before.get(heir) != Some(predecessor) {
                due.push(predecessor.clone());
            }
        }
        for heir in before.into_keys().filter(|heir| !after.contains_key(heir)) {
            store.delete(inheritance_key(self.project, &heir.build, heir.link));
            due.push(heir.build);
        }
        due
    }

    fn set_arrival(&mut self, build: &str, arrival: Option<u64>, store: &mut Store) {
        self.arrivals.remove(build);
        self.arrivals.extend(arrival.map(|arrival| (build.to_owned(), arrival)));
        if self.arrivals.is_empty() {
            store.delete(self.arrivals_key.clone());
        } else {
            store.put(self.arrivals_key.clone(), &self.arrivals);
        }
    }

    /// Its heirs keep what they were handed.
    pub fn leave(mut self, build: &str, store: &mut Store) {
        if self.turns.extract_if(.., |(_, other)| other == build).next().is_none() {
            return;
        }
        store.delete(inheritance_key(self.project, build, Link::SameChain));
        store.delete(inheritance_key(self.project, build, Link::ArrivedEarlier));
        self.set_arrival(build, None, store);
        if self.pull_requests.remove(build) {
            store.delete(inheritance_key(self.project, build, Link::BranchToPullRequest));
            if self.pull_requests.is_empty() {
                store.delete(self.pull_requests_key)
            } else {
                store.put(self.pull_requests_key, &self.pull_requests)
            }
        }
        if self.turns.is_empty() {
            store.delete(self.key)
        } else {
            store.put(self.key, &self.turns)
        }
    }
}
