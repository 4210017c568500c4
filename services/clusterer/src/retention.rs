//! Forgets the clusters that have been quiet for a year. Should such a bug return, it is a new one.

use std::collections::BTreeSet;

use greenflag_events::{Digest, Time};
use greenflag_machine::{Context, Key, Result, Store};

use crate::project::{Project, key};

const QUIET_DAYS: u16 = 365;
/// Forgetting rewrites all of a project's shapes, so it is done seldom.
const DAYS_BETWEEN_SWEEPS: u16 = 30;

pub fn note_change(project: &str, cluster: Digest, cx: &mut Context) {
    cx.store.put(key("changed", project, cluster), &(cluster, cx.now.unix_day()));
}

/// Call it when no change of a cluster is waiting to be stored.
pub fn sweep(project: &mut Project, cx: &mut Context) -> Result<()> {
    let swept = Key::new("swept").name(&project.name);
    let now = cx.retention_time;
    let recent_days = now.days_before(DAYS_BETWEEN_SWEEPS)..=now;
    if cx.store.get::<Time>(&swept)?.is_some_and(|at| recent_days.contains(&at)) {
        return Ok(());
    }
    cx.store.put(swept, &now);
    let quiet = quiet(project, now, &cx.store)?;
    if quiet.is_empty() {
        return Ok(());
    }
    let (shapes, clusters) = project.shapes(&cx.store)?;
    shapes.forget(&quiet, clusters, &mut cx.store)?;
    project.lifecycle.forget(&quiet, &mut cx.store)?;
    for cluster in quiet {
        if project.clusters.peek(cluster, &cx.store, |record| record.is_firing)? {
            crate::alerts::resolve_alert(&project.name, cluster, cx);
        }
        for table in ["cluster", "changed"] {
            cx.store.delete(key(table, &project.name, cluster));
        }
    }
    Ok(())
}

/// With every id that leads to one of them, so that no merge is left pointing nowhere.
fn quiet(project: &Project, now: Time, store: &Store) -> Result<BTreeSet<Digest>> {
    let changes = store.all::<(Digest, i64)>(&Key::new("changed").name(&project.name))?;
    let is_old = |&&(_, day): &&(Digest, i64)| day < now.days_before(QUIET_DAYS).unix_day();
    let old: BTreeSet<Digest> = changes.iter().filter(is_old).map(|&(id, _)| id).collect();
    let mut quiet = BTreeSet::new();
    for &(id, _) in changes.iter().filter(|_| !old.is_empty()) {
        let mut link = Some(id);
        while let Some(recent) = link.filter(|it| !old.contains(it)) {
            link = project.clusters.peek(recent, store, |record| record.merged_into)?;
        }
        quiet.extend(link.map(|_| id));
    }
    Ok(quiet)
}
