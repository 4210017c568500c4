//! All that the scheduler knows, and the coming and going of benches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use greenflag_events::{
    AlertKind, Bench, BenchAction, BenchHealth, Command, DeadLetter, Digest, Source, Topic, limits,
    to_json,
};
use greenflag_machine::commands::Effect;
use greenflag_machine::timers::Timer;
use greenflag_machine::{Context, Key, Result, Store};

use crate::builds::{self, Builds};
use crate::gangs::Gangs;
use crate::health::Health;
use crate::jobs::{self, Jobs};
use crate::leases::Loss;
use crate::plans::Plans;
use crate::station::{self, Station};
use crate::suites::{self, Suites};
use crate::{health, metrics};

/// A timer that fires this late shows that the services were down, and not the bench.
const OUTAGE: Duration = Duration::from_secs(2);

pub struct Fleet {
    pub stations: BTreeMap<String, Station>,
    pub jobs: Jobs,
    pub builds: Builds,
    pub suites: Suites,
    pub gangs: Gangs,
    pub plans: Plans,
    /// The stations to store when the batch ends.
    changed: BTreeSet<String>,
}

impl Fleet {
    pub fn load(store: &Store) -> Result<Self> {
        let stations: Vec<Station> = store.all(&Key::new("bench"))?;
        let (mut jobs, gangs) = (Jobs::load(store)?, Gangs::load(store)?);
        let suites = Suites::load(&mut jobs, store)?;
        let leased =
            stations.iter().filter_map(|station| Some(station.lease.as_ref()?.assignment.id.job));
        leased.chain(gangs.jobs()).for_each(|job| jobs.take(job));
        Ok(Self {
            stations: stations
                .into_iter()
                .map(|station| (station.bench.name.clone(), station))
                .collect(),
            jobs,
            builds: Builds::load(store)?,
            suites,
            gangs,
            plans: Plans::default(),
            changed: BTreeSet::new(),
        })
    }

    /// To change it.
    pub fn station(&mut self, name: &str) -> Option<&mut Station> {
        self.changed.insert(name.to_owned());
        self.stations.get_mut(name)
    }

    /// A bench has joined, left or changed, so plans and gangs that counted on it are stale.
    pub fn note_change(&mut self, name: &str, cx: &mut Context) {
        self.plans.disturb_fleet(self.stations.len());
        self.builds.must_recheck = true;
        if self.stations.get(name).is_none_or(|station| !station.is_in_service()) {
            self.leave_gang(name, cx);
        }
    }

    pub fn register(&mut self, mut bench: Bench, source: Source, cx: &mut Context) {
        let name = bench.name.clone();
        if self.stations.get(&name).is_some_and(|known| known.is_held_against(&bench)) {
            return self.refuse_rival(&bench, source, cx);
        }
        bench.at = bench.at.filter(|at| at.is_plausible(cx.now));
        let is_full = self.stations.len() >= limits::BENCHES;
        match self.stations.get_mut(&name) {
            None if is_full => return,
            Some(_) if bench.expected => return,
            Some(known) if known.has_newer_event(&bench, cx.now) => {
                // Its clock may have been set back, and then this is still its heartbeat.
                if !bench.offline && known.is_online() {
                    known.heard_at = cx.now;
                    self.changed.insert(name);
                }
                return;
            }
            _ => {}
        }
        bench.offline |= bench.expected;
        let is_new = !self.stations.contains_key(&name);
        let station = self
            .stations
            .entry(name.clone())
            .or_insert_with(|| Station::new(bench.clone(), cx.now));
        let has_changed = is_new
            || station.silent_on.is_some()
            || Bench { at: bench.at, ..station.bench.clone() } != bench;
        station.has_rival &= station.bench.agent == bench.agent;
        let has_left = bench.offline && bench.heartbeat_s.is_some();
        (station.bench, station.heard_at, station.silent_on, station.spared_until) =
            (bench, cx.now, None, None);
        self.changed.insert(name.clone());
        if has_left {
            self.lose_lease(&name, Loss::Left, cx);
        }
        if has_changed {
            self.note_change(&name, cx);
        }
    }

    /// Once, since it will ask again at each heartbeat.
    fn refuse_rival(&mut self, rival: &Bench, source: Source, cx: &mut Context) {
        if self.station(&rival.name).is_some_and(|it| !std::mem::replace(&mut it.has_rival, true)) {
            let refusal = format!(
                "another agent is at work as bench {}: give each bench a name of its own",
                rival.name
            );
            let letter = DeadLetter::new(Topic::Benches.name(), source, &refusal, &to_json(rival));
            cx.outbox.publish(&letter);
        }
    }

