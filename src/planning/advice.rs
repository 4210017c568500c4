//! Which bench to buy next. Load only hints at the bottleneck, so each candidate is planned with.

use greenflag_events::Bench;
use greenflag_planner::{Plan, Problem};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::Request;

const MOST_CANDIDATES: u64 = 12;
/// The planning steps that all the candidates may take together. One is always tried.
const STEPS: u64 = 40_000_000;
/// A smaller gain could be the search's luck.
const LEAST_GAIN: f64 = 0.0005;

#[derive(Serialize)]
pub struct Advice {
    /// The bench that it is a twin of, if any.
    pub like: Option<String>,
    pub capabilities: Vec<String>,
    pub variant: Option<String>,
    /// Of the plan with it.
    pub makespan_s: f64,
    /// How many more runs that plan holds.
    pub more_runs: usize,
}

/// First what the unschedulable cases lack, and then twins of the benches that finish last.
fn candidates(request: &Request, problem: &Problem, plan: &Plan) -> impl Iterator<Item = Bench> {
    let lacking = problem.unschedulable.iter().map(|&index| &request.jobs[index]).flat_map(|job| {
        let peers = job.case.peers.iter().map(|needs| ("", needs));
        [(job.variant.as_str(), &job.case.needs)].into_iter().chain(peers)
    });
    let lacking = lacking
        .counts()
        .into_iter()
        .sorted_by_key(|&(needs, count)| (std::cmp::Reverse(count), needs));
    let new = lacking.map(|((variant, needs), _)| Bench {
        capabilities: needs.to_vec(),
        variant: Some(variant.to_owned()).filter(|variant| !variant.is_empty()),
        ..Bench::named("")
    });
    let mut ends_s = vec![0.0_f64; request.fleet.len()];
    plan.slots.iter().for_each(|slot| ends_s[slot.bench] = ends_s[slot.bench].max(slot.end_s));
    // Among the benches that finish at about the same time, the more able is the better guess.
    let promise = |&(bench, end_s): &(&Bench, f64)| {
        (
            (50.0 * end_s / plan.makespan_s).round() as u32,
            bench.capabilities.len(),
            bench.speed.to_bits(),
        )
    };
    let twins =
        request.fleet.iter().zip(ends_s).sorted_by_key(|bench| std::cmp::Reverse(promise(bench)));
    let twins = twins
        .map(|(bench, _)| bench)
        .unique_by(|bench| (&bench.variant, bench.capabilities.iter().sorted().collect_vec()));
    new.take(MOST_CANDIDATES as usize / 2).chain(twins.cloned())
}

pub fn best(request: &Request, problem: &Problem, plan: &Plan) -> Option<Advice> {
    let affordable = (STEPS / problem.size().max(1)).clamp(1, MOST_CANDIDATES);
    let candidates = candidates(request, problem, plan).take(affordable as usize).collect_vec();
    let tried = candidates.into_par_iter().map(|bench| {
        let (_, with) = request.plan_on(&[request.fleet, std::slice::from_ref(&bench)].concat());
        Advice {
            like: Some(bench.name).filter(|name| !name.is_empty()),
            capabilities: bench.capabilities,
            variant: bench.variant,
            makespan_s: with.makespan_s,
            more_runs: with.slots.len().saturating_sub(plan.slots.len()),
        }
    });
    let helps = |advice: &Advice| {
        advice.more_runs > 0
            || plan.not_run.is_empty() && advice.makespan_s < plan.makespan_s * (1.0 - LEAST_GAIN)
    };
    tried
        .filter(helps)
        .collect::<Vec<_>>()
        .into_iter()
        .min_by(|a, b| b.more_runs.cmp(&a.more_runs).then(a.makespan_s.total_cmp(&b.makespan_s)))
}
