//! What a likely culprit must still go through before it is named.

use std::collections::BTreeSet;

use crate::{Answer, Belief, Evidence, Search, Seat, Step, misfit};

/// On one bench, the culprit's runs and each parent's must favour their side by these odds.
const ODDS_TO_CONFIRM: f64 = 1.5;

/// In nats. A run that needs no flash is cheap enough to be made for this little, where a new flash is not.
const WORTH_A_LAST_RUN: f64 = 0.02;

impl Search {
    /// Only a difference on one bench cannot be the benches' own.
    pub(crate) fn confirm(
        &self,
        culprit: usize,
        evidence: &Evidence,
        belief: &Belief,
        seat: &Seat,
    ) -> Step {
        let fit = belief.at(culprit).fit;
        let pair = self
            .range
            .parents(culprit)
            .iter()
            .chain([&culprit])
            .filter(|commit| !evidence.untestable.contains(commit));
        let lacking = |bench: &str| {
            let is_shown = |commit: usize| {
                let runs = evidence
                    .by_bench
                    .get(bench)
                    .and_then(|runs| runs.get(&commit))
                    .copied()
                    .unwrap_or_default();
                let log_odds = runs.log_likelihood(fit.broken) - runs.log_likelihood(fit.healthy);
                (if commit == culprit { log_odds } else { -log_odds }) >= ODDS_TO_CONFIRM.ln()
            };
            pair.clone().copied().filter(|&commit| !is_shown(commit)).collect::<Vec<_>>()
        };
        let benches = seat.bench.into_iter().chain(evidence.by_bench.keys().map(String::as_str));
        let nearest = benches
            .map(|bench| (lacking(bench), Some(bench)))
            .min_by_key(|(lacking, _)| lacking.len());
        let (lacking, bench) = nearest.unwrap_or((vec![culprit], None));
        match lacking.iter().min_by_key(|commit| !seat.flashed.contains(commit)) {
            Some(&commit) => Step::Confirm(commit, bench.map(str::to_owned)),
            None => misfit::to_pursue(&self.range, evidence, culprit)
                .or_else(|| self.audit(culprit, evidence, seat))
                .map(Step::Probe)
                .or_else(|| {
                    Some(Step::LastRun { culprit, commit: self.last_run(evidence, belief, seat)? })
                })
                .unwrap_or(Step::End(Answer::Culprit(culprit))),
        }
    }

    /// One that is under way counts too, since its time is spent either way.
    fn last_run(&self, evidence: &Evidence, belief: &Belief, seat: &Seat) -> Option<usize> {
        let prospects = (seat.flash_runs > 0.0).then(|| belief.prospects(&self.range))?;
        prospects.enumerate().position(|(commit, (_, information))| {
            information > WORTH_A_LAST_RUN
                && (seat.flashed.contains(&commit) || seat.running.contains(&commit))
                && !evidence.untestable.contains(&commit)
        })
    }

    /// Where changing commit is free, no quarter of the range after the culprit goes untried. A fix there
    /// would mean that the bad end has another culprit.
    fn audit(&self, culprit: usize, evidence: &Evidence, seat: &Seat) -> Option<usize> {
        let tried: BTreeSet<usize> = evidence
            .by_commit
            .keys()
            .chain(&evidence.untestable)
            .copied()
            .chain([culprit, self.range.len()])
            .collect();
        let gaps = tried.range(culprit..).zip(tried.range(culprit + 1..));
        let (start, end) = gaps.max_by_key(|&(start, end)| end - start)?;
        (seat.flash_runs == 0.0 && end - start > (self.range.len() / 4).max(1))
            .then_some((start + end) / 2)
    }
}
