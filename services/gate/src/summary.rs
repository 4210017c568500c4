//! The counts that a verdict needs of a build's results.

use std::collections::BTreeMap;

use greenflag_events::{Digest, Outcome};
use greenflag_stats::Runs;
use rustc_hash::FxHashMap;

use crate::tally::{Kept, Origin};

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub passes: u64,
    pub failures: u64,
    pub infra: u64,
    pub skips: u64,
}

impl Counts {
    pub fn runs(self) -> Runs {
        Runs::new(self.passes, self.failures)
    }

    pub fn results(self) -> u64 {
        self.passes + self.failures + self.infra + self.skips
    }

    pub fn add(&mut self, outcome: Outcome, count: u64) {
        match outcome {
            Outcome::Pass => self.passes += count,
            Outcome::Fail => self.failures += count,
            Outcome::Infra => self.infra += count,
            Outcome::Skip => self.skips += count,
        }
    }
}

/// A test on a variant that failed or got no answer at least once, or that history has an eye on.
#[derive(Default)]
pub struct Trouble {
    pub counts: Counts,
    /// Without top-ups.
    pub own: Runs,
    /// The digests of their ids.
    pub failures: Vec<Digest>,
    pub duration_s: f32,
    /// What an `infra` result said.
    pub obstacle: Option<String>,
    /// A report repeats its name after a failure.
    pub has_repeated_name: bool,
    /// `None` holds the results that came from no report.
    pub by_upload: BTreeMap<Option<Digest>, Attempts>,
    /// The runs that have no `attempt`, lease or upload to order them.
    pub unnumbered_runs: Vec<Kept>,
}

#[derive(Default)]
pub struct Attempts {
    pub counts: Counts,
    pub is_container: bool,
    /// Each run's turn, and whether it passed.
    pub turns: Vec<(u32, bool)>,
}

impl Trouble {
    pub fn add(&mut self, id: Digest, kept: &Kept, origin: &Origin) {
        self.counts.add(kept.outcome, 1);
        let attempts = self.by_upload.entry(origin.upload).or_default();
        attempts.counts.add(kept.outcome, 1);
        attempts.is_container |= kept.container;
        if let Outcome::Pass | Outcome::Fail = kept.outcome {
            let passed = kept.outcome == Outcome::Pass;
            attempts.turns.push((kept.turn, passed));
            self.unnumbered_runs.extend(kept.has_inferred_turn.then_some(*kept));
            self.failures.extend((!passed).then_some(id));
            self.own += if origin.is_top_up { Runs::default() } else { Runs::one(passed) };
        }
    }
}

#[derive(Default)]
pub struct Summary {
    /// Without top-ups, like `uploads`.
    pub variants: BTreeMap<String, Counts>,
    /// How many results came from each upload.
    pub uploads: FxHashMap<Digest, u64>,
    /// By test and variant.
    pub troubles: BTreeMap<(String, String), Trouble>,
}
