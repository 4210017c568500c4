//! Finds the failure in a log, and groups logs by cause.
//!
//! A log becomes a [`Sketch`] of its masked lines. The project's [`Boilerplate`] then picks the block
//! that tells of the failure, whose weighted features are its [`Evidence`]. A [`Grouping`] links
//! evidence that is alike. Every step is a pure function.

mod batch;
mod block;
mod boilerplate;
mod evidence;
mod excerpt;
mod grouping;
mod line;
mod mask;
mod minhash;
mod names;
mod overlap;
mod patterns;
mod score;
mod sketch;
mod topic;

pub use batch::{group_all, sample};
pub use boilerplate::Boilerplate;
pub use evidence::{Evidence, Features, Fingerprint};
pub use excerpt::Excerpt;
pub use grouping::{Grouping, Placed, Rules};
pub use mask::Masks;
pub use minhash::minhash;
pub use score::pairwise;
pub use sketch::{Origin, Sketch, without_colour};
