//! Two-sided intervals for a proportion. Each holds for one look at the data.

use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::beta::inv_beta_reg;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub lower: f64,
    pub upper: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The score interval (Wilson, 1927).
    Wilson,
    /// The exact interval (Clopper and Pearson, 1934).
    ClopperPearson,
}

impl Method {
    /// `confidence` is below 1.
    pub fn interval(self, successes: u64, trials: u64, confidence: f64) -> Interval {
        let (k, n, tail) = (successes as f64, trials as f64, (1.0 - confidence) / 2.0);
        let lower = |k: f64| match self {
            // The ends are exact, where rounding or a division by no trials would blur them.
            _ if k == 0.0 => 0.0,
            Method::Wilson => {
                let z = Normal::standard().inverse_cdf(1.0 - tail);
                (k + z * z / 2.0 - z * (k * (n - k) / n + z * z / 4.0).sqrt()) / (n + z * z)
            }
            Method::ClopperPearson => inv_beta_reg(k, n - k + 1.0, tail),
        };
        Interval { lower: lower(k), upper: 1.0 - lower(n - k) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_published_values() {
        let rounded = |method: Method, successes, trials| {
            let Interval { lower, upper } = method.interval(successes, trials, 0.95);
            format!("{lower:.4} {upper:.4}")
        };
        assert_eq!(rounded(Method::Wilson, 9, 10), "0.5958 0.9821");
        assert_eq!(rounded(Method::Wilson, 0, 20), "0.0000 0.1611");
        assert_eq!(rounded(Method::Wilson, 20, 200), "0.0657 0.1494");
        assert_eq!(rounded(Method::Wilson, 0, 0), "0.0000 1.0000");
        assert_eq!(rounded(Method::ClopperPearson, 9, 10), "0.5550 0.9975");
        assert_eq!(rounded(Method::ClopperPearson, 0, 20), "0.0000 0.1684");
    }
}
