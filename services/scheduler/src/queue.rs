//! Jobs that wait for a bench, grouped by who wants them and what they need, so that a bench looks at few.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenflag_events::{Digest, JobId, NameList, Purpose};
use serde::{Deserialize, Serialize};

use crate::jobs::OpenJob;

/// The kinds of work that share a project's part of the fleet. Ties go to the first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lane {
    /// What a verdict is waiting for.
    Reruns,
    Suites,
    Searches,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    /// Probes for this bench alone.
    Pinned(String),
    /// Probes for any bench, while a suspect one rests.
    Probes,
    Shared(String, Lane),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    pub variant: String,
    pub capabilities: NameList,
    pub peers: Arc<[NameList]>,
    pub avoid: Vec<String>,
    pub image: Digest,
    pub bench: Option<String>,
}

/// By priority, and then by turn.
pub type Rank = (i32, u64, JobId);
pub type Waiting = BTreeMap<Needs, BTreeSet<Rank>>;

#[derive(Default)]
pub struct Queue {
    lines: BTreeMap<Line, Waiting>,
    ids: BTreeSet<JobId>,
}

fn place(open: &OpenJob) -> (Line, Needs, Rank) {
    let (job, pin) = (&open.job, open.errand.as_ref().and_then(|errand| errand.pin()));
    let shared = |lane| (Line::Shared(job.project.clone(), lane), job.case.priority);
    let (line, priority) = match job.id.purpose {
        Purpose::Own => shared(Lane::Suites),
        Purpose::TopUp | Purpose::Rerun => shared(Lane::Reruns),
        Purpose::Search | Purpose::Race => shared(Lane::Searches),
        Purpose::Probe | Purpose::Peer => {
            (pin.map_or(Line::Probes, |bench| Line::Pinned(bench.to_owned())), 0)
        }
    };
    let needs = Needs {
        variant: job.variant.clone(),
        capabilities: job.case.needs.clone(),
        peers: job.case.peers.clone(),
        avoid: open.avoid.clone(),
        image: job.image(),
        bench: job.bench.clone(),
    };
    (line, needs, (priority, open.turn, job.id))
}

impl Queue {
    pub fn insert(&mut self, open: &OpenJob) {
        if self.ids.insert(open.job.id) {
            let (line, needs, rank) = place(open);
            self.lines.entry(line).or_default().entry(needs).or_default().insert(rank);
        }
    }

    pub fn remove(&mut self, open: &OpenJob) {
        if !self.ids.remove(&open.job.id) {
            return;
        }
        let (line, needs, rank) = place(open);
        let Some(waiting) = self.lines.get_mut(&line) else { return };
        if waiting.get_mut(&needs).is_some_and(|ranks| ranks.remove(&rank) && ranks.is_empty()) {
            waiting.remove(&needs);
        }
        if waiting.is_empty() {
            self.lines.remove(&line);
        }
    }

    pub fn holds(&self, id: JobId) -> bool {
        self.ids.contains(&id)
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn line(&self, line: &Line) -> Option<&Waiting> {
        self.lines.get(line)
    }

    /// By project and lane.
    pub fn shared(&self) -> impl Iterator<Item = (&str, Lane, &Waiting)> {
        self.lines.iter().filter_map(|(line, waiting)| match line {
            Line::Shared(project, lane) => Some((project.as_str(), *lane, waiting)),
            _ => None,
        })
    }

    /// By project.
    pub fn suites(&self) -> impl Iterator<Item = (&str, &Waiting)> {
        self.shared()
            .filter(|(_, lane, _)| *lane == Lane::Suites)
            .map(|(project, _, waiting)| (project, waiting))
    }
}

pub fn ids(waiting: &Waiting) -> impl Iterator<Item = JobId> {
    waiting.values().flatten().map(|&(.., id)| id)
}
