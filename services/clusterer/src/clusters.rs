//! One project's clusters, and the moves of failures between them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use greenflag_events::Digest;
use greenflag_machine::{Context, Key, Message, Metric, MetricKind, Result, Store};

use greenflag_triage::Evidence;

use crate::declarations::Declarations;
use crate::project::key;
use crate::record::{Member, Record};

/// How long a failure can still be moved to another cluster, or be known as a repeat.
pub const MEMBER_DAYS: u16 = 30;

static CHANGES: Metric = Metric {
    name: "greenflag_cluster_changes_total",
    help: "Events on the clusters topic.",
    labels: &["change"],
    kind: MetricKind::Counter,
};

pub struct Clusters {
    project: String,
    /// Those that this batch looked at.
    pub touched: BTreeMap<Digest, Record>,
    /// Each failure's last move in this batch, with its build.
    labels: BTreeMap<Digest, (String, Digest)>,
    pub declarations: Declarations,
}

impl Clusters {
    pub fn new(project: &str) -> Self {
        Self {
            project: project.to_owned(),
            touched: BTreeMap::new(),
            labels: BTreeMap::new(),
            declarations: Declarations::new(project),
        }
    }

    /// A cluster that does not exist has an empty title.
    pub fn record(&mut self, id: Digest, store: &Store) -> Result<&mut Record> {
        Ok(match self.touched.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(store.get(&key("cluster", &self.project, id))?.unwrap_or_default())
            }
        })
    }

    /// Follows merges to the cluster that stands for `id` now.
    pub fn current(&self, mut id: Digest, store: &Store) -> Result<Digest> {
        while let Some(next) = self.peek(id, store, |record| record.merged_into)? {
            id = next;
        }
        Ok(id)
    }

    /// Looks at a cluster without its being stored again.
    pub fn peek<T>(&self, id: Digest, store: &Store, look: impl FnOnce(&Record) -> T) -> Result<T> {
        Ok(match self.touched.get(&id) {
            Some(record) => look(record),
            None => look(&store.get(&key("cluster", &self.project, id))?.unwrap_or_default()),
        })
    }

    /// Opens a cluster under `id`, or under an id derived from it if that is taken.
    pub fn open(
        &mut self,
        mut id: Digest,
        title: String,
        excerpt: String,
        store: &Store,
    ) -> Result<Digest> {
        while !self.record(id, store)?.title.is_empty() {
            id = id.and("again");
        }
        let record = self.record(id, store)?;
        (record.title, record.excerpt) =
            (if title.is_empty() { "untitled".into() } else { title }, excerpt);
        Ok(id)
    }

    pub fn open_forming(&mut self, id: Digest, title: &str, store: &Store) -> Result<()> {
        let record = self.record(id, store)?;
        record.is_fresh |= record.title.is_empty();
        (record.title, record.is_forming) = (title.to_owned(), true);
        Ok(())
    }

    /// Describes a cluster that has just lost failures by one that it still has.
    pub fn retitle<'a>(&mut self, id: Digest, evidence: impl FnOnce() -> Option<Evidence<'a>>) {
        if let Some(record) = self
            .touched
            .get_mut(&id)
            .filter(|record| record.drained_into.is_some() && record.extent.size > 0)
            && let Some(evidence) = evidence()
        {
            (record.title, record.excerpt, record.drained_into) =
                (evidence.title(), evidence.excerpt(), None);
        }
    }

    pub fn members(&self, cluster: Digest, store: &Store) -> Result<Vec<Member>> {
        store.all(&self.members_key(cluster, None))
    }

    fn members_key(&self, cluster: Digest, shape: Option<Digest>) -> Key {
        let all = key("member", &self.project, cluster);
        match shape {
            Some(shape) => all.number(shape.0),
            None => all,
        }
    }

    fn member_key(&self, cluster: Digest, member: &Member) -> Key {
        self.members_key(cluster, Some(member.shape.unwrap_or_default())).number(member.result.0)
    }

    /// Where `member` belongs, after the merges and splits of `cluster`.
    pub fn home(&mut self, mut cluster: Digest, member: &Member, store: &Store) -> Result<Digest> {
        let mut visited = Vec::new();
        loop {
            cluster = self.current(cluster, store)?;
            let splits = &self.record(cluster, store)?.splits;
            match splits.iter().find(|(selector, _)| selector.selects(member)).map(|it| it.1) {
                Some(part)
                    if !visited.contains(&cluster)
                        && self.peek(part, store, |record| !record.title.is_empty())? =>
                {
                    visited.push(std::mem::replace(&mut cluster, part))
                }
                _ => return Ok(cluster),
            }
        }
    }

    /// Returns the cluster that took it.
    pub fn add(&mut self, cluster: Digest, member: &Member, cx: &mut Context) -> Result<Digest> {
        let cluster = self.home(cluster, member, &cx.store)?;
        let is_pull_request = self.declarations.is_pull_request(&member.build, &cx.store)?;
        self.record(cluster, &cx.store)?.add(member, is_pull_request);
        cx.store.put(self.member_key(cluster, member), member);
        cx.store.expire(self.member_key(cluster, member), cx.now, MEMBER_DAYS);
        if member.shape.is_some() {
            self.labels.insert(member.result, (member.build.clone(), cluster));
        }
        Ok(cluster)
    }

    /// Does nothing if the member is not there.
    pub fn remove(
        &mut self,
        cluster: Digest,
        member: &Member,
        bound_for: Digest,
        cx: &mut Context,
    ) -> Result<()> {
        let cluster = self.home(cluster, member, &cx.store)?;
        if cx.store.get::<Member>(&self.member_key(cluster, member))?.is_some() {
            self.take_out(cluster, member, bound_for, cx)?;
        }
        Ok(())
    }

    fn take_out(
        &mut self,
        cluster: Digest,
        member: &Member,
        bound_for: Digest,
        cx: &mut Context,
    ) -> Result<()> {
        cx.store.delete(self.member_key(cluster, member));
        let record = self.record(cluster, &cx.store)?;
        (record.extent.size, record.has_shrunk, record.drained_into) =
            (record.extent.size.saturating_sub(1), true, Some(bound_for));
        Ok(())
    }

    /// Sends the members of `from`, or those of one shape, to where they belong under `to`.
    pub fn shift(
        &mut self,
        from: Digest,
        shape: Option<Digest>,
        to: Digest,
        cx: &mut Context,
    ) -> Result<()> {
        for member in cx.store.all::<Member>(&self.members_key(from, shape))? {
            let home = self.home(to, &member, &cx.store)?;
            if home != from {
                self.take_out(from, &member, home, cx)?;
                self.add(home, &member, cx)?;
            }
        }
        Ok(())
    }

    /// `gone`'s id leads to `kept` from now on.
    pub fn merge(&mut self, gone: Digest, kept: Digest, cx: &mut Context) -> Result<()> {
        if gone != kept {
            let mut record = std::mem::take(self.record(gone, &cx.store)?);
            let kept_record = self.record(kept, &cx.store)?;
            record.is_merged_into_unannounced =
                !kept_record.is_announced && !kept_record.is_unpublished();
            kept_record.inherit(&record);
            record.merged_into = Some(kept);
            self.touched.insert(gone, record);
            self.shift(gone, None, kept, cx)?;
            // Its failures that are past their retention move as a count.
            let expired = std::mem::take(&mut self.record(gone, &cx.store)?.extent.size);
            self.record(kept, &cx.store)?.extent.size += expired;
        }
        Ok(())
    }

    pub fn flush(&mut self, cx: &mut Context) -> Result<()> {
        for (result, (build, cluster)) in std::mem::take(&mut self.labels) {
            cx.outbox.send(&self.project, &Message::Label { build: &build, result, cluster });
        }
        for (id, mut record) in std::mem::take(&mut self.touched)
            .into_iter()
            .filter(|(_, record)| !record.title.is_empty())
        {
            if record.has_shrunk && (!record.is_forming || record.extent.size == 0) {
                record.rebuild_extent(&self.members(id, &cx.store)?);
            }
            let can_announce = record.is_announced
                || record.resolved_in.is_some()
                || self.declarations.can_announce(&record.builds, &cx.store)?;
            if let Some(event) = record.event(&self.project, id, can_announce) {
                cx.outbox.publish(&event);
                cx.outbox.measure(&CHANGES, &[&event.change.to_string()], 1.0);
                crate::alerts::report_change(&event, &mut record, cx);
                if let Some(kept) = event.merged_into.filter(|_| !record.is_forming) {
                    let message = if record.is_merged_into_unannounced {
                        Message::MergedIntoUnannounced(id, kept)
                    } else {
                        Message::Merged(id, kept)
                    };
                    cx.outbox.send(&self.project, &message);
                }
            }
            if !record.is_forming {
                crate::retention::note_change(&self.project, id, cx);
            } else if std::mem::take(&mut record.is_fresh) {
                cx.store.expire(key("cluster", &self.project, id), cx.now, MEMBER_DAYS);
            }
            cx.store.put(key("cluster", &self.project, id), &record);
        }
        self.declarations.clear_cache();
        Ok(())
    }
}
