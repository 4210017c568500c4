//! One test's way through history: what rate it is known to fail at, and whether it is in quarantine.

mod assessment;

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Cover, Digest, FlakeState};
use greenflag_stats::{KnownRate, Runs};

pub use assessment::Assessment;

use crate::footprint::Sighting;

/// With fewer runs than this, a test has no history to be held to.
const STABLE_RUNS: u64 = 10;
/// One flake is bad luck.
const FLAKES_TO_QUARANTINE: u32 = 2;
/// Fewer recoveries in one cluster could be a bug that came back.
const RECOVERIES_TO_PROPOSE: u32 = 3;
/// A test that fails in more builds in a row was broken, and not flaking.
const LONGEST_FLIP: u32 = 2;
/// A regression is over once the runs since are this much likelier at the old rate.
const RATIO_TO_RECOVER: f64 = 20.0;
/// An operator's word on a rate weighs as much as this many runs.
const ORDER_RUNS: f64 = 50.0;
const MOST_CLUSTERS: usize = 16;

/// Runs that are not yet told from the start of a regression. They join the known rate only once they
/// are likelier under it, as in Page's cumulative sum (1954), so a rise cannot teach itself to the history.
#[derive(Clone, Default)]
struct Suspect {
    runs: Runs,
    flakes: u32,
    clusters: Vec<Digest>,
}

/// Builds in a row in which the test never passed.
#[derive(Clone)]
struct Outage {
    builds: u32,
    sighting: Sighting,
}

/// Failures that nothing excused. A rebuild of their commit is one more retry, and starts nothing afresh.
#[derive(Clone)]
struct Unsettled {
    commit: Digest,
    sighting: Sighting,
    before: Track,
}

#[derive(Clone, Default)]
pub struct Track {
    /// It ran before the oldest build that history holds.
    pub is_old: bool,
    unsettled: Option<Box<Unsettled>>,
    failing_streak: u64,
    pub is_quarantined: bool,
    /// The ways in which it is known to flake.
    pub clusters: BTreeSet<Digest>,
    known: Runs,
    suspect: Suspect,
    /// While it is regressed: its runs since it last looked so.
    since_regression: Option<Runs>,
    flakes: u32,
    outage: Option<Outage>,
    recoveries: BTreeMap<Option<Digest>, u32>,
    /// Set while its last run in history ended in a failure that nothing excused, with that one's cluster.
    pub last_broke: Option<Option<Digest>>,
    pub clean_streak: u64,
    runs: u64,
    /// Its runs outside of regressions and long outages.
    pub flaking: Runs,
    pub wasted_s: f64,
}

impl Track {
    fn rate(&self) -> KnownRate {
        if self.is_quarantined {
            KnownRate::of_flaky(self.known)
        } else {
            KnownRate::of_healthy(self.known)
        }
    }

    pub fn known(&self) -> Runs {
        self.known
    }

    pub fn recoveries(&self) -> u32 {
        self.recoveries.values().copied().max().unwrap_or(0)
    }

    pub fn state(&self) -> FlakeState {
        if self.since_regression.is_some() {
            FlakeState::Regressed
        } else if self.is_quarantined {
            FlakeState::Quarantined
        } else if self.recoveries() >= RECOVERIES_TO_PROPOSE {
            FlakeState::Proposed
        } else {
            FlakeState::Watched
        }
    }

    /// The track as it was before the unsettled failures on `commit`, and those failures.
    pub fn reopened(&self, commit: Digest) -> Option<(&Track, &Sighting)> {
        let unsettled = self.unsettled.as_ref().filter(|unsettled| unsettled.commit == commit)?;
        Some((&unsettled.before, &unsettled.sighting))
    }

    pub fn is_watched(&self) -> bool {
        self.is_quarantined || self.last_broke.is_some() || self.unsettled.is_some()
    }

    /// A build in which it only passed. `certifying` passes in a row take it out of quarantine.
    pub fn add_passes(&mut self, passes: u64, commit: Digest, certifying: u64) {
        let runs = Runs::new(passes, 0);
        if self.reopened(commit).is_some() {
            return self.add(&Sighting { runs, ..Sighting::default() }, commit);
        }
        self.end_outage();
        (self.runs, self.last_broke, self.unsettled) = (self.runs + passes, None, None);
        (self.clean_streak, self.failing_streak) = (self.clean_streak + passes, 0);
        self.weigh(runs);
        if self.clean_streak >= certifying {
            if self.is_quarantined {
                self.known = Runs::new(self.clean_streak, 0);
            }
            self.release();
        }
    }

    /// A build in which it failed, or that tried an unsettled commit again.
    pub fn add(&mut self, sighting: &Sighting, commit: Digest) {
        let (before, all) =
            match self.unsettled.take().filter(|unsettled| unsettled.commit == commit) {
                Some(earlier) => (earlier.before, sighting.after(&earlier.sighting)),
                None => (self.clone(), sighting.clone()),
            };
        let assessment = if (sighting.runs + sighting.reruns).passes > 0 {
            *self = before.clone();
            self.end_outage();
            self.record(&all)
        } else {
            self.record(sighting)
        };
        let is_settled =
            matches!(assessment, Assessment::Cleared | Assessment::NewFlake | Assessment::Covered);
        self.unsettled = (!is_settled && !sighting.is_container)
            .then(|| Box::new(Unsettled { commit, sighting: all, before }));
    }

