//! What is believed of a test's failure rates before and after the culprit.

use greenflag_stats::Runs;

/// Failure rates, each with its prior weight on a healthy commit and on a broken one. Most healthy tests
/// seldom fail, and many bugs fail every time.
const GRID: [(f64, f64, f64); 15] = [
    (0.001, 20.0, 1.0),
    (0.02, 20.0, 1.0),
    (0.05, 20.0, 1.0),
    (0.1, 12.0, 2.0),
    (0.15, 6.0, 2.0),
    (0.22, 4.0, 3.0),
    (0.3, 3.0, 4.0),
    (0.4, 2.0, 6.0),
    (0.5, 2.0, 8.0),
    (0.6, 1.0, 8.0),
    (0.7, 0.5, 8.0),
    (0.8, 0.2, 8.0),
    (0.9, 0.1, 8.0),
    (0.96, 0.0, 4.0),
    (0.999, 0.0, 30.0),
];
/// A break changes the arcsine of the root of the rate by at least this: from 0 to 10%, from 5 to 27%, or
/// from 50 to 80%. On that scale, every such change takes as many runs to rule out.
const SMALLEST_CHANGE: f64 = 0.3;
/// Benches and tests drift, so a hint weighs as much as this many runs at most, and may be wrong altogether.
const MOST_HINTED: f64 = 200.0;
const CHANCE_OF_BAD_HINT: f64 = 0.005;

#[derive(Clone, Copy)]
struct Point {
    rate: f64,
    weight: f64,
    per_failure: f64,
    per_pass: f64,
}

pub struct Rates {
    /// Each with the index of the first broken rate that is far enough from it.
    healthy: Vec<(Point, usize)>,
    broken: Vec<Point>,
    /// Of a range with no change in it.
    level: Vec<Point>,
}

/// How well one account of the runs fits, and the failure rates that it then expects.
#[derive(Clone, Copy)]
pub(crate) struct Fit {
    pub log_chance: f64,
    pub healthy: f64,
    pub broken: f64,
}

/// Runs from outside the search that should be like those before and after the culprit.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    pub healthy: Runs,
    pub broken: Runs,
}

fn points(
    given_pass_rate: Option<f64>,
    weight: fn((f64, f64, f64)) -> f64,
    hint: Runs,
) -> Vec<Point> {
    let point = |rate: f64, weight| Point {
        rate,
        weight,
        per_failure: rate.ln(),
        per_pass: (-rate).ln_1p(),
    };
    if let Some(passes) = given_pass_rate {
        return vec![point((1.0 - passes).clamp(GRID[0].0, GRID[GRID.len() - 1].0), 1.0)];
    }
    let share = (MOST_HINTED / hint.total().max(1) as f64).min(1.0);
    let plain = scaled(&GRID.map(|row| point(row.0, weight(row))), CHANCE_OF_BAD_HINT);
    let hinted =
        GRID.map(|row| point(row.0, weight(row) * (share * hint.log_likelihood(row.0)).exp()));
    let mixed = scaled(&hinted, 1.0 - CHANCE_OF_BAD_HINT).into_iter().zip(plain);
    mixed.map(|(hinted, plain)| Point { weight: hinted.weight + plain.weight, ..plain }).collect()
}

/// With weights that add up to `share`.
fn scaled(points: &[Point], share: f64) -> Vec<Point> {
    points
        .iter()
        .map(|point| Point { weight: share * point.weight / total(points), ..*point })
        .collect()
}

fn total(points: &[Point]) -> f64 {
    points.iter().map(|point| point.weight).sum()
}

/// Each point's weight times the chance of `runs`, over the exponential of the number that comes with them.
fn weigh<'a>(
    points: impl Iterator<Item = &'a Point> + Clone,
    runs: Runs,
) -> (f64, [f64; GRID.len() * 2]) {
    let log = |point: &Point| {
        runs.failures as f64 * point.per_failure + runs.passes as f64 * point.per_pass
    };
    let (scale, mut weights) =
        (points.clone().map(log).fold(f64::MIN, f64::max), [0.0; GRID.len() * 2]);
    points
        .zip(&mut weights)
        .for_each(|(point, weight)| *weight = point.weight * (log(point) - scale).exp());
    (scale, weights)
}

impl Rates {
    /// Pass rates that are not given are learnt, from `hints` and then from the search's own runs.
    pub fn new(good_pass_rate: Option<f64>, bad_pass_rate: Option<f64>, hints: Hints) -> Self {
        let healthy = points(good_pass_rate, |(_, weight, _)| weight, hints.healthy);
        let broken = points(bad_pass_rate, |(_, _, weight)| weight, hints.broken);
        let angle = |point: &Point| point.rate.sqrt().asin();
        let first_beyond = |point: &Point| {
            broken
                .partition_point(|other| angle(other) - angle(point) < SMALLEST_CHANGE)
                .min(broken.len() - 1)
        };
        // The good end may have been broken all along.
        let level = [scaled(&healthy, 0.5), scaled(&broken, 0.5)].concat();
        let paired = |point: Point| {
            let first = first_beyond(&point);
            let is_below = point.rate < broken[first].rate;
            (
                Point {
                    weight: f64::from(is_below) * point.weight / total(&broken[first..]),
                    ..point
                },
                first,
            )
        };
        Self { healthy: scaled(&healthy, 1.0).into_iter().map(paired).collect(), broken, level }
    }

    pub(crate) fn is_broken_rate_learnt(&self) -> bool {
        self.broken.len() > 1
    }

    pub(crate) fn step(&self, before: Runs, after: Runs) -> Fit {
        let (healthy_scale, healthy) = weigh(self.healthy.iter().map(|(point, _)| point), before);
        let (broken_scale, mut tails) = weigh(self.broken.iter(), after);
        let mut rate_tails = [0.0; GRID.len() + 1];
        for (index, point) in self.broken.iter().enumerate().rev() {
            rate_tails[index] = rate_tails[index + 1] + tails[index] * point.rate;
            tails[index] += tails[index + 1];
        }
        let (mut sum, mut before, mut after) = (f64::MIN_POSITIVE, 0.0, 0.0);
        for (&(point, first), weight) in self.healthy.iter().zip(healthy) {
            sum += weight * tails[first];
            before += weight * tails[first] * point.rate;
            after += weight * rate_tails[first];
        }
        Fit {
            log_chance: healthy_scale + broken_scale + sum.ln(),
            healthy: before / sum,
            broken: after / sum,
        }
    }

    pub(crate) fn level(&self, runs: Runs) -> Fit {
        let (scale, weights) = weigh(self.level.iter(), runs);
        let sum = weights.iter().sum::<f64>() + f64::MIN_POSITIVE;
        let rate =
            self.level.iter().zip(weights).map(|(point, weight)| point.rate * weight).sum::<f64>()
                / sum;
        Fit { log_chance: scale + sum.ln(), healthy: rate, broken: rate }
    }

    /// Whether a range that fails like this throughout was broken before it began.
    pub fn is_broken(&self, runs: Runs) -> bool {
        let (_, weights) = weigh(self.level.iter(), runs);
        let (healthy, broken) = weights.split_at(self.healthy.len());
        broken.iter().sum::<f64>() > 50.0 * healthy.iter().sum::<f64>()
    }
}
