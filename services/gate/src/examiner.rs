//! Tells a flake from a regression for each test in trouble, and says which of them want reruns.

use std::collections::BTreeMap;

use greenflag_events::{self as events, Digest, JobId, Outcome};
use greenflag_reruns::Health;
use greenflag_stats::{Finding, Runs};
use itertools::Itertools;

use crate::budget::Budget;
use crate::diagnosis::{Conclusion, Diagnosis};
use crate::dossier::Dossier;
use crate::footprint::Sighting;
use crate::past::{Case, Past, Sources};
use crate::rebuilds::OpenFailures;
use crate::replacements::Replacements;
use crate::retries;
use crate::summary::{Summary, Trouble};
use crate::track::Assessment;
use crate::waivers::{Coverage, Waivers};

/// Enough to clear a test that fails a fifth of the time in all but one case in a thousand.
const MOST_RERUNS: u32 = 150;
/// When this many tests of a cluster pass again, luck is no explanation.
const PASSES_TO_TRUST_A_FIX: usize = 8;

pub struct Examiner<'a> {
    pub dossier: &'a Dossier,
    pub past: &'a Past,
    pub inherited: &'a OpenFailures,
    pub sources: &'a Sources<'a>,
    pub waivers: &'a Waivers<'a>,
}

impl<'a> Examiner<'a> {
    pub fn diagnose(&self, summary: &'a Summary, budget: &mut Budget) -> Vec<Diagnosis<'a>> {
        let superseded =
            Replacements::new(&self.dossier.declaration, &self.dossier.tally).find_superseded();
        let (mut diagnoses, mut fixed) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (case, trouble) in &summary.troubles {
            if let Some(sighting) =
                retries::sighting(trouble, &self.dossier.declaration, &superseded)
            {
                diagnoses.push(self.of_trouble(case, trouble, sighting, budget));
            } else if self.earlier(case).is_some() {
                let sighting = Sighting { runs: trouble.counts.runs(), ..Sighting::default() };
                diagnoses.push(self.of_trouble(case, trouble, sighting, budget));
            } else if let Some(cluster) = self.broke_in(case)
                && trouble.counts.passes > 0
            {
                fixed.entry(cluster).or_default().push((case, trouble));
            }
        }
        for (cluster, tests) in fixed {
            let is_trusted = tests.len() >= PASSES_TO_TRUST_A_FIX;
            for (case, trouble) in tests {
                diagnoses.push(self.of_fix(case, trouble, cluster, is_trusted, budget));
            }
        }
        diagnoses
    }

    fn subject(&self, (test, variant): &Case) -> Digest {
        JobId::subject(&self.dossier.project, &self.dossier.build, test, variant)
    }

    fn is_waived(&self, (test, variant): &Case, clusters: &[Digest]) -> bool {
        matches!(self.waivers.coverage(test, variant, clusters, true), Coverage::Waived(_))
    }

    /// Where benches can run the test again.
    fn runnable(&self, (test, _): &Case) -> Option<&'a events::Combination> {
        let declaration = &self.dossier.declaration;
        declaration.cases.get(test).filter(|_| !declaration.is_backfill())
    }

    /// Present if a rerun of the test has failed, with that one's cluster if it is known.
    fn failed_rerun(&self, case: &Case) -> Option<Option<Digest>> {
        let answers = self.dossier.status.reruns.get(&self.subject(case))?.answers();
        let failures = answers.filter(|it| it.outcome == Some(Outcome::Fail));
        let known = failures.map(|it| it.cluster.filter(|&id| id != Digest::default()));
        Some(known.max()?.map(|id| self.sources.merges.current(id)))
    }

    /// As a track's `last_broke`. An operator's order wipes that, but not the reruns that it led to.
    fn broke_in(&self, case: &Case) -> Option<Option<Digest>> {
        self.past.tracks.get(case)?.last_broke.or_else(|| self.failed_rerun(case))
    }

