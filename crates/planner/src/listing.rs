//! List scheduling: puts the tasks in an order that respects their dependencies, and gives each in turn
//! to the bench that suits it best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;

use crate::fluid::Fluid;
use crate::matching::fill_roles;
use crate::problem::{Problem, Station, Task};
use crate::{Plan, Slot};

#[derive(Clone, Copy)]
pub enum Order {
    Bands,
    Priority,
    Longest,
    Value,
}

/// What "best" means.
#[derive(Clone, Copy)]
pub struct Greed<'a> {
    /// With it, a bench counts as busy with the work that is still to come its way.
    pub fluid: Option<&'a Fluid>,
    pub changeover_weight: f64,
    /// A task that would end later is left out.
    pub budget_s: f64,
}

impl Greed<'_> {
    pub const PLAIN: Self = Self { fluid: None, changeover_weight: 1.0, budget_s: f64::INFINITY };
}

/// What a group must inherit from the tasks that wait for it.
#[derive(Clone, Copy)]
struct Urgency {
    priority: i32,
    chain_s: f64,
    value_a_second: f64,
}

impl Problem {
    /// Tasks come out by least key once all that they wait for has. Those in a cycle come last.
    fn in_order<K: Ord>(&self, key: impl Fn(usize) -> K) -> Vec<usize> {
        let mut members = vec![0_usize; self.groups];
        // By list of dependencies: its tasks, and how many of its groups have tasks left.
        let mut waiting_tasks = vec![Vec::new(); self.dependencies.len()];
        let mut open_groups = self.dependencies.iter().map(Vec::len).collect_vec();
        for (index, task) in self.tasks.iter().enumerate() {
            members[task.group] += 1;
            waiting_tasks[task.after].push(index);
        }
        let mut waiting_lists = vec![Vec::new(); self.groups];
        for (after, groups) in self.dependencies.iter().enumerate() {
            groups.iter().for_each(|&group| waiting_lists[group].push(after));
        }
        let entry = |task| Reverse((key(task), task));
        let all_tasks = 0..self.tasks.len();
        let unblocked = all_tasks.clone().filter(|&task| open_groups[self.tasks[task].after] == 0);
        let mut ready: BinaryHeap<_> = unblocked.map(entry).collect();
        let mut list = Vec::with_capacity(self.tasks.len());
        while let Some(Reverse((_, task))) = ready.pop() {
            list.push(task);
            let group = self.tasks[task].group;
            members[group] -= 1;
            if members[group] > 0 {
                continue;
            }
            for &after in &waiting_lists[group] {
                open_groups[after] -= 1;
                if open_groups[after] == 0 {
                    ready.extend(waiting_tasks[after].iter().copied().map(entry));
                }
            }
        }
        list.extend(all_tasks.filter(|&task| open_groups[self.tasks[task].after] > 0));
        list
    }

    pub(crate) fn list(&self, order: Order) -> Vec<usize> {
        let mut inherited =
            vec![Urgency { priority: i32::MAX, chain_s: 0.0, value_a_second: 0.0 }; self.groups];
        let urgency = |task: &Task, inherited: &[Urgency]| Urgency {
            priority: inherited[task.group].priority.min(task.priority),
            chain_s: inherited[task.group].chain_s + task.duration_s,
            value_a_second: inherited[task.group]
                .value_a_second
                .max(task.value / task.duration_s.max(0.001)),
        };
        if self.has_dependencies() {
            for task in self.in_order(|_| ()).into_iter().rev().map(|task| &self.tasks[task]) {
                let own = urgency(task, &inherited);
                for &group in self.get_dependencies(task) {
                    let earlier = &mut inherited[group];
                    earlier.priority = earlier.priority.min(own.priority);
                    earlier.chain_s = earlier.chain_s.max(own.chain_s);
                    earlier.value_a_second = earlier.value_a_second.max(own.value_a_second);
                }
            }
        }
        let has_flashes = self.stations.iter().any(|station| station.flash_s > 0.0);
        // Floats that are not negative sort as their bits do.
        self.in_order(|index| {
            let task = &self.tasks[index];
            let Urgency { priority, chain_s, value_a_second } = urgency(task, &inherited);
            let image = if has_flashes { task.image } else { 0 };
            match order {
                Order::Bands => (
                    image,
                    priority,
                    task.peers.is_empty(),
                    Reverse(task.setup),
                    Reverse(chain_s.to_bits()),
                ),
                Order::Priority => (0, priority, false, Reverse(0), Reverse(0)),
                Order::Longest => (0, 0, false, Reverse(0), Reverse(task.duration_s.to_bits())),
                Order::Value => (0, priority, false, Reverse(0), Reverse(value_a_second.to_bits())),
            }
        })
    }

