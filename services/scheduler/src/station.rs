//! One bench, as the scheduler knows it.

use std::time::Duration;

use greenflag_events::{
    Assignment, Bench, BenchHealth, BenchStatus, Digest, Job, LeaseChange, LeaseId, Time,
};
use greenflag_machine::{Context, Key, codec, timers};
use greenflag_planner::Standing;
use serde::{Deserialize, Serialize};

use crate::health::{Health, Record};
use crate::shares::Shares;

pub const TIMER: &str = "bench";
const MISSED_HEARTBEATS: f64 = 3.0;
const FORGOTTEN_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// Of its expected time.
const USUALLY_DONE_BY: f64 = 1.3;

#[derive(Serialize, Deserialize)]
pub struct Lease {
    pub assignment: Assignment,
    pub started_at: Time,
    /// With flashing and setup.
    pub expected_s: f64,
    /// The JSON of `assignment`.
    #[serde(default)]
    pub assignment_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Station {
    pub bench: Bench,
    pub heard_at: Time,
    /// After an outage of the services, it gets until then to be heard again.
    pub spared_until: Option<Time>,
    /// Another agent has been refused its name.
    pub has_rival: bool,
    pub lease: Option<Lease>,
    /// The lease that it let expire. It gets no work until it answers that, or registers again.
    pub silent_on: Option<LeaseId>,
    /// After this run of a search or a race, it waits until then to hear what should follow.
    pub hold: Option<(LeaseId, Time)>,
    pub image: Option<Digest>,
    pub setup: Option<Digest>,
    pub shares: Shares,
    pub health: Health,
    pub record: Record,
    alarm_at: Option<Time>,
    /// The digest of its last status, and how many there have been.
    published: (Digest, u64),
    /// What it finished in this batch.
    #[serde(skip)]
    pub finished: Option<Assignment>,
}

pub fn announce(assignment: &Assignment, change: LeaseChange, cx: &mut Context) {
    let event_id = Digest::of(assignment.id.to_string()).and([change as u8]);
    cx.outbox.publish(&Assignment { event_id, change, at: cx.now, ..assignment.clone() });
}

impl Station {
    pub fn new(bench: Bench, now: Time) -> Self {
        Self {
            bench,
            heard_at: now,
            spared_until: None,
            has_rival: false,
            lease: None,
            silent_on: None,
            hold: None,
            image: None,
            setup: None,
            shares: Shares::default(),
            health: Health::Healthy,
            record: Record::default(),
            alarm_at: None,
            published: (Digest::default(), 0),
            finished: None,
        }
    }

    pub fn key(name: &str) -> Key {
        Key::new("bench").name(name)
    }

    pub fn is_online(&self) -> bool {
        !self.bench.offline && self.silent_on.is_none()
    }

    pub fn is_held_against(&self, other: &Bench) -> bool {
        self.silent_at().is_some()
            && self.bench.agent.zip(other.agent).is_some_and(|(own, other)| own != other)
    }

    /// A stored time after `now` came from a wrong clock, and orders nothing.
    pub fn has_newer_event(&self, event: &Bench, now: Time) -> bool {
        self.bench.at.zip(event.at).is_some_and(|(stored, new)| new < stored && stored <= now)
    }

    pub fn rewind_clock(&mut self, now: Time) {
        self.heard_at = self.heard_at.min(now);
        self.spared_until = None;
        self.hold = None;
        self.health.rewind_clock(now);
        if let Some(lease) = self.lease.as_mut().filter(|lease| lease.started_at > now) {
            lease.assignment.expires_at = now + lease.assignment.expires_at.since(lease.started_at);
            lease.started_at = now;
        }
    }

    /// Whether it takes anything but probes of itself.
    pub fn is_in_service(&self) -> bool {
        self.is_online() && matches!(self.health, Health::Healthy | Health::Flagged(_))
    }

