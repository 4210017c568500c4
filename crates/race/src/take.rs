//! One take's sequential test.

use std::cell::OnceCell;

use greenflag_events::{Outcome, Pairs, TakeState as State};
use greenflag_stats::Runs;

use crate::games::{self, NORMALISED_ELO};
use crate::walk::{Bounds, Walk};

/// The generalised test holds only for large samples.
const FEWEST_PAIRS: u64 = 30;
/// A take is dropped once this many of its runs, and most of them, have said nothing.
const MOST_VOID: u64 = 8;
const TIME_OF_A_TIE: f64 = 0.005;

/// What a take must show.
#[derive(Clone, Copy)]
pub enum Goal {
    /// It lacks the share `fixed` of the failures of a baseline that passes at `pass_rate`.
    OverRate { pass_rate: f64, fixed: f64 },
    /// The same in odds, against a baseline that runs beside it. Only runs that differ count (Wald, 1947).
    OverBaseline { fixed: f64 },
    /// It leads by this much normalised Elo.
    Elo(f64),
}

#[derive(Clone, Copy)]
pub enum Observation {
    Run {
        has_passed: bool,
    },
    Beside {
        has_passed: bool,
        has_baseline_passed: bool,
    },
    Games(Pairs),
    /// The run said nothing.
    Void,
}

/// One run of a take or of the baseline.
#[derive(Clone, Copy)]
pub struct Played<'a> {
    pub bench: &'a str,
    pub outcome: Outcome,
    pub pairs: Option<Pairs>,
}

#[derive(Clone)]
pub struct Take {
    pub state: State,
    pub runs: Runs,
    /// Of the runs that differed from the baseline's: those that it passed, and those that it failed.
    pub differing: Runs,
    pub pairs: Pairs,
    /// Observations made, and those that have been asked for and are not in yet.
    pub observations: u64,
    pub in_flight: u64,
    pub void: u64,
    pub baseline_void: u64,
    pub walk: Walk,
    pub bounds: Bounds,
    ceiling: OnceCell<f64>,
}

fn walk_of(runs: Runs, level: f64, leading: f64) -> Walk {
    let log_odds = |rate: f64| (rate / (1.0 - rate)).ln();
    Walk {
        ratio: runs.log_likelihood(1.0 - leading) - runs.log_likelihood(1.0 - level),
        time: runs.total() as f64 * (leading - level) * (log_odds(leading) - log_odds(level)),
    }
}

impl Take {
    pub fn new(bounds: Bounds) -> Self {
        let (runs, differing, pairs, walk, ceiling) = Default::default();
        Self {
            state: State::Running,
            runs,
            differing,
            pairs,
            observations: 0,
            in_flight: 0,
            void: 0,
            baseline_void: 0,
            walk,
            bounds,
            ceiling,
        }
    }

    /// Reads its runs in the order they were asked for, as far as they and the baseline's have come. In the
    /// order they end, quick passes would outrun slow failures.
    pub fn read<'a>(
        &mut self,
        goal: Goal,
        own: impl Fn(u64) -> Option<Played<'a>>,
        baseline: impl Fn(u64) -> Option<Played<'a>>,
    ) {
        let has_passed = |run: Played| {
            matches!(run.outcome, Outcome::Pass | Outcome::Fail)
                .then_some(run.outcome == Outcome::Pass)
        };
        while self.state == State::Running
            && let Some(run) = own(self.observations)
        {
            let observation = match goal {
                Goal::Elo(_) => run.pairs.map(Observation::Games),
                Goal::OverRate { .. } => {
                    has_passed(run).map(|has_passed| Observation::Run { has_passed })
                }
                Goal::OverBaseline { .. } => {
                    let Some(beside) = baseline(self.observations) else { return };
                    self.baseline_void += u64::from(has_passed(beside).is_none());
                    let both = has_passed(run)
                        .zip(has_passed(beside))
                        .filter(|_| run.bench == beside.bench);
                    both.map(|(has_passed, has_baseline_passed)| Observation::Beside {
                        has_passed,
                        has_baseline_passed,
                    })
                }
            };
            self.observe(goal, observation.unwrap_or(Observation::Void));
        }
    }

    /// A take that only ever ties with the baseline must not look untried for good.
    pub(crate) fn walk_with_ties(&self) -> Walk {
        if self.walk.time > 0.0 {
            return self.walk;
        }
        let time = self.observations as f64 * TIME_OF_A_TIE;
        Walk { ratio: -time / 2.0, time }
    }

    /// A take that has stopped counts nothing more.
    pub fn observe(&mut self, goal: Goal, observation: Observation) {
        if self.state != State::Running {
            return;
        }
        match observation {
            Observation::Void => self.void += 1,
            Observation::Run { has_passed } => self.runs += Runs::one(has_passed),
            Observation::Beside { has_passed, has_baseline_passed } => {
                self.runs += Runs::one(has_passed);
                if has_passed != has_baseline_passed {
                    self.differing += Runs::one(has_passed);
                }
            }
            Observation::Games(pairs) => {
                self.pairs = std::array::from_fn(|index| self.pairs[index] + pairs[index])
            }
        }
        let pairs: u64 = self.pairs.iter().sum();
        self.walk = match goal {
            Goal::OverRate { pass_rate, fixed } => {
                walk_of(self.runs, pass_rate, pass_rate + fixed * (1.0 - pass_rate))
            }
            Goal::OverBaseline { fixed } => walk_of(self.differing, 0.5, 1.0 / (2.0 - fixed)),
            Goal::Elo(_) if pairs < FEWEST_PAIRS => Walk::default(),
            Goal::Elo(elo) => Walk {
                ratio: games::log_likelihood_ratio(self.pairs, elo),
                time: 2.0 * pairs as f64 * (elo * NORMALISED_ELO).powi(2),
            },
        };
        (self.observations, self.ceiling) = (self.observations + 1, OnceCell::new());
        if self.walk.ratio >= self.bounds.1 {
            self.state = State::Passed;
        } else if self.walk.ratio <= self.bounds.0 {
            self.state = State::Failed;
        } else if self.void >= MOST_VOID && 2 * self.void > self.observations {
            self.state = State::Unrunnable;
        }
    }

    /// Of its effect. With no evidence there is no telling how good it is.
    pub fn quantile(&self, chance: f64) -> f64 {
        if self.walk.time == 0.0 { f64::INFINITY } else { self.walk.quantile(chance, self.bounds) }
    }

    /// The upper end of its 95% interval.
    pub(crate) fn ceiling(&self) -> f64 {
        *self.ceiling.get_or_init(|| self.quantile(0.975))
    }
}
