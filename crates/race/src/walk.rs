//! A take's log likelihood ratio as Brownian motion, and what that says of its effect. An effect of 0 is no
//! gain and 2 is the gain that the race looks for, whatever is being counted.

use std::f64::consts::SQRT_2;

/// The spread of takes' effects before any run.
const PRIOR_DEVIATION: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub struct Walk {
    pub ratio: f64,
    /// The ratio's variance so far.
    pub time: f64,
}

/// The ratios at which a take fails and passes.
#[derive(Clone, Copy)]
pub struct Bounds(pub f64, pub f64);

/// `exp(log_factor)` times the normal distribution at `z`, where the first alone could overflow.
fn scaled_normal(log_factor: f64, z: f64) -> f64 {
    log_factor.min(700.0).exp() * libm::erfc(-z / SQRT_2) / 2.0
}

impl Walk {
    /// The posterior mean of the effect, plus so many of its standard deviations.
    pub fn posterior(self, deviations: f64) -> f64 {
        let precision = PRIOR_DEVIATION.powi(-2) + self.time / 4.0;
        (self.time / 4.0 + self.ratio / 2.0) / precision + deviations / precision.sqrt()
    }

    /// The chance that the effect is below `effect`, corrected for stopping at the bounds (Siegmund, 1985).
    pub fn chance_below(self, effect: f64, Bounds(lower, upper): Bounds) -> f64 {
        let (ratio, drift, spread) =
            (self.ratio.clamp(lower, upper), (effect - 1.0) / 2.0, self.time.sqrt());
        let shift = drift * self.time;
        1.0 - scaled_normal(0.0, (ratio - shift) / spread)
            - scaled_normal(2.0 * drift * lower, (shift + 2.0 * lower - ratio) / spread)
            + scaled_normal(2.0 * drift * upper, (ratio - shift - 2.0 * upper) / spread)
    }

    /// The effect that has this chance below it, by the Illinois rule of false position.
    pub fn quantile(self, chance: f64, bounds: Bounds) -> f64 {
        let (centre, deviation) =
            (1.0 + 2.0 * self.ratio.clamp(bounds.0, bounds.1) / self.time, 2.0 / self.time.sqrt());
        let point = |effect: f64| (effect, self.chance_below(effect, bounds) - chance);
        let mut older = point(centre);
        let stride = -deviation * older.1.signum();
        let mut newer = point(centre + stride);
        for _ in 0..100 {
            if (newer.0 - older.0).abs() < 1e-3 * deviation || newer.1.abs() < 1e-5 {
                break;
            } else if older.1 * newer.1 > 0.0 {
                (older, newer) = (newer, point(newer.0 + stride));
            } else {
                let next = point(newer.0 - newer.1 * (newer.0 - older.0) / (newer.1 - older.1));
                (older, newer) =
                    (if next.1 * newer.1 < 0.0 { newer } else { (older.0, older.1 / 2.0) }, next);
            }
        }
        newer.0
    }
}
