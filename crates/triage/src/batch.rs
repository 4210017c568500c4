//! Groups many sketches at once, in an order that does not depend on how they came.

use crate::{Boilerplate, Evidence, Grouping, Rules, Sketch};

/// Boilerplate is learnt from this many sketches at most, taken evenly.
const SAMPLE: usize = 4096;

pub fn sample<'a>(sketches: &[&'a Sketch]) -> Vec<&'a Sketch> {
    sketches.iter().copied().step_by(sketches.len().div_ceil(SAMPLE).max(1)).collect()
}

/// Also returns each sketch's node, or `None` for one with no evidence. The plainest evidence goes
/// first, so that both bugs are known by the time a log shows two.
pub fn group_all(
    sketches: &[&Sketch],
    boilerplate: &Boilerplate,
    rules: Rules,
) -> (Grouping, Vec<Option<usize>>) {
    let fingerprint = |index: usize| {
        Evidence::of(sketches[index], boilerplate).map(|evidence| evidence.fingerprint)
    };
    let rank = |index| {
        fingerprint(index).map(|found| (found.lines.weight(), found.digest(), index as u32))
    };
    let mut order: Vec<_> = (0..sketches.len()).filter_map(rank).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));

    let (mut grouping, mut nodes) = (Grouping::new(rules), vec![None; sketches.len()]);
    for alike in order.chunk_by(|a, b| a.1 == b.1) {
        // Worked out again, since holding every fingerprint twice would double the memory.
        let node = fingerprint(alike[0].2 as usize).map(|found| grouping.insert(&found).node);
        alike.iter().for_each(|&(.., index)| nodes[index as usize] = node);
    }
    (grouping, nodes)
}
