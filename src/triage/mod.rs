//! Groups a set of failures at once, with no stored state: the work of `triage`.

mod inputs;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use greenflag_events::Digest;
use greenflag_events::text::test_on_variant;
use greenflag_machine::case_digest;
use greenflag_triage::{Boilerplate, Evidence, Rules, Sketch, group_all, sample};
use rustc_hash::FxHashMap;
use serde::Serialize;

pub use inputs::read_all;

pub struct Failure {
    pub project: String,
    pub id: String,
    pub test: String,
    pub variant: String,
    pub sketch: Sketch,
}

#[derive(Serialize)]
pub struct Cluster {
    pub id: Digest,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub project: Box<str>,
    pub title: Box<str>,
    pub excerpt: Box<str>,
    pub no_evidence: bool,
    pub members: Vec<Box<str>>,
}

/// Failures with equal sketches, of which one is kept.
#[derive(Default)]
struct Shape {
    sketch: Sketch,
    /// Each one's id, and the number of its test and variant.
    members: Vec<(Box<str>, u32)>,
}

#[derive(Default)]
struct Project {
    shapes: Vec<Shape>,
    by_digest: FxHashMap<Digest, u32>,
    ids: rustc_hash::FxHashSet<Digest>,
    /// Only for failures that might turn out to have no evidence.
    cases: Vec<String>,
    case_numbers: FxHashMap<Digest, u32>,
}

#[derive(Default)]
pub struct Failures(BTreeMap<String, Project>);

impl Failures {
    /// A repeated id counts once.
    pub fn add(&mut self, Failure { project, id, test, variant, sketch }: Failure) {
        let project = self.0.entry(project).or_default();
        if !project.ids.insert(Digest::of(&id)) {
            return;
        }
        let mut case = 0;
        if sketch.may_lack_evidence() {
            // With no test to go by, a failure that says nothing stands alone.
            let test = if test.is_empty() { &id } else { &test };
            case = *project.case_numbers.entry(case_digest(test, &variant)).or_insert_with(|| {
                project.cases.push(test_on_variant(test, &variant));
                project.cases.len() as u32 - 1
            });
        }
        let shape = *project.by_digest.entry(sketch.digest()).or_insert_with(|| {
            project.shapes.push(Shape { sketch, members: Vec::with_capacity(1) });
            project.shapes.len() as u32 - 1
        });
        project.shapes[shape as usize].members.push((id.into(), case));
    }

    /// The largest first.
    pub fn into_clusters(self, rules: Rules) -> Vec<Cluster> {
        let mut clusters = Vec::new();
        self.0
            .into_iter()
            .for_each(|(name, project)| project.add_clusters(&name, rules, &mut clusters));
        clusters.sort_unstable_by_key(|cluster| (Reverse(cluster.members.len()), cluster.id));
        clusters
    }
}

impl Project {
    fn add_clusters(self, name: &str, rules: Rules, clusters: &mut Vec<Cluster>) {
        let Self { mut shapes, cases, .. } = { self };
        let sketches: Vec<&Sketch> = shapes.iter().map(|shape| &shape.sketch).collect();
        let boilerplate = Boilerplate::learn(&sample(&sketches), []);
        let (grouping, nodes) = group_all(&sketches, &boilerplate, rules);
        let mut order: Vec<(Option<u32>, u32)> =
            nodes.into_iter().map(|node| Some(grouping.group_of(node?) as u32)).zip(0..).collect();
        drop((grouping, sketches));
        // A cluster is described by its commonest sketch, so that goes first.
        order.sort_unstable_by_key(|&(group, index)| {
            let shape = &shapes[index as usize];
            (group, Reverse(shape.members.len()), shape.sketch.line_count(), index)
        });
        clusters.reserve_exact(order.chunk_by(|a, b| a.0 == b.0).count());

        let (mut silent, mut current) = (BTreeMap::<u32, Vec<_>>::new(), None);
        let cluster = |id: Digest, title: String, excerpt: String, members| Cluster {
            id: id.and(name),
            project: name.into(),
            title: title.as_str().into(),
            no_evidence: excerpt.is_empty(),
            excerpt: excerpt.as_str().into(),
            members,
        };
        for (group, index) in order {
            let Shape { sketch, members } = std::mem::take(&mut shapes[index as usize]);
            if group.is_none() {
                members.into_iter().for_each(|(id, case)| silent.entry(case).or_default().push(id));
                continue;
            }
            if std::mem::replace(&mut current, group) != group
                && let Some(evidence) = Evidence::of(&sketch, &boilerplate)
            {
                clusters.push(cluster(
                    evidence.fingerprint.digest(),
                    evidence.title(),
                    evidence.excerpt(),
                    Vec::new(),
                ));
            }
            if let Some(cluster) = clusters.last_mut() {
                cluster.members.reserve_exact(usize::from(cluster.members.is_empty()));
                cluster.members.extend(members.into_iter().map(|(id, _)| id));
            }
        }
        for (case, members) in silent {
            let case = &cases[case as usize];
            clusters.push(cluster(
                Digest::of(case),
                format!("no evidence: {case}"),
                String::new(),
                members,
            ));
        }
    }
}
