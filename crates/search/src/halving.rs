//! Bisection, with a test of its own at each midpoint.

use greenflag_stats::{Finding, Runs};

use crate::evidence::Evidence;
use crate::range::{GOOD, Range};

pub enum Halved {
    Probe(usize),
    /// No testable commit tells these apart.
    Suspects(Vec<usize>),
}

pub fn halve(range: &Range, evidence: &Evidence, test: impl Fn(Runs) -> Finding) -> Halved {
    let mut is_suspect: Vec<bool> = (0..range.len()).map(|commit| commit != GOOD).collect();
    loop {
        let count = is_suspect.iter().filter(|&&it| it).count() as f64;
        let contained = range
            .sums(is_suspect.iter().map(|&it| [f64::from(it)]))
            .zip(evidence.testability(range.len()));
        let splits =
            contained.map(|([part], testable)| part.min(count - part) * testable).enumerate();
        let Some((middle, _)) =
            splits.filter(|(_, split)| *split > 0.0).max_by(|a, b| a.1.total_cmp(&b.1))
        else {
            return Halved::Suspects(
                (0..range.len()).filter(|&commit| is_suspect[commit]).collect(),
            );
        };
        let is_broken = match test(evidence.on(middle)) {
            Finding::Needs(_) => return Halved::Probe(middle),
            finding => finding == Finding::Broken,
        };
        is_suspect
            .iter_mut()
            .enumerate()
            .for_each(|(commit, it)| *it &= range.contains(middle, commit) == is_broken);
    }
}
