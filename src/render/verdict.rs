//! A verdict, with its tests grouped by what became of them and by cluster.

use std::cmp::Reverse;

use console::style;
use greenflag_events::text::counted;
use greenflag_events::{Cluster, Decision, Reason, ReasonKind, Verdict};
use itertools::Itertools;

use super::inert;

const GROUPS_SHOWN: usize = 20;
const TESTS_SHOWN: usize = 3;
const OTHER_REASONS_SHOWN: usize = 25;

pub fn short_commit(commit: &str) -> String {
    inert(greenflag_events::text::short_commit(commit))
}

/// What the terminal and Markdown both show.
pub struct Outline<'a> {
    pub rate: String,
    /// The reasons that are about no failure.
    pub general: Listing<'a>,
    pub sections: Vec<Section<'a>>,
}

pub struct Section<'a> {
    pub heading: String,
    /// Whether it keeps the build from shipping.
    pub is_open: bool,
    pub groups: Vec<Group<'a>>,
    pub more_groups: usize,
}

pub struct Group<'a> {
    pub title: &'a str,
    pub culprit: Option<&'a str>,
    pub tests: Listing<'a>,
}

pub struct Listing<'a> {
    pub messages: Vec<&'a str>,
    pub more: usize,
}

fn listing<'a>(reasons: &[&'a Reason], most: usize) -> Listing<'a> {
    let messages = reasons.iter().take(most).map(|reason| reason.message.as_str()).collect();
    Listing { messages, more: reasons.len().saturating_sub(most) }
}

fn heading(kind: ReasonKind) -> Option<&'static str> {
    match kind {
        ReasonKind::Failing => Some("New failures"),
        ReasonKind::AwaitingLog | ReasonKind::Rerunning | ReasonKind::Unconfirmed => {
            Some("Still being judged")
        }
        ReasonKind::Waived => Some("Waived"),
        ReasonKind::Quarantined => Some("Quarantined"),
        ReasonKind::Flaky => Some("Flaky"),
        ReasonKind::Fixed => Some("Fixed"),
        _ => None,
    }
}

impl<'a> Outline<'a> {
    pub fn of(verdict: &'a Verdict, clusters: &'a [Cluster]) -> Self {
        let (tests, general): (Vec<&Reason>, Vec<&Reason>) = verdict
            .reasons
            .iter()
            .filter(|it| it.kind != ReasonKind::BarCleared)
            .partition(|it| heading(it.kind).is_some());
        let section = |reasons: &[&'a Reason]| {
            let groups = reasons.iter().copied().into_group_map_by(|reason| reason.cluster);
            let more_groups = groups.len().saturating_sub(GROUPS_SHOWN);
            let largest =
                groups.into_iter().sorted_by_key(|(id, reasons)| (Reverse(reasons.len()), *id));
            let groups = largest.take(GROUPS_SHOWN).map(|(id, reasons)| Group {
                title: clusters
                    .iter()
                    .find(|it| Some(it.id) == id)
                    .map_or("not yet in a cluster", |it| &it.title),
                culprit: reasons.iter().find_map(|reason| reason.culprit.as_deref()),
                tests: listing(&reasons, TESTS_SHOWN),
            });
            Section {
                heading: format!(
                    "{}: {}",
                    heading(reasons[0].kind).unwrap_or_default(),
                    counted(reasons.len(), "test")
                ),
                is_open: reasons[0].kind.effect() != Decision::Ship,
                groups: groups.collect(),
                more_groups,
            }
        };
        let opening = match verdict.top_ups {
            0 => "The".into(),
            top_ups => format!("With {}, the", counted(top_ups, "top-up")),
        };
        Self {
            rate: format!(
                "{} of {} passed. {opening} weakest variant's pass rate is at least {:.3}, against a bar of {}.",
                verdict.passes,
                counted(verdict.runs, "run"),
                (verdict.lower_bound * 1000.0).floor() / 1000.0,
                verdict.policy.bar
            ),
            general: listing(&general, OTHER_REASONS_SHOWN),
            sections: tests
                .chunk_by(|a, b| heading(a.kind) == heading(b.kind))
                .map(section)
                .collect(),
        }
    }
}

pub fn verdict(verdict: &Verdict, clusters: &[Cluster]) -> String {
    let word = match verdict.verdict {
        Decision::Ship => style("SHIP").green(),
        Decision::Block => style("BLOCK").red(),
        Decision::Pending => style("PENDING").yellow(),
    };
    let at = verdict
        .commit
        .as_deref()
        .map(|commit| format!(" at {}", short_commit(commit)))
        .unwrap_or_default();
    let Outline { rate, general, sections } = Outline::of(verdict, clusters);
    let mut lines = vec![
        format!("{}  {} {}{at}", word.bold(), inert(&verdict.project), inert(&verdict.build)),
        format!("  {rate}"),
    ];
    list(&general, "  ", &mut lines);
    for Section { heading, groups, more_groups, .. } in sections {
        lines.push(format!("\n{}", style(heading).bold()));
        for Group { title, culprit, tests } in groups {
            lines.push(format!(
                "  {} x {}",
                tests.messages.len() + tests.more,
                style(inert(title)).bold()
            ));
            lines.extend(culprit.map(|culprit| format!("    broken by {}", short_commit(culprit))));
            list(&tests, "    ", &mut lines);
        }
        if more_groups > 0 {
            lines.push(format!(
                "  and {}, which --json lists",
                counted(more_groups, "more cluster")
            ));
        }
    }
    lines.join("\n")
}

fn list(Listing { messages, more }: &Listing, indent: &str, lines: &mut Vec<String>) {
    lines.extend(messages.iter().map(|message| format!("{indent}- {}", inert(message))));
    lines.extend((*more > 0).then(|| format!("{indent}- and {more} more")));
}
