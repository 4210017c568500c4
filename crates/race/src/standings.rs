//! Says how a race stands.

use greenflag_events::{RaceOutcome, Standings, TakeStanding, TakeState};
use greenflag_stats::Method;

use crate::{Goal, Race, Take};

impl Race {
    fn estimate(&self, take: &Take) -> Option<[f64; 3]> {
        match self.goal {
            Goal::Elo(elo) => (take.walk.time > 0.0)
                .then(|| [0.025, 0.5, 0.975].map(|chance| take.quantile(chance) * elo / 2.0)),
            _ => {
                let interval = Method::Wilson.interval(take.runs.passes, take.runs.total(), 0.95);
                (take.runs.total() > 0)
                    .then(|| [interval.lower, 1.0 - take.runs.failure_rate(), interval.upper])
            }
        }
    }

    /// A race that `is_cut_short` is won by the best take that has passed, if any has.
    pub fn standings(&self, names: &[&str], trials: u64, is_cut_short: bool) -> Standings {
        let winner = self.leader().filter(|_| is_cut_short || self.is_over());
        let standing = |(take, name): (&Take, &&str)| {
            let estimate = self.estimate(take);
            TakeStanding {
                name: name.to_string(),
                state: take.state,
                runs: take.observations,
                estimate: estimate.map(|[_, estimate, _]| estimate),
                interval: estimate.map(|[lower, _, upper]| [lower, upper]),
                llr: take.walk.ratio,
                bounds: [take.bounds.0, take.bounds.1],
            }
        };
        let others = (0..names.len())
            .filter(|&index| Some(index) != winner && self.takes[index].state == TakeState::Passed);
        let mut unrunnable = self.takes.iter().filter(|take| take.state == TakeState::Unrunnable);
        let note = match (
            unrunnable.clone().any(|take| 2 * take.baseline_void > take.void),
            unrunnable.next(),
            self.goal,
        ) {
            (true, ..) => {
                Some("the baseline's runs gave no answer, so nothing could be compared with it")
            }
            (_, Some(_), Goal::Elo(_)) => {
                Some("an unrunnable take's runs did not exit 0 with five counts of pairs")
            }
            (_, Some(_), _) => Some("an unrunnable take's runs were skipped, or gave no answer"),
            _ => None,
        };
        // It passed where a take passed without differing from it, or failed and differed.
        let has_baseline_passed =
            |take: &Take| take.runs.passes > take.differing.passes || take.differing.failures > 0;
        let is_walkover = winner.is_some()
            && matches!(self.goal, Goal::OverBaseline { .. })
            && !self.takes.iter().any(has_baseline_passed);
        let walkover = is_walkover
            .then_some("the baseline never passed: check that it fails for the reason you think");
        Standings {
            note: walkover.or(note).map(str::to_owned),
            outcome: match winner {
                Some(_) => RaceOutcome::Winner,
                None if self.is_over() && note.is_some() => RaceOutcome::Undecided,
                None if self.is_over() => RaceOutcome::NoWinner,
                None if is_cut_short => RaceOutcome::Undecided,
                None => RaceOutcome::Running,
            },
            winner: winner.map(|index| names[index].to_owned()),
            also_passed: others.map(|index| names[index].to_owned()).collect(),
            trials,
            takes: self.takes.iter().zip(names).map(standing).collect(),
        }
    }
}
