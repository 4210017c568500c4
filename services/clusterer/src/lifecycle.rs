//! When a cluster is resolved, and when it has come back. Only passes resolve it, and both are judged
//! by the order of commits rather than of arrival.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{ClusterChange, Digest};
use greenflag_machine::{Context, Key, Result, Standing, Store};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::clusters::Clusters;
use crate::project::key;
use crate::record::Record;
use crate::retraction::{Resolution, retract_failures, retract_resolutions};

/// How many builds' passes are kept while they wait to become complete.
const BUILDS_KEPT: usize = 32;
const STANDING_DAYS: u16 = 180;

#[derive(Default, Serialize, Deserialize)]
struct Watch {
    /// The clusters that are unresolved, or that have failed in a build whose place is not yet known.
    open: BTreeSet<Digest>,
    /// The watched tests that passed in each recent build, oldest first.
    passes: Vec<(String, BTreeSet<Digest>)>,
}

pub struct Lifecycle {
    project: String,
    /// The tests whose passes a cluster may be waiting for.
    watched: FxHashSet<Digest>,
    new_passes: BTreeMap<String, BTreeSet<Digest>>,
    /// A build or a commit has arrived.
    pub has_news: bool,
    pub has_new_milestone: bool,
}

impl Lifecycle {
    pub fn load(project: &str, store: &Store) -> Result<Self> {
        let watched = store.all(&Key::new("watched").name(project))?.into_iter().collect();
        Ok(Self {
            project: project.to_owned(),
            watched,
            new_passes: BTreeMap::new(),
            has_news: false,
            has_new_milestone: false,
        })
    }

    pub fn watch(&mut self, case: Digest, store: &mut Store) {
        if self.watched.insert(case) {
            store.put(key("watched", &self.project, case), &case);
        }
    }

    pub fn add_pass(&mut self, build: &str, case: Digest) {
        if !build.is_empty() && self.watched.contains(&case) {
            self.new_passes.entry(build.to_owned()).or_default().insert(case);
        }
    }

    fn standing_key(&self, build: &str) -> Key {
        Key::new("standing").name(&self.project).name(build)
    }

    fn watch_key(&self) -> Key {
        Key::new("watch").name(&self.project)
    }

    pub fn forget(&self, clusters: &BTreeSet<Digest>, store: &mut Store) -> Result<()> {
        let mut watch: Watch = store.get(&self.watch_key())?.unwrap_or_default();
        watch.open.retain(|id| !clusters.contains(id));
        store.put(self.watch_key(), &watch);
        Ok(())
    }

    pub fn place_build(&mut self, standing: Standing, Context { store, now, .. }: &mut Context) {
        (self.has_news, self.has_new_milestone) =
            (true, self.has_new_milestone || standing.is_milestone);
        store.put(self.standing_key(&standing.build), &standing);
        store.expire(self.standing_key(&standing.build), *now, STANDING_DAYS);
    }

    /// Whether `build` comes after `other`: by ancestry where its commit is known, else by time.
    fn is_after(&self, build: &Standing, other: &Standing, store: &Store) -> Result<bool> {
        let by_time = build.at.zip(other.at).is_some_and(|(own, other)| own > other);
        let (Some(commit), Some(others)) = (&build.commit, &other.commit) else { return Ok(false) };
        let is_known = |commit| {
            greenflag_commits::get(store, &self.project, commit).map(|found| found.is_some())
        };
        if commit == others {
            return Ok(by_time);
        }
        Ok(match greenflag_commits::is_newer(store, &self.project, commit, others)? {
            Some(by_ancestry) => by_ancestry,
            None => by_time && !(is_known(commit)? && is_known(others)?),
        })
    }

    /// Revisits the clusters of the builds that this batch declared, and reverts what pull requests did to them.
    pub fn apply_declarations(&self, clusters: &mut Clusters, store: &mut Store) -> Result<()> {
        let builds = clusters.declarations.take_changed_builds();
        if builds.is_empty() {
            return Ok(());
        }
        let mut watch: Watch = store.get(&self.watch_key())?.unwrap_or_default();
        for build in &builds {
            let is_pull_request = clusters.declarations.is_pull_request(build, store)?;
            if is_pull_request {
                watch.passes.retain(|(other, _)| other != build);
                retract_resolutions(&self.project, build, clusters, store)?;
            }
            let candidates: BTreeSet<Digest> =
                watch.open.iter().chain(clusters.touched.keys()).copied().collect();
            for id in candidates {
                if !clusters.peek(id, store, |record| record.builds.contains(build))? {
                    continue;
                }
                if is_pull_request {
                    retract_failures(build, id, clusters, store)?;
                } else {
                    // Loading the record makes this batch announce it.
                    clusters.record(id, store)?;
                }
            }
        }
        store.put(self.watch_key(), &watch);
        Ok(())
    }

