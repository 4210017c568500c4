//! Chooses what each free bench does next.

use std::time::Duration;

use greenflag_events::{JobId, LeaseId, Time, to_json};
use greenflag_machine::{Context, Message, timers};
use itertools::Itertools;

use crate::fleet::Fleet;
use crate::jobs::OpenJob;
use crate::queue::{Lane, Line, Needs, Rank, Waiting};
use crate::shares::Bid;
use crate::station::Station;

/// How far into each group of waiting jobs a bench looks for one that is ready.
const LOOKAHEAD: usize = 64;
/// Each lease is published and stored with its whole case. Past this size, free benches wait for leases to end.
const MAX_LEASED_BYTES: usize = 64_000_000;
const REPLAN_TIMER: &str = "replan";

/// The leases of a job with peers, which are granted only once its gang has gathered.
fn count_gang_bytes(OpenJob { job, .. }: &OpenJob) -> usize {
    if job.case.peers.is_empty() { 0 } else { job.case.peers.len() * to_json(job).len() }
}

impl Fleet {
    pub fn dispatch(&mut self, cx: &mut Context) {
        self.advance_gangs(cx);
        if self.jobs.queue.len() == 0 {
            return;
        }
        let is_free = |station: &&Station| self.is_idle(station);
        // Benches with the fewest capabilities choose first, which keeps scarce ones for what needs them.
        let free = self
            .stations
            .values()
            .filter(is_free)
            .sorted_by_key(|station| station.bench.capabilities.len());
        let free = free.map(|station| station.bench.name.clone()).collect_vec();
        let wants_suite = |name: &&String| {
            let station = &self.stations[*name];
            station.is_in_service()
                && self
                    .jobs
                    .queue
                    .suites()
                    .any(|(_, waiting)| waiting.keys().any(|needs| self.suits(station, needs)))
        };
        let eager = free.iter().filter(wants_suite).cloned().collect_vec();
        if !eager.is_empty() {
            self.replan(&eager, cx.now);
        }
        let mut leased_bytes: usize = self.stations.values().map(Station::get_leased_bytes).sum();
        for name in &free {
            if leased_bytes < MAX_LEASED_BYTES
                && let Some(job) = self.choose(name)
            {
                leased_bytes += self.jobs.get(job).map_or(0, count_gang_bytes);
                self.start(name, job, cx);
                leased_bytes += self.stations[name].get_leased_bytes();
            }
        }
        self.advance_gangs(cx);
        if eager.iter().any(|name| self.stations[name].lease.is_none()) {
            self.await_stragglers(cx);
        }
    }

    /// A bench that was left idle for a faster one's sake must get its chance if that one runs late.
    fn await_stragglers(&self, cx: &mut Context) {
        let busy = self.stations.values().filter(|station| station.lease.is_some());
        if let Some(soonest_s) =
            busy.map(|station| station.standing(cx.now).ready_s).reduce(f64::min)
        {
            let at = cx.now + Duration::from_secs_f64(soonest_s + 1.0);
            timers::set(
                &mut cx.store,
                Time::from_unix_ms(at.unix_ms() / 1000 * 1000),
                REPLAN_TIMER,
                "",
            );
        }
    }

    fn is_idle(&self, station: &Station) -> bool {
        station.is_online()
            && station.lease.is_none()
            && station.hold.is_none()
            && !self.gangs.holds(&station.bench.name)
    }

