//! The generalised SPRT on pairs of games, in normalised Elo (Van den Bergh, "Comments on normalized Elo").

use std::f64::consts::{LN_10, SQRT_2};

use greenflag_events::Pairs;

const SCORES: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// One normalised Elo, in standard deviations of a game.
pub const NORMALISED_ELO: f64 = LN_10 / 800.0;
/// Stands in for a count of zero, which no likelihood can move away from.
const LEAST_COUNT: f64 = 0.5;

fn shares(pairs: Pairs) -> [f64; 5] {
    let counts = pairs.map(|count| LEAST_COUNT.max(count as f64));
    let total: f64 = counts.iter().sum();
    counts.map(|count| count / total)
}

fn expect(shares: [f64; 5], value: impl Fn(usize) -> f64) -> f64 {
    (0..5).map(|index| shares[index] * value(index)).sum()
}

/// Each seen share over its share in the likeliest distribution whose mean is `lead` deviations above a half.
fn tilt(seen: [f64; 5], lead: f64) -> [f64; 5] {
    let spread_of = |shares: [f64; 5]| {
        expect(shares, |index| (SCORES[index] - 0.5).powi(2)).sqrt() / lead.hypot(1.0)
    };
    let (mut tilt, mut deviation) = ([1.0; 5], spread_of(seen).max(lead / 4.0));
    for _ in 0..100 {
        // The constraint, made linear around the fit so far.
        let mean = 0.5 + lead * deviation;
        let excess = SCORES.map(|score| {
            score - 0.5 - lead * (deviation + (score - mean).powi(2) / deviation) / 2.0
        });
        let factor = multiplier(seen, excess);
        tilt = excess.map(|excess| 1.0 + factor * excess);
        let fitted =
            spread_of(std::array::from_fn(|index| seen[index] / tilt[index])).max(lead / 4.0);
        if lead == 0.0 || (std::mem::replace(&mut deviation, fitted) / fitted - 1.0).abs() < 1e-5 {
            break;
        }
    }
    tilt
}

/// Lagrange's multiplier for a mean `excess` of zero, by Newton's method kept where every share is positive.
fn multiplier(seen: [f64; 5], excess: [f64; 5]) -> f64 {
    let [mut low, mut high] =
        [f64::max, f64::min].map(|extreme| -1.0 / excess.into_iter().fold(0.0, extreme));
    let mut factor = 0.0;
    for _ in 0..100 {
        let slopes = excess.map(|excess| excess / (1.0 + factor * excess));
        let step =
            expect(seen, |index| slopes[index]) / expect(seen, |index| slopes[index].powi(2));
        *(if step > 0.0 { &mut low } else { &mut high }) = factor;
        if step.abs() < 1e-7 {
            return factor + step;
        }
        factor =
            if (low..high).contains(&(factor + step)) { factor + step } else { (low + high) / 2.0 };
    }
    factor
}

/// Of a lead of `elo` normalised Elo, against none.
pub fn log_likelihood_ratio(pairs: Pairs, elo: f64) -> f64 {
    let seen = shares(pairs);
    let [level, leading] = [0.0, elo].map(|elo| tilt(seen, elo * NORMALISED_ELO * SQRT_2));
    pairs.iter().sum::<u64>() as f64 * expect(seen, |index| (level[index] / leading[index]).ln())
}

/// The ordinary, logistic Elo.
pub fn elo(pairs: Pairs) -> f64 {
    -400.0 * (1.0 / expect(shares(pairs), |index| SCORES[index]) - 1.0).log10()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_fishtest_and_a_general_optimiser() {
        let close = |pairs, elo, expected: f64| {
            (log_likelihood_ratio(pairs, elo) / expected - 1.0).abs() < 1e-4
        };
        assert!(close([461, 16726, 36723, 16920, 514], 2.0, 1.00253));
        assert!(close([82, 2646, 5623, 2507, 70], 2.0, -2.18974));
        assert!(close([4000, 0, 0, 0, 0], 2.0, -32.681));
        assert!(close([0, 0, 40, 0, 0], 100.0, -4.840));
    }
}
