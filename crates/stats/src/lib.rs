//! Confidence bounds and sequential tests.

mod boundary;
mod interval;
mod known_rate;
mod runs;
mod sprt;
mod stopping;

pub use boundary::Boundary;
pub use interval::{Interval, Method};
pub use known_rate::KnownRate;
pub use runs::Runs;
pub use sprt::{Finding, Sprt};
pub use stopping::chance_of_stopping;