    fn choose(&mut self, name: &str) -> Option<JobId> {
        let station = self.stations.get(name).filter(|_| !self.gangs.holds(name))?;
        let pinned = self.jobs.queue.line(&Line::Pinned(name.to_owned()));
        if let Some(&(.., job)) = pinned.and_then(|waiting| waiting.values().flatten().min()) {
            return Some(job);
        } else if !station.is_in_service() {
            return None;
        } else if let Some(probe) =
            self.jobs.queue.line(&Line::Probes).and_then(|waiting| self.first_for(station, waiting))
        {
            return Some(probe);
        }
        let bid = |(project, lane, waiting): (&str, Lane, &Waiting)| {
            let job = match self.plans.of(project).filter(|_| lane == Lane::Suites) {
                Some(plan) => self
                    .planned_for(plan, name)
                    .or_else(|| self.first_for(station, waiting).filter(|_| !plan.is_fresh())),
                None => self.first_for(station, waiting),
            };
            let open = self.jobs.get(job?)?;
            let (flash_s, duration_s) =
                (station.flash_s(&open.job), open.wish().duration_s / station.bench.speed);
            Some(Bid { project: project.to_owned(), lane, job: open.job.id, flash_s, duration_s })
        };
        let bids = self.jobs.queue.shared().filter_map(bid).collect_vec();
        self.station(name).filter(|_| !bids.is_empty())?.shares.choose(&bids)
    }

    fn suits(
        &self,
        station: &Station,
        Needs { variant, capabilities, avoid, bench, .. }: &Needs,
    ) -> bool {
        let wanted = bench.as_ref().and_then(|name| self.stations.get(name));
        if let Some(wanted) = wanted.filter(|it| {
            it.is_in_service()
                && it.bench.meets(variant, capabilities)
                && !avoid.contains(&it.bench.name)
        }) {
            return wanted.bench.name == station.bench.name;
        }
        let is_welcome = |station: &Station| !avoid.contains(&station.bench.name);
        let is_better = |other: &Station| {
            other.is_in_service() && is_welcome(other) && other.bench.meets(variant, capabilities)
        };
        station.bench.meets(variant, capabilities)
            && (is_welcome(station) || !self.stations.values().any(is_better))
    }

    /// What needs no flash comes first, and then the most urgent.
    fn first_for(&self, station: &Station, waiting: &Waiting) -> Option<JobId> {
        let name = &station.bench.name;
        let firsts = waiting.iter().filter(|(needs, _)| self.suits(station, needs)).filter_map(
            |(needs, ranks)| {
                let can_start = |&&(.., id): &&Rank| {
                    self.jobs.get(id).is_some_and(|open| self.can_start(open, name))
                };
                let needs_flash = station.bench.flash_s > 0.0 && station.image != Some(needs.image);
                Some((needs_flash, *ranks.iter().take(LOOKAHEAD).find(can_start)?))
            },
        );
        firsts.min().map(|(_, (.., id))| id)
    }

    pub fn can_start(&self, open: &OpenJob, bench: &str) -> bool {
        self.stations.get(bench).is_some_and(|station| station.can_run(&open.job))
            && self.jobs.is_ready(open)
            && (open.job.case.peers.is_empty()
                || self.peers_for(open, bench, Default::default()).is_some())
    }

    fn start(&mut self, bench: &str, id: JobId, cx: &mut Context) {
        self.jobs.take(id);
        let Some(open) = self.jobs.change(id, &mut cx.store, |open| open.tries += 1) else {
            return;
        };
        let (job, try_number, duration_s) = (open.job.clone(), open.tries, open.wish().duration_s);
        self.plans.strike(&job.project, bench, id);
        self.builds.note_start(&job, &mut cx.store);
        if id.purpose.is_adaptive() {
            let is_spare = |it: &Station| {
                it.bench.name != bench && it.is_in_service() && self.is_idle(it) && it.can_run(&job)
            };
            let own = &self.stations[bench].bench;
            let (flash_runs, has_spare) = (
                own.flash_s * own.speed / duration_s.max(0.001),
                self.stations.values().any(is_spare),
            );
            cx.outbox.send(
                &job.project,
                &Message::Leased {
                    lease: LeaseId { job: id, try_number },
                    bench,
                    flash_runs,
                    has_spare,
                },
            );
        }
        if job.case.peers.is_empty() {
            self.lease(bench, job, try_number, duration_s, Vec::new(), cx);
        } else {
            self.gather(bench, id, cx.now);
        }
    }
}
