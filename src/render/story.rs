//! The demo's night, told from what the services published, and then held against what was planted.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use console::style;
use greenflag_events::text::counted;
use greenflag_events::{Cluster, Culprit, Purpose, Reason, ReasonKind, SearchReport, Verdict};
use greenflag_sim::{Night, World};
use itertools::Itertools;

use super::verdict::{short_commit, verdict};

pub struct Story<'a> {
    pub world: &'a World,
    pub night: &'a Night,
    pub last_night: &'a Verdict,
    pub tonight: &'a Verdict,
    pub clusters: &'a [Cluster],
    pub culprits: &'a [Culprit],
}

fn heading(text: &str) -> String {
    format!("\n{}", style(text).bold().underlined())
}

impl Story<'_> {
    pub fn tell(&self) -> String {
        let Self { world, night, last_night, tonight, clusters, .. } = self;
        let runs = |purpose| night.runs.get(&purpose).copied().unwrap_or(0);
        let build = &world.builds[1];
        let mut lines = vec![
            "A night on a simulated fleet. The benches are made up, and the services are the real ones.".to_owned(),
            heading("1. The build"),
            format!("  Last night's verdict was \"{}\". Since then {} commits have landed.", last_night.verdict, world.commits.len() - 1),
            format!(
                "  The scheduler packed {} cases on {} boards onto {} benches, and retried {} that failed to flash.",
                build.suite.as_ref().map_or(0, Vec::len),
                build.variants.len(),
                world.benches.len(),
                counted(night.infra, "run"),
            ),
            heading("2. The failures"),
            format!("  {} collapsed into {}.", counted(tonight.runs - tonight.passes, "failure"), counted(clusters.len(), "bug")),
            format!(
                "  {} told flakes from regressions, and {} on older commits found who broke what.",
                counted(runs(Purpose::Rerun), "rerun"),
                counted(runs(Purpose::Search), "run")
            ),
        ];
        for cluster in
            clusters.iter().sorted_by_key(|cluster| Reverse(self.reasons_in(cluster).count()))
        {
            lines.push(format!(
                "\n  {:>4} x {}",
                self.reasons_in(cluster).count(),
                style(&cluster.title).bold()
            ));
            lines.push(format!("         {}", self.cause_of(cluster)));
        }
        lines.extend([
            heading("3. The verdict"),
            verdict(tonight, clusters),
            heading("4. Against what was planted"),
            self.score(),
        ]);
        lines.join("\n")
    }

    fn reasons_in(&self, cluster: &Cluster) -> impl Iterator<Item = &Reason> {
        self.tonight.reasons.iter().filter(|reason| reason.cluster == Some(cluster.id))
    }

    fn culprit_of(&self, cluster: &Cluster) -> Option<&Culprit> {
        let commit = self.reasons_in(cluster).find_map(|reason| reason.culprit.as_ref())?;
        self.culprits.iter().find(|search| search.report.commit.as_ref() == Some(commit))
    }

    fn cause_of(&self, cluster: &Cluster) -> String {
        match self.culprit_of(cluster) {
            Some(Culprit {
                report: SearchReport { commit: Some(commit), runs, .. },
                subject,
                ..
            }) => {
                format!(
                    "broken by {} \"{}\", found in {runs} runs",
                    short_commit(commit),
                    subject.as_deref().unwrap_or_default()
                )
            }
            _ if self.reasons_in(cluster).all(|reason| reason.kind != ReasonKind::Failing) => {
                "a flake: its tests pass when rerun, so it has no culprit and blocks nothing".into()
            }
            _ => "the search named no commit".into(),
        }
    }

    fn score(&self) -> String {
        let cause = |reason: &Reason| {
            self.night.causes.get(&(reason.test.clone()?, reason.variant.clone()?)).copied()
        };
        let (mut seen, mut grouped, mut regressions, mut blamed) = (0, 0, 0, 0);
        for bug in
            self.world.bugs.iter().filter(|bug| self.night.causes.values().contains(&bug.name))
        {
            let holds_it = |cluster: &&Cluster| {
                self.reasons_in(cluster).any(|reason| cause(reason) == Some(bug.name))
            };
            let cluster = self.clusters.iter().filter(holds_it).exactly_one().ok();
            seen += 1;
            grouped += usize::from(cluster.is_some_and(|it| {
                self.reasons_in(it).map(cause).collect::<BTreeSet<_>>().len() == 1
            }));
            if let Some(index) = bug.culprit {
                regressions += 1;
                let found = cluster.and_then(|cluster| self.culprit_of(cluster));
                blamed += usize::from(found.is_some_and(|found| {
                    found.report.commit.as_ref() == Some(&self.world.commits[index].commit)
                }));
            }
        }
        format!(
            "  {grouped} of {seen} bugs have a cluster to themselves, and {blamed} of {regressions} culprits are right."
        )
    }
}
