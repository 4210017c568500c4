//! Packs cases onto unequal benches. Its effort is counted in steps and never in time, so a problem
//! always gets the same plan.

mod balance;
mod estimate;
mod fluid;
mod listing;
mod matching;
mod measures;
mod problem;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use estimate::Estimate;
pub use matching::fill_roles;
pub use problem::{Problem, Standing, Wish};

use fluid::Fluid;
use listing::{Greed, Order};

/// About 50 ms.
pub const FULL_EFFORT: u64 = 4_000_000;
/// A plan this close to the lower bound is not worth a search.
const CLOSE_ENOUGH: f64 = 1.0002;
/// A search that moves urgent cases blurs the priority bands, so it must gain at least this.
const WORTH_BLURRING: f64 = 1.003;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    /// Priority bands, longest first inside them, and then a search.
    Search,
    /// By priority, and then as declared.
    Priority,
    Longest,
}

/// When and where one task runs.
#[derive(Clone, Debug)]
pub struct Slot {
    pub task: usize,
    pub bench: usize,
    pub peers: Vec<usize>,
    /// Flashing and setup, which end at `start_s`.
    pub changeover_s: f64,
    pub start_s: f64,
    pub end_s: f64,
}

#[derive(Clone, Default)]
pub struct Plan {
    /// Those of a bench are in the order that it runs them.
    pub slots: Vec<Slot>,
    pub makespan_s: f64,
    /// No plan of all the tasks is shorter.
    pub lower_bound_s: f64,
    /// The tasks that the budget left out.
    pub not_run: Vec<usize>,
}

impl Plan {
    fn of(slots: Vec<Slot>) -> Self {
        let makespan_s = slots.iter().map(|slot| slot.end_s).fold(0.0, f64::max);
        Self { slots, makespan_s, ..Self::default() }
    }

    fn or_better(self, other: Plan, by: f64) -> Plan {
        if other.makespan_s * by < self.makespan_s { other } else { self }
    }
}

impl Problem {
    pub fn plan(&self, policy: Policy, effort: u64) -> Plan {
        let fluid = Fluid::of(self);
        let lower_bound_s = fluid.bound_s.max(self.longest_chain_s());
        let plan = match policy {
            Policy::Priority => self.place(&self.list(Order::Priority), &Greed::PLAIN),
            Policy::Longest => self.place(&self.list(Order::Longest), &Greed::PLAIN),
            Policy::Search => self.search(&fluid, lower_bound_s * CLOSE_ENOUGH, effort),
        };
        // The bound of a sample does not hold for the whole fleet.
        Plan { lower_bound_s: if self.is_sampled { 0.0 } else { lower_bound_s }, ..plan }
    }

    /// The whole plan if it fits. Otherwise as much as does, by priority and then by value a second.
    pub fn plan_within(&self, budget_s: f64, policy: Policy, effort: u64) -> Plan {
        let whole = self.plan(policy, effort);
        if whole.makespan_s <= budget_s {
            return whole;
        }
        let part = self.place(&self.list(Order::Value), &Greed { budget_s, ..Greed::PLAIN });
        Plan { lower_bound_s: whole.lower_bound_s, ..part }
    }

    /// The steps that one pass of [`Problem::place`] takes.
    pub fn size(&self) -> u64 {
        self.tasks.iter().map(|task| self.classes[task.class].len() as u64).sum()
    }

    fn search(&self, fluid: &Fluid, target_s: f64, effort: u64) -> Plan {
        let list = self.list(Order::Bands);
        // Overrating a changeover keeps a commit or a setup on fewer benches.
        let weights: &[f64] = if self.has_changeovers() { &[3.0, 1.0, 10.0, 30.0] } else { &[1.0] };
        let greeds = [Some(fluid), None].into_iter().flat_map(|fluid| {
            weights.iter().map(move |&changeover_weight| Greed {
                fluid,
                changeover_weight,
                ..Greed::PLAIN
            })
        });
        let affordable = 1 + (effort / self.size().max(1)) as usize;
        let tried = greeds.take(affordable).map(|greed| (self.place(&list, &greed), greed));
        let (mut best, greed) = tried
            .min_by(|a, b| a.0.makespan_s.total_cmp(&b.0.makespan_s))
            .unwrap_or((Plan::default(), Greed::PLAIN));
        let mut rng = ChaCha8Rng::seed_from_u64(self.tasks.len() as u64);
        if self.has_dependencies() || self.tasks.iter().any(|task| !task.peers.is_empty()) {
            return self.reorder(list, best, &greed, target_s, effort, &mut rng);
        }
        let priorities = || self.tasks.iter().map(|task| task.priority);
        let (first, last) = (priorities().min().unwrap_or(0), priorities().max().unwrap_or(0));
        for (movable, gain) in
            [(last, 1.0), (first, WORTH_BLURRING)].into_iter().take(1 + usize::from(first < last))
        {
            if best.makespan_s > target_s * gain {
                let balanced =
                    balance::search(self, &best, movable, target_s, effort / 2, &mut rng);
                best = best.or_better(balanced, gain);
            }
        }
        best
    }

    /// Where tasks depend on each other, loads no longer add up, so this searches among lists instead:
    /// it moves one task within its band, and keeps the list unless the plan grows.
    fn reorder(
        &self,
        mut list: Vec<usize>,
        mut best: Plan,
        greed: &Greed,
        target_s: f64,
        effort: u64,
        rng: &mut ChaCha8Rng,
    ) -> Plan {
        for _ in 0..effort / (self.size() + 10 * list.len() as u64) {
            if best.makespan_s <= target_s {
                break;
            }
            let (from, to) = (rng.random_range(0..list.len()), rng.random_range(0..list.len()));
            let moved = &self.tasks[list[from]];
            let may_pass = |other: &usize| {
                let other = &self.tasks[*other];
                other.priority == moved.priority
                    && !self.get_dependencies(other).contains(&moved.group)
                    && !self.get_dependencies(moved).contains(&other.group)
            };
            let mut trial = list.clone();
            if from < to {
                let passed = list[from + 1..=to].iter().take_while(|other| may_pass(other)).count();
                trial[from..=from + passed].rotate_left(1);
            } else {
                let passed =
                    list[to..from].iter().rev().take_while(|other| may_pass(other)).count();
                trial[from - passed..=from].rotate_right(1);
            }
            let plan = self.place(&trial, greed);
            if plan.makespan_s <= best.makespan_s {
                (list, best) = (trial, plan);
            }
        }
        best
    }
}
