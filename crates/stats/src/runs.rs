//! Counts of passes and failures.

use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};
use statrs::function::beta::beta_reg;
use statrs::function::factorial::ln_binomial;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Runs {
    pub passes: u64,
    pub failures: u64,
}

impl Runs {
    pub const fn new(passes: u64, failures: u64) -> Self {
        Self { passes, failures }
    }

    pub fn one(passed: bool) -> Self {
        Self::new(passed.into(), (!passed).into())
    }

    pub fn total(self) -> u64 {
        self.passes + self.failures
    }

    /// Zero before the first run.
    pub fn failure_rate(self) -> f64 {
        self.failures as f64 / self.total().max(1) as f64
    }

    /// Of this many failures or more, in as many runs.
    pub fn chance_of_as_many_failures(self, failure_rate: f64) -> f64 {
        if self.failures == 0 {
            1.0
        } else {
            beta_reg(self.failures as f64, self.passes as f64 + 1.0, failure_rate)
        }
    }

    /// Fisher's exact test: the chance of this share of the failures or more, if `others` fail at the same rate.
    pub fn chance_of_as_many_beside(self, others: Runs) -> f64 {
        let all = self + others;
        let ways =
            |own: u64| ln_binomial(all.failures, own) + ln_binomial(all.passes, self.total() - own);
        let shares = self.failures..=all.failures.min(self.total());
        shares.map(|own| (ways(own) - ln_binomial(all.total(), self.total())).exp()).sum()
    }

    /// The log of the chance of these runs, in any one order.
    pub fn log_likelihood(self, failure_rate: f64) -> f64 {
        self.failures as f64 * failure_rate.ln() + self.passes as f64 * (-failure_rate).ln_1p()
    }
}

impl std::iter::Sum for Runs {
    fn sum<I: Iterator<Item = Runs>>(all: I) -> Runs {
        all.fold(Runs::default(), Add::add)
    }
}

impl Add for Runs {
    type Output = Runs;

    fn add(self, other: Runs) -> Runs {
        Runs::new(self.passes + other.passes, self.failures + other.failures)
    }
}

impl AddAssign for Runs {
    fn add_assign(&mut self, other: Runs) {
        *self = *self + other;
    }
}

/// Stops at zero.
impl Sub for Runs {
    type Output = Runs;

    fn sub(self, other: Runs) -> Runs {
        Runs::new(
            self.passes.saturating_sub(other.passes),
            self.failures.saturating_sub(other.failures),
        )
    }
}

/// The log of the mean of the terms' exponentials, which would underflow if taken one by one.
pub(crate) fn log_mean(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let greatest = terms.clone().fold(f64::MIN, f64::max);
    let (sum, count) =
        terms.fold((0.0, 0.0), |(sum, count), term| (sum + (term - greatest).exp(), count + 1.0));
    greatest + f64::ln(sum / count)
}

/// The least count that `suffices`, given that every greater one does too.
pub(crate) fn fewest(suffices: impl Fn(u64) -> bool) -> u64 {
    let (mut least, mut most) = (0, 1);
    while !suffices(most) && most < 1 << 48 {
        (least, most) = (most + 1, most * 2);
    }
    while least < most {
        let middle = least.midpoint(most);
        (least, most) = if suffices(middle) { (least, middle) } else { (middle + 1, most) };
    }
    least
}

/// The rate whose odds are `factor` times those of `rate`.
pub(crate) fn with_odds_times(rate: f64, factor: f64) -> f64 {
    rate * factor / (1.0 + rate * (factor - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_chances_match_counting_by_hand() {
        assert!((Runs::new(1, 3).chance_of_as_many_failures(0.5) - 5.0 / 16.0).abs() < 1e-12);
        assert!(
            (Runs::new(1, 3).chance_of_as_many_beside(Runs::new(3, 1)) - 17.0 / 70.0).abs() < 1e-12
        );
    }
}
