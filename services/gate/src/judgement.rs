//! Turns what is known about a build into its verdict, and into what history keeps of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenflag_events::{
    Decision, Digest, Failures, JobId, Purpose, Reason, ReasonKind, Verdict, limits,
};
use greenflag_machine::{Result, Search, Store, case_digest};
use greenflag_reruns::Health;
use greenflag_stats::{Boundary, Finding, Runs};
use itertools::Itertools;

use crate::budget::Budget;
use crate::diagnosis::{Conclusion, Diagnosis};
use crate::dossier::Dossier;
use crate::examiner::Examiner;
use crate::footprint::{Footprint, Notes, Rosters, Sighting};
use crate::orders::Order;
use crate::pass_rate::{self, Sample};
use crate::past::{Past, Sources};
use crate::reasons::{self, reason};
use crate::rebuilds::OpenFailures;
use crate::survey::Survey;
use crate::waivers::Waivers;
use crate::{explanation, lost_tests, searches};

/// So many fit in one message.
const MOST_DOUBTED: usize = 10_000;

pub struct Judgement {
    /// Without its id and revision.
    pub verdict: Verdict,
    /// If the build is complete and on the mainline.
    pub footprint: Option<Footprint>,
    /// For the next build of the commit.
    pub open_failures: OpenFailures,
    /// As in a [`Standing`](greenflag_machine::Standing).
    pub doubted: BTreeSet<Digest>,
    pub orders: Vec<Order>,
    /// With the job subject of each one's test.
    pub searches: Vec<(Digest, Search)>,
    /// A merge of clusters could change the verdict.
    pub turns_on_clusters: bool,
}

pub struct Judge<'a> {
    pub dossier: &'a Dossier,
    pub past: &'a Past,
    pub inherited: &'a OpenFailures,
    pub sources: &'a Sources<'a>,
    pub boundary: &'a Boundary,
    /// Present once the build is complete.
    pub rosters: Option<Arc<Rosters>>,
}

