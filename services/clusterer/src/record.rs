//! What is stored of a cluster and of each failure in it, and the event that tells of a change.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Cluster, ClusterChange, Digest, Example, Time, text};
use greenflag_machine::{Failure, Standing, case_digest};
use serde::{Deserialize, Serialize};

const TREND_BUILDS: usize = 30;
const EXAMPLES: usize = 5;
const NAMES_LISTED: usize = 50;
const LISTED_NAME_BYTES: usize = 256;
/// How many of its tests must pass again, and how many of its latest builds that must come after.
const CASES_AWAITED: usize = 200;
const BUILDS_KEPT: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub result: Digest,
    pub build: String,
    pub test: String,
    pub variant: String,
    bench: String,
    at: Time,
    backfill: bool,
    /// The digest of its sketch, once it has stopped waiting for its log.
    pub shape: Option<Digest>,
    /// The digest of its fingerprint at that time.
    pub evidence: Digest,
}

impl Member {
    pub fn of(failure: &Failure, now: Time) -> Self {
        let Failure { build, test, variant, bench, at, backfill, .. } = failure.clone();
        let (result, at) = (Digest::of(&failure.result), at.unwrap_or(now));
        Self {
            result,
            build,
            test,
            variant,
            bench,
            at,
            backfill,
            shape: None,
            evidence: Digest::default(),
        }
    }
}

/// An operator's setting, with the version of the command that made it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setting<T> {
    pub version: u64,
    pub value: T,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Selector {
    Evidence(Digest),
    Test(String),
}

impl Selector {
    pub fn selects(&self, member: &Member) -> bool {
        match self {
            Selector::Evidence(evidence) => *evidence == member.evidence,
            Selector::Test(test) => *test == member.test,
        }
    }
}

/// What follows from a cluster's members alone.
#[derive(Default, Serialize, Deserialize)]
pub struct Extent {
    pub size: u64,
    first: Option<(Time, String)>,
    last: Option<(Time, String)>,
    tests: BTreeSet<String>,
    variants: BTreeSet<String>,
    benches: BTreeSet<String>,
    has_backfill: bool,
    /// Each build's first failure, and how many it has.
    trend: BTreeMap<String, (Time, u64)>,
    examples: BTreeSet<Example>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub title: String,
    pub excerpt: String,
    pub no_evidence: bool,
    pub is_forming: bool,
    pub extent: Extent,
    pub merged_into: Option<Digest>,

    pub own_title: Setting<String>,
    pub muted: Setting<bool>,
    pub ticket: Setting<String>,
    /// An operator merged another cluster into it, so it may hold several groups.
    pub is_curated: bool,
    /// Members that an operator split off, and where they go.
    pub splits: Vec<(Selector, Digest)>,

    /// The tests that have failed since it was last resolved, and the builds they failed in. Neither
    /// includes pull requests.
    pub awaited: BTreeSet<Digest>,
    pub builds: Vec<String>,
    pub resolved_in: Option<Standing>,
    /// The value of `resolved_in` before it last returned.
    #[serde(default)]
    pub last_resolved_in: Option<Standing>,

    pub is_announced: bool,
    /// It has raised an alert, or has taken over one. A backfilled cluster is announced without.
    #[serde(default)]
    pub has_alerted: bool,
    /// What the notifier was last told.
    #[serde(default)]
    pub is_firing: bool,
    published_size: u64,
    revision: u64,
    #[serde(skip)]
    pub is_fresh: bool,
    #[serde(skip)]
    pub news: Option<ClusterChange>,
    /// Members have left, so the extent says too much.
    #[serde(skip)]
    pub has_shrunk: bool,
    /// Where the last of them went.
    #[serde(skip)]
    pub drained_into: Option<Digest>,
    /// It was merged into a cluster that was published as `Unannounced`.
    #[serde(skip)]
    pub is_merged_into_unannounced: bool,
}

impl Extent {
    pub fn add(&mut self, member: &Member) {
        self.size += 1;
        let (since, count) = self.trend.entry(member.build.clone()).or_insert((member.at, 0));
        (*since, *count) = (member.at.min(*since), *count + 1);
        if let Some((oldest, _)) = self
            .trend
            .iter()
            .min_by_key(|(_, seen)| seen.0)
            .filter(|_| self.trend.len() > TREND_BUILDS)
        {
            self.trend.remove(&oldest.clone());
        }
        if self.examples.len() < EXAMPLES
            || self
                .examples
                .first()
                .is_some_and(|oldest| (oldest.at, oldest.result) < (member.at, member.result))
        {
            let Member { at, result, build, test, variant, .. } = member.clone();
            self.examples.insert(Example { at, result, build, test, variant });
            (self.examples.len() > EXAMPLES).then(|| self.examples.pop_first());
        }
        let seen = Some((member.at, member.build.clone()));
        self.first = self.first.take().into_iter().chain(seen.clone()).min();
        self.last = self.last.take().max(seen);
        for (names, name) in [
            (&mut self.tests, &member.test),
            (&mut self.variants, &member.variant),
            (&mut self.benches, &member.bench),
        ] {
            if !name.is_empty()
                && names.insert(text::head(name, LISTED_NAME_BYTES).to_owned())
                && names.len() > NAMES_LISTED
            {
                names.pop_last();
            }
        }
    }
}

