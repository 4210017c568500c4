//! Runs several takes of one change as one experiment: which to run next, and when there is a winner.

pub mod games;
mod standings;
mod take;
mod walk;

use greenflag_events::{Allocation, RaceRules, Stopping, TakeState as State};
pub use take::{Goal, Observation, Played, Take};
pub use walk::{Bounds, Walk};

/// In posterior standard deviations.
const OPTIMISM: f64 = 2.4;
/// A take with the gain that is looked for is dropped once in this many races.
const ODDS_TO_DROP: f64 = 19.0;
const WARM_UP: u64 = 4;

pub struct Race {
    pub goal: Goal,
    pub allocation: Allocation,
    pub stopping: Stopping,
    /// Every take makes this many runs before any is preferred.
    pub warm_up: u64,
    pub takes: Vec<Take>,
}

impl Race {
    /// Without a rate or an Elo in the rules, the takes run beside a baseline. By Ville's inequality a
    /// worthless take passes with no more than its share of the false-winner rate, whenever it is looked at.
    /// Each take that `joined` gets half of what is left of the reserve.
    pub fn new(rules: &RaceRules, starters: usize, joined: usize) -> Self {
        let fixed = rules.min_improvement;
        let goal = match (rules.elo, rules.baseline_rate) {
            (Some(elo), _) => Goal::Elo(elo),
            (_, Some(pass_rate)) => Goal::OverRate { pass_rate: pass_rate.max(1e-6), fixed },
            _ => Goal::OverBaseline { fixed },
        };
        let shares = std::iter::repeat_n((1.0 - rules.reserve) / starters as f64, starters)
            .chain((1..=joined).map(|turn| rules.reserve / 2_f64.powi(turn as i32)));
        let takes = shares.map(|share| {
            Take::new(Bounds(-ODDS_TO_DROP.ln(), -(share * rules.false_winner_rate).ln()))
        });
        Self {
            goal,
            allocation: rules.allocation,
            stopping: rules.stopping,
            warm_up: WARM_UP,
            takes: takes.collect(),
        }
    }

    fn running(&self) -> impl Iterator<Item = (usize, &Take)> + Clone {
        self.takes.iter().enumerate().filter(|(_, take)| take.state == State::Running)
    }

    /// The best of the takes that have passed.
    pub fn leader(&self) -> Option<usize> {
        let passed = self.takes.iter().enumerate().filter(|(_, take)| take.state == State::Passed);
        passed
            .max_by(|(_, a), (_, b)| a.quantile(0.5).total_cmp(&b.quantile(0.5)))
            .map(|(index, _)| index)
    }

    pub fn is_over(&self) -> bool {
        let mut passed = self.takes.iter().filter(|take| take.state == State::Passed);
        let dominates = |take: &Take| {
            self.running()
                .all(|(_, other)| take.walk.chance_below(other.ceiling(), take.bounds) < 0.5)
        };
        self.running().next().is_none()
            || match self.stopping {
                Stopping::First => passed.next().is_some(),
                Stopping::Dominance => passed.any(dominates),
                Stopping::Complete => false,
            }
    }

    /// The take to run next. `draw` gives numbers from 0 to 1. While several run, none gets over half of
    /// what is in flight.
    pub fn next(&self, mut draw: impl FnMut() -> f64) -> Option<usize> {
        let in_flight: u64 = self.running().map(|(_, take)| take.in_flight).sum();
        let is_alone = self.running().nth(1).is_none();
        let open = self.running().filter(|(_, take)| is_alone || 2 * take.in_flight <= in_flight);
        let asked = |take: &Take| take.observations + take.in_flight;
        let (least_asked, take) = open.clone().min_by_key(|(_, take)| asked(take))?;
        if asked(take) < self.warm_up {
            return Some(least_asked);
        }
        let mut best = (least_asked, f64::NEG_INFINITY);
        for (index, take) in open {
            let promise = match self.allocation {
                Allocation::RoundRobin => break,
                Allocation::Optimistic => take.walk_with_ties().posterior(OPTIMISM),
                Allocation::Ucb => take.ceiling(),
                // Solving for a quantile takes ten times as long as seeing that it would lose.
                Allocation::Thompson => match draw().clamp(1e-4, 1.0 - 1e-4) {
                    chance
                        if best.1.is_finite()
                            && take.walk.time > 0.0
                            && take.walk.chance_below(best.1, take.bounds) > chance =>
                    {
                        continue;
                    }
                    chance => take.quantile(chance),
                },
            };
            if (promise, asked(&self.takes[best.0])) > (best.1, asked(take)) {
                best = (index, promise);
            }
        }
        Some(best.0)
    }
}
