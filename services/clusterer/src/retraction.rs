//! Reverts a build's effects on clusters when a later event declares it a pull request.

use std::collections::BTreeSet;

use greenflag_events::{ClusterChange, Digest};
use greenflag_machine::{Context, Key, Result, Store, case_digest};
use serde::{Deserialize, Serialize};

use crate::clusters::{Clusters, MEMBER_DAYS};

/// The fields of a cluster's record that its resolution cleared.
#[derive(Serialize, Deserialize)]
pub struct Resolution {
    pub cluster: Digest,
    pub awaited: BTreeSet<Digest>,
    pub builds: Vec<String>,
}

fn make_resolutions_key(project: &str, build: &str) -> Key {
    Key::new("resolution").name(project).name(build)
}

impl Resolution {
    /// `build` is the one that resolved the cluster.
    pub fn save(&self, project: &str, build: &str, cx: &mut Context) {
        let key = make_resolutions_key(project, build).number(self.cluster.0);
        cx.store.put(key.clone(), self);
        cx.store.expire(key, cx.now, MEMBER_DAYS);
    }
}

/// Reopens the clusters that `build` resolved.
pub fn retract_resolutions(
    project: &str,
    build: &str,
    clusters: &mut Clusters,
    store: &Store,
) -> Result<()> {
    for resolution in store.all::<Resolution>(&make_resolutions_key(project, build))? {
        let record = clusters.record(resolution.cluster, store)?;
        if record.resolved_in.take_if(|standing| standing.build == build).is_none() {
            continue;
        }
        record.awaited.extend(resolution.awaited);
        record.builds.retain(|later| !resolution.builds.contains(later));
        record.builds.splice(..0, resolution.builds);
        record.news = Some(ClusterChange::Unresolved);
    }
    Ok(())
}

/// Stops the failures of `build` from keeping `cluster` open. They stay members of it. If no other
/// build has failed in it, it is resolved or unannounced again, as it was before them.
pub fn retract_failures(
    build: &str,
    cluster: Digest,
    clusters: &mut Clusters,
    store: &Store,
) -> Result<()> {
    let members = clusters.members(cluster, store)?;
    let record = clusters.record(cluster, store)?;
    record.builds.retain(|other| other != build);
    if !record.builds.is_empty() {
        let mut retracted_cases = BTreeSet::new();
        let mut remaining_cases = BTreeSet::new();
        for member in &members {
            let case = case_digest(&member.test, &member.variant);
            if member.build == build {
                retracted_cases.insert(case);
            } else if record.builds.contains(&member.build) {
                remaining_cases.insert(case);
            }
        }
        record
            .awaited
            .retain(|case| remaining_cases.contains(case) || !retracted_cases.contains(case));
        return Ok(());
    }
    record.awaited.clear();
    if record.resolved_in.is_some() {
        return Ok(());
    }
    if let Some(standing) = record.last_resolved_in.take() {
        record.resolved_in = Some(standing);
        record.news = Some(ClusterChange::Resolved);
    } else {
        record.reset_announcement();
    }
    Ok(())
}
