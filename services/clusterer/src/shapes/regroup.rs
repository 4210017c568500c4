//! Learns the boilerplate again and regroups the recent shapes, each group keeping the cluster that
//! most of it had. Older shapes are thinned to one for each piece of evidence, and stay where they are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::Digest;
use greenflag_machine::{Context, Journal, Result, Store};
use greenflag_triage::{Boilerplate, Evidence, Sketch, sample};
use rustc_hash::FxHashMap;

use super::{Fact, PASSING_RUNS, Shape, Shapes, journal_key};
use crate::clusters::Clusters;

const MOST_OLD: usize = 20_000;

impl Shapes {
    /// Returns the node of each shape.
    pub(super) fn regroup(
        &mut self,
        clusters: &mut Clusters,
        cx: &mut Context,
    ) -> Result<Vec<Option<usize>>> {
        let sketches: Vec<&Sketch> = self.shapes.iter().map(|shape| &shape.sketch).collect();
        let passing = self
            .learning
            .passing
            .iter()
            .filter(|(_, runs)| **runs >= PASSING_RUNS)
            .map(|(&line, _)| line);
        let boilerplate = Boilerplate::learn(&sample(&sketches), passing);
        self.is_learning_unsaved |= boilerplate != self.learning.boilerplate;
        self.learning.boilerplate = boilerplate;
        let nodes = self.group();

        let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        let mut now: FxHashMap<Digest, Digest> = FxHashMap::default();
        for (index, shape) in self.shapes.iter_mut().enumerate() {
            shape.cluster = match now.get(&shape.cluster) {
                Some(&current) => current,
                None => {
                    *now.entry(shape.cluster).or_insert(clusters.current(shape.cluster, &cx.store)?)
                }
            };
            nodes[index].into_iter().for_each(|node| {
                groups.entry(self.grouping.group_of(node)).or_default().push(index)
            });
        }
        let owners = self.claim_clusters(&groups, clusters, &cx.store)?;
        let mut left = BTreeMap::new();
        for (group, indices) in groups {
            let cluster = match (
                owners.get(&group),
                Evidence::of(&self.shapes[indices[0]].sketch, &self.learning.boilerplate),
            ) {
                (Some(&cluster), _) => cluster,
                (None, Some(evidence)) => clusters.open(
                    evidence.fingerprint.digest(),
                    evidence.title(),
                    evidence.excerpt(),
                    &cx.store,
                )?,
                (None, None) => continue,
            };
            for index in indices {
                let shape = &mut self.shapes[index];
                if !shape.is_old && shape.cluster != cluster {
                    clusters.shift(shape.cluster, Some(shape.sketch.digest()), cluster, cx)?;
                    self.journal
                        .unsaved
                        .push(&Fact::<Shape>::Moved(shape.sketch.digest(), cluster));
                    left.insert(std::mem::replace(&mut shape.cluster, cluster), cluster);
                }
            }
        }
        let in_use: BTreeSet<Digest> = self.shapes.iter().map(|shape| shape.cluster).collect();
        for (emptied, heir) in left.into_iter().filter(|(cluster, _)| !in_use.contains(cluster)) {
            clusters.merge(emptied, heir, cx)?;
        }
        for shape in self.shapes.iter().filter(|shape| !shape.is_old) {
            clusters
                .retitle(shape.cluster, || Evidence::of(&shape.sketch, &self.learning.boilerplate));
        }
        self.index_nodes(&nodes);
        Ok(nodes)
    }

    /// Gives each cluster to the group that holds most of its shapes. A group that holds an old shape,
    /// or part of what an operator merged, keeps that cluster whoever else has it.
    fn claim_clusters(
        &self,
        groups: &BTreeMap<usize, Vec<usize>>,
        clusters: &Clusters,
        store: &Store,
    ) -> Result<BTreeMap<usize, Digest>> {
        let mut claims: BTreeMap<(usize, Digest), (bool, usize)> = BTreeMap::new();
        for (&group, indices) in groups {
            for shape in indices.iter().map(|&index| &self.shapes[index]) {
                let (is_fixed, count) = claims.entry((group, shape.cluster)).or_default();
                (*is_fixed, *count) = (*is_fixed || shape.is_old, *count + 1);
            }
        }
        let mut claims: Vec<_> = claims.into_iter().collect();
        claims.sort_by_key(|&(_, strength)| Reverse(strength));
        let (mut owners, mut taken) = (BTreeMap::new(), BTreeSet::new());
        for ((group, cluster), (is_fixed, _)) in claims {
            if !owners.contains_key(&group)
                && (taken.insert(cluster)
                    || is_fixed
                    || clusters.peek(cluster, store, |it| it.is_curated)?)
            {
                owners.insert(group, cluster);
            }
        }
        Ok(owners)
    }

    /// Keeps the newest shape of each piece of evidence in each cluster.
    pub(super) fn thin(&mut self, nodes: Vec<Option<usize>>, store: &mut Store) -> Result<()> {
        let mut seen = BTreeSet::new();
        let newest_first = std::mem::take(&mut self.shapes).into_iter().zip(nodes).rev();
        let kept: Vec<Shape> = newest_first
            .filter(|(shape, node)| seen.insert((shape.cluster, *node)))
            .map(|(shape, _)| shape)
            .take(MOST_OLD)
            .collect();
        self.rewrite(kept.into_iter().rev().map(|shape| Shape { is_old: true, ..shape }), store)
    }

    /// Drops the shapes of `gone` clusters. One that was merged away leaves its shapes to its heir.
    pub fn forget(
        &mut self,
        gone: &BTreeSet<Digest>,
        clusters: &Clusters,
        store: &mut Store,
    ) -> Result<()> {
        let mut kept = std::mem::take(&mut self.shapes);
        for shape in &mut kept {
            shape.cluster = clusters.current(shape.cluster, store)?;
        }
        self.rewrite(kept.into_iter().filter(|shape| !gone.contains(&shape.cluster)), store)
    }

    fn rewrite(&mut self, shapes: impl Iterator<Item = Shape>, store: &mut Store) -> Result<()> {
        store.delete_all(&journal_key(&self.project))?;
        self.journal = Journal::open(store, journal_key(&self.project), |_| Ok(()))?;
        self.by_digest.clear();
        shapes.for_each(|shape| self.push(shape));
        self.journal.save(store);
        let nodes = self.group();
        self.index_nodes(&nodes);
        Ok(())
    }
}
