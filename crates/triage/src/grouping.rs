//! Groups evidence one piece at a time. Each distinct piece is a node, found again by its digest, so
//! the cost of a log does not grow with its cluster. LSH proposes neighbours, and a link needs a
//! triangle. A node that is near two groups joins one and links nothing, so it cannot weld them.

use greenflag_events::Digest;
use rustc_hash::FxHashMap;

use crate::evidence::CORE;
use crate::overlap::Overlap;
use crate::{Features, Fingerprint, minhash};

const BANDS: usize = 8;
/// How far back a bucket is read.
const NODES_PER_BUCKET: usize = 24;
/// Only the first nodes are also indexed by their heaviest feature, which would double the memory.
const INDEXED_NODES: usize = 100_000;
const NONE: u32 = u32::MAX;

/// The defaults are for every kind of log. `greenflag experiment triage` varies them.
#[derive(Clone, Copy)]
pub struct Rules {
    pub threshold: f32,
    /// Without it, every link merges its ends.
    pub needs_triangles: bool,
    /// Without it, every pair is compared.
    pub uses_lsh: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self { threshold: 0.85, needs_triangles: true, uses_lsh: true }
    }
}

/// Two samples of the lines for each band or, where the topic decides, the lines and one sample of it.
fn bucket_keys(Fingerprint { lines, topic }: &Fingerprint) -> Vec<u32> {
    let rows = match topic {
        Some(topic) => {
            let mut samples = minhash::<BANDS>(&topic.words());
            samples[0] = topic.message_digest();
            samples.map(|sample| (lines.digest(), sample))
        }
        None => {
            let samples = minhash::<{ BANDS * 2 }>(lines);
            std::array::from_fn(|band| (samples[band], samples[BANDS + band]))
        }
    };
    // Evidence of few lines draws the same pair again and again, and needs that bucket only once.
    let mut keys: Vec<u32> =
        rows.map(|(a, b): (Digest, Digest)| a.min(b).and_number(a.max(b).0).0 as u32).into();
    keys.sort_unstable();
    keys.dedup();
    keys
}

struct Node {
    /// Empty for a node that links nothing.
    fingerprint: Fingerprint,
    /// The union-find parent. A root names its group.
    parent: u32,
    /// For a root, the nodes of its group that can be linked to.
    size: u32,
}

/// Where `insert` put a piece of evidence.
pub struct Placed {
    pub node: usize,
    /// Groups that it showed to be one with its own, by their former roots.
    pub absorbed: Vec<usize>,
}

#[derive(Default)]
pub struct Grouping {
    rules: Rules,
    nodes: Vec<Node>,
    by_digest: FxHashMap<Digest, u32>,
    /// Each bucket's newest entry. An entry is a node and the entry before it.
    buckets: FxHashMap<u32, u32>,
    entries: Vec<(u32, u32)>,
    /// By its heaviest feature, a few nodes. They are sure to be compared, where LSH is only likely to find them.
    by_heaviest: FxHashMap<Digest, Vec<u32>>,
    pub comparisons: u64,
}

impl Grouping {
    pub fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn group_of(&self, mut node: usize) -> usize {
        while self.nodes[node].parent as usize != node {
            node = self.nodes[node].parent as usize;
        }
        node
    }

    /// A node of the group that it would join.
    pub fn nearest(&mut self, fingerprint: &Fingerprint) -> Option<usize> {
        let known = self.by_digest.get(&fingerprint.digest()).map(|&node| node as usize);
        known.or_else(|| {
            self.choose_groups(fingerprint, &bucket_keys(fingerprint)).0.first().copied()
        })
    }

