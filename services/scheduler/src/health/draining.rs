//! Takes a bad bench out of service, withdraws what it said, and lets it back once it passes probes.

use std::time::Duration;

use greenflag_events::{AlertKind, Digest, Job, Purpose, Time};
use greenflag_machine::{Context, Message, Result};
use serde::{Deserialize, Serialize};

use super::{Errand, Health, alert};
use crate::fleet::Fleet;
use crate::jobs::OpenJob;
use crate::learning;
use crate::station::Station;

/// A bench that still fails 30% of its runs passes these once in 7,000 tries.
const PASSES_TO_RETURN: usize = 25;
const FIRST_WAIT: Duration = Duration::from_secs(30 * 60);
const MAX_DOUBLINGS: u32 = 4;
pub const MAX_PROBE_INTERVAL: Duration = FIRST_WAIT.saturating_mul(1 << MAX_DOUBLINGS);

#[derive(Serialize, Deserialize)]
pub struct Probation {
    /// Cases that failed on it and passed elsewhere.
    probes: Vec<Job>,
    passes: usize,
    failed_tries: u32,
    /// `None` while it is being probed.
    pub next_at: Option<Time>,
}

impl Fleet {
    fn announce(&mut self, name: &str, kind: AlertKind, message: String, cx: &mut Context) {
        let Some(station) = self.station(name) else { return };
        station.record.probes += 1;
        let occasion = Digest::default()
            .and_number(station.record.probes.into())
            .and_number(cx.now.unix_ms() as u64);
        cx.outbox.alert(alert(kind, name, occasion, message, cx.now));
    }

    pub(super) fn flag(&mut self, name: &str, reason: String, cx: &mut Context) {
        self.announce(
            name,
            AlertKind::BenchFlagged,
            format!("{name} may be faulty, and stays in service: {reason}"),
            cx,
        );
        self.set_health(name, Health::Flagged(reason), cx);
    }

    pub fn drain_by_order(&mut self, name: &str, reason: String, cx: &mut Context) {
        let reason = if reason.is_empty() { "an operator drained it".into() } else { reason };
        if !self.stations[name].health.is_drained() {
            self.announce(
                name,
                AlertKind::BenchDrained,
                format!("{name} is drained: {reason}"),
                cx,
            );
        }
        self.set_health(name, Health::Drained(reason, None), cx);
    }

    pub fn restore(&mut self, name: &str, reason: &str, cx: &mut Context) {
        if matches!(self.stations[name].health, Health::Drained(..) | Health::Flagged(_)) {
            self.announce(
                name,
                AlertKind::BenchRestored,
                format!("{name} is healthy again: {reason}"),
                cx,
            );
        }
        self.acquit(name, cx);
    }

    /// The bench is bad since its run numbered `first`.
    pub(super) fn convict(
        &mut self,
        name: &str,
        reason: String,
        first: u32,
        probes: Vec<Job>,
        cx: &mut Context,
    ) -> Result<()> {
        let (station, mut tainted) = (&self.stations[name], Vec::new());
        for serial in first..=station.record.serial {
            let logged = station.record.logged(name, serial, &cx.store)?;
            tainted.extend(logged.filter(|run| run.lease.job.purpose != Purpose::Probe));
        }
        let remaining = || {
            self.stations
                .values()
                .filter(|other| other.bench.name != name && !other.health.is_drained())
        };
        let is_its_alone =
            |job: &Job| station.can_run(job) && !remaining().any(|other| other.can_run(job));
        let is_needed = tainted.iter().any(|run| is_its_alone(&run.job))
            || self.jobs.all().any(|open| is_its_alone(&open.job));
        let kin =
            || self.stations.values().filter(|other| other.bench.variant == station.bench.variant);
        let is_one_too_many = 2
            * (1 + kin()
                .filter(|other| matches!(other.health, Health::Drained(_, Some(_))))
                .count())
            > kin().count();
        if is_needed || is_one_too_many {
            let why = if is_needed {
                "No other bench can do all of its work"
            } else {
                "Half of its variant's benches are drained already"
            };
            self.flag(name, format!("{reason}. {why}"), cx);
            return Ok(());
        }

        let message = format!(
            "{name} is drained, and {} of its results are withdrawn: {reason}",
            tainted.len()
        );
        self.announce(name, AlertKind::BenchDrained, message, cx);
        self.station(name).into_iter().for_each(|station| station.record.strike_from(first));
        let probation =
            Probation { probes, passes: 0, failed_tries: 0, next_at: Some(cx.now + FIRST_WAIT) };
        self.set_health(name, Health::Drained(reason, Some(probation)), cx);
        // Its passes go too. Withdrawing only the failures would flatter every build that it worked on.
        for run in tainted.into_iter().filter(|run| run.lease.is_finished_by(run.outcome)) {
            cx.outbox.send(
                &run.job.project,
                &Message::Withdraw { build: &run.job.build, lease: run.lease },
            );
            if !self.builds.is_superseded(&run.job) {
                self.plans.disturb(&run.job.project, 1);
                let estimate = learning::load(&run.job, &cx.store)?.estimate;
                self.jobs.open(OpenJob::new(run.job, estimate), cx)?;
            }
        }
        Ok(())
    }

    fn probation(&mut self, name: &str) -> Option<&mut Probation> {
        let Station { health: Health::Drained(_, probation), .. } = self.station(name)? else {
            return None;
        };
        probation.as_mut()
    }

    /// Sends its next probe.
    pub(super) fn start_probation(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        let Some(probation) = self.probation(name) else { return Ok(()) };
        probation.next_at = None;
        let job = probation.probes[probation.passes % probation.probes.len()].clone();
        self.probe(name, job, Errand::Probation(name.to_owned()), cx)
    }

    pub(super) fn note_probation(
        &mut self,
        name: &str,
        has_passed: bool,
        cx: &mut Context,
    ) -> Result<()> {
        let Some(probation) = self.probation(name) else { return Ok(()) };
        probation.passes = if has_passed { probation.passes + 1 } else { 0 };
        if !has_passed {
            probation.failed_tries += 1;
            probation.next_at =
                Some(cx.now + FIRST_WAIT * (1 << probation.failed_tries.min(MAX_DOUBLINGS)));
        } else if probation.passes < PASSES_TO_RETURN {
            return self.start_probation(name, cx);
        } else {
            self.restore(name, &format!("it passed {PASSES_TO_RETURN} probes in a row"), cx);
        }
        Ok(())
    }
}
