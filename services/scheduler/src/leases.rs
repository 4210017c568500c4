//! The life of a lease: it is granted, and then answered, lost or cancelled.

use std::time::Duration;

use greenflag_events::{
    Assignment, Digest, Job, JobId, LeaseChange, LeaseId, Outcome, Purpose, to_json,
};
use greenflag_machine::{Context, Result};

use crate::fleet::Fleet;
use crate::jobs::{Jobs, OpenJob};
use crate::station::{Lease, Station, announce};
use crate::{gangs, learning, metrics};

/// Unless it declares a timeout, a case may take this many times what is expected, and a minute.
const TIMEOUT_FACTOR: f64 = 3.0;
const TIMEOUT_MARGIN_S: f64 = 60.0;
/// For what was not declared of flashing, and for uploading.
const GRACE_S: f64 = 600.0;
/// A case that takes its bench down must not work its way through the fleet.
const MOST_MISHAPS: u32 = 3;
/// Longer than a failure waits for its log.
const LONGEST_HOLD: Duration = Duration::from_secs(15);

#[derive(PartialEq)]
pub enum Loss {
    /// The bench said that it was going.
    Left,
    Silent,
}

impl Fleet {
    /// A job that another service asks for.
    pub fn order(&mut self, job: Job, cx: &mut Context) -> Result<()> {
        if self.jobs.is_known(job.id, &cx.store)? || self.builds.is_superseded(&job) {
            return Ok(());
        }
        let learnt = learning::load(&job, &cx.store)?;
        // A failure is best confirmed on another bench.
        let failed_on = learnt
            .failed_on
            .filter(|(build, _)| *build == job.build && job.id.purpose == Purpose::Rerun);
        let avoid = failed_on.map(|(_, bench)| bench).into_iter().collect();
        self.jobs.open(OpenJob { avoid, ..OpenJob::new(job, learnt.estimate) }, cx)
    }

    /// `duration_s` is on a bench of speed 1.
    pub fn lease(
        &mut self,
        bench: &str,
        job: Job,
        try_number: u32,
        duration_s: f64,
        peers: Vec<String>,
        cx: &mut Context,
    ) {
        let report_rules = self.builds.get_report_rules(&job);
        let Some(station) = self.station(bench) else { return };
        let (changeover_s, speed) = (station.change_over(&job), station.bench.speed);
        let usual_s = duration_s.max(job.case.duration_s) / speed;
        let timeout_s = job.case.timeout_s.unwrap_or(TIMEOUT_FACTOR * usual_s + TIMEOUT_MARGIN_S);
        let assignment = Assignment {
            event_id: Digest::default(),
            id: LeaseId { job: job.id, try_number },
            change: LeaseChange::Leased,
            at: cx.now,
            bench: bench.to_owned(),
            agent: station.bench.agent,
            expires_at: cx.now
                + Duration::from_secs_f64(TIMEOUT_FACTOR * changeover_s + timeout_s + GRACE_S),
            timeout_s,
            peers,
            report_rules,
            job,
        };
        announce(&assignment, LeaseChange::Leased, cx);
        cx.outbox.measure(&metrics::LEASES, &[&assignment.id.job.purpose.to_string()], 1.0);
        station.lease = Some(Lease {
            assignment_bytes: to_json(&assignment).len(),
            assignment,
            started_at: cx.now,
            expected_s: changeover_s + duration_s / speed,
        });
    }

    fn holder(&self, holds: impl Fn(&Assignment) -> bool) -> Option<String> {
        let is_holder = |station: &&Station| {
            station.lease.as_ref().is_some_and(|lease| holds(&lease.assignment))
        };
        self.stations.values().find(is_holder).map(|station| station.bench.name.clone())
    }