    /// A test that was failing, and passed. A regression that fails half the time does so every other night.
    fn of_fix(
        &self,
        case: &'a Case,
        trouble: &Trouble,
        cluster: Option<Digest>,
        is_trusted: bool,
        budget: &mut Budget,
    ) -> Diagnosis<'a> {
        let sighting = Sighting { runs: trouble.counts.runs(), ..Sighting::default() };
        let mut diagnosis = Diagnosis { cluster, ..self.open(case, sighting, Conclusion::Fixed) };
        if self.is_waived(case, cluster.as_slice())
            || is_trusted && self.failed_rerun(case).is_none()
        {
            return diagnosis;
        }
        self.rerun(&mut diagnosis, budget);
        if diagnosis.reruns.is_some_and(|(_, health)| health == Health::Healthy) {
            diagnosis.conclusion = Conclusion::Fixed;
        } else if diagnosis.sighting.reruns.failures > 0 {
            diagnosis.own.clusters.extend(cluster);
        }
        diagnosis
    }

    fn commit(&self) -> Digest {
        Digest::of(self.dossier.declaration.commit().unwrap_or_default())
    }

    /// The test's runs in earlier builds of the commit, if those left a failure open. History remembers
    /// the mainline's for longer, and no other branch settles them.
    fn earlier(&self, case: &Case) -> Option<&Sighting> {
        let on_mainline = || Some(self.past.tracks.get(case)?.reopened(self.commit())?.1);
        self.inherited.get(case).or_else(on_mainline)
    }

    pub fn leave_open(&self, diagnoses: &[Diagnosis]) -> OpenFailures {
        let mut open = self.inherited.clone();
        for diagnosis in diagnoses.iter().filter(|it| it.conclusion != Conclusion::NoAnswer) {
            let own = Sighting { reruns: diagnosis.sighting.reruns, ..diagnosis.own.clone() };
            let all = self.earlier(diagnosis.case).map(|it| own.after(it)).unwrap_or(own);
            if diagnosis.is_open() && (all.runs + all.reruns).failures > 0 && !all.is_container {
                open.insert(diagnosis.case.clone(), all);
            } else {
                open.remove(diagnosis.case);
            }
        }
        open
    }

    fn open(&self, case: &'a Case, own: Sighting, conclusion: Conclusion) -> Diagnosis<'a> {
        let track = self.past.track(case, self.sources);
        // Failing every run of this build blocks, whatever passed before, unless something may excuse it.
        let may_be_excused = self.is_waived(case, &own.clusters)
            || self.runnable(case).is_some()
            || track.is_quarantined && own.clusters.iter().all(|it| track.clusters.contains(it));
        let only_failed = own.runs.passes == 0 && own.runs.failures > 0 && !may_be_excused;
        let earlier = self.earlier(case).filter(|_| {
            !only_failed && !matches!(conclusion, Conclusion::Fixed | Conclusion::NoAnswer)
        });
        let (track, sighting) = match earlier {
            Some(earlier) => {
                let before = track.reopened(self.commit()).map(|(before, _)| before.clone());
                let all = own.after(earlier);
                let clusters = all.clusters.iter().map(|&id| self.sources.merges.current(id));
                (before.unwrap_or(track), Sighting { clusters: clusters.unique().collect(), ..all })
            }
            None => (track, own.clone()),
        };
        Diagnosis {
            case,
            subject: self.subject(case),
            cluster: sighting.clusters.first().copied(),
            track,
            own,
            sighting,
            coverage: Coverage::None,
            conclusion,
            obstacle: None,
            has_repeated_name: false,
            reruns: None,
        }
    }

    fn of_trouble(
        &self,
        case: &'a Case,
        trouble: &'a Trouble,
        mut sighting: Sighting,
        budget: &mut Budget,
    ) -> Diagnosis<'a> {
        if sighting.runs.total() == 0 && trouble.counts.infra > 0 {
            let obstacle = trouble.obstacle.as_deref();
            return Diagnosis { obstacle, ..self.open(case, sighting, Conclusion::NoAnswer) };
        }
        // In the order of the failures' digests, which no order of arrival changes.
        let labels =
            trouble.failures.iter().sorted().map(|failure| self.dossier.labels.get(failure));
        let is_labelled = labels.clone().all(|label| label.is_some());
        sighting.clusters =
            labels.flatten().map(|&id| self.sources.merges.current(id)).unique().collect();

        let mut diagnosis = self.open(case, sighting, Conclusion::AwaitingLog);
        diagnosis.has_repeated_name = trouble.has_repeated_name;
        diagnosis.coverage =
            self.waivers.coverage(&case.0, &case.1, &diagnosis.sighting.clusters, is_labelled);
        match diagnosis.coverage {
            Coverage::Waived(_) => diagnosis.conclusion = Conclusion::Waived,
            Coverage::AwaitsLog if !is_labelled => {}
            _ => {
                diagnosis.conclusion =
                    Conclusion::Assessed(diagnosis.track.assess(&diagnosis.sighting));
                self.rerun(&mut diagnosis, budget);
            }
        }
        match (diagnosis.conclusion, &diagnosis.coverage) {
            (Conclusion::Assessed(Assessment::Covered), _) if !is_labelled => {
                diagnosis.conclusion = Conclusion::AwaitingLog
            }
            (_, &Coverage::OtherCluster(cluster))
            | (Conclusion::Assessed(Assessment::NewWay(cluster)), _) => {
                diagnosis.cluster = Some(cluster)
            }
            _ => {}
        }
        diagnosis
    }

    /// Where benches exist, their reruns have the last word.
    fn rerun(&self, diagnosis: &mut Diagnosis<'a>, budget: &mut Budget) {
        let Some(case) = self.runnable(diagnosis.case) else { return };
        let Diagnosis { track, sighting, .. } = diagnosis;
        // Where a fix is being confirmed, the failure that drew attention was in an earlier build.
        let own = sighting.runs + Runs::new(0, (sighting.runs.failures == 0).into());
        let reading = budget.read(diagnosis.subject, MOST_RERUNS, |reruns| {
            match track.finding(own + reruns) {
                // Its failures may all have come from one bad bench.
                Finding::Broken if reruns.total() == 0 => Finding::Needs(1),
                finding => finding,
            }
        });
        sighting.reruns = reading.runs;
        diagnosis.reruns = Some((case, reading.health));
        match reading.health {
            Health::Wants(target_run_count) => {
                diagnosis.conclusion = Conclusion::Rerunning(target_run_count)
            }
            Health::Unclear if (sighting.runs + reading.runs).failures == 0 => {}
            _ => diagnosis.conclusion = Conclusion::Assessed(track.assess(sighting)),
        }
    }
}
