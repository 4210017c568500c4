//! How good a plan is, beyond its length.

use std::collections::BTreeMap;

use crate::{Plan, Problem};

impl Plan {
    /// The seconds that each of `benches` spends on cases, changeovers included.
    pub fn busy_s(&self, benches: usize) -> Vec<f64> {
        let mut busy_s = vec![0.0; benches];
        for slot in &self.slots {
            for &bench in slot.peers.iter().chain([&slot.bench]) {
                busy_s[bench] += slot.changeover_s + slot.end_s - slot.start_s;
            }
        }
        busy_s
    }

    /// How many cases a bench takes up while a more urgent one, which it could have run, is left for later.
    pub fn inversions(&self, problem: &Problem) -> usize {
        let mut ended_s = vec![0.0_f64; problem.groups];
        for slot in &self.slots {
            let group = problem.tasks[slot.task].group;
            ended_s[group] = ended_s[group].max(slot.end_s);
        }
        // By class and priority, the last time that a task with nothing to wait for is taken up.
        let mut last_s = vec![BTreeMap::new(); problem.classes.len()];
        for slot in &self.slots {
            let (task, taken_s) = (&problem.tasks[slot.task], slot.start_s - slot.changeover_s);
            if problem.get_dependencies(task).iter().all(|&group| ended_s[group] == 0.0) {
                let last: &mut f64 = last_s[task.class].entry(task.priority).or_default();
                *last = last.max(taken_s);
            }
        }
        let mut by_bench = vec![BTreeMap::new(); problem.stations.len()];
        for (benches, last_s) in problem.classes.iter().zip(last_s) {
            for (&bench, (&priority, &taken_s)) in itertools::iproduct!(benches, &last_s) {
                let last: &mut f64 = by_bench[bench].entry(priority).or_default();
                *last = last.max(taken_s);
            }
        }
        let is_inversion = |slot: &&crate::Slot| {
            let mut more_urgent = by_bench[slot.bench].range(..problem.tasks[slot.task].priority);
            more_urgent.any(|(_, &taken_s)| taken_s > slot.start_s - slot.changeover_s + 1e-9)
        };
        self.slots.iter().filter(is_inversion).count()
    }
}
