//! Clusters, and the logs in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use greenflag_events::{Cluster, ClusterChange, Culprit, Digest, Log, Topic};
use itertools::Itertools;

use super::visit::{Visit, absent, show};
use crate::refusal::Answer;

const PAGE: u32 = 50;
/// Only so many of the latest to change are ranked.
pub const MOST_RANKED: u32 = 2000;
const MOST_SEARCHES: u32 = 200;
const SHORTEST_MATCH: usize = 6;

/// The latest search of each cluster.
pub fn searches_by_cluster(v: &Visit) -> Answer<BTreeMap<Digest, Culprit>> {
    Ok(v.recent::<Culprit>(Topic::Culprits, 0, MOST_SEARCHES)?
        .into_iter()
        .rev()
        .map(|search| (search.cluster, search))
        .collect())
}

/// The first word of each is also its style.
fn state(cluster: &Cluster) -> &'static str {
    match cluster.change {
        ClusterChange::Merged => "merged",
        _ if cluster.resolved_in.is_some() => "resolved",
        _ if cluster.muted => "muted",
        ClusterChange::Forming => "forming",
        ClusterChange::Returned => "returned",
        ClusterChange::Backfilled | ClusterChange::Unannounced | ClusterChange::Unresolved => {
            "open"
        }
        _ if cluster.first_build == cluster.last_build => "new",
        _ => "open",
    }
}

/// Each build's name, count, and bar's height out of 100.
fn bars(cluster: &Cluster) -> Vec<(&str, u64, u64)> {
    let most = cluster.trend.iter().map(|(_, count)| *count).max().unwrap_or(1);
    cluster
        .trend
        .iter()
        .map(|(build, count)| (build.as_str(), *count, (100 * count / most).max(4)))
        .collect()
}

#[derive(Template)]
#[template(path = "clusters.html")]
struct List<'a> {
    v: &'a Visit<'a>,
    clusters: Vec<Cluster>,
    searches: BTreeMap<Digest, Culprit>,
}

pub fn list(v: &Visit) -> Answer<String> {
    let rank = |it: &Cluster| {
        let order = ["new", "returned", "forming", "open", "muted"]
            .iter()
            .position(|&known| known == state(it));
        (
            order.unwrap_or(usize::MAX),
            Reverse(it.examples.first().map(|latest| latest.at.day())),
            Reverse(it.size),
        )
    };
    let live =
        v.recent::<Cluster>(Topic::Clusters, 0, MOST_RANKED)?.into_iter().filter(|it| it.size > 0);
    let clusters =
        live.sorted_by_cached_key(rank).skip(v.skip(PAGE) as usize).take(PAGE as usize).collect();
    show(List { v, clusters, searches: searches_by_cluster(v)? })
}

/// A stored log, with the lines that the excerpt stands for marked.
struct Shown {
    test: String,
    /// Where the whole of it is, if that is on the web.
    url: Option<String>,
    lines: Vec<(bool, String)>,
}

/// The words that stay the same from one run to the next.
fn gist(line: &str) -> String {
    line.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.len() > 1 && !word.contains(|c: char| c.is_ascii_digit()))
        .join(" ")
}

fn shown(v: &Visit, result: Digest, excerpt: &str) -> Answer<Option<Shown>> {
    let Some(event) = v.index.log(&v.project, result)? else { return Ok(None) };
    let Ok(Log { test, text, url, .. }) = serde_json::from_slice(&event) else { return Ok(None) };
    let telling =
        excerpt.lines().map(gist).filter(|gist| gist.len() >= SHORTEST_MATCH).collect_vec();
    let mark = |line: &str| {
        let own = if telling.is_empty() { String::new() } else { gist(line) };
        (telling.iter().any(|telling| own.contains(telling)), line.to_owned())
    };
    Ok(Some(Shown {
        test: test.as_deref().unwrap_or_default().to_owned(),
        url: url
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
            .map(|url| url.to_string()),
        lines: greenflag_triage::without_colour(&text).lines().map(mark).collect(),
    }))
}

#[derive(Template)]
#[template(path = "cluster.html")]
struct ClusterPage<'a> {
    v: &'a Visit<'a>,
    cluster: Cluster,
    search: Option<Culprit>,
    log: Option<Shown>,
}

pub fn cluster(v: &Visit) -> Answer<String> {
    let cluster: Cluster = v
        .entity(Topic::Clusters, &Cluster::key_of(&v.project, v.asked.id))?
        .ok_or(absent("cluster"))?;
    let wanted =
        v.asked.result.into_iter().chain(cluster.examples.iter().map(|example| example.result));
    let log = wanted
        .map(|result| shown(v, result, &cluster.excerpt))
        .find_map(Result::transpose)
        .transpose()?;
    show(ClusterPage { v, search: searches_by_cluster(v)?.remove(&cluster.id), cluster, log })
}

#[derive(Template)]
#[template(path = "log.html")]
struct LogPage<'a> {
    v: &'a Visit<'a>,
    log: Shown,
}

pub fn log(v: &Visit) -> Answer<String> {
    show(LogPage {
        v,
        log: shown(v, v.asked.result.unwrap_or_default(), "")?.ok_or(absent("log"))?,
    })
}