impl Judge<'_> {
    pub fn judge(&self, survey: &Survey, store: &Store) -> Result<Judgement> {
        let &Self { dossier, past, inherited, sources, boundary, .. } = self;
        let (declaration, rules, summary) = (&dossier.declaration, sources.rules, &survey.summary);
        let waivers = Waivers::new(rules, sources.merges, dossier);
        let mut budget = Budget::new(&dossier.status.reruns, rules.policy.rerun_budget);
        let examiner = Examiner { dossier, past, inherited, sources, waivers: &waivers };
        let diagnoses = examiner.diagnose(summary, &mut budget);
        let searches = searches::Searches { dossier, diagnoses: &diagnoses, past, sources };
        let culprits = searches.culprits();
        let mut reasons = survey.outstanding.clone();
        reasons.extend(diagnoses.iter().map(|diagnosis| {
            let cluster = diagnosis.cluster.filter(|_| diagnosis.kind() == ReasonKind::Failing);
            explanation::explain(
                diagnosis,
                cluster.and_then(|cluster| culprits.get(&cluster).copied()),
                declaration.is_mainline(&rules.policy),
            )
        }));
        if declaration.commits.len() > 1 {
            let commits = declaration.commits.iter().take(4).join(", ");
            let message = format!("the build was declared with different commits: {commits}");
            reasons.push(reason(ReasonKind::ConflictingCommits, message, None, ""));
        }

        if !declaration.is_mainline(&rules.policy) && past.builds().next().is_none() {
            let mut message = format!(
                "no build of the mainline ({}) comes before this one, so no test is held to its history",
                rules.policy.mainline.join(", ")
            );
            if !declaration.is_pull_request() {
                message.push_str(". If this branch is the mainline, say so in the policy");
            }
            reasons.push(reason(ReasonKind::NoHistory, message, None, ""));
        }

        let mut orders: Vec<Order> = diagnoses.iter().filter_map(rerun_order).collect();
        let mut samples = self.samples(survey, &diagnoses);
        if let Some(rosters) = &self.rosters {
            if !dossier.status.is_accepted {
                let reported = summary.variants.keys().map(String::as_str).collect();
                reasons.extend(lost_tests::reasons(
                    rosters,
                    &reported,
                    past,
                    &rules.policy,
                    sources.catalog,
                    store,
                )?);
            }
            let may_ship = reasons
                .iter()
                .all(|it| it.kind.effect() != Decision::Block && it.kind != ReasonKind::NoAnswer);
            for sample in samples.iter_mut().filter(|_| !declaration.is_backfill()) {
                let order = self.top_up(sample, rosters, &waivers, &mut budget);
                sample.is_topping_up = may_ship && order.is_some();
                orders.extend(order.filter(|_| may_ship));
            }
            reasons.extend(pass_rate::reasons(&samples, boundary, rules.policy.bar));
        }

        let decision = self.decide(survey, &mut reasons);
        let all = summary.variants.values().map(|counts| counts.runs()).sum::<Runs>();
        Ok(Judgement {
            footprint: self.footprint(survey, &diagnoses),
            open_failures: examiner.leave_open(&diagnoses),
            doubted: if self.rosters.is_some() { doubted(&diagnoses) } else { BTreeSet::new() },
            orders,
            searches: if self.rosters.is_some() { searches.to_open() } else { Vec::new() },
            turns_on_clusters: diagnoses.iter().any(Diagnosis::turns_on_clusters),
            verdict: Verdict {
                commit: declaration.commit().map(str::to_owned),
                verdict: decision,
                reasons: reasons::fit(reasons),
                passes: all.passes,
                runs: all.total(),
                top_ups: samples.iter().map(|it| (it.runs() - it.own).total()).sum(),
                lower_bound: pass_rate::lower_bound(&samples, boundary),
                failures: failures(&diagnoses),
                policy: rules.policy.clone(),
                policy_version: rules.version,
                backfill: declaration.is_backfill(),
                pull_request: declaration.pull_request.clone(),
                ..Verdict::unheard_of(&dossier.project, &dossier.build)
            },
        })
    }

    fn is_quarantined(&self, case: &(String, String)) -> bool {
        self.past.tracks.get(case).is_some_and(|track| track.is_quarantined)
    }

    fn samples<'a>(
        &self,
        Survey { summary, variants, .. }: &'a Survey,
        diagnoses: &[Diagnosis],
    ) -> Vec<Sample<'a>> {
        let mut left_out: BTreeMap<&str, Runs> = BTreeMap::new();
        for (case, trouble) in summary.troubles.iter().filter(|(case, _)| self.is_quarantined(case))
        {
            *left_out.entry(&case.1).or_default() += trouble.own;
        }
        // One that may yet be waived must not block the build for its rate while its log is on the way.
        let is_waived =
            |it: &&Diagnosis| matches!(it.conclusion, Conclusion::Waived | Conclusion::AwaitingLog);
        for diagnosis in diagnoses.iter().filter(is_waived).filter(|it| !it.track.is_quarantined) {
            *left_out.entry(&diagnosis.case.1).or_default() += summary.troubles[diagnosis.case].own;
        }
        let sample = |variant: &'a String| {
            let all = summary.variants.get(variant).copied().unwrap_or_default();
            let own = all.runs() - left_out.get(variant.as_str()).copied().unwrap_or_default();
            Sample { variant, all, own, top_ups: None, is_topping_up: false }
        };
        variants.iter().map(sample).collect()
    }

    /// Adds the variant's top-ups to its sample, and returns the order for those that it still wants.
    fn top_up(
        &self,
        sample: &mut Sample,
        rosters: &Rosters,
        waivers: &Waivers,
        budget: &mut Budget,
    ) -> Option<Order> {
        let (Dossier { project, build, declaration, .. }, variant) = (self.dossier, sample.variant);
        let test = |top_ups| pass_rate::finding(self.boundary, sample.own + top_ups);
        let (Finding::Needs(_), Some(roster)) = (test(Runs::default()), rosters.get(variant))
        else {
            return None;
        };
        let counts = |name: &String| {
            self.sources
                .catalog
                .number(Digest::of(name))
                .is_some_and(|number| roster.ran.contains(number))
                && !self.is_quarantined(&(name.clone(), variant.to_owned()))
                && !waivers.reach(name, variant)
        };
        let counted_cases = declaration.cases.iter().filter(|(name, _)| counts(name));
        let cases = counted_cases.map(|(_, case)| case.clone()).collect_vec();
        let subject = JobId::subject(project, build, "", variant);
        sample.top_ups = (!cases.is_empty()).then(|| budget.read(subject, u32::MAX, test));
        let Health::Wants(target_run_count) = sample.top_ups?.health else { return None };
        Some(Order {
            purpose: Purpose::TopUp,
            subject,
            variant: variant.to_owned(),
            cases,
            target_run_count,
        })
    }

    /// An incomplete build is never blocked for its tests, since a retry may be among what is missing.
    fn decide(&self, survey: &Survey, reasons: &mut Vec<Reason>) -> Decision {
        let (Dossier { declaration, status, .. }, policy) =
            (self.dossier, &self.sources.rules.policy);
        let any = |effect| reasons.iter().any(|reason| reason.kind.effect() == effect);
        let is_hopeless =
            survey.outstanding.iter().any(|reason| reason.kind.effect() == Decision::Block);
        if declaration.commits.len() > 1
            || is_hopeless
            || self.rosters.is_some() && any(Decision::Block)
        {
            // More clean runs would not save the build, so do not ask for them.
            reasons.retain(|reason| reason.kind != ReasonKind::TooFewRuns);
            Decision::Block
        } else if !any(Decision::Pending) {
            Decision::Ship
        } else if let Some(newer) = &status.unrun.superseded_by {
            reasons.push(reason(
                ReasonKind::Superseded,
                format!("build {newer} took the benches before this one was done"),
                None,
                "",
            ));
            Decision::Block
        } else if status.is_overdue(policy) && !declaration.is_backfill() {
            let message = format!(
                "evidence was still missing at the deadline, {} s after the build's first event",
                policy.deadline_s
            );
            reasons.push(reason(ReasonKind::Deadline, message, None, ""));
            Decision::Block
        } else {
            Decision::Pending
        }
    }

    fn footprint(&self, survey: &Survey, diagnoses: &[Diagnosis]) -> Option<Footprint> {
        let Dossier { declaration, status, .. } = self.dossier;
        let mut rosters =
            self.rosters.clone().filter(|_| declaration.is_mainline(&self.sources.rules.policy))?;
        // The next build requires the variants that are listed here.
        if !rosters.keys().eq(survey.variants.iter()) || rosters.len() > limits::VARIANTS {
            let roster = |variant: &String| {
                (variant.clone(), rosters.get(variant).cloned().unwrap_or_default())
            };
            rosters = Arc::new(survey.variants.iter().take(limits::VARIANTS).map(roster).collect());
        }
        let sightings = diagnoses.iter().filter_map(|diagnosis| {
            // Half a series would read as one that gave out.
            let is_open = matches!(diagnosis.conclusion, Conclusion::Rerunning(_));
            let reruns = if is_open { Runs::default() } else { diagnosis.sighting.reruns };
            let sighting = Sighting { reruns, ..diagnosis.own.clone() };
            (sighting.runs.failures + sighting.reruns.total() > 0)
                .then(|| (diagnosis.case.clone(), sighting))
        });
        let notes = Notes {
            commit: declaration.commit()?.to_owned(),
            build: self.dossier.build.clone(),
            at: self.dossier.judged_as_of(),
            is_trials: declaration.is_trials,
            // Nobody can still act on what old history lost.
            is_accepted: status.is_accepted || declaration.is_backfill(),
            sightings: sightings.collect(),
        };
        Some(Footprint { rosters, notes })
    }
}

