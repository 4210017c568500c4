//! The published rules for racing takes, and the default beside them.

use greenflag_events::{Allocation, Digest, Pairs, RaceRules, Stopping, TakeState};
use greenflag_race::{Bounds, Observation, Race, Take, games};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Table, means};

pub const RACES: u64 = 4000;
const BATCH_PAIRS: usize = 48;
const WARM_UP_BATCHES: u64 = 20;

/// From Fishtest's issue 2409. The counts serve as the takes' true distributions.
const PUBLISHED: [Pairs; 7] = [
    [461, 16726, 36723, 16920, 514],
    [82, 2646, 5623, 2507, 70],
    [346, 12061, 26295, 12166, 364],
    [159, 5353, 11766, 5551, 163],
    [58, 1922, 4002, 1945, 57],
    [77, 2403, 5217, 2388, 59],
    [43, 1633, 3539, 1658, 39],
];
const LEVEL: Pairs = [160, 5450, 11780, 5450, 160];
/// Fewer draws, and a race for 5 normalised Elo.
const SHARP: [Pairs; 4] = [
    [500, 2520, 4000, 2480, 500],
    [500, 2470, 4000, 2530, 500],
    [490, 2440, 4000, 2560, 510],
    [500, 2500, 4000, 2500, 500],
];
const BASELINE_RATE: f64 = 0.8;
const FIXES: [f64; 5] = [0.8, 0.75, 0.85, 0.97, 0.8];

enum Field {
    Games(Vec<Pairs>),
    Runs(Vec<f64>),
}

impl Field {
    /// Elo, or the pass rate.
    fn merits(&self) -> Vec<f64> {
        match self {
            Field::Games(takes) => takes.iter().copied().map(games::elo).collect(),
            Field::Runs(rates) => rates.clone(),
        }
    }

    /// With what it cost, in games or runs.
    fn observe(&self, take: usize, rng: &mut ChaCha8Rng) -> (Observation, f64) {
        match self {
            Field::Runs(rates) => {
                (Observation::Run { has_passed: rng.random_bool(rates[take]) }, 1.0)
            }
            Field::Games(takes) => {
                let (mut total, mut pairs) = (0, Pairs::default());
                let ends = takes[take].map(|count| (total += count as u32, total).1);
                for _ in 0..BATCH_PAIRS {
                    let draw = rng.random_range(0..total);
                    pairs[ends.iter().filter(|&&end| draw >= end).count()] += 1;
                }
                (Observation::Games(pairs), 2.0 * BATCH_PAIRS as f64)
            }
        }
    }

    /// Means of the cost, the cost to the first pass, whether the best won, whether any did, the winner's merit, and the passes.
    fn race(&self, seed: u64, races: u64, start: impl Fn(usize) -> Race + Sync) -> Vec<f64> {
        let merits = self.merits();
        let one = |number| {
            let (mut rng, mut race) =
                (ChaCha8Rng::seed_from_u64(Digest(seed).and_number(number).0), start(merits.len()));
            let (mut cost, mut to_first_pass) = (0.0, None);
            while !race.is_over()
                && let Some(take) = race.next(|| rng.random())
            {
                let (observation, more) = self.observe(take, &mut rng);
                race.takes[take].observe(race.goal, observation);
                cost += more;
                to_first_pass =
                    to_first_pass.or((race.takes[take].state == TakeState::Passed).then_some(cost));
            }
            let merit = race.leader().map(|winner| merits[winner]);
            let is_best = merit.is_some_and(|merit| merits.iter().all(|&other| other <= merit));
            let passes = race.takes.iter().filter(|take| take.state == TakeState::Passed).count();
            vec![
                cost,
                to_first_pass.unwrap_or(cost),
                is_best.into(),
                merit.is_some().into(),
                merit.unwrap_or(0.0),
                passes as f64,
            ]
        };
        means(&(0..races).into_par_iter().map(one).collect::<Vec<_>>())
    }
}

fn of_elo(elo: f64) -> RaceRules {
    RaceRules { elo: Some(elo), ..RaceRules::default() }
}