    fn record(&mut self, sighting: &Sighting) -> Assessment {
        let runs = sighting.runs + sighting.reruns;
        let assessment = match self.assess(sighting) {
            // Its stable history may just have slid out of view.
            Assessment::NewFlake if self.is_old && self.flakes == 0 && self.runs < STABLE_RUNS => {
                Assessment::Cleared
            }
            assessment => assessment,
        };
        (self.runs, self.clean_streak) = (self.runs + runs.total(), 0);
        self.failing_streak =
            if runs.passes == 0 { self.failing_streak + runs.failures } else { 0 };
        self.last_broke = Some(sighting.clusters.first().copied());
        match assessment {
            Assessment::NeverPassed => {
                let outage =
                    self.outage.get_or_insert(Outage { builds: 0, sighting: Sighting::default() });
                (outage.builds, outage.sighting) =
                    (outage.builds + 1, sighting.after(&outage.sighting));
                return assessment;
            }
            Assessment::NewWay(_) => return assessment,
            Assessment::Worse(_) | Assessment::Streak(_) => {
                (self.since_regression, self.suspect) = (Some(Runs::default()), Suspect::default());
                return assessment;
            }
            Assessment::NewFlake => {
                (self.is_quarantined, self.since_regression) = (true, None);
                self.flaking += runs;
                self.known = self.flaking;
                self.learn(&sighting.clusters);
            }
            Assessment::Covered if sighting.reruns.total() == 0 => self.weigh(runs),
            Assessment::Covered | Assessment::Cleared | Assessment::Unconfirmed(_) => {
                self.suspect.flakes += u32::from(!sighting.is_container);
                self.suspect.clusters.extend(&sighting.clusters);
                if matches!(assessment, Assessment::Unconfirmed(_)) {
                    self.weigh(runs);
                } else {
                    (self.flaking, self.since_regression) = (self.flaking + runs, None);
                    self.suspect.runs += runs;
                    self.absorb();
                }
            }
        }
        self.last_broke = None;
        self.waste(sighting);
        assessment
    }

    fn waste(&mut self, sighting: &Sighting) {
        let spent = sighting.runs.failures + sighting.reruns.total();
        self.wasted_s += spent as f64 * f64::from(sighting.duration_s);
    }

    fn end_outage(&mut self) {
        let Some(Outage { builds, sighting, .. }) = self.outage.take() else { return };
        *self.recoveries.entry(sighting.clusters.first().copied()).or_default() += 1;
        if builds <= LONGEST_FLIP {
            self.flaking += sighting.runs;
            self.waste(&sighting);
        }
    }

    fn weigh(&mut self, runs: Runs) {
        if let Some(since) = self.since_regression {
            let suspicion = self.rate().suspicion(since + runs);
            self.since_regression = (suspicion > -RATIO_TO_RECOVER.ln())
                .then(|| if suspicion > 0.0 { Runs::default() } else { since + runs });
            return;
        }
        self.flaking += runs;
        self.suspect.runs += runs;
        if self.suspect.runs.failures == 0 || self.rate().suspicion(self.suspect.runs) <= 0.0 {
            self.absorb();
        }
    }

    fn absorb(&mut self) {
        let Suspect { runs, flakes, clusters } = std::mem::take(&mut self.suspect);
        (self.known, self.flakes) = (self.known + runs, self.flakes + flakes);
        self.is_quarantined |= self.flakes >= FLAKES_TO_QUARANTINE;
        self.learn(&clusters);
    }

    fn learn(&mut self, clusters: &[Digest]) {
        self.clusters
            .extend(clusters.iter().take(MOST_CLUSTERS.saturating_sub(self.clusters.len())));
    }

    /// The clusters that it has flaked in, whether or not they are excused.
    pub fn flaking_clusters(&self) -> Vec<Digest> {
        let others = self.recoveries.keys().flatten().chain(&self.suspect.clusters);
        let others = others.filter(|_| !self.is_quarantined);
        let all: BTreeSet<Digest> = self.clusters.iter().chain(others).copied().collect();
        all.into_iter().take(MOST_CLUSTERS).collect()
    }

    pub fn release(&mut self) {
        if std::mem::take(&mut self.is_quarantined) {
            self.runs = self.runs.max(STABLE_RUNS);
        }
        (self.flakes, self.suspect) = (0, Suspect::default());
        self.clusters.clear();
        self.recoveries.clear();
    }

    pub fn quarantine(&mut self, cover: &Cover) {
        let failures = (cover.failure_rate * ORDER_RUNS).round() as u64;
        self.known = Runs::new(ORDER_RUNS as u64 - failures, failures);
        (self.is_quarantined, self.clusters) = (true, cover.clusters.iter().copied().collect());
        (self.suspect, self.since_regression, self.outage) = (Suspect::default(), None, None);
        (self.clean_streak, self.failing_streak, self.last_broke, self.unsettled) =
            (0, 0, None, None);
    }
}
