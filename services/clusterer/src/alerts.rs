//! A cluster's alert. It fires from the announcement until the cluster is resolved, merged, muted or forgotten.

use greenflag_events::{Alert, AlertKind, AlertStatus, Cluster, ClusterChange, Digest, Time};
use greenflag_machine::Context;

use crate::record::Record;

/// `builds` are the record's. The event's `last_build` is not among them if it is a pull request.
fn make_firing_alert(cluster: &Cluster, builds: &[String], now: Time) -> Alert {
    let (kind, description) = match cluster.change {
        ClusterChange::New => (AlertKind::ClusterNew, "a new failure"),
        ClusterChange::Returned => (AlertKind::ClusterReturned, "a fixed failure is back"),
        _ => (AlertKind::ClusterNew, "an unresolved failure"),
    };
    let build = match builds.last() {
        Some(last) if !builds.contains(&cluster.last_build) => last,
        _ => &cluster.last_build,
    };
    let message = format!("{description} in build {build}: {}", cluster.title);
    Alert {
        status: Some(AlertStatus::Firing),
        cluster: Some(cluster.id),
        build: Some(build.clone()),
        tests: cluster.tests.clone(),
        ..Alert::new(cluster.event_id, kind, Some(&cluster.project), &message, now)
    }
}

pub fn resolve_alert(project: &str, cluster: Digest, cx: &mut Context) {
    cx.outbox.update_condition(Alert {
        status: Some(AlertStatus::Resolved),
        cluster: Some(cluster),
        ..Alert::new(cluster, AlertKind::ClusterNew, Some(project), "", cx.now)
    });
}

/// `event` is the one that `record` has just published.
pub fn report_change(event: &Cluster, record: &mut Record, cx: &mut Context) {
    if matches!(event.change, ClusterChange::New | ClusterChange::Returned) {
        cx.outbox.alert(make_firing_alert(event, &record.builds, cx.now));
        record.has_alerted = true;
        record.is_firing = true;
    }
    let is_open = event.size > 0 && event.resolved_in.is_none() && !event.muted;
    let is_firing = is_open && record.has_alerted && record.is_announced;
    match (record.is_firing, is_firing) {
        (false, true) => {
            cx.outbox.update_condition(make_firing_alert(event, &record.builds, cx.now))
        }
        (true, false) => resolve_alert(&event.project, event.id, cx),
        _ => {}
    }
    record.is_firing = is_firing;
}
