//! Chooses the jobs of a suite that fit in its time budget.

use greenflag_machine::Store;
use greenflag_planner::{Policy, Problem, Standing};
use itertools::Itertools;

use crate::fleet::Fleet;
use crate::jobs::OpenJob;
use crate::plans;

/// Under a budget, the chosen cases run in this many bands, the most valuable first.
const VALUE_BANDS: usize = 8;

impl Fleet {
    /// Keeps the `jobs` that fit in `budget_s` on the benches that are known, were those free.
    pub(super) fn fit_to_budget(
        &mut self,
        jobs: &mut Vec<OpenJob>,
        budget_s: f64,
        store: &mut Store,
    ) {
        let stations = self.stations.values().filter(|station| !station.health.is_drained());
        let benches = stations.map(|station| (&station.bench, Standing::default())).collect_vec();
        let problem = Problem::new(&benches, jobs.iter().map(OpenJob::wish));
        let plan = problem.plan_within(budget_s, Policy::Search, plans::EFFORT);
        if plan.not_run.is_empty() {
            return;
        }
        let why = format!(
            "is one of {} runs that did not fit in the budget of {budget_s} s",
            plan.not_run.len()
        );
        let mut is_selected = vec![true; jobs.len()];
        for index in plan.not_run.iter().map(|&task| problem.wishes[task]) {
            is_selected[index] = false;
            self.builds.note_not_run(&jobs[index].job, why.clone(), store);
        }
        for (rank, slot) in plan.slots.iter().enumerate() {
            let band = rank * VALUE_BANDS / plan.slots.len();
            jobs[problem.wishes[slot.task]].job.case.priority = band as i32;
        }
        let mut is_selected = is_selected.into_iter();
        jobs.retain(|_| is_selected.next() == Some(true));
    }
}
