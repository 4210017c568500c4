//! The join of a result with its log. Either may come first, and the log may never come.

use std::time::Duration;

use greenflag_events::{Digest, Time, text};
use greenflag_machine::{Context, Failure, Key, Result, Store, case_digest, timers};
use greenflag_triage::{Excerpt, Origin, Sketch};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::project::{Project, key};
use crate::record::Member;
use crate::strays::Stray;

/// How long a failure waits for its log before it is placed by its message.
const WAIT_FOR_LOG: Duration = Duration::from_secs(10);
/// How long a log waits for its result.
const WAIT_FOR_RESULT: Duration = Duration::from_secs(48 * 3600);
const REMEMBERED_PASSES: usize = 50_000;

pub struct Join {
    /// The results whose logs wait for them, and until when.
    early_logs: FxHashMap<Digest, Time>,
    /// Two generations. They are not stored: forgetting one only costs a sample of a passing run's log.
    passes: [FxHashSet<Digest>; 2],
}

#[derive(Serialize, Deserialize)]
pub struct Joined {
    failure: Failure,
    has_log: bool,
    pub member: Member,
    /// Where it was put. Merges and regrouping may have moved it since.
    cluster: Digest,
}

impl Join {
    pub fn load(project: &str, store: &Store) -> Result<Self> {
        let early_logs =
            store.all::<(Digest, Time)>(&Key::new("early").name(project))?.into_iter().collect();
        Ok(Self { early_logs, passes: Default::default() })
    }
}

pub fn joined(project: &Project, result: Digest, store: &Store) -> Result<Option<Joined>> {
    store.get(&key("joined", &project.name, result))
}

fn take_early_log(
    project: &mut Project,
    result: Digest,
    store: &mut Store,
) -> Result<Option<String>> {
    let Some(until) = project.join.early_logs.remove(&result) else { return Ok(None) };
    let log = store.get(&key("log", &project.name, result))?;
    timers::cancel(store, until, &project.name, &result.to_string());
    ["early", "log"].into_iter().for_each(|table| store.delete(key(table, &project.name, result)));
    Ok(log)
}

pub fn add_log(project: &mut Project, result: Digest, log: &str, cx: &mut Context) -> Result<()> {
    match joined(project, result, &cx.store)? {
        Some(joined) if !joined.has_log => place(project, joined, Some(log), cx),
        Some(_) => Ok(()),
        None if project.join.passes.iter().any(|passes| passes.contains(&result)) => {
            learn_from_pass(project, log, cx)
        }
        None if project.join.early_logs.contains_key(&result) => Ok(()),
        None => {
            let until = cx.now + WAIT_FOR_RESULT;
            project.join.early_logs.insert(result, until);
            timers::set(&mut cx.store, until, &project.name, &result.to_string());
            cx.store.put(key("early", &project.name, result), &(result, until));
            cx.store.put(key("log", &project.name, result), &Excerpt::of(log));
            Ok(())
        }
    }
}

pub fn add_pass(project: &mut Project, result: Digest, cx: &mut Context) -> Result<()> {
    let passes = &mut project.join.passes;
    if passes[0].len() >= REMEMBERED_PASSES {
        passes.swap(0, 1);
        passes[0].clear();
    }
    passes[0].insert(result);
    take_early_log(project, result, &mut cx.store)?
        .map_or(Ok(()), |log| learn_from_pass(project, &log, cx))
}

fn learn_from_pass(project: &mut Project, log: &str, cx: &Context) -> Result<()> {
    let sketch = Sketch::of(log, Origin::default(), &project.masks);
    project.shapes(&cx.store)?.0.add_passing(&sketch);
    Ok(())
}

pub fn add_failure(project: &mut Project, failure: Failure, cx: &mut Context) -> Result<()> {
    let result = Digest::of(&failure.result);
    if joined(project, result, &cx.store)?.is_some() {
        return Ok(());
    }
    if failure.trial.is_none() {
        project.clusters.declarations.apply_failure(&failure, cx)?;
        project.lifecycle.watch(case_digest(&failure.test, &failure.variant), &mut cx.store);
    }
    cx.store.expire(key("joined", &project.name, result), cx.now, crate::clusters::MEMBER_DAYS);
    // Until its log comes it stands with the failures of the same message, so that counts are exact.
    let message = Sketch::of(&failure.message, origin(&failure), &project.masks);
    let cluster = Digest::of("forming").and_number(message.digest().0);
    let joined = Joined { member: Member::of(&failure, cx.now), failure, has_log: false, cluster };
    if let Some(log) = take_early_log(project, result, &mut cx.store)? {
        return place(project, joined, Some(&log), cx);
    }
    if joined.failure.trial.is_none() {
        let title = joined
            .failure
            .message
            .lines()
            .next()
            .unwrap_or("failures that are waiting for their logs");
        project.clusters.open_forming(cluster, text::head(title, 140), &cx.store)?;
        project.clusters.add(cluster, &joined.member, cx)?;
    }
    timers::set(&mut cx.store, cx.now + WAIT_FOR_LOG, &project.name, &result.to_string());
    cx.store.put(key("joined", &project.name, result), &joined);
    Ok(())
}

pub fn stop_waiting(project: &mut Project, result: Digest, cx: &mut Context) -> Result<()> {
    match joined(project, result, &cx.store)? {
        Some(joined) if joined.member.shape.is_none() => place(project, joined, None, cx),
        Some(_) => Ok(()),
        None => take_early_log(project, result, &mut cx.store).map(drop),
    }
}

fn origin(failure: &Failure) -> Origin<'_> {
    Origin { test: &failure.test, bench: &failure.bench }
}

fn place(
    project: &mut Project,
    mut joined: Joined,
    log: Option<&str>,
    cx: &mut Context,
) -> Result<()> {
    let failure = &joined.failure;
    let sketch = Sketch::of_failure(
        log.unwrap_or_default(),
        &failure.message,
        origin(failure),
        &project.masks,
    );
    if let Some(lease) = failure.trial {
        joined.member.shape = Some(sketch.digest());
        Stray { lease, sketch, member: joined.member.clone() }.attribute(project, cx)?;
    } else {
        let (shapes, clusters) = project.shapes(&cx.store)?;
        let before = joined.member.clone();
        let was_in =
            before.shape.and_then(|shape| shapes.cluster_of(shape)).unwrap_or(joined.cluster);
        let cluster = shapes.place(sketch, &mut joined.member, clusters, cx)?;
        clusters.remove(was_in, &before, cluster, cx)?;
        joined.cluster = clusters.add(cluster, &joined.member, cx)?;
    }
    joined.has_log = log.is_some();
    cx.store.put(key("joined", &project.name, joined.member.result), &joined);
    Ok(())
}
