//! The runs so far.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_stats::Runs;

/// So many failures of another kind count as much as a skip towards calling a commit untestable.
const UNRELATED_A_SKIP: u64 = 4;

#[derive(Clone, Default)]
pub struct Evidence {
    pub(crate) by_commit: BTreeMap<usize, Runs>,
    /// By bench and commit.
    pub(crate) by_bench: BTreeMap<String, BTreeMap<usize, Runs>>,
    /// The weight of each commit's runs that said nothing.
    useless: BTreeMap<usize, u64>,
    pub(crate) unrelated: u64,
    pub(crate) untestable: BTreeSet<usize>,
}

impl Evidence {
    /// `bench` is `None` where it is not known.
    pub fn add(&mut self, commit: usize, bench: Option<&str>, runs: Runs) {
        *self.by_commit.entry(commit).or_default() += runs;
        self.add_useless(commit, 0);
        if let Some(bench) = bench {
            *self.by_bench.entry(bench.to_owned()).or_default().entry(commit).or_default() += runs;
        }
    }

    /// It could not be built or run.
    pub fn add_skip(&mut self, commit: usize) {
        self.add_useless(commit, UNRELATED_A_SKIP);
    }

    /// It failed, but not in the way that is being searched for.
    pub fn add_unrelated(&mut self, commit: usize) {
        self.unrelated += 1;
        self.add_useless(commit, 1);
    }

    fn add_useless(&mut self, commit: usize, weight: u64) {
        let useless =
            *self.useless.entry(commit).and_modify(|known| *known += weight).or_insert(weight);
        if useless >= UNRELATED_A_SKIP * (1 + self.on(commit).total()) {
            self.untestable.insert(commit);
        } else {
            self.untestable.remove(&commit);
        }
    }

    pub fn on(&self, commit: usize) -> Runs {
        self.by_commit.get(&commit).copied().unwrap_or_default()
    }

    pub fn all(&self) -> Runs {
        self.by_commit.values().copied().sum::<Runs>()
    }

    /// The commits that have runs, in order.
    pub fn tested(&self) -> impl Iterator<Item = (usize, Runs)> {
        self.by_commit.iter().map(|(&commit, &runs)| (commit, runs))
    }

    /// How likely each of `commits` is to be testable. Those that do not build come in stretches.
    pub(crate) fn testability(&self, commits: usize) -> Vec<f64> {
        let (mut chances, spread) = (vec![1.0; commits], self.untestable.len() as f64);
        let skipped: Vec<usize> = self.untestable.iter().copied().collect();
        for (commit, chance) in chances.iter_mut().enumerate().filter(|_| !skipped.is_empty()) {
            let next = skipped.partition_point(|&other| other < commit);
            let nearest = skipped[next.saturating_sub(1)..]
                .iter()
                .take(2)
                .map(|other| other.abs_diff(commit))
                .min();
            let distance = nearest.unwrap_or(commits) as f64;
            if distance == 0.0 || !self.by_commit.contains_key(&commit) {
                *chance = distance / (distance + spread);
            }
        }
        chances
    }
}