fn rerun_order(diagnosis: &Diagnosis) -> Option<Order> {
    let (case, Health::Wants(target_run_count)) = diagnosis.reruns? else { return None };
    let (subject, variant) = (diagnosis.subject, diagnosis.case.1.clone());
    Some(Order {
        purpose: Purpose::Rerun,
        subject,
        variant,
        cases: vec![case.clone()],
        target_run_count,
    })
}

fn doubted(diagnoses: &[Diagnosis]) -> BTreeSet<Digest> {
    let open = diagnoses.iter().filter(|it| it.is_open() && it.own.runs.passes > 0);
    open.take(MOST_DOUBTED).map(|it| case_digest(&it.case.0, &it.case.1)).collect()
}

fn failures(diagnoses: &[Diagnosis]) -> Failures {
    let mut failures = Failures::default();
    for diagnosis in diagnoses {
        match diagnosis.kind() {
            ReasonKind::Waived => failures.waived += 1,
            ReasonKind::Quarantined => failures.quarantined += 1,
            ReasonKind::Flaky => failures.flaky += 1,
            ReasonKind::Fixed => failures.fixed += 1,
            _ => {
                failures.new +=
                    usize::from((diagnosis.sighting.runs + diagnosis.sighting.reruns).failures > 0)
            }
        }
    }
    failures
}
