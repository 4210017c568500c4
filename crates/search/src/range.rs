//! The commits under suspicion, numbered so that each comes after its ancestors.

use std::collections::BTreeMap;

use itertools::Itertools;

/// The good end, which is no suspect.
pub const GOOD: usize = 0;

pub struct Range {
    names: Vec<String>,
    parents: Vec<Vec<usize>>,
    /// Each commit and its ancestors, as runs of numbers (Agrawal, Borgida and Jagadish, 1989). First
    /// parents are numbered first, so a mainline commit needs one run.
    reach: Vec<Vec<(usize, usize)>>,
}

impl Range {
    /// `suspects` has the parents of each commit that `bad` reaches and `good` does not. A branch that forked before
    /// `good` may carry a bug that `good` has fixed, so its fork point is a suspect too, and stands for all before it.
    pub fn new(good: &str, bad: &str, suspects: &BTreeMap<String, Vec<String>>) -> Self {
        let mut range = Self {
            names: vec![good.to_owned()],
            parents: vec![Vec::new()],
            reach: vec![Vec::new()],
        };
        // `None` while a commit's ancestors are being numbered, so that a cycle ends.
        let mut numbers: BTreeMap<&str, Option<usize>> = BTreeMap::from([(bad, None)]);
        let forks = suspects
            .values()
            .flatten()
            .filter(|parent| *parent != good && !suspects.contains_key(*parent));
        for fork in forks.unique() {
            range.push(fork, Vec::new());
            numbers.insert(fork, Some(range.bad()));
        }
        let mut path =
            Vec::from_iter(suspects.get(bad).map(|parents| (bad, parents, parents.iter())));
        while let Some((name, parents, unvisited)) = path.last_mut() {
            match unvisited.find_map(|parent| {
                suspects.get_key_value(parent).filter(|_| !numbers.contains_key(&**parent))
            }) {
                Some((parent, older)) => {
                    numbers.insert(parent, None);
                    path.push((parent, older, older.iter()));
                }
                None => {
                    let number =
                        |parent: &String| numbers.get(&**parent).copied().flatten().unwrap_or(GOOD);
                    range.push(name, parents.iter().map(number).unique().collect());
                    numbers.insert(name, Some(range.bad()));
                    path.pop();
                }
            }
        }
        range
    }

    /// Commits named by their numbers, in one line.
    pub fn line(suspects: usize) -> Self {
        let mut range = Self::new("0", "0", &BTreeMap::new());
        (0..suspects).for_each(|parent| range.push(&(parent + 1).to_string(), vec![parent]));
        range
    }

    fn push(&mut self, name: &str, parents: Vec<usize>) {
        let own = (self.len(), self.len() + 1);
        let runs = parents.iter().map(|&parent| &self.reach[parent]).kmerge().copied().chain([own]);
        let joined =
            runs.coalesce(|a, b| if b.0 <= a.1 { Ok((a.0, a.1.max(b.1))) } else { Err((a, b)) });
        self.reach.push(joined.collect());
        self.parents.push(parents);
        self.names.push(name.to_owned());
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    pub fn bad(&self) -> usize {
        self.len() - 1
    }

    /// How many first parents to go back when the good end proves to be broken.
    pub fn steps_to_widen(&self) -> usize {
        (3 * self.bad()).max(8)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// None are known of a fork point, or of a commit that has not arrived.
    pub fn parents(&self, commit: usize) -> &[usize] {
        &self.parents[commit]
    }

    pub(crate) fn reach(&self, commit: usize) -> &[(usize, usize)] {
        &self.reach[commit]
    }

    /// Whether `commit` is broken if `culprit` is to blame.
    pub fn contains(&self, commit: usize, culprit: usize) -> bool {
        self.reach[commit].iter().any(|&(start, end)| (start..end).contains(&culprit))
    }

    /// For each commit, the sum of `values` over all that it contains.
    pub(crate) fn sums<const N: usize>(
        &self,
        values: impl Iterator<Item = [f64; N]>,
    ) -> impl Iterator<Item = [f64; N]> {
        let mut before = Vec::with_capacity(self.len() + 1);
        before.push([0.0; N]);
        values.for_each(|value| {
            before.push(std::array::from_fn(|i| before[before.len() - 1][i] + value[i]))
        });
        self.reach.iter().map(move |runs| {
            std::array::from_fn(|i| {
                runs.iter().map(|&(start, end)| before[end][i] - before[start][i]).sum()
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn a_commit_contains_exactly_its_ancestors(links in prop::collection::vec(prop::collection::vec(0..99_usize, 1..4), 1..30)) {
            let parents = |(number, links): (usize, &Vec<usize>)| {
                (number.to_string(), links.iter().map(|link| (link % number).to_string()).collect())
            };
            let graph: BTreeMap<String, Vec<String>> = (1..).zip(&links).map(parents).collect();
            let range = Range::new("0", &links.len().to_string(), &graph);
            for commit in 1..range.len() {
                let mut ancestors = vec![&range.names[commit]];
                for next in 0.. {
                    let Some(&known) = ancestors.get(next) else { break };
                    ancestors = ancestors.into_iter().chain(graph.get(known).into_iter().flatten()).unique().collect();
                }
                for other in 1..range.len() {
                    prop_assert_eq!(range.contains(commit, other), ancestors.contains(&&range.names[other]));
                }
            }
        }
    }
}