    pub fn review(&mut self, clusters: &mut Clusters, cx: &mut Context) -> Result<()> {
        let has_new_milestone = std::mem::take(&mut self.has_new_milestone);
        let has_news =
            std::mem::take(&mut self.has_news) || has_new_milestone || !self.new_passes.is_empty();
        if !has_news && clusters.touched.is_empty() {
            return Ok(());
        }
        let watch_key = self.watch_key();
        let mut watch: Watch = cx.store.get(&watch_key)?.unwrap_or_default();
        for (build, cases) in std::mem::take(&mut self.new_passes) {
            if clusters.declarations.is_pull_request(&build, &cx.store)? {
                continue;
            }
            match watch.passes.iter_mut().find(|(known, _)| *known == build) {
                Some((_, known)) => known.extend(cases),
                None => watch.passes.push((build, cases)),
            }
        }
        watch.passes.drain(..watch.passes.len().saturating_sub(BUILDS_KEPT));
        let mut milestones = Vec::new();
        for (build, cases) in &watch.passes {
            milestones.extend(
                cx.store
                    .get(&self.standing_key(build))?
                    .filter(|it: &Standing| it.is_milestone)
                    .map(|it| (it, cases)),
            );
        }

        let mut due: BTreeSet<Digest> = clusters.touched.keys().copied().collect();
        for &id in watch.open.iter().filter(|_| has_news) {
            let could_change = |record: &Record| {
                record.resolved_in.is_some()
                    || milestones.iter().any(|(_, passed)| !passed.is_disjoint(&record.awaited))
            };
            due.extend(clusters.peek(id, &cx.store, could_change)?.then_some(id));
        }
        for &id in &due {
            let record = clusters.record(id, &cx.store)?;
            record.awaited.iter().for_each(|&case| self.watch(case, &mut cx.store));
            let is_live = record.extent.size > 0 && !record.is_forming;
            if is_live {
                self.review_one(id, record, &milestones, cx)?;
            }
            if is_live && !record.builds.is_empty() {
                watch.open.insert(id)
            } else {
                watch.open.remove(&id)
            };
        }
        cx.store.put(watch_key, &watch);
        if has_new_milestone {
            self.watch_only(watch.open.union(&due), clusters, &mut cx.store)?;
        }
        Ok(())
    }

    /// Otherwise every test that ever failed would have its passes stored, for each recent build.
    fn watch_only<'a>(
        &mut self,
        open: impl Iterator<Item = &'a Digest>,
        clusters: &Clusters,
        store: &mut Store,
    ) -> Result<()> {
        let mut awaited: FxHashSet<Digest> = FxHashSet::default();
        for &id in open {
            clusters.peek(id, store, |record| awaited.extend(&record.awaited))?;
        }
        for case in self.watched.extract_if(|case| !awaited.contains(case)) {
            store.delete(key("watched", &self.project, case));
        }
        Ok(())
    }

    fn review_one(
        &self,
        id: Digest,
        record: &mut Record,
        milestones: &[(Standing, &BTreeSet<Digest>)],
        cx: &mut Context,
    ) -> Result<()> {
        let store = &cx.store;
        let failed_in: Vec<Option<Standing>> = record
            .builds
            .iter()
            .map(|build| store.get(&self.standing_key(build)))
            .collect::<Result<_>>()?;
        if let Some(resolved) = &record.resolved_in {
            for build in failed_in.iter().flatten() {
                if build.build == resolved.build || self.is_after(build, resolved, store)? {
                    record.last_resolved_in = record.resolved_in.take();
                    record.news = Some(ClusterChange::Returned);
                    break;
                }
            }
            // It is not resolved again in the same breath, so that its return is announced.
            return Ok(());
        }
        for (milestone, passed) in milestones {
            if passed.is_disjoint(&record.awaited) {
                continue;
            }
            let mut is_later = true;
            for build in failed_in.iter().rev() {
                // A side branch that failed holds nothing up, unless it may be newer.
                is_later = is_later
                    && match build {
                        Some(build) if build.is_milestone => {
                            self.is_after(milestone, build, store)?
                        }
                        Some(build) => {
                            self.is_after(milestone, build, store)?
                                || build
                                    .at
                                    .zip(milestone.at)
                                    .is_some_and(|(own, other)| own < other)
                        }
                        None => false,
                    };
            }
            let is_cleared =
                |case: &Digest| passed.contains(case) && !milestone.doubted.contains(case);
            let cleared =
                record.awaited.extract_if(.., |case| is_later && is_cleared(case)).collect();
            if record.awaited.is_empty() {
                (record.resolved_in, record.news) =
                    (Some(milestone.clone()), Some(ClusterChange::Resolved));
                let builds = std::mem::take(&mut record.builds);
                let resolution = Resolution { cluster: id, awaited: cleared, builds };
                resolution.save(&self.project, &milestone.build, cx);
                break;
            }
        }
        Ok(())
    }
}
