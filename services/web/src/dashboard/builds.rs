//! Whether a build ships, and why.

use std::collections::BTreeMap;

use askama::Template;
use greenflag_events::{
    Cluster, Culprit, Decision, Digest, Failures, Reason, ReasonKind, Topic, Verdict,
};
use itertools::Itertools;
use serde::Deserialize;

use super::clusters::searches_by_cluster;
use super::visit::{Visit, absent, show};
use crate::archive::BuildRow;
use crate::refusal::Answer;

const PAGE: u32 = 25;
const MOST_BUGS: usize = 40;
const MOST_PROJECTS: usize = 12;

/// A verdict without its reasons.
#[derive(Deserialize)]
struct Brief {
    verdict: Decision,
    passes: u64,
    runs: u64,
    lower_bound: f64,
    failures: Failures,
    #[serde(default)]
    backfill: bool,
    pull_request: Option<String>,
    policy: Mainline,
}

#[derive(Deserialize)]
struct Mainline {
    mainline: Vec<String>,
}

/// The failing tests of one cluster.
struct Bug<'a> {
    cluster: Cluster,
    reasons: Vec<&'a Reason>,
    search: Option<Culprit>,
    is_new: bool,
    blocks: bool,
}

struct Judged<'a> {
    verdict: &'a Verdict,
    row: Option<BuildRow>,
    bugs: Vec<Bug<'a>>,
    others: Vec<&'a Reason>,
}

impl<'a> Judged<'a> {
    fn of(v: &Visit, verdict: &'a Verdict) -> Answer<Self> {
        let (mut groups, mut others, mut bugs) =
            (BTreeMap::<Digest, Vec<&Reason>>::new(), Vec::new(), Vec::new());
        for reason in &verdict.reasons {
            reason.cluster.map_or(&mut others, |id| groups.entry(id).or_default()).push(reason);
        }
        let mut searches = searches_by_cluster(v)?;
        let blocks = |reasons: &[&Reason]| {
            reasons.iter().any(|reason| reason.kind.effect() != Decision::Ship)
        };
        for (id, reasons) in groups
            .into_iter()
            .sorted_by_key(|(_, reasons)| (!blocks(reasons), usize::MAX - reasons.len()))
        {
            match v
                .entity::<Cluster>(Topic::Clusters, &Cluster::key_of(&v.project, id))?
                .filter(|_| bugs.len() < MOST_BUGS)
            {
                Some(cluster) => bugs.push(Bug {
                    is_new: cluster.first_build == verdict.build,
                    blocks: blocks(&reasons),
                    search: searches.remove(&id),
                    cluster,
                    reasons,
                }),
                None => others.extend(reasons),
            }
        }
        bugs.sort_by_key(|bug| (!bug.blocks, !bug.is_new));
        Ok(Self { verdict, row: v.index.build(&v.project, &verdict.build)?, bugs, others })
    }

    fn headline(&self) -> &'static str {
        match self.verdict.verdict {
            Decision::Ship => "ships",
            Decision::Block => "is blocked",
            Decision::Pending => "is pending",
        }
    }

    /// The axis runs from here to 1.
    fn floor(&self) -> f64 {
        ((self.verdict.lower_bound.min(self.verdict.policy.bar) * 20.0 - 0.5).floor() / 20.0)
            .max(0.0)
    }

    fn x(&self, share: &f64) -> String {
        format!("{:.2}%", 100.0 * (share - self.floor()) / (1.0 - self.floor()))
    }

    fn has_lost_tests(&self) -> bool {
        self.others.iter().any(|reason| reason.kind == ReasonKind::LostTests)
    }
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    v: &'a Visit<'a>,
    latest: Option<Judged<'a>>,
    builds: Vec<(BuildRow, Option<Brief>)>,
    projects: Vec<(&'a str, String, Decision)>,
}

#[derive(Template)]
#[template(path = "build.html")]
struct BuildPage<'a> {
    v: &'a Visit<'a>,
    judged: Judged<'a>,
}

impl Overview<'_> {
    const MOST_REASONS: usize = 5;
}

impl BuildPage<'_> {
    const MOST_REASONS: usize = 1000;
}

/// The newest live build of the mainline, or else of any branch, or else of a pull request.
fn newest(v: &Visit, project: &str) -> Answer<Option<(String, Decision)>> {
    let mut found = None;
    for row in v.index.list_builds_by_priority(project, 2 * PAGE)? {
        let Some(brief) = v
            .entity::<Brief>(Topic::Verdicts, &Verdict::key_of(project, &row.build))?
            .filter(|it| !it.backfill)
        else {
            continue;
        };
        let has_mainline_branch =
            row.branch.is_empty() || brief.policy.mainline.contains(&row.branch);
        if has_mainline_branch && brief.pull_request.is_none() {
            return Ok(Some((row.build, brief.verdict)));
        }
        found = found.or(Some((row.build, brief.verdict)));
    }
    Ok(found)
}

pub fn overview(v: &Visit) -> Answer<String> {
    let key = |build: &str| Verdict::key_of(&v.project, build);
    let verdict: Option<Verdict> = newest(v, &v.project)?
        .map(|(build, _)| v.entity(Topic::Verdicts, &key(&build)))
        .transpose()?
        .flatten();
    let (mut builds, mut projects) = (Vec::new(), Vec::new());
    for row in v.index.builds(&v.project, "", v.skip(PAGE), PAGE)? {
        let brief = v.entity(Topic::Verdicts, &key(&row.build))?;
        builds.push((row, brief));
    }
    for project in v.projects.iter().filter(|project| **project != v.project).take(MOST_PROJECTS) {
        projects.extend(
            newest(v, project)?.map(|(build, decision)| (project.as_str(), build, decision)),
        );
    }
    show(Overview {
        v,
        latest: verdict.as_ref().map(|verdict| Judged::of(v, verdict)).transpose()?,
        builds,
        projects,
    })
}

pub fn build(v: &Visit) -> Answer<String> {
    let verdict = v
        .entity(Topic::Verdicts, &Verdict::key_of(&v.project, &v.asked.build))?
        .ok_or(absent("build"))?;
    show(BuildPage { v, judged: Judged::of(v, &verdict)? })
}
