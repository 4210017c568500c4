//! The cases of a build's suites. Matrices are expanded only while the build is being judged, so a cached
//! build takes memory in proportion to its events.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use greenflag_events::{Case, Combination, Digest, limits};
use greenflag_machine::codec;

/// By test name.
pub type CaseIndex = BTreeMap<String, Combination>;

#[derive(Default)]
pub struct DeclaredCases {
    /// By repeats and digest. Of two that expand to one name, the last in this order holds.
    cases: BTreeMap<(u32, Digest), Case>,
    /// Of the cases that have a matrix, before exclusions.
    combination_count: usize,
    index: OnceCell<Option<CaseIndex>>,
}

impl DeclaredCases {
    pub fn add_suite(&mut self, suite: &[Case]) {
        for case in suite {
            let key = (case.runs(), Digest::of(codec::encode(case)));
            if self.cases.insert(key, case.clone()).is_some() {
                continue;
            }
            self.index.take();
            if !case.matrix.is_empty() {
                self.combination_count += case.count_combinations();
            }
        }
    }

    /// `None` if the matrices are over the limits of one build.
    pub fn get_index(&self) -> Option<&CaseIndex> {
        self.index.get_or_init(|| self.build_index()).as_ref()
    }

    pub fn get(&self, test: &str) -> Option<&Combination> {
        self.get_index()?.get(test)
    }

    /// Sorted by test name.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Combination)> {
        self.get_index().into_iter().flatten()
    }

    /// Frees the index, unless it is about as small as the cases themselves.
    pub fn release_index(&mut self) {
        if self.combination_count > self.cases.len() {
            self.index.take();
        }
    }

    fn build_index(&self) -> Option<CaseIndex> {
        if self.combination_count > limits::COMBINATIONS {
            return None;
        }
        let mut index = CaseIndex::new();
        let mut matrix_name_bytes = 0;
        for case in self.cases.values() {
            for combination in case.list_combinations() {
                let name = combination.format_name();
                if !case.matrix.is_empty() {
                    matrix_name_bytes += name.len();
                }
                if matrix_name_bytes > limits::MATRIX_NAME_BYTES {
                    return None;
                }
                index.insert(name, combination);
            }
        }
        Some(index)
    }
}
