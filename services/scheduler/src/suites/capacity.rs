//! Bounds the memory of the open suites, and leaves room for other projects beside a large one.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Build, Digest, SuiteSize};

use super::Suite;

/// An open job, its entries in the queue and its task in a plan, without its names.
const RUN_BYTES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 450_000_000;
const MAX_PROJECT_BYTES: usize = MAX_TOTAL_BYTES / 2;

pub fn estimate_memory(build: &Build) -> usize {
    let size = SuiteSize::measure(build.suite.as_deref().unwrap_or_default(), &build.variants);
    let name_bytes = build.project.len() + build.build.len() + build.commit.len();
    size.run_count * (RUN_BYTES + name_bytes) + size.bytes
}

#[derive(Default)]
pub struct Usage {
    total_bytes: usize,
    bytes_by_project: BTreeMap<Digest, usize>,
    builds: BTreeSet<Digest>,
}

impl Usage {
    pub fn of<'a>(open_suites: impl Iterator<Item = &'a Suite>) -> Self {
        let mut usage = Self::default();
        open_suites.for_each(|suite| usage.add(suite));
        usage
    }

    pub fn add(&mut self, suite: &Suite) {
        self.total_bytes += suite.memory_bytes;
        *self.bytes_by_project.entry(suite.project).or_default() += suite.memory_bytes;
        self.builds.insert(suite.build);
    }

    /// A suite that is alone always fits. `batch_bytes` were expanded in this batch, and may have ended since.
    pub fn has_room(&self, suite: &Suite, batch_bytes: usize) -> bool {
        let fits = |used_bytes: usize, max_bytes: usize| {
            used_bytes == 0 || used_bytes + suite.memory_bytes <= max_bytes
        };
        let project_bytes = self.bytes_by_project.get(&suite.project).copied().unwrap_or(0);
        // The parts of a build are opened together, since `after` may name a case in another part.
        let is_part_of_open_build = self.builds.contains(&suite.build);
        fits(self.total_bytes.max(batch_bytes), MAX_TOTAL_BYTES)
            && (is_part_of_open_build || fits(project_bytes, MAX_PROJECT_BYTES))
    }
}
