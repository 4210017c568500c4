//! The distinct sketches of a project's logs, and the cluster of each.
//! A new one is grouped at once, and regrouped now and then.

mod regroup;

use std::collections::BTreeMap;

use greenflag_events::{Digest, text};
use greenflag_machine::{Context, Journal, Key, Result, Store, case_digest, codec};
use greenflag_triage::{Boilerplate, Evidence, Grouping, Rules, Sketch, group_all};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::clusters::Clusters;
use crate::record::Member;

const MOST_RECENT: usize = 1000;
/// Regrouping waits for this share of new shapes, so its cost for each log is constant.
const REGROUP_SHARE: usize = 4;
/// A line is boilerplate once this many passing runs have printed it.
const PASSING_RUNS: u8 = 2;
const MOST_PASSING_LINES: usize = 20_000;

#[derive(Serialize, Deserialize)]
struct Shape {
    sketch: Sketch,
    cluster: Digest,
    is_old: bool,
}

#[derive(Serialize, Deserialize)]
enum Fact<S> {
    Shape(S),
    Moved(Digest, Digest),
}

#[derive(Default, Serialize, Deserialize)]
struct Learning {
    boilerplate: Boilerplate,
    /// How many passing runs printed each line.
    passing: BTreeMap<Digest, u8>,
}

pub struct Shapes {
    project: String,
    shapes: Vec<Shape>,
    by_digest: FxHashMap<Digest, usize>,
    journal: Journal,
    learning: Learning,
    grouping: Grouping,
    cluster_of_node: FxHashMap<usize, Digest>,
    /// How many shapes, and lessons from passing runs, have come since the last regrouping.
    news: usize,
    is_learning_unsaved: bool,
}

fn journal_key(project: &str) -> Key {
    Journal::key("shapes").name(project)
}

fn key(table: &str, project: &str) -> Key {
    Key::new(table).name(project)
}

impl Shapes {
    pub fn has_news(project: &str, store: &Store) -> Result<bool> {
        Ok(store.get::<usize>(&key("news", project))?.is_some_and(|news| news > 0))
    }

    pub fn load(project: &str, store: &Store) -> Result<Self> {
        let (mut shapes, mut by_digest) = (Vec::<Shape>::new(), FxHashMap::default());
        let journal = Journal::open(store, journal_key(project), |chunk| {
            for fact in codec::decode::<Vec<Fact<Shape>>>(chunk)? {
                match fact {
                    Fact::Shape(shape) => {
                        by_digest.insert(shape.sketch.digest(), shapes.len());
                        shapes.push(shape);
                    }
                    Fact::Moved(shape, cluster) => by_digest
                        .get(&shape)
                        .into_iter()
                        .for_each(|&index| shapes[index].cluster = cluster),
                }
            }
            Ok(())
        })?;
        let mut loaded = Self {
            project: project.to_owned(),
            shapes,
            by_digest,
            journal,
            learning: store.get(&key("learning", project))?.unwrap_or_default(),
            grouping: Grouping::default(),
            cluster_of_node: FxHashMap::default(),
            news: store.get(&key("news", project))?.unwrap_or(0),
            is_learning_unsaved: false,
        };
        let nodes = loaded.group();
        loaded.index_nodes(&nodes);
        Ok(loaded)
    }

    /// Groups every shape afresh, and returns the node of each.
    fn group(&mut self) -> Vec<Option<usize>> {
        let sketches: Vec<&Sketch> = self.shapes.iter().map(|shape| &shape.sketch).collect();
        let nodes;
        (self.grouping, nodes) = group_all(&sketches, &self.learning.boilerplate, Rules::default());
        nodes
    }

    fn index_nodes(&mut self, nodes: &[Option<usize>]) {
        self.cluster_of_node = nodes
            .iter()
            .zip(&self.shapes)
            .rev()
            .filter_map(|(node, shape)| Some(((*node)?, shape.cluster)))
            .collect();
    }

    pub fn cluster_of(&self, shape: Digest) -> Option<Digest> {
        self.by_digest.get(&shape).map(|&index| self.shapes[index].cluster)
    }