    pub fn apply_command(&mut self, command: Command, cx: &mut Context) -> Result<Effect> {
        let Command::EditBench { bench: name, action, reason } = command else {
            return Ok(Effect::misrouted());
        };
        let Some(station) = self.stations.get(&name) else {
            return Ok(Effect::refused(format!("no bench is called {name}")));
        };
        match (action, &station.health) {
            (BenchAction::Drain, Health::Drained(current_reason, None))
                if reason.is_empty() || reason == *current_reason =>
            {
                return Ok(Effect::unchanged(format!("bench {name} is already drained")));
            }
            (BenchAction::Restore, Health::Healthy) => {
                return Ok(Effect::unchanged(format!("bench {name} is already healthy")));
            }
            (BenchAction::Drain, _) => self.drain_by_order(&name, reason, cx),
            (BenchAction::Restore, _) => self.restore(&name, "an operator restored it", cx),
            (BenchAction::Forget, _) => self.forget(&name, cx)?,
        }
        Ok(Effect::APPLIED)
    }

    pub fn rewind_clock(&mut self, cx: &mut Context) {
        self.builds.rewind_clock(cx);
        for (name, station) in &mut self.stations {
            station.rewind_clock(cx.now);
            // Before the runtime moves the timer, which `alarm_at` would then no longer name.
            station.set_alarm(None, cx);
            self.changed.insert(name.clone());
        }
    }

    fn forget(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        self.lose_lease(name, Loss::Left, cx);
        self.cancel_errands(name, cx);
        if let Some(mut station) = self.stations.remove(name) {
            station.bench.offline = true;
            station.status(BenchHealth::Forgotten, cx);
            station.set_alarm(None, cx);
            cx.store.delete(Station::key(name));
            let message = format!("{name} was removed");
            let removal =
                health::alert(AlertKind::BenchRestored, name, Digest::default(), message, cx.now);
            cx.outbox.update_condition(removal);
        }
        self.note_change(name, cx);
        health::discard_log(name, &mut cx.store)
    }

    pub fn wake(&mut self, timer: &Timer, cx: &mut Context) -> Result<()> {
        match timer.scope.as_str() {
            station::TIMER => self.ring(timer, cx)?,
            jobs::TIMER => {
                if let Ok(id) = timer.name.parse() {
                    self.cancel(id, cx);
                    Jobs::forget(id, &mut cx.store);
                }
            }
            suites::TIMER => self.expire_suite(&timer.name, cx),
            builds::TIMER => self.builds.forget(&timer.name, &mut cx.store),
            _ => self.plans.disturb_all(),
        }
        Ok(())
    }

    fn ring(&mut self, Timer { at, name, .. }: &Timer, cx: &mut Context) -> Result<()> {
        let Some(station) = self.station(name) else { return Ok(()) };
        station.hold.take_if(|(_, until)| *until <= cx.now);
        let is_due = |at| Some(cx.now) >= at && Option::is_some(&at);
        let grace = station.silence().filter(|_| {
            cx.now.since(*at) > OUTAGE && station.spared_until.is_none() && station.is_online()
        });
        if let Some(grace) = grace {
            station.spared_until = Some(cx.now + grace);
            return Ok(());
        } else if is_due(station.forgotten_at()) {
            return self.forget(name, cx);
        }
        let (is_silent, is_health_due) =
            (is_due(station.silent_at()), is_due(station.health.due_at()));
        station.bench.offline |= is_silent;
        if is_silent || is_due(station.lease.as_ref().map(|lease| lease.assignment.expires_at)) {
            self.lose_lease(name, Loss::Silent, cx);
            self.note_change(name, cx);
        }
        if is_health_due {
            self.review_health(name, cx)?;
        }
        Ok(())
    }

    pub fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.expand_waiting_suites(cx)?;
        self.dispatch(cx);
        self.report_unrun(cx);
        self.gangs.save(&mut cx.store);
        for name in std::mem::take(&mut self.changed) {
            self.stations.get_mut(&name).into_iter().for_each(|station| station.save(cx));
        }
        metrics::measure(self, &mut cx.outbox);
        self.suites.end_batch(&self.jobs, cx);
        Ok(())
    }
}
