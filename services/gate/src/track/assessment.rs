//! The rules that tell a flake from a regression. They judge tonight's failures, and read those of
//! earlier builds too.

use greenflag_events::{Digest, FlakeState};
use greenflag_stats::{Finding, KnownRate, Runs};

use super::{STABLE_RUNS, Track};
use crate::footprint::Sighting;

/// No quarantine excuses this many failures in a row, however little is known of the rate.
const FAILURES_IN_A_ROW: u64 = 6;
/// Shorter streaks are left to the sequential test.
const SHORTEST_STREAK: u64 = 4;
const ONE_FAILURE: Runs = Runs::new(0, 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assessment {
    NeverPassed,
    /// These runs fail far more often than the test used to.
    Worse(Runs),
    /// It failed this many times in a row, which its other runs make implausible.
    Streak(u64),
    /// It is in quarantine, and failed in this other cluster.
    NewWay(Digest),
    /// This many more passes would clear it.
    Unconfirmed(u64),
    Cleared,
    /// It has no stable history, and both passed and failed.
    NewFlake,
    Covered,
}

impl Track {
    /// Whether it has no stable history, and has not shown these failures to be something new.
    fn is_unproven(&self, sighting: &Sighting) -> bool {
        let flips_so = |&cluster: &Digest| self.recoveries.contains_key(&Some(cluster));
        let is_flipping =
            self.state() == FlakeState::Proposed && sighting.clusters.iter().all(flips_so);
        !self.is_quarantined && (self.runs < STABLE_RUNS || is_flipping)
    }

    /// The sequential test of a build's runs. The failure that drew attention to the test is left out,
    /// since among thousands of healthy tests a few always have one.
    pub fn finding(&self, runs: Runs) -> Finding {
        self.rate().finding(runs - ONE_FAILURE)
    }

    /// A streak that the test's history and its other runs cannot account for.
    fn streak(&self, sighting: &Sighting) -> Option<u64> {
        let Sighting { runs, streak, .. } = *sighting;
        if runs.passes == 0 {
            return Some(self.failing_streak + runs.failures)
                .filter(|&streak| self.is_quarantined && streak >= FAILURES_IN_A_ROW);
        }
        let others = self.known + (runs - Runs::new(0, streak));
        let is_implausible =
            KnownRate::of_flaky(others).is_exceeded_by_streak(streak, runs.total());
        (streak >= SHORTEST_STREAK && others.total() >= STABLE_RUNS && is_implausible)
            .then_some(streak)
    }

    pub fn assess(&self, sighting: &Sighting) -> Assessment {
        let (rate, runs) = (self.rate(), sighting.runs + sighting.reruns);
        let (further, was_rerun) = (runs - ONE_FAILURE, sighting.reruns.total() > 0);
        let is_new = self.is_unproven(sighting);
        let new_way = sighting.clusters.iter().find(|cluster| !self.clusters.contains(cluster));
        if sighting.is_container {
            return if runs.passes == 0 { Assessment::NeverPassed } else { Assessment::Cleared };
        } else if let Some(streak) = self.streak(sighting).filter(|_| !was_rerun) {
            return Assessment::Streak(streak);
        } else if is_new && !was_rerun && runs.passes > 0 {
            let has_regressed = KnownRate::of_flaky(self.flaking).is_exceeded(further)
                || self.since_regression.is_some() && !rate.is_kept(further);
            return if has_regressed { Assessment::Worse(runs) } else { Assessment::NewFlake };
        } else if rate.is_kept(further) {
            return match (is_new, self.is_quarantined && new_way.is_none()) {
                (true, _) if runs.failures > 0 => Assessment::NewFlake,
                (_, true) => Assessment::Covered,
                _ => Assessment::Cleared,
            };
        }
        let lately = self.suspect.runs + if self.is_quarantined { runs } else { further };
        match new_way {
            Some(&cluster) if self.is_quarantined => Assessment::NewWay(cluster),
            _ if runs.passes == 0 && !was_rerun && !self.is_quarantined => Assessment::NeverPassed,
            _ if self.since_regression.is_some() || rate.is_exceeded(further) => {
                Assessment::Worse(runs)
            }
            _ if rate.is_exceeded(lately) => Assessment::Worse(self.suspect.runs + runs),
            // Reruns go on until they clear a test, so these gave out.
            _ if was_rerun => Assessment::Worse(runs),
            _ if self.is_quarantined => Assessment::Covered,
            _ => Assessment::Unconfirmed(rate.passes_needed(further)),
        }
    }
}