    /// The title and excerpt of the first of `members` whose sketch is still kept.
    pub fn describe<'a>(
        &self,
        members: impl Iterator<Item = &'a Member>,
    ) -> Option<(String, String)> {
        let mut kept = members.filter_map(|member| self.by_digest.get(&member.shape?));
        let evidence = kept.find_map(|&index| {
            Evidence::of(&self.shapes[index].sketch, &self.learning.boilerplate)
        })?;
        Some((evidence.title(), evidence.excerpt()))
    }

    pub fn add_passing(&mut self, sketch: &Sketch) {
        let (passing, mut has_learnt) = (&mut self.learning.passing, false);
        for line in sketch.learnable() {
            if passing
                .get(&line)
                .map_or(passing.len() < MOST_PASSING_LINES, |&runs| runs < PASSING_RUNS)
            {
                let runs = passing.entry(line).or_default();
                *runs += 1;
                has_learnt |= *runs == PASSING_RUNS;
                self.is_learning_unsaved = true;
            }
        }
        self.news += usize::from(has_learnt);
    }

    /// As [`Shapes::place`], and nothing is learnt. `None` if it would start a cluster.
    pub fn recognise(&mut self, sketch: &Sketch, member: &mut Member) -> Option<Digest> {
        let Some(evidence) = Evidence::of(sketch, &self.learning.boilerplate) else {
            return Some(case_digest(&member.test, &member.variant));
        };
        member.evidence = evidence.fingerprint.digest();
        self.cluster_of(sketch.digest()).or_else(|| {
            let node = self.grouping.nearest(&evidence.fingerprint)?;
            [node, self.grouping.group_of(node)]
                .iter()
                .find_map(|node| self.cluster_of_node.get(node).copied())
        })
    }

    /// Fills in the member's shape and evidence, and returns its cluster.
    pub fn place(
        &mut self,
        sketch: Sketch,
        member: &mut Member,
        clusters: &mut Clusters,
        cx: &mut Context,
    ) -> Result<Digest> {
        let shape = sketch.digest();
        member.shape = Some(shape);
        let Some(evidence) = Evidence::of(&sketch, &self.learning.boilerplate) else {
            member.evidence = case_digest(&member.test, &member.variant);
            member.shape = Some(member.evidence);
            let record = clusters.record(member.evidence, &cx.store)?;
            record.title = format!(
                "no evidence: {}",
                text::test_on_variant(text::head(&member.test, 200), &member.variant)
            );
            record.no_evidence = true;
            return Ok(member.evidence);
        };
        member.evidence = evidence.fingerprint.digest();
        if let Some(cluster) = self.cluster_of(shape) {
            return Ok(cluster);
        }
        let placed = self.grouping.insert(&evidence.fingerprint);
        let known = [placed.node, self.grouping.group_of(placed.node)]
            .iter()
            .find_map(|node| self.cluster_of_node.get(node).copied());
        let mut cluster = match known {
            Some(cluster) => clusters.current(cluster, &cx.store)?,
            None => {
                clusters.open(member.evidence, evidence.title(), evidence.excerpt(), &cx.store)?
            }
        };
        for other in placed.absorbed.iter().filter_map(|root| self.cluster_of_node.get(root)) {
            let mut pair = [cluster, clusters.current(*other, &cx.store)?];
            // The larger keeps its id, which bounds how often a failure is moved.
            if clusters.record(pair[0], &cx.store)?.extent.size
                < clusters.record(pair[1], &cx.store)?.extent.size
            {
                pair.reverse();
            }
            clusters.merge(pair[1], pair[0], cx)?;
            cluster = pair[0];
        }
        self.cluster_of_node.insert(placed.node, cluster);
        self.news += 1;
        self.push(Shape { sketch, cluster, is_old: false });
        Ok(cluster)
    }

    fn push(&mut self, shape: Shape) {
        self.journal.unsaved.push(&Fact::Shape(&shape));
        self.by_digest.insert(shape.sketch.digest(), self.shapes.len());
        self.shapes.push(shape);
    }

    pub fn flush(
        &mut self,
        has_completed_build: bool,
        clusters: &mut Clusters,
        cx: &mut Context,
    ) -> Result<()> {
        let recent = self.shapes.iter().filter(|shape| !shape.is_old).count();
        if self.news > 0
            && (has_completed_build
                || self.news * REGROUP_SHARE >= self.shapes.len()
                || recent > MOST_RECENT)
        {
            let nodes = self.regroup(clusters, cx)?;
            if recent > MOST_RECENT {
                self.thin(nodes, &mut cx.store)?;
            }
            self.news = 0;
        }
        self.journal.save(&mut cx.store);
        cx.store.put(key("news", &self.project), &self.news);
        if std::mem::take(&mut self.is_learning_unsaved) {
            cx.store.put(key("learning", &self.project), &self.learning);
        }
        Ok(())
    }
}
