//! Clusters of failures, ranked.

use console::style;
use greenflag_events::Cluster;
use greenflag_events::text::{counted, head};
use itertools::Itertools;

use super::inert;
use crate::triage;

const BAR_WIDTH: usize = 20;
const EXCERPT_LINES: usize = 5;
const NAMES_SHOWN: usize = 3;

fn some_of(names: &[impl AsRef<str>]) -> String {
    let more =
        (names.len() > NAMES_SHOWN).then(|| format!("and {} more", names.len() - NAMES_SHOWN));
    names.iter().take(NAMES_SHOWN).map(|name| inert(name.as_ref())).chain(more).join(", ")
}

fn quoted(excerpt: &str, most: usize) -> impl Iterator<Item = String> {
    excerpt.lines().take(most).map(|line| format!("        {} {}", style("|").dim(), inert(line)))
}

pub fn triage(clusters: &[triage::Cluster], top: usize) -> String {
    let failures: usize = clusters.iter().map(|cluster| cluster.members.len()).sum();
    let mut lines =
        vec![format!("{} in {}", counted(failures, "failure"), counted(clusters.len(), "cluster"))];
    for cluster in clusters.iter().take(top) {
        let size = cluster.members.len();
        let bar = "#".repeat((size * BAR_WIDTH).div_ceil(clusters[0].members.len()));
        let project = if cluster.project.is_empty() {
            String::new()
        } else {
            format!(" of {}", inert(&cluster.project))
        };
        lines.push(format!("\n{size:>6}  {}", style(inert(&cluster.title)).bold()));
        lines.push(format!(
            "        {} {:.0}%{project}: {}",
            style(bar).red(),
            100.0 * size as f64 / failures as f64,
            some_of(&cluster.members)
        ));
        lines.extend(quoted(&cluster.excerpt, EXCERPT_LINES));
    }
    if clusters.len() > top {
        lines.push(format!(
            "\nand {}: see --top and --json",
            counted(clusters.len() - top, "smaller cluster")
        ));
    }
    lines.join("\n")
}

fn state(cluster: &Cluster) -> &'static str {
    match (&cluster.resolved_in, cluster.muted) {
        (Some(_), _) => "resolved",
        (None, true) => "muted",
        (None, false) => "open",
    }
}

pub fn cluster_table(clusters: &[Cluster]) -> String {
    let row = |cluster: &Cluster| {
        let ticket = cluster
            .ticket
            .as_deref()
            .map(|ticket| format!(" [{}]", inert(ticket)))
            .unwrap_or_default();
        let (id, last) = (cluster.id.to_string(), inert(head(&cluster.last_build, 12)));
        format!(
            "{:<10}{:>8}  {:<10}{last:<14}{}{ticket}",
            head(&id, 8),
            cluster.size,
            state(cluster),
            inert(&cluster.title)
        )
    };
    [style("id        failures  state     last build    title").dim().to_string()]
        .into_iter()
        .chain(clusters.iter().map(row))
        .join("\n")
}

pub fn cluster(cluster: &Cluster) -> String {
    let (first, last) = (inert(&cluster.first_build), inert(&cluster.last_build));
    let mut lines = vec![
        format!("{}  {}", cluster.id, style(inert(&cluster.title)).bold()),
        format!(
            "        {}, {}, from build {first} to {last}",
            state(cluster),
            counted(cluster.size, "failure")
        ),
    ];
    let lists = [
        ("tests", &cluster.tests[..]),
        ("variants", &cluster.variants),
        ("benches", &cluster.benches),
        ("ticket", cluster.ticket.as_slice()),
    ];
    lines.extend(
        lists
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(what, names)| format!("        {what}: {}", some_of(names))),
    );
    lines.extend(quoted(&cluster.excerpt, usize::MAX));
    lines.join("\n")
}
