//! Finds the commit that broke a flaky test, by a sequential test with a hypothesis for each commit and one
//! for no culprit at all (Baum and Veeravalli, 1994). Every answer is a function of the runs so far.

mod belief;
mod confirmation;
mod evidence;
mod halving;
mod misfit;
mod probing;
mod range;
mod rates;
mod report;

pub use belief::{Belief, Stretch};
pub use evidence::Evidence;
pub use halving::{Halved, halve};

pub use probing::Seat;
pub use range::{GOOD, Range};
pub use rates::{Hints, Rates};

use greenflag_stats::{Finding, Method, Runs, Sprt};

/// Before any run.
pub const CHANCE_OF_NONE: f64 = 0.3;
/// "None" ends a search for good, and is cheap to make sure of.
const CONFIDENCE_IN_NONE: f64 = 0.99;
/// All that "none" can claim, since the search does not look for very small changes.
const CONFIDENCE_IN_RULING_OUT: f64 = 0.95;
/// Someone saw the bad end fail, so it is not called good until a rare failure has had time to show.
const RUNS_TO_CLEAR_BAD_END: u64 = 30;
const FAILURES_OF_A_FLAKE: u64 = 3;
const FAILURES_TO_DISTRUST: u64 = 12;
/// Where it stops unless told otherwise.
pub const CONFIDENCE: f64 = 0.975;

#[derive(Clone, Copy)]
pub enum Strategy {
    /// Runs the commit with the most expected information a second.
    Information,
    /// Halves the range, with this test at each midpoint.
    Wald(Sprt),
}

impl Strategy {
    /// With an error of 1% at each midpoint.
    pub fn wald(good_pass_rate: f64, bad_pass_rate: f64) -> Self {
        Self::Wald(Sprt::new(
            good_pass_rate.min(0.9999),
            bad_pass_rate.max(0.001).min(good_pass_rate / 1.01),
            0.01,
        ))
    }
}

pub struct Search {
    pub range: Range,
    pub rates: Rates,
    pub strategy: Strategy,
    /// It stops once an answer has this chance.
    pub confidence: f64,
    /// With none, the culprit is not confirmed either.
    pub chance_of_none: f64,
}

pub enum Step {
    Probe(usize),
    /// The culprit or its parent, on this bench if one is named.
    Confirm(usize, Option<String>),
    /// The culprit is sure enough to name, and a run of `commit` would make it surer without a flash.
    LastRun {
        culprit: usize,
        commit: usize,
    },
    End(Answer),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Culprit(usize),
    /// The range holds no change.
    None,
    /// Those that would tell these apart cannot be tested.
    Untestable(Vec<usize>),
}

impl Search {
    pub fn belief(&self, evidence: &Evidence) -> Belief {
        Belief::of(&self.range, &self.rates, self.chance_of_none, &evidence.by_commit)
    }

    pub fn next(&self, evidence: &Evidence, seat: &Seat) -> Step {
        let belief = self.belief(evidence);
        // A range with a healthy branch in it is no level one, though its good end is broken.
        let on_good = evidence.on(GOOD);
        if self.chance_of_none > 0.0
            && on_good.failures >= FAILURES_TO_DISTRUST
            && self.rates.is_broken(on_good)
        {
            return Step::End(Answer::None);
        }
        let suspects = match self.strategy {
            Strategy::Wald(test) => match halve(&self.range, evidence, |runs| test.finding(runs)) {
                Halved::Probe(commit) => return Step::Probe(commit),
                Halved::Suspects(suspects) => match self.check_ends(test, evidence, &suspects) {
                    Some(step) => return step,
                    None => suspects,
                },
            },
            Strategy::Information
                if belief.of_none() >= self.confidence.max(CONFIDENCE_IN_NONE) =>
            {
                let is_untried = |&end: &usize| {
                    let runs = evidence.on(end);
                    let may_hide_a_flake = end != GOOD
                        && self.rates.is_broken_rate_learnt()
                        && runs.failures < FAILURES_OF_A_FLAKE
                        && runs.total() < RUNS_TO_CLEAR_BAD_END;
                    (runs.total() == 0 || may_hide_a_flake) && !evidence.untestable.contains(&end)
                };
                return [GOOD, self.range.bad()]
                    .into_iter()
                    .find(is_untried)
                    .map_or(Step::End(Answer::None), Step::Probe);
            }
            Strategy::Information => match self.narrowed(&belief, evidence) {
                Some(suspects) => suspects,
                None => match probing::choose(self, evidence, &belief, seat) {
                    Some(commit) => return Step::Probe(commit),
                    None => belief.suspects(self.confidence).collect(),
                },
            },
        };
        match suspects[..] {
            [culprit] if self.chance_of_none == 0.0 => Step::End(Answer::Culprit(culprit)),
            [culprit] => self.confirm(culprit, evidence, &belief, seat),
            _ => Step::End(Answer::Untestable(suspects)),
        }
    }

