//! Plans a suite onto a fleet and appraises the plan: the work of `plan`.

mod advice;
mod estimates;

use std::collections::BTreeMap;

use greenflag_config::Suite;
use greenflag_events::text::test_on_variant;
use greenflag_events::{Bench, Build, Job, NameList};
use greenflag_planner::{FULL_EFFORT, Plan, Policy, Problem, Standing};
use itertools::Itertools;
use serde::Serialize;

pub use advice::Advice;
pub use estimates::Estimates;

pub struct Request<'a> {
    pub jobs: &'a [Job],
    pub fleet: &'a [Bench],
    pub estimates: &'a Estimates,
    pub policy: Policy,
    pub budget_s: Option<f64>,
}

#[derive(Serialize)]
pub struct Schedule<'a> {
    pub makespan_s: f64,
    /// For every case that can be scheduled, whatever the budget.
    pub lower_bound_s: f64,
    pub utilisation: f64,
    pub inversions: usize,
    pub benches: Vec<BenchLoad<'a>>,
    pub capabilities: Vec<CapabilityLoad<'a>>,
    pub buy: Option<Advice>,
    /// By start.
    pub assignments: Vec<Placed<'a>>,
    pub unschedulable: Vec<String>,
    pub not_run: Vec<String>,
}

#[derive(Serialize)]
pub struct BenchLoad<'a> {
    pub name: &'a str,
    pub busy_s: f64,
}

#[derive(Serialize)]
pub struct CapabilityLoad<'a> {
    pub name: &'a str,
    pub benches: usize,
    pub cases: usize,
    /// The share of those benches' time that goes to cases that need it.
    pub load: f64,
}

#[derive(Serialize)]
pub struct Placed<'a> {
    pub case: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub variant: &'a str,
    pub bench: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<&'a str>,
    pub priority: i32,
    /// Flashing and setup, which end at `start_s`.
    pub changeover_s: f64,
    pub start_s: f64,
    pub end_s: f64,
}

pub fn jobs_of(Suite { variants, cases, .. }: Suite) -> Vec<Job> {
    Job::all_of(&Build { variants, suite: Some(cases), ..Build::default() }).collect()
}

impl<'a> Request<'a> {
    fn plan_on(&self, fleet: &[Bench]) -> (Problem, Plan) {
        let benches = fleet.iter().map(|bench| (bench, Standing::default())).collect_vec();
        let problem = Problem::new(
            &benches,
            self.jobs.iter().map(|job| self.estimates.of(job).wish(job, &[])),
        );
        let plan =
            problem.plan_within(self.budget_s.unwrap_or(f64::INFINITY), self.policy, FULL_EFFORT);
        (problem, plan)
    }

    pub fn schedule(&self) -> Schedule<'a> {
        let (problem, plan) = self.plan_on(self.fleet);
        let (job, bench) = (
            |task: usize| &self.jobs[problem.wishes[task]],
            |index: usize| self.fleet[index].name.as_str(),
        );
        let names = |jobs: &mut dyn Iterator<Item = &Job>| {
            jobs.map(|job| test_on_variant(&job.case.name, &job.variant)).unique().collect()
        };
        let placed = plan.slots.iter().map(|slot| Placed {
            case: &job(slot.task).case.name,
            variant: &job(slot.task).variant,
            bench: bench(slot.bench),
            peers: slot.peers.iter().copied().map(bench).collect(),
            priority: job(slot.task).case.priority,
            changeover_s: slot.changeover_s,
            start_s: slot.start_s,
            end_s: slot.end_s,
        });
        let busy_s = plan.busy_s(self.fleet.len());
        Schedule {
            makespan_s: plan.makespan_s,
            // Rounding must not lift the bound above a plan that meets it.
            lower_bound_s: if plan.not_run.is_empty() {
                plan.lower_bound_s.min(plan.makespan_s)
            } else {
                plan.lower_bound_s
            },
            utilisation: share(busy_s.iter().sum(), self.fleet.len(), &plan),
            inversions: plan.inversions(&problem),
            capabilities: self.capability_loads(&problem, &plan),
            buy: advice::best(self, &problem, &plan),
            benches: self
                .fleet
                .iter()
                .zip(busy_s)
                .map(|(bench, busy_s)| BenchLoad { name: &bench.name, busy_s })
                .collect(),
            assignments: placed.sorted_by(|a, b| a.start_s.total_cmp(&b.start_s)).collect(),
            unschedulable: names(&mut problem.unschedulable.iter().map(|&index| &self.jobs[index])),
            not_run: names(&mut plan.not_run.iter().map(|&task| job(task))),
        }
    }

    /// The most loaded first.
    fn capability_loads(&self, problem: &Problem, plan: &Plan) -> Vec<CapabilityLoad<'a>> {
        let benches = self
            .fleet
            .iter()
            .flat_map(|bench| bench.capabilities.iter().unique())
            .map(String::as_str)
            .counts();
        let mut used: BTreeMap<&str, (usize, f64)> =
            benches.keys().map(|&name| (name, (0, 0.0))).collect();
        let mut used_by_list: BTreeMap<&NameList, (usize, f64)> = BTreeMap::new();
        for slot in &plan.slots {
            let case = &self.jobs[problem.wishes[slot.task]].case;
            for needs in case.peers.iter().chain([&case.needs]) {
                let (cases, seconds) = used_by_list.entry(needs).or_default();
                *cases += 1;
                *seconds += slot.end_s - slot.start_s;
            }
        }
        for (needs, (list_cases, list_seconds)) in used_by_list {
            for need in needs.iter().unique() {
                let (cases, seconds) = used.entry(need).or_default();
                *cases += list_cases;
                *seconds += list_seconds;
            }
        }
        let load = |(name, (cases, seconds))| CapabilityLoad {
            name,
            benches: benches[name],
            cases,
            load: share(seconds, benches[name], plan),
        };
        used.into_iter().map(load).sorted_by(|a, b| b.load.total_cmp(&a.load)).collect()
    }
}

fn share(seconds: f64, benches: usize, plan: &Plan) -> f64 {
    if plan.makespan_s > 0.0 { seconds / (benches as f64 * plan.makespan_s) } else { 0.0 }
}
