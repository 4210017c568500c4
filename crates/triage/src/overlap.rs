//! How alike two pieces of evidence are.

use std::cmp::Ordering;

use crate::Features;
use crate::evidence::{CORE, FURTHER_ERROR};

/// What a line costs that only one log has, against one that the other has something else in place of.
const OPTIONAL_COST: f32 = 0.2;

/// The weight that two pieces of evidence share, and that only one has.
#[derive(Clone, Copy, Default)]
pub struct Overlap {
    pub shared: f32,
    pub only: [f32; 2],
    /// The part of `only` that cannot be optional.
    core: f32,
    /// Whether `only` holds an error line or a frame near the top, rather than just context.
    pub is_grave: [bool; 2],
}

impl Overlap {
    pub fn of(a: &Features, b: &Features) -> Self {
        let (mut overlap, mut rest) = (Self::default(), [&a.0[..], &b.0[..]]);
        loop {
            let side = match (rest[0].first(), rest[1].first()) {
                (None, None) => return overlap,
                (Some(a), Some(b)) if a.0 == b.0 => {
                    overlap.shared += a.1.max(b.1);
                    rest = rest.map(|side| &side[1..]);
                    continue;
                }
                (Some(a), Some(b)) => usize::from(a.0.cmp(&b.0) == Ordering::Greater),
                (a, _) => usize::from(a.is_none()),
            };
            let weight = rest[side][0].1;
            overlap.only[side] += weight;
            overlap.is_grave[side] |= weight >= FURTHER_ERROR;
            overlap.core += if weight >= CORE { weight } else { 0.0 };
            rest[side] = &rest[side][1..];
        }
    }

    /// The symmetric Tversky index (Jimenez et al., 2013): weighted Jaccard, but lenient to a line
    /// that is merely absent from one log and strict with one that is replaced.
    pub fn similarity(self) -> f32 {
        let (less, more) = (self.only[0].min(self.only[1]), self.only[0].max(self.only[1]));
        self.shared / (self.shared + (2.0 * less + OPTIONAL_COST * (more - less)).max(self.core))
    }
}