/// Each take has Fishtest's own bounds, however many there are.
fn published(stopping: Stopping, allocation: Allocation, takes: usize) -> Race {
    let takes = vec![Take::new(Bounds(-19_f64.ln(), 19_f64.ln())); takes];
    Race {
        takes,
        warm_up: WARM_UP_BATCHES,
        ..Race::new(&RaceRules { stopping, allocation, ..of_elo(2.0) }, 1, 0)
    }
}

pub fn run(seed: u64, races: u64) -> Vec<Table> {
    use Allocation::{RoundRobin, Thompson, Ucb};
    use Stopping::{Complete, Dominance, First};
    let (seven, worthless) = (Field::Games(PUBLISHED.into()), Field::Games(vec![LEVEL; 7]));
    let columns = |it: Vec<f64>| {
        vec![it[0], it[1], it[2], it[4] / it[3], 1e6 * it[5] / it[1], 1e6 * it[5] / it[0]]
    };
    let rules = [
        ("complete, round robin", Complete, RoundRobin),
        ("first, round robin", First, RoundRobin),
        ("dominance, UCB", Dominance, Ucb),
        ("dominance, Thompson", Dominance, Thompson),
        ("first, UCB", First, Ucb),
        ("first, Thompson", First, Thompson),
    ];
    let mut rows = Vec::from(rules.map(|(name, stopping, allocation)| {
        (
            name.to_owned(),
            columns(seven.race(seed, races, |takes| published(stopping, allocation, takes))),
        )
    }));
    rows.push((
        "the default".into(),
        columns(seven.race(seed, races, |takes| Race::new(&of_elo(2.0), takes, 0))),
    ));

    let by_rate = RaceRules { baseline_rate: Some(BASELINE_RATE), ..RaceRules::default() };
    let sets = [
        (
            "four takes, for 5 Elo, in games",
            Field::Games(SHARP.into()),
            Field::Games(vec![SHARP[3]; 4]),
            of_elo(5.0),
        ),
        (
            "five fixes of a test that passes 80%, in runs",
            Field::Runs(FIXES.into()),
            Field::Runs(vec![BASELINE_RATE; 5]),
            by_rate,
        ),
    ];
    let mut false_winners = vec![
        (
            "seven takes: first, UCB".to_owned(),
            vec![worthless.race(seed, races, |takes| published(First, Ucb, takes))[3]],
        ),
        (
            "seven takes: the default".to_owned(),
            vec![worthless.race(seed, races, |takes| Race::new(&of_elo(2.0), takes, 0))[3]],
        ),
    ];
    let mut others = Vec::new();
    for (name, field, level, rules) in sets {
        let in_turn = RaceRules { allocation: RoundRobin, ..rules.clone() };
        let [own, in_turn] = [&rules, &in_turn]
            .map(|rules| field.race(seed, races, |takes| Race::new(rules, takes, 0)));
        others.push((name.to_owned(), vec![own[0], own[2], in_turn[0], in_turn[2]]));
        false_winners.push((
            format!("{name}: the default"),
            vec![level.race(seed, races, |takes| Race::new(&rules, takes, 0))[3]],
        ));
    }
    let ratio = |take: usize| {
        (
            format!("take {}: {:.5}", take + 1, games::log_likelihood_ratio(PUBLISHED[take], 2.0)),
            Vec::new(),
        )
    };
    vec![
        Table {
            title: format!("Seven takes from Fishtest, over {races} races a row"),
            columns: vec![
                "rules",
                "games",
                "to the first pass",
                "the best wins",
                "winner's Elo",
                "passes a million games to the first",
                "a million of all games",
            ],
            rows,
        },
        Table {
            title: "Other takes".into(),
            columns: vec![
                "takes",
                "default: cost",
                "the best wins",
                "round robin: cost",
                "the best wins",
            ],
            rows: others,
        },
        Table {
            title: "With every take worthless".into(),
            columns: vec!["takes and rules", "races with a winner"],
            rows: false_winners,
        },
        Table {
            title: "Check values".into(),
            columns: vec!["log likelihood ratio of its own counts"],
            rows: vec![ratio(0), ratio(1)],
        },
    ]
}
