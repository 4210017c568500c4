//! Tells a bad bench from a bad test. A bench that fails far more than others do on the same kind of case
//! rests while its failures are tried elsewhere, and is drained only if they pass there.

mod draining;
mod inquiry;
mod record;
mod suspicion;

use greenflag_events::{
    Alert, AlertKind, AlertStatus, Assignment, BenchHealth, Digest, Job, JobId, Outcome, Purpose,
    Time,
};
use greenflag_machine::{Context, Result};
use greenflag_planner::Estimate;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use record::{Record, discard_log};

use crate::fleet::Fleet;
use crate::jobs::OpenJob;
use draining::Probation;
use inquiry::Inquiry;
use record::Logged;

#[derive(Serialize, Deserialize)]
pub enum Health {
    Healthy,
    Suspect(Inquiry),
    Flagged(String),
    /// An operator's drain has no probation.
    Drained(String, Option<Probation>),
}

/// What a probe is for. Each names a bench.
#[derive(Clone, Serialize, Deserialize)]
pub enum Errand {
    /// Tries that suspect's exhibit elsewhere.
    Confirm(String, usize),
    Probation(String),
    /// Runs one of two tests that may depend on their order.
    Order(String),
}

impl Errand {
    fn bench(&self) -> &str {
        let (Errand::Confirm(bench, _) | Errand::Probation(bench) | Errand::Order(bench)) = self;
        bench
    }

    /// The only bench that may run it.
    pub fn pin(&self) -> Option<&str> {
        Some(self.bench()).filter(|_| !matches!(self, Errand::Confirm(..)))
    }
}

impl Health {
    pub fn is_drained(&self) -> bool {
        matches!(self, Health::Drained(..))
    }

    pub fn summary(&self) -> BenchHealth {
        match self {
            Health::Healthy => BenchHealth::Healthy,
            Health::Suspect(_) => BenchHealth::Suspect,
            Health::Flagged(_) => BenchHealth::Flagged,
            Health::Drained(..) => BenchHealth::Drained,
        }
    }

    pub fn reason(&self) -> &str {
        match self {
            Health::Healthy => "",
            Health::Suspect(Inquiry { reason, .. })
            | Health::Flagged(reason)
            | Health::Drained(reason, _) => reason,
        }
    }

    pub fn rewind_clock(&mut self, now: Time) {
        match self {
            Health::Suspect(inquiry) => {
                inquiry.until = inquiry.until.min(now + suspicion::LONGEST_INQUIRY)
            }
            Health::Drained(_, Some(Probation { next_at: Some(next_at), .. })) => {
                *next_at = (now + draining::MAX_PROBE_INTERVAL).min(*next_at)
            }
            _ => {}
        }
    }

    pub fn due_at(&self) -> Option<Time> {
        match self {
            Health::Suspect(inquiry) => Some(inquiry.until),
            Health::Drained(_, probation) => probation.as_ref()?.next_at,
            Health::Healthy | Health::Flagged(_) => None,
        }
    }
}

/// `occasion` tells it from other alerts of its kind and bench.
pub fn alert(kind: AlertKind, bench: &str, occasion: Digest, message: String, at: Time) -> Alert {
    let status = match kind {
        AlertKind::BenchDrained | AlertKind::BenchFlagged => Some(AlertStatus::Firing),
        AlertKind::BenchRestored => Some(AlertStatus::Resolved),
        _ => None,
    };
    Alert {
        status,
        bench: Some(bench.to_owned()),
        ..Alert::new(occasion.and(bench).and([kind as u8]), kind, None, &message, at)
    }
}

impl Fleet {
    /// Learns from a lease that its bench has answered. `errand` is that of a probe that has ended.
    pub fn observe(
        &mut self,
        held: &Assignment,
        outcome: Outcome,
        duration_s: Option<f64>,
        errand: Option<Errand>,
        cx: &mut Context,
    ) -> Result<()> {
        let (name, purpose) = (held.bench.as_str(), held.id.job.purpose);
        let Some(station) = self.station(name) else { return Ok(()) };
        let before = station.record.logged(name, station.record.serial, &cx.store)?;
        let before = before
            .filter(|it| it.outcome != Outcome::Infra && it.job.image() == held.job.image())
            .map(|it| it.job);
        // A case on several benches cannot be laid at the door of one.
        let is_fair = matches!(purpose, Purpose::Own | Purpose::TopUp) && held.peers.is_empty();
        station.record.add(
            name,
            &Logged { job: held.job.clone(), lease: held.id, outcome },
            is_fair,
            &mut cx.store,
        );

        let is_on_trial = matches!(errand, Some(Errand::Probation(_)));
        if matches!(outcome, Outcome::Pass | Outcome::Fail)
            && !purpose.is_adaptive()
            && !is_on_trial
        {
            self.learn(held, outcome, duration_s, before, cx)?;
        }
        match errand {
            Some(Errand::Confirm(suspect, exhibit)) => {
                self.note_confirmation(&suspect, exhibit, outcome, cx)
            }
            Some(Errand::Probation(_)) => self.note_probation(name, outcome == Outcome::Pass, cx),
            _ if is_fair => self.examine(name, outcome != Outcome::Pass, cx),
            _ => Ok(()),
        }
    }

    /// A run of `job` that counts in no verdict.
    pub fn probe(&mut self, bench: &str, job: Job, errand: Errand, cx: &mut Context) -> Result<()> {
        let Some(station) = self.station(bench) else { return Ok(()) };
        station.record.probes += 1;
        let id = JobId {
            purpose: Purpose::Probe,
            subject: Digest::of(bench).and(job.id.to_string()),
            sequence: station.record.probes,
        };
        self.jobs.open(
            OpenJob {
                errand: Some(errand),
                ..OpenJob::new(Job { id, bench: None, ..job }, Estimate::default())
            },
            cx,
        )
    }

    pub fn cancel_errands(&mut self, bench: &str, cx: &mut Context) {
        let errands = self
            .jobs
            .all()
            .filter(|open| open.errand.as_ref().is_some_and(|errand| errand.bench() == bench));
        errands
            .map(|open| open.job.id)
            .collect_vec()
            .into_iter()
            .for_each(|id| self.cancel(id, cx));
    }

    fn set_health(&mut self, name: &str, health: Health, cx: &mut Context) {
        self.cancel_errands(name, cx);
        if let Some(station) = self.station(name) {
            station.health = health;
        }
        self.note_change(name, cx);
    }

    /// Its health's time has come: an inquiry has dragged on, or a probation is due.
    pub fn review_health(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        if self.stations[name].health.is_drained() {
            return self.start_probation(name, cx);
        }
        self.acquit(name, cx);
        Ok(())
    }
}