    /// The suspects, once they are likely enough and no run could tell them apart.
    fn narrowed(&self, belief: &Belief, evidence: &Evidence) -> Option<Vec<usize>> {
        let best = belief.stretches().iter().max_by(|a, b| a.total().total_cmp(&b.total()))?;
        if best.end - best.start == 1 && best.chance >= self.confidence {
            return Some(vec![best.start]);
        }
        let share = self.confidence / (1.0 - belief.of_none());
        let suspects: Vec<usize> =
            belief.suspects(share).take(evidence.untestable.len() + 2).collect();
        // Of two suspects, the older tells them apart.
        let testable = suspects.iter().filter(|commit| !evidence.untestable.contains(commit));
        let is_newest =
            |&commit: &usize| suspects.iter().all(|&other| self.range.contains(commit, other));
        (share < 1.0 && suspects.len() > 1 && testable.into_iter().all(is_newest))
            .then_some(suspects)
    }

    /// Halving takes both ends on trust until it arrives at one.
    fn check_ends(&self, test: Sprt, evidence: &Evidence, suspects: &[usize]) -> Option<Step> {
        let (first, last) = (*suspects.first()?, *suspects.last()?);
        let ends = [
            (GOOD, self.range.parents(first).contains(&GOOD), Finding::Healthy),
            (self.range.bad(), last == self.range.bad(), Finding::Broken),
        ];
        let mut reached = ends.into_iter().filter(|(end, is_reached, _)| {
            *is_reached && self.chance_of_none > 0.0 && !evidence.untestable.contains(end)
        });
        reached.find_map(|(end, _, expected)| match test.finding(evidence.on(end)) {
            Finding::Needs(_) => Some(Step::Probe(end)),
            finding => (finding != expected).then_some(Step::End(Answer::None)),
        })
    }

    /// After [`Answer::None`].
    pub fn should_widen(&self, evidence: &Evidence) -> bool {
        let (on_good, on_bad) = (evidence.on(GOOD), evidence.on(self.range.bad()));
        (on_bad.failures > 0 || on_bad.passes == 0)
            && (self.rates.is_broken(evidence.all())
                || self.rates.is_broken(on_good) && on_good.failures >= FAILURES_TO_DISTRUST)
    }

    /// The smallest fall in the pass rate between the ends that their runs rule out (Newcombe, 1998).
    pub(crate) fn ruled_out(&self, evidence: &Evidence) -> f64 {
        let [good, bad] = [GOOD, self.range.bad()].map(|end| evidence.on(end));
        let interval = |runs: Runs| {
            Method::Wilson.interval(
                runs.failures,
                runs.total(),
                2.0 * CONFIDENCE_IN_RULING_OUT - 1.0,
            )
        };
        let [before, after] = [good, bad].map(Runs::failure_rate);
        (after - before + (interval(bad).upper - after).hypot(before - interval(good).lower))
            .clamp(0.0, 1.0)
    }
}
