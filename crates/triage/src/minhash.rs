//! Weighted MinHash by an exponential race (Moulton and Jiang, 2018). Two samples agree with a
//! chance equal to the probability Jaccard similarity, which for equal weights is plain Jaccard.

use greenflag_events::Digest;

use crate::Features;

/// The feature that wins each of `N` races. A heavier one runs faster.
pub fn minhash<const N: usize>(features: &Features) -> [Digest; N] {
    std::array::from_fn(|race| {
        let time = |&(feature, weight): &(Digest, f32)| {
            let uniform =
                ((feature.and_number(race as u64).0 >> 40) as f32 + 0.5) / (1 << 24) as f32;
            (-uniform.ln() / weight, feature)
        };
        features
            .0
            .iter()
            .map(time)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or(Digest::default(), |(_, winner)| winner)
    })
}
