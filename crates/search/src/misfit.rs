//! Looks for runs that one culprit cannot explain: a second bug, or a fix and another break.

use greenflag_stats::Runs;
use itertools::Itertools;

use crate::evidence::Evidence;
use crate::range::Range;

/// A commit whose every run is this odd for its side of the culprit is run again, up to so many times.
const CHANCE_TO_PURSUE: f64 = 0.17;
const MOST_PURSUED: u64 = 8;
/// Shared among all the stretches that are compared.
const CHANCE_TO_REPORT: f64 = 0.01;

/// Some commits fare unlike the others on their side of the culprit.
#[derive(Clone, Copy)]
pub struct Misfit {
    pub first: usize,
    pub last: usize,
    pub runs: Runs,
    pub others: Runs,
}

impl Misfit {
    fn chance(&self) -> f64 {
        self.runs
            .chance_of_as_many_beside(self.others)
            .min(self.others.chance_of_as_many_beside(self.runs))
    }
}

/// Every stretch of up to `longest` tested commits that lie on one side, with whether that is the broken one.
fn stretches(
    range: &Range,
    evidence: &Evidence,
    culprit: usize,
    longest: usize,
) -> Vec<(bool, Misfit)> {
    let mut found = Vec::new();
    for is_broken in [false, true] {
        let side = evidence
            .tested()
            .filter(|&(commit, _)| range.contains(commit, culprit) == is_broken)
            .collect_vec();
        let all = side.iter().map(|&(_, runs)| runs).sum::<Runs>();
        for (index, &(first, _)) in side.iter().enumerate() {
            let mut runs = Runs::default();
            for &(last, more) in side[index..].iter().take(longest) {
                runs += more;
                found.push((is_broken, Misfit { first, last, runs, others: all - runs }));
            }
        }
    }
    found
}

pub(crate) fn to_pursue(range: &Range, evidence: &Evidence, culprit: usize) -> Option<usize> {
    let is_odd = |&(is_broken, it): &(bool, Misfit)| {
        let agreeing = if is_broken { it.runs.failures } else { it.runs.passes };
        agreeing == 0 && it.runs.total() < MOST_PURSUED && it.chance() < CHANCE_TO_PURSUE
    };
    let odd = stretches(range, evidence, culprit, 1).into_iter().filter(is_odd);
    odd.map(|(_, it)| it.first).find(|commit| !evidence.untestable.contains(commit))
}

pub(crate) fn worst(range: &Range, evidence: &Evidence, culprit: usize) -> Option<Misfit> {
    let all = stretches(range, evidence, culprit, 32);
    let chances = all.iter().map(|(_, it)| (it.chance(), *it));
    let (chance, worst) = chances.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (chance * (all.len() as f64) < CHANCE_TO_REPORT).then_some(worst)
}