    pub fn insert(&mut self, fingerprint: &Fingerprint) -> Placed {
        let features = &fingerprint.lines;
        let node = self.nodes.len();
        let known = *self.by_digest.entry(fingerprint.digest()).or_insert(node as u32) as usize;
        if known != node {
            return Placed { node: known, absorbed: Vec::new() };
        }
        let keys = bucket_keys(fingerprint);
        let (groups, can_link) = self.choose_groups(fingerprint, &keys);
        // Every node hangs directly under the largest root, so paths stay short.
        let root = groups
            .iter()
            .copied()
            .max_by_key(|&root| (self.nodes[root].size, std::cmp::Reverse(root)))
            .unwrap_or(node);
        self.nodes.push(Node {
            fingerprint: if can_link { fingerprint.clone() } else { Fingerprint::default() },
            parent: root as u32,
            size: 0,
        });
        let absorbed: Vec<usize> = groups.into_iter().filter(|&other| other != root).collect();
        for &other in &absorbed {
            self.nodes[root].size += self.nodes[other].size;
            self.nodes[other].parent = root as u32;
        }
        self.nodes[root].size += u32::from(can_link);
        for key in keys.into_iter().filter(|_| can_link) {
            let older = self.buckets.insert(key, self.entries.len() as u32);
            self.entries.push((node as u32, older.unwrap_or(NONE)));
        }
        if let Some((heaviest, _)) = features
            .0
            .iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|_| can_link && fingerprint.topic.is_none() && node < INDEXED_NODES)
        {
            let parts = self.by_heaviest.entry(*heaviest).or_default();
            parts.extend((parts.len() < NODES_PER_BUCKET).then_some(node as u32));
        }
        Placed { node, absorbed }
    }

    fn sharing_heaviest(&self, features: &Features) -> impl Iterator<Item = usize> {
        features
            .0
            .iter()
            .filter_map(|(feature, _)| self.by_heaviest.get(feature))
            .flatten()
            .map(|&node| node as usize)
    }

    fn candidates(&self, features: &Features, keys: &[u32]) -> Vec<usize> {
        if !self.rules.uses_lsh {
            return (0..self.nodes.len()).collect();
        }
        let entry = |index: u32| self.entries.get(index as usize).copied();
        let bucket = |key| {
            std::iter::successors(
                self.buckets.get(key).and_then(|&newest| entry(newest)),
                |&(_, older)| entry(older),
            )
        };
        let entries = keys.iter().flat_map(|key| bucket(key).take(NODES_PER_BUCKET));
        let mut nodes: Vec<usize> =
            entries.map(|(node, _)| node as usize).chain(self.sharing_heaviest(features)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// The groups that new evidence belongs with, and whether later evidence may link to it.
    fn choose_groups(&mut self, new: &Fingerprint, keys: &[u32]) -> (Vec<usize>, bool) {
        let candidates = self.candidates(&new.lines, keys);
        self.comparisons += candidates.len() as u64;
        let link = |node: usize| {
            let known = &self.nodes[node].fingerprint;
            let is_alike = match (&new.topic, &known.topic) {
                (Some(a), Some(b)) => a.likeness(b) >= 1.0,
                (a, b) => a.is_none() && b.is_none(),
            };
            is_alike.then(|| (self.group_of(node), Overlap::of(&new.lines, &known.lines)))
        };
        let (mut links, others): (Vec<(usize, Overlap)>, Vec<_>) = candidates
            .into_iter()
            .filter_map(link)
            .partition(|(_, overlap)| overlap.similarity() >= self.rules.threshold);
        // One error line may be optional. But where a group has another in its place, they are two bugs
        // with a generic line in common.
        let has_rival = |group: usize| {
            others.iter().any(|(other, overlap)| *other == group && overlap.is_grave == [true; 2])
        };
        links.retain(|(group, overlap)| {
            !(self.rules.needs_triangles && overlap.is_grave != [false; 2] && has_rival(*group))
        });
        links.sort_by(|a, b| b.1.similarity().total_cmp(&a.1.similarity()));
        let Some(&(nearest, closest)) = links.first() else {
            let host = new.topic.is_none().then(|| self.host_of_two_bugs(&new.lines)).flatten();
            return (host.into_iter().collect(), host.is_none());
        };
        let mut groups: Vec<usize> = links.iter().map(|&(group, _)| group).collect();
        groups.sort_unstable();
        groups.dedup();
        // Two links into a group close a triangle. A group of one has no third corner to offer.
        let is_supported = |group: &usize| {
            self.nodes[*group].size == 1
                || links.iter().filter(|link| link.0 == *group).nth(1).is_some()
        };
        // Every neighbour is this same evidence with optional lines added.
        let is_common_core = links.iter().all(|(_, overlap)| {
            overlap.only[0] == 0.0 && (groups.len() == 1 || !overlap.is_grave[1])
        });
        match groups.len() {
            // Tests of one bug are often alike only in a chain, each sharing a word with the next.
            _ if is_common_core || new.topic.is_some() || !self.rules.needs_triangles => {
                (groups, true)
            }
            1 if is_supported(&nearest) || closest.only[1] == 0.0 => (groups, true),
            1 => (Vec::new(), true),
            _ => (vec![nearest], false),
        }
    }

    /// A log that holds two known bugs, and little else, goes with the heavier rather than being a third.
    fn host_of_two_bugs(&self, features: &Features) -> Option<usize> {
        let mut parts: Vec<(usize, f32)> = self
            .sharing_heaviest(features)
            .map(|node| (node, Overlap::of(features, &self.nodes[node].fingerprint.lines)))
            .filter(|(_, overlap)| overlap.only[1] <= overlap.shared * (1.0 - self.rules.threshold))
            .map(|(node, overlap)| (node, overlap.only[0]))
            .collect();
        parts.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (first, _) = *parts.first()?;
        let completes = |&(second, _): &(usize, f32)| {
            let both = Features::new(
                [
                    &self.nodes[first].fingerprint.lines.0[..],
                    &self.nodes[second].fingerprint.lines.0,
                ]
                .concat(),
            );
            self.group_of(second) != self.group_of(first)
                && Overlap::of(features, &both).only[0] < CORE
        };
        parts.iter().any(completes).then(|| self.group_of(first))
    }
}
