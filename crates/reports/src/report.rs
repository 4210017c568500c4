//! A report that was read whole.

use std::io;

use greenflag_events::{Digest, Outcome, Time};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::layout::Layout;
use crate::spool::Spool;
use crate::{Case, Format, Refusal};

/// Cases by their final outcome. `failed` includes `infra`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub infra: u64,
}

impl Counts {
    pub(crate) fn add_outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Pass => self.passed += 1,
            Outcome::Skip => self.skipped += 1,
            Outcome::Fail | Outcome::Infra => self.failed += 1,
        }
        self.infra += u64::from(outcome == Outcome::Infra);
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
        self.infra += other.infra;
    }
}

pub struct Report {
    pub format: Format,
    /// Of the decoded text without carriage returns, so that a copy saved another way is the same report.
    pub digest: Digest,
    pub counts: Counts,
    /// Every attempt is a result.
    pub results: u64,
    pub started_at: Option<Time>,
    /// Details that could be read two ways, and were left out.
    pub warnings: Vec<String>,
    /// Another file of the upload that holds the same run. The cases that it lists are left out here.
    pub duplicate_of: Option<String>,
    /// Applies unless another file of the upload holds the same run.
    pub(crate) refusal_if_alone: Option<Refusal>,
    pub(crate) layout: Layout,
    pub(crate) has_failed_attempt: bool,
    /// The indexes of the cases that get `has_ambiguous_name`, which only a later case can show.
    pub(crate) ambiguous_indexes: FxHashSet<u64>,
    /// `None` while an upload's shared spool holds the cases.
    pub(crate) spool: Option<Spool<Case>>,
}

impl Report {
    pub fn cases(&mut self) -> io::Result<impl Iterator<Item = io::Result<Case>>> {
        let cases = self.spool.get_or_insert_default().read_items()?;
        Ok(mark_ambiguous(cases, &self.ambiguous_indexes))
    }
}

pub(crate) fn mark_ambiguous(
    cases: impl Iterator<Item = io::Result<Case>>,
    ambiguous_indexes: &FxHashSet<u64>,
) -> impl Iterator<Item = io::Result<Case>> {
    (0..).zip(cases).map(|(index, case)| {
        let mut case = case?;
        case.has_ambiguous_name |= ambiguous_indexes.contains(&index);
        Ok(case)
    })
}
