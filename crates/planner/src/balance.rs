//! Improves a plan of independent tasks by moving and swapping them between benches. When no such step
//! helps, it shakes a few loose and descends again, as iterated local search does.

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::Plan;
use crate::listing::slot_of;
use crate::problem::{Label, Problem, Task};

/// The tasks at the end of a bench's queue that a step looks at. They are its shortest and least urgent.
const TAIL: usize = 32;
const LEAST_GAIN_S: f64 = 1e-6;
/// Shakes in a row that find nothing, for each task, before the search gives up.
const PATIENCE: usize = 40;

/// What a bench pays for once, however many of its tasks share it: an image, or a setup in a band.
type Charge = (Label, i32, Label);

#[derive(Clone, Default)]
struct Queue {
    movable: Vec<usize>,
    end_s: f64,
    /// With how many tasks share each.
    charges: Vec<(Charge, u32)>,
    length: usize,
}

#[derive(Clone)]
struct Loads<'a> {
    problem: &'a Problem,
    queues: Vec<Queue>,
    has_charges: bool,
}

impl Loads<'_> {
    fn charges(&self, bench: usize, task: &Task) -> [(Charge, f64); 2] {
        let station = &self.problem.stations[bench];
        let is_flashed = station.image == task.image;
        let setup_s = if is_flashed && station.setup == task.setup {
            0.0
        } else {
            task.setup_s * station.pace
        };
        [
            ((task.image, 0, 0), if is_flashed { 0.0 } else { station.flash_s }),
            ((task.image, task.priority, task.setup), setup_s),
        ]
    }

    /// When a bench would end with one task taken `out` and one `put` in.
    fn end_with(&self, bench: usize, out: Option<usize>, put: Option<usize>) -> f64 {
        let (queue, pace) = (&self.queues[bench], self.problem.stations[bench].pace);
        let [out, put] = [out, put].map(|task| task.map(|task| &self.problem.tasks[task]));
        let work = |task: Option<&Task>| task.map_or(0.0, |task| task.duration_s);
        let mut end_s = queue.end_s + (work(put) - work(out)) * pace;
        if self.has_charges {
            let sharing = |charge| {
                queue
                    .charges
                    .iter()
                    .find(|(known, _)| *known == charge)
                    .map_or(0, |(_, count)| *count)
            };
            let [out, put] = [out, put].map(|task| task.map(|task| self.charges(bench, task)));
            for part in 0..2 {
                let [out, put] = [out, put].map(|charges| {
                    charges.map(|charges| charges[part]).filter(|(_, cost_s)| *cost_s > 0.0)
                });
                if out != put {
                    end_s -= out
                        .filter(|&(charge, _)| sharing(charge) == 1)
                        .map_or(0.0, |(_, cost_s)| cost_s);
                    end_s += put
                        .filter(|&(charge, _)| sharing(charge) == 0)
                        .map_or(0.0, |(_, cost_s)| cost_s);
                }
            }
        }
        end_s
    }

    fn count(&mut self, bench: usize, task: usize, is_added: bool) {
        let end_s = self.end_with(bench, (!is_added).then_some(task), is_added.then_some(task));
        let charges = self.charges(bench, &self.problem.tasks[task]);
        let queue = &mut self.queues[bench];
        (queue.end_s, queue.length) =
            (end_s, if is_added { queue.length + 1 } else { queue.length - 1 });
        for (charge, _) in charges.into_iter().filter(|(_, cost_s)| *cost_s > 0.0) {
            match queue.charges.iter_mut().find(|(known, _)| *known == charge) {
                Some((_, count)) => *count = if is_added { *count + 1 } else { *count - 1 },
                None => queue.charges.push((charge, 1)),
            }
        }
    }

    fn shift(&mut self, task: usize, from: usize, to: usize) {
        self.count(from, task, false);
        self.count(to, task, true);
        self.queues[from].movable.retain(|&other| other != task);
        self.queues[to].movable.push(task);
    }

    /// A bench with nothing to do adds nothing to the makespan, however long it is still busy.
    fn makespan_s(&self) -> f64 {
        self.queues
            .iter()
            .filter(|queue| queue.length > 0)
            .map(|queue| queue.end_s)
            .fold(0.0, f64::max)
    }

    fn tail_for(&self, bench: usize, other: usize) -> impl Iterator<Item = usize> {
        let can_run = move |task: &usize| {
            self.problem.classes[self.problem.tasks[*task].class].binary_search(&other).is_ok()
        };
        self.queues[bench].movable.iter().rev().take(TAIL).copied().filter(can_run)
    }

    /// Takes the move or swap that most shortens the longer of two benches, if any does.
    fn relieve(&mut self, long: usize, short: usize, steps: &mut u64) -> bool {
        let returns = self.tail_for(short, long).map(Some).chain([None]).collect_vec();
        let (mut best, mut best_s) = (None, self.queues[long].end_s - LEAST_GAIN_S);
        *steps += returns.len() as u64 + 8;
        for sent in self.tail_for(long, short) {
            *steps += returns.len() as u64;
            for &returned in &returns {
                let end_s = self.end_with(long, Some(sent), returned);
                if end_s < best_s && self.end_with(short, returned, Some(sent)) < best_s {
                    (best, best_s) = (
                        Some((sent, returned)),
                        end_s.max(self.end_with(short, returned, Some(sent))),
                    );
                }
            }
        }
        let Some((sent, returned)) = best else { return false };
        self.shift(sent, long, short);
        returned.inspect(|&returned| self.shift(returned, short, long));
        true
    }

    /// Evening out any two benches can make room for a task of the longest, so all pairs get their turn.
    fn descend(&mut self, target_s: f64, steps: &mut u64, effort: u64) {
        let mut by_end = (0..self.queues.len()).collect_vec();
        // A pair that neither bench has changed in since it was tried needs no second look.
        let (mut changed_at, mut tried_at) = (vec![1_u64; by_end.len()], vec![0_u64; by_end.len()]);
        'descent: for turn in 2.. {
            if *steps >= effort || self.makespan_s() <= target_s {
                return;
            }
            by_end.sort_by(|&a, &b| self.queues[a].end_s.total_cmp(&self.queues[b].end_s));
            *steps += by_end.len() as u64;
            for (place, &long) in by_end.iter().enumerate().rev() {
                for &short in &by_end[..place] {
                    if *steps < effort
                        && changed_at[long].max(changed_at[short]) >= tried_at[long]
                        && self.relieve(long, short, steps)
                    {
                        (changed_at[long], changed_at[short]) = (turn, turn);
                        continue 'descent;
                    }
                }
                tried_at[long] = turn;
            }
            return;
        }
    }

    /// Sends a task elsewhere at random, at times with all that share its image and setup on its bench.
    fn shake(&mut self, rng: &mut ChaCha8Rng) {
        let (problem, from) = (self.problem, rng.random_range(0..self.queues.len()));
        let Some(&chosen) = self.queues[from].movable.choose(rng) else { return };
        let takes_kin = self.has_charges && rng.random_bool(0.3);
        let kind = |task: usize| (problem.tasks[task].image, problem.tasks[task].setup);
        let loose = self.queues[from]
            .movable
            .iter()
            .copied()
            .filter(|&task| task == chosen || takes_kin && kind(task) == kind(chosen));
        for task in loose.collect_vec() {
            let others = problem.classes[problem.tasks[task].class]
                .iter()
                .copied()
                .filter(|&bench| bench != from)
                .collect_vec();
            let added_s =
                |&bench: &usize| self.end_with(bench, None, Some(task)) - self.queues[bench].end_s;
            let to = if takes_kin {
                others.iter().copied().min_by(|a, b| added_s(a).total_cmp(&added_s(b)))
            } else {
                others.choose(rng).copied()
            };
            to.inspect(|&to| self.shift(task, from, to));
        }
    }
}

