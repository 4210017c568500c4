//! The small, rewritable part of a build's state, and the deadlines of its life: overdue, expired,
//! forgotten.

use std::collections::BTreeMap;
use std::time::Duration;

use greenflag_events::{Decision, Digest, Policy, Time};
use greenflag_machine::{Context, Key, Result, Standing, Store, Unrun, timers};
use greenflag_reruns::Series;
use serde::{Deserialize, Serialize};

/// How long an expired build's name keeps turning late events into dead letters.
const REMEMBERED_FOR: Duration = Duration::from_secs(365 * 24 * 3600);

const EXPIRY_RETRY_INTERVAL: Duration = Duration::from_secs(24 * 3600);

#[derive(Default, Serialize, Deserialize)]
pub struct Status {
    pub opened_at: Time,
    /// A time after `opened_at` that the clock showed before it went back. Waivers must hold then too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver_time: Option<Time>,
    /// As `waiver_time`, after a step that may have been a wrong clock. It binds only the waivers from before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed_time: Option<Time>,
    /// Its turn among the project's builds, from 1.
    pub arrival: u64,
    pub last_heard_at: Time,
    /// When a timer last fired. Timers wait for the inbox to drain, so unlike `now` this cannot
    /// pass the deadline while the missing results sit in a backlog.
    woken_at: Time,
    alarm_at: Option<Time>,
    pub expired: bool,
    /// An operator accepted the tests that it lost.
    pub is_accepted: bool,
    /// Why it must not ship until an operator accepts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    pub was_decided: bool,
    pub unrun: Unrun,
    pub revision: u64,
    /// The last verdict's decision, and a digest of all that it said.
    pub published: Option<(Decision, Digest)>,
    /// What the clusterer was last told.
    pub standing: Option<Standing>,
    /// By job subject.
    pub reruns: BTreeMap<Digest, Series>,
    /// By the job subject of each one's test.
    pub searches: BTreeMap<Digest, OpenedSearch>,
}

#[derive(Serialize, Deserialize)]
pub struct OpenedSearch {
    pub id: Digest,
    pub cluster: Digest,
    /// Of all that the bisector was told.
    pub digest: Digest,
    pub good: String,
    pub culprit: Option<String>,
}

pub enum Alarm {
    Nothing,
    Overdue,
    Expired,
}

fn key(project: &str, build: &str) -> Key {
    Key::new("status").name(project).name(build)
}

impl Status {
    pub fn load(project: &str, build: &str, cx: &Context) -> Result<Self> {
        let fresh = || Self { opened_at: cx.now, last_heard_at: cx.now, ..Self::default() };
        Ok(cx.store.get(&key(project, build))?.unwrap_or_else(fresh))
    }

    /// The project and name of each stored build.
    pub fn list_builds(store: &Store) -> Result<Vec<(String, String)>> {
        let mut builds = Vec::new();
        for project in store.list_names(&Key::new("status"))? {
            let names = store.list_names(&Key::new("status").name(&project))?;
            builds.extend(names.into_iter().map(|build| (project.clone(), build)));
        }
        Ok(builds)
    }

    /// Moves the times after `now` back to it. Returns whether there were any.
    pub fn rewind_clock(&mut self, now: Time) -> bool {
        if self.opened_at > now {
            self.waiver_time = self.waiver_time.max(Some(self.opened_at));
        }
        let mut has_changed = false;
        for time in [&mut self.opened_at, &mut self.last_heard_at, &mut self.woken_at] {
            has_changed |= *time > now;
            *time = now.min(*time);
        }
        has_changed
    }

    pub fn cancel_timer(&mut self, project: &str, build: &str, store: &mut Store) {
        if let Some(alarm_at) = self.alarm_at.take() {
            timers::cancel(store, alarm_at, project, build);
        }
    }

    /// As last judged.
    pub fn commit(&self) -> Option<&str> {
        self.standing.as_ref()?.commit.as_deref()
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.published, Some((Decision::Pending, _)))
    }

    pub fn is_overdue(&self, policy: &Policy) -> bool {
        self.woken_at >= self.opened_at + policy.deadline()
    }

    fn next_alarm(&self, policy: &Policy) -> Time {
        if self.expired {
            self.woken_at + REMEMBERED_FOR
        } else if self.is_overdue(policy) {
            // A timer that fired before the retention time had reached it is tried again.
            let expires_at = self.last_heard_at + policy.retention();
            if expires_at > self.woken_at {
                expires_at
            } else {
                self.woken_at + EXPIRY_RETRY_INTERVAL
            }
        } else {
            self.opened_at + policy.deadline()
        }
    }

    pub fn save(&mut self, project: &str, build: &str, policy: &Policy, store: &mut Store) {
        let alarm_at = self.next_alarm(policy);
        if self.alarm_at != Some(alarm_at) {
            self.cancel_timer(project, build, store);
            self.alarm_at = Some(alarm_at);
            timers::set(store, alarm_at, project, build);
        }
        store.put(key(project, build), self);
    }

    /// Moves a build on when its timer fires, without reading its results.
    pub fn ring(project: &str, build: &str, policy: &Policy, cx: &mut Context) -> Result<Alarm> {
        let mut status = Self::load(project, build, cx)?;
        if status.expired {
            cx.store.delete(key(project, build));
            return Ok(Alarm::Nothing);
        }
        let was_overdue = status.is_overdue(policy);
        status.woken_at = cx.now;
        let alarm = if was_overdue && cx.retention_time >= status.last_heard_at + policy.retention()
        {
            status = Self { expired: true, woken_at: cx.now, ..Self::default() };
            Alarm::Expired
        } else if status.is_waiting() {
            Alarm::Overdue
        } else {
            Alarm::Nothing
        };
        status.save(project, build, policy, &mut cx.store);
        Ok(alarm)
    }
}
