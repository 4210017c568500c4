//! Picks the culprit searches to open, and matches their answers to clusters.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Case, Digest, Outcome, ReasonKind};
use greenflag_machine::{Search, codec};
use greenflag_reruns::{Health, Series};
use greenflag_stats::Runs;
use itertools::Itertools;

use crate::diagnosis::Diagnosis;
use crate::dossier::Dossier;
use crate::past::{Past, Sources};

const MOST_SEARCHES: usize = 100;

pub struct Searches<'a> {
    pub dossier: &'a Dossier,
    pub diagnoses: &'a [Diagnosis<'a>],
    pub past: &'a Past,
    pub sources: &'a Sources<'a>,
}

impl<'a> Searches<'a> {
    /// By cluster.
    pub fn culprits(&self) -> BTreeMap<Digest, &'a str> {
        let searches = self.dossier.status.searches.values();
        searches
            .filter_map(|it| {
                Some((self.sources.merges.current(it.cluster), it.culprit.as_deref()?))
            })
            .collect()
    }

    /// The cluster of each failed rerun, which is `None` until the clusterer has said.
    fn rerun_failures(&self, diagnosis: &Diagnosis) -> impl Iterator<Item = Option<Digest>> {
        let answers = self
            .dossier
            .status
            .reruns
            .get(&diagnosis.subject)
            .into_iter()
            .flat_map(Series::answers);
        answers
            .filter(|it| it.outcome == Some(Outcome::Fail))
            .map(|it| it.cluster.map(|id| self.sources.merges.current(id)))
    }

    /// Its reruns, without the failures of other kinds.
    fn reruns_in(&self, diagnosis: &Diagnosis, cluster: Digest) -> Runs {
        Runs::new(
            diagnosis.sighting.reruns.passes,
            self.rerun_failures(diagnosis).filter(|it| *it == Some(cluster)).count() as u64,
        )
    }

    /// A broken test may have been noticed for a flake, so its reruns say what broke it.
    fn bug_of(&self, diagnosis: &Diagnosis) -> Option<Digest> {
        let known = self.rerun_failures(diagnosis).flatten().filter(|&id| id != Digest::default());
        let commonest = known.sorted().dedup_with_count().max().map(|(_, cluster)| cluster);
        commonest.or(diagnosis.cluster)
    }

    /// One search for each cluster of regressions that lacks it, with the job subject of its test. It waits
    /// for the reruns of the cluster's own tests, so that the choice does not depend on which came first.
    pub fn to_open(&self) -> Vec<(Digest, Search)> {
        let is_unlabelled = |it: &Diagnosis| it.cluster.is_none() && it.own.runs.failures > 0;
        if self.dossier.declaration.is_backfill() || self.diagnoses.iter().any(is_unlabelled) {
            return Vec::new();
        }
        let is_unsettled = |it: &&Diagnosis| {
            matches!(it.reruns, Some((_, Health::Wants(_))))
                || self.rerun_failures(it).any(|cluster| cluster.is_none())
        };
        let unsettled: BTreeSet<Digest> =
            self.diagnoses.iter().filter(is_unsettled).filter_map(|it| self.bug_of(it)).collect();
        let mut clusters: BTreeMap<Digest, Vec<&Diagnosis>> = BTreeMap::new();
        for diagnosis in self.diagnoses.iter().filter(|it| it.kind() == ReasonKind::Failing) {
            self.bug_of(diagnosis)
                .filter(|cluster| !unsettled.contains(cluster))
                .inspect(|&cluster| clusters.entry(cluster).or_default().push(diagnosis));
        }
        let searches = clusters
            .into_iter()
            .filter_map(|(cluster, tests)| self.search(cluster, &tests))
            .take(MOST_SEARCHES);
        let is_news = |(subject, search): &(Digest, Search)| {
            self.dossier
                .status
                .searches
                .get(subject)
                .is_none_or(|opened| opened.digest != Digest::of(codec::encode(search)))
        };
        searches.filter(is_news).collect()
    }

    /// A bug that lasts for several builds keeps its range, and so its search.
    fn search(&self, cluster: Digest, tests: &[&Diagnosis]) -> Option<(Digest, Search)> {
        let commit = self.dossier.declaration.commit()?;
        let (chosen, (good, first_bad)) = tests
            .iter()
            .sorted_by(|a, b| cost_s(a).total_cmp(&cost_s(b)))
            .take(MOST_SEARCHES)
            .find_map(|it| Some((it, self.past.last_good(it.case, cluster, self.sources)?)))?;
        let bad = first_bad.unwrap_or(commit);
        // Failures of other kinds are no evidence in a search.
        let history = |it: &&Diagnosis| match it.track.known() {
            known if it.track.flaking_clusters().contains(&cluster) => known,
            known => Runs::new(known.passes, 0),
        };
        let on_bad = if bad == commit { self.reruns_in(chosen, cluster) } else { Runs::default() };
        let opened =
            self.dossier.status.searches.get(&chosen.subject).filter(|opened| opened.good == good);
        let search = Search {
            id: opened.map_or(cluster.and(good).and(bad), |opened| opened.id),
            build: self.dossier.build.clone(),
            cluster,
            case: chosen.reruns.map_or_else(
                || Case { name: chosen.case.0.clone(), ..Case::default() },
                |(case, _)| case.to_case(),
            ),
            variant: chosen.case.1.clone(),
            good: good.to_owned(),
            bad: bad.to_owned(),
            is_runnable: chosen.reruns.is_some(),
            healthy: tests.iter().map(history).sum(),
            kin: tests.iter().map(|it| self.reruns_in(it, cluster)).sum::<Runs>() - on_bad,
            on_bad,
            wald_pass_rates: self.sources.rules.policy.wald_pass_rates,
            is_pull_request: self.dossier.declaration.is_pull_request(),
        };
        (good != bad).then_some((chosen.subject, search))
    }
}

/// The bench time that it takes to see the test fail.
fn cost_s(diagnosis: &Diagnosis) -> f64 {
    let runs = diagnosis.sighting.runs + diagnosis.sighting.reruns;
    diagnosis
        .reruns
        .map_or(f64::INFINITY, |(case, _)| case.template.duration_s / runs.failure_rate().max(0.01))
}