impl Record {
    /// A pull request's failure is counted, and has no part in announcing or resolving the cluster.
    pub fn add(&mut self, member: &Member, is_pull_request: bool) {
        self.extent.add(member);
        if is_pull_request {
            return;
        }
        self.extent.has_backfill |= member.backfill;
        if self.awaited.len() < CASES_AWAITED {
            self.awaited.insert(case_digest(&member.test, &member.variant));
        }
        if !self.builds.contains(&member.build) {
            self.builds.push(member.build.clone());
            self.builds.drain(..self.builds.len().saturating_sub(BUILDS_KEPT));
        }
    }

    /// Recomputes the extent from `members`. Its size stays, since that counts expired members too.
    pub fn rebuild_extent(&mut self, members: &[Member]) {
        let size = std::mem::take(&mut self.extent).size;
        for member in members {
            self.extent.add(member);
            self.extent.has_backfill |= member.backfill && self.builds.contains(&member.build);
        }
        self.extent.size = size;
    }

    pub fn is_unpublished(&self) -> bool {
        self.revision == 0
    }

    /// Makes the next failure outside a pull request announce the cluster as new.
    pub fn reset_announcement(&mut self) {
        if std::mem::take(&mut self.is_announced) {
            self.news = Some(ClusterChange::Unannounced);
        }
        self.extent.has_backfill = false;
    }

    /// Takes over what operators said of a cluster that has become part of this one.
    pub fn inherit(&mut self, gone: &Record) {
        // The inherited announcement replaces this cluster's own, so the alert must move with it.
        self.has_alerted |= gone.has_alerted && !self.is_announced;
        self.is_announced |= gone.is_announced;
        self.splits.extend(gone.splits.iter().cloned());
        if self.ticket.value.is_empty() {
            self.ticket = gone.ticket.clone();
        }
        // An operator who merges into a cluster has chosen its title, and wants its alerts.
        if !self.is_curated && self.own_title.value.is_empty() {
            self.own_title = gone.own_title.clone();
        }
        if !self.is_curated && self.muted.version < gone.muted.version {
            self.muted = gone.muted.clone();
        }
        self.is_curated |= gone.is_curated;
    }

    /// The event that the changes since the last one call for. Unless `can_announce`, a cluster that has
    /// not been announced stays so.
    pub fn event(&mut self, project: &str, id: Digest, can_announce: bool) -> Option<Cluster> {
        let (size, news) = (self.extent.size, self.news.take());
        let change = match news {
            _ if size == 0 => (self.published_size > 0).then_some(ClusterChange::Merged)?,
            _ if self.is_forming => {
                (size != self.published_size).then_some(ClusterChange::Forming)?
            }
            _ if !self.is_announced && self.extent.has_backfill => ClusterChange::Backfilled,
            _ if !self.is_announced && !can_announce => {
                news.or((size != self.published_size).then_some(ClusterChange::Unannounced))?
            }
            _ if !self.is_announced && self.muted.value => ClusterChange::Grew,
            _ if !self.is_announced => ClusterChange::New,
            Some(ClusterChange::Returned) if self.muted.value => ClusterChange::Grew,
            Some(news) => news,
            None if size > self.published_size => ClusterChange::Grew,
            None => (size < self.published_size).then_some(ClusterChange::Shrank)?,
        };
        (self.published_size, self.revision) = (size, self.revision + 1);
        self.is_announced |=
            !self.is_forming && (can_announce || change == ClusterChange::Backfilled);
        let Extent { first, last, tests, variants, benches, .. } = &self.extent;
        let [first_build, last_build] =
            [first, last].map(|seen| seen.clone().unwrap_or_default().1);
        let [tests, variants, benches] =
            [tests, variants, benches].map(|names| names.iter().cloned().collect());
        let mut trend = Vec::from_iter(&self.extent.trend);
        trend.sort_by_key(|(_, (since, _))| since);
        Some(Cluster {
            trend: trend.into_iter().map(|(build, &(_, count))| (build.clone(), count)).collect(),
            examples: self.extent.examples.iter().rev().cloned().collect(),
            // A forming cluster's record expires, and its revisions then start again.
            event_id: id.and(project).and_number(self.revision).and(&last_build),
            project: project.to_owned(),
            id,
            change,
            title: if self.own_title.value.is_empty() {
                self.title.clone()
            } else {
                self.own_title.value.clone()
            },
            size,
            merged_into: self.merged_into.or(self.drained_into).filter(|_| size == 0),
            excerpt: self.excerpt.clone(),
            no_evidence: self.no_evidence,
            first_build,
            last_build,
            tests,
            variants,
            benches,
            resolved_in: self.resolved_in.as_ref().map(|standing| standing.build.clone()),
            muted: self.muted.value,
            ticket: Some(self.ticket.value.clone()).filter(|ticket| !ticket.is_empty()),
        })
    }
}