    pub fn get_leased_bytes(&self) -> usize {
        self.lease.as_ref().map_or(0, |lease| lease.assignment_bytes)
    }

    pub fn can_run(&self, job: &Job) -> bool {
        self.bench.meets(&job.variant, &job.case.needs)
    }

    pub fn flash_s(&self, job: &Job) -> f64 {
        if self.image == Some(job.image()) { 0.0 } else { self.bench.flash_s }
    }

    /// Flashes and sets it up for `job`, as far as the scheduler knows, and returns how long that takes.
    pub fn change_over(&mut self, job: &Job) -> f64 {
        let flash_s = self.flash_s(job);
        if self.image.replace(job.image()) != Some(job.image()) {
            self.setup = None;
        }
        let setup = job.case.setup.as_ref().filter(|setup| {
            let wanted = Digest::of(&setup.name);
            self.setup.replace(wanted) != Some(wanted)
        });
        flash_s + setup.map_or(0.0, |setup| setup.duration_s / self.bench.speed)
    }

    /// The longer a case is overdue, the longer it is expected to go on.
    pub fn standing(&self, now: Time) -> Standing {
        let ready_s = self.lease.as_ref().map_or(0.0, |lease| {
            let (expected_s, spent_s) =
                (lease.expected_s, now.since(lease.started_at).as_secs_f64());
            (expected_s - spent_s)
                .max((USUALLY_DONE_BY * expected_s - spent_s) / 2.0)
                .max((spent_s - expected_s) / 4.0)
        });
        Standing { ready_s, image: self.image, setup: self.setup }
    }

    pub fn silence(&self) -> Option<Duration> {
        self.bench.heartbeat_s.map(|seconds| Duration::from_secs_f64(MISSED_HEARTBEATS * seconds))
    }

    pub fn silent_at(&self) -> Option<Time> {
        Some(self.heard_at + self.silence().filter(|_| !self.bench.offline)?)
    }

    pub fn forgotten_at(&self) -> Option<Time> {
        (!self.is_online()).then(|| self.heard_at + FORGOTTEN_AFTER)
    }

    pub fn status(&mut self, health: BenchHealth, cx: &mut Context) {
        let Bench { name, capabilities, variant, .. } = self.bench.clone();
        let reason = self.health.reason().to_owned();
        let (event_id, at) = Default::default();
        let status = BenchStatus {
            event_id,
            bench: name,
            capabilities,
            variant,
            online: self.is_online(),
            health,
            reason,
            at,
        };
        let (digest, (last, count)) = (Digest::of(codec::encode(&status)), self.published);
        if digest != last {
            self.published = (digest, count + 1);
            let event_id = digest.and_number(count).and_number(cx.now.unix_ms() as u64);
            cx.outbox.publish(&BenchStatus { event_id, at: cx.now, ..status });
        }
    }

    pub fn set_alarm(&mut self, at: Option<Time>, cx: &mut Context) {
        if let Some(stale) = std::mem::replace(&mut self.alarm_at, at) {
            timers::cancel(&mut cx.store, stale, TIMER, &self.bench.name);
        }
        at.inspect(|&at| timers::set(&mut cx.store, at, TIMER, &self.bench.name));
    }

    pub fn save(&mut self, cx: &mut Context) {
        if let Some(finished) = self.finished.take().filter(|_| self.lease.is_none()) {
            announce(&finished, LeaseChange::Finished, cx);
        }
        self.status(self.health.summary(), cx);
        let expiry = self.lease.as_ref().map(|lease| lease.assignment.expires_at);
        let soonest = [
            expiry,
            self.hold.map(|(_, until)| until),
            self.silent_at(),
            self.forgotten_at(),
            self.health.due_at(),
        ]
        .into_iter()
        .flatten()
        .min();
        self.set_alarm(soonest.map(|at| at.max(self.spared_until.unwrap_or(at))), cx);
        cx.store.put(Self::key(&self.bench.name), self);
    }
}