/// Moves only the tasks whose priority is `movable` or less urgent.
pub fn search(
    problem: &Problem,
    plan: &Plan,
    movable: i32,
    target_s: f64,
    effort: u64,
    rng: &mut ChaCha8Rng,
) -> Plan {
    let queues =
        problem.stations.iter().map(|station| Queue { end_s: station.ready_s, ..Queue::default() });
    let has_charges =
        problem.has_changeovers() || problem.stations.iter().any(|station| station.flash_s > 0.0);
    let mut best = Loads { problem, queues: queues.collect(), has_charges };
    let mut bench_of = vec![0; problem.tasks.len()];
    for slot in &plan.slots {
        bench_of[slot.task] = slot.bench;
        best.count(slot.bench, slot.task, true);
        best.queues[slot.bench]
            .movable
            .extend((problem.tasks[slot.task].priority >= movable).then_some(slot.task));
    }
    let (mut steps, mut in_vain) = (0, 0);
    best.descend(target_s, &mut steps, effort);
    while steps < effort && best.makespan_s() > target_s && in_vain < PATIENCE * problem.tasks.len()
    {
        let mut trial = best.clone();
        (0..rng.random_range(1..=4)).for_each(|_| trial.shake(rng));
        steps += problem.tasks.len() as u64;
        trial.descend(target_s, &mut steps, effort);
        in_vain =
            if trial.makespan_s() < best.makespan_s() - LEAST_GAIN_S { 0 } else { in_vain + 1 };
        if trial.makespan_s() <= best.makespan_s() {
            best = trial;
        }
    }
    for (bench, queue) in best.queues.iter().enumerate() {
        queue.movable.iter().for_each(|&task| bench_of[task] = bench);
    }
    lay_out(problem, &bench_of)
}

/// Each bench runs what it has flashed first, and then by image, band and setup, longest first.
fn lay_out(problem: &Problem, bench_of: &[usize]) -> Plan {
    let turn = |&index: &usize| {
        let (task, station) = (&problem.tasks[index], &problem.stations[bench_of[index]]);
        let image =
            if station.flash_s == 0.0 || task.image == station.image { 0 } else { task.image };
        (
            image,
            task.priority,
            task.setup == 0,
            task.setup != station.setup,
            task.setup,
            std::cmp::Reverse(task.duration_s.to_bits()),
        )
    };
    let mut stations = problem.stations.clone();
    let slots = (0..bench_of.len()).sorted_by_cached_key(turn).map(|index| {
        let slot =
            slot_of(index, &problem.tasks[index], bench_of[index], Vec::new(), 0.0, &stations);
        stations[slot.bench].take(&problem.tasks[index], slot.end_s);
        slot
    });
    Plan::of(slots.collect())
}