    /// An answer may come before its job was asked for, or long after its lease was lost.
    pub fn answer(
        &mut self,
        project: &str,
        lease: LeaseId,
        outcome: Outcome,
        duration_s: Option<f64>,
        cx: &mut Context,
    ) -> Result<()> {
        // A repeat of a withdrawn answer must not close the job that replaces it.
        if self
            .jobs
            .get(lease.job)
            .is_some_and(|open| open.job.project != project || lease.try_number <= open.void_tries)
        {
            return Ok(());
        }
        let owing = self.stations.values().find(|station| station.silent_on == Some(lease));
        if let Some(name) = owing.map(|station| station.bench.name.clone()) {
            self.station(&name).into_iter().for_each(|station| station.silent_on = None);
            self.note_change(&name, cx);
        }
        let holder = self.holder(|held| held.id == lease && held.job.project == project);
        let held = holder.as_ref().and_then(|name| self.station(name)).and_then(|station| {
            station.finished = Some(station.lease.take()?.assignment);
            station.hold =
                lease.job.purpose.is_adaptive().then_some((lease, cx.now + LONGEST_HOLD));
            // Whatever went wrong may have left the board in any state.
            station.image = station.image.filter(|_| outcome != Outcome::Infra);
            station.finished.clone()
        });
        self.plans.disturb(project, 1);
        let mut closed = None;
        if lease.job.purpose == Purpose::Peer {
            holder.inspect(|name| self.note_peer(name, outcome == Outcome::Pass, cx));
            return Ok(());
        } else if lease.is_finished_by(outcome)
            || held.is_some() && lease.job.purpose == Purpose::Probe
        {
            self.stop(lease.job, cx);
            closed = self.jobs.close(lease.job, true, cx);
            match &closed {
                Some(open) if open.tries == 0 => self.builds.note_start(&open.job, &mut cx.store),
                Some(_) => {}
                None => Jobs::mark_done(lease.job, cx)?,
            }
        } else if let Some(bench) = &holder {
            self.try_again(lease.job, bench, false, cx);
        }
        held.map_or(Ok(()), |held| {
            self.observe(&held, outcome, duration_s, closed.and_then(|open| open.errand), cx)
        })
    }

    pub fn release(&mut self, lease: LeaseId) {
        let held = self
            .stations
            .values()
            .find(|station| station.hold.is_some_and(|(after, _)| after == lease));
        if let Some(name) = held.map(|station| station.bench.name.clone()) {
            self.station(&name).into_iter().for_each(|station| station.hold = None);
        }
    }

    /// Takes a job off whichever benches are working on it.
    pub fn stop(&mut self, id: JobId, cx: &mut Context) {
        let benches =
            self.gangs.disband(id).into_iter().chain(self.holder(|held| held.id.job == id));
        for name in benches.collect::<Vec<_>>() {
            let is_for_job = |lease: &mut Lease| gangs::serves(lease.assignment.id.job, id);
            if let Some(station) = self.station(&name)
                && let Some(lease) = station.lease.take_if(is_for_job)
            {
                (station.image, station.finished) = (None, None);
                announce(&lease.assignment, LeaseChange::Cancelled, cx);
            }
        }
    }

    pub fn cancel(&mut self, id: JobId, cx: &mut Context) {
        if self.jobs.get(id).is_some() && !self.jobs.queue.holds(id) {
            self.stop(id, cx);
        }
        if let Some(open) = self.jobs.close(id, false, cx) {
            self.plans.disturb(&open.job.project, 1);
        }
    }

    /// Puts a job back in the queue after it came to nothing on `bench`.
    pub fn try_again(&mut self, id: JobId, bench: &str, is_mishap: bool, cx: &mut Context) {
        self.stop(id, cx);
        let Some(open) = self.jobs.change(id, &mut cx.store, |open| {
            open.mishaps += u32::from(is_mishap);
            open.avoid
                .extend((!open.avoid.iter().any(|name| name == bench)).then(|| bench.to_owned()));
        }) else {
            return;
        };
        self.plans.disturb(&open.job.project, 1);
        if open.mishaps < MOST_MISHAPS || open.job.id.purpose != Purpose::Own {
            self.jobs.put_back(id);
        } else if let Some(open) = self.jobs.close(id, true, cx) {
            let why =
                format!("was given up after it lost a bench {MOST_MISHAPS} times, last {bench}");
            self.builds.note_not_run(&open.job, why, &mut cx.store);
        }
    }

    pub fn lose_lease(&mut self, name: &str, loss: Loss, cx: &mut Context) {
        let Some(station) = self.station(name) else { return };
        let Some(Lease { assignment, .. }) = station.lease.take() else { return };
        (station.image, station.finished) = (None, None);
        station.silent_on = (loss == Loss::Silent).then_some(assignment.id);
        announce(&assignment, LeaseChange::Expired, cx);
        cx.outbox.measure(&metrics::EXPIRED_LEASES, &[], 1.0);
        match assignment.id.job.purpose {
            Purpose::Peer => self.note_peer(name, false, cx),
            _ => self.try_again(assignment.id.job, name, loss == Loss::Silent, cx),
        }
    }
}