    pub(crate) fn place(&self, list: &[usize], greed: &Greed) -> Plan {
        let (mut stations, mut ended_s) = (self.stations.clone(), vec![0.0_f64; self.groups]);
        let no_kinds = vec![0; stations.len()];
        let kind_of = greed.fluid.map_or(&no_kinds, |fluid| &fluid.kind_of);
        let mut coming_s = greed.fluid.map_or(vec![0.0], |fluid| fluid.load_s.clone());
        let (mut slots, mut not_run) = (Vec::with_capacity(list.len()), Vec::new());
        for &index in list {
            let task = &self.tasks[index];
            for &(kind, share) in greed.fluid.iter().flat_map(|fluid| &fluid.spread[task.class]) {
                coming_s[kind] -= share * task.duration_s;
            }
            let due_s =
                self.get_dependencies(task).iter().map(|&group| ended_s[group]).fold(0.0, f64::max);
            let cost = |bench: usize| {
                let (station, changeover_s) =
                    (&stations[bench], stations[bench].changeover_s(task));
                let start_s = if station.ready_s > due_s { station.ready_s } else { due_s };
                start_s
                    + changeover_s * greed.changeover_weight
                    + task.duration_s * station.pace
                    + coming_s[kind_of[bench]]
            };
            let (bench, peers) = self.cast(task, cost);
            let slot = slot_of(index, task, bench, peers, due_s, &stations);
            if slot.end_s > greed.budget_s {
                not_run.push(index);
                ended_s[task.group] = f64::INFINITY;
                continue;
            }
            ended_s[task.group] = ended_s[task.group].max(slot.end_s);
            slot.peers
                .iter()
                .chain([&bench])
                .for_each(|&bench| stations[bench].take(task, slot.end_s));
            slots.push(slot);
        }
        Plan { not_run, ..Plan::of(slots) }
    }

    /// The bench that runs the task, and its peers.
    fn cast(&self, task: &Task, cost: impl Fn(usize) -> f64) -> (usize, Vec<usize>) {
        let benches = &self.classes[task.class];
        if task.peers.is_empty() {
            let cheaper = |best: (usize, f64), &bench| {
                if cost(bench) < best.1 { (bench, cost(bench)) } else { best }
            };
            return (benches.iter().fold((benches[0], f64::INFINITY), cheaper).0, Vec::new());
        }
        let cheapest_first = |&class: &usize| {
            // No role can be pushed past as many benches as there are roles.
            self.classes[class]
                .iter()
                .copied()
                .k_smallest_by(task.peers.len() + 1, |&a, &b| cost(a).total_cmp(&cost(b)))
                .collect()
        };
        let roles: Vec<Vec<usize>> =
            [task.class].iter().chain(task.peers.iter()).map(cheapest_first).collect();
        let mut cast = fill_roles(&roles).expect("a task that cannot be cast is unschedulable");
        (cast.remove(0), cast)
    }

    /// No plan is shorter than its longest chain of tasks, each on its fastest bench.
    pub(crate) fn longest_chain_s(&self) -> f64 {
        let least = |benches: &Vec<usize>, of: fn(&Station) -> f64| {
            benches.iter().map(|&bench| of(&self.stations[bench])).fold(f64::INFINITY, f64::min)
        };
        let first_start_s = |station: &Station| {
            station.ready_s + if station.image == 0 { station.flash_s } else { 0.0 }
        };
        let best = self
            .classes
            .iter()
            .map(|benches| (least(benches, first_start_s), least(benches, |it| it.pace)))
            .collect_vec();
        let mut ended_s = vec![0.0_f64; self.groups];
        for task in self.in_order(|_| ()).into_iter().map(|task| &self.tasks[task]) {
            let (start_s, pace) = best[task.class];
            let start_s = self
                .get_dependencies(task)
                .iter()
                .map(|&group| ended_s[group])
                .fold(start_s, f64::max);
            ended_s[task.group] = ended_s[task.group].max(start_s + task.duration_s * pace);
        }
        ended_s.into_iter().fold(0.0, f64::max)
    }
}

/// Benches change over only once what the task waits for has ended, as they do when it is leased.
pub(crate) fn slot_of(
    index: usize,
    task: &Task,
    bench: usize,
    peers: Vec<usize>,
    due_s: f64,
    stations: &[Station],
) -> Slot {
    let cast = || peers.iter().chain([&bench]).map(|&bench| &stations[bench]);
    let changeover_s = cast().map(|station| station.changeover_s(task)).fold(0.0, f64::max);
    let start_s = cast().map(|station| station.ready_s).fold(due_s, f64::max) + changeover_s;
    Slot {
        task: index,
        bench,
        peers,
        changeover_s,
        start_s,
        end_s: start_s + task.duration_s * stations[bench].pace,
    }
}
