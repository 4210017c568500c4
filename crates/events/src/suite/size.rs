//! The expanded size of a suite: what its runs cannot share.

use super::Case;

/// The planner's memory for one `after` entry on one variant.
const DEPENDENCY_BYTES: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct SuiteSize {
    pub run_count: usize,
    /// Each run's test name and variant, and each case's `after` entries on each variant.
    pub bytes: usize,
}

impl SuiteSize {
    /// `suite` must be valid.
    pub fn measure(suite: &[Case], variants: &[String]) -> Self {
        let variants = Self::of_variants(variants);
        let mut size = Self::default();
        for case in suite {
            size.add_dependencies(case, variants);
            for combination in case.list_combinations() {
                size.add_test(&combination.format_name(), case, variants);
            }
        }
        size
    }

    /// The size of one run on each of `variants`, without its test name.
    pub(super) fn of_variants(variants: &[String]) -> Self {
        Self { run_count: variants.len().max(1), bytes: variants.iter().map(String::len).sum() }
    }

    pub(super) fn add_dependencies(&mut self, case: &Case, variants: Self) {
        self.bytes += DEPENDENCY_BYTES * case.after.len() * variants.run_count;
    }

    pub(super) fn add_test(&mut self, test: &str, case: &Case, variants: Self) {
        let repeats = case.runs() as usize;
        let bytes = (test.len() * variants.run_count + variants.bytes).saturating_mul(repeats);
        self.run_count = self.run_count.saturating_add(variants.run_count * repeats);
        self.bytes = self.bytes.saturating_add(bytes);
    }
}
