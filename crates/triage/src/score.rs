//! Scores a grouping against the truth.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Precision, recall and F1 over pairs of logs, given each log's bug and its group.
pub fn pairwise<B: Hash + Eq + Copy, G: Hash + Eq + Copy>(
    logs: impl IntoIterator<Item = (B, G)>,
) -> [f64; 3] {
    fn pairs<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> f64 {
        let mut counts: FxHashMap<K, f64> = FxHashMap::default();
        keys.for_each(|key| *counts.entry(key).or_default() += 1.0);
        counts.values().map(|count| count * (count - 1.0) / 2.0).sum()
    }
    let logs: Vec<(B, G)> = logs.into_iter().collect();
    let (both, related, grouped) = (
        pairs(logs.iter()),
        pairs(logs.iter().map(|log| log.0)),
        pairs(logs.iter().map(|log| log.1)),
    );
    [
        if grouped > 0.0 { both / grouped } else { 1.0 },
        both / related,
        2.0 * both / (related + grouped),
    ]
}
