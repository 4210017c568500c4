//! The planner's policies against a bound and against brute force, and the live scheduler against hindsight.

mod instance;

use anyhow::Result;
use greenflag_events::Digest;
use greenflag_planner::{FULL_EFFORT, Policy};
use greenflag_sim::Fleet;
use rayon::prelude::*;

use super::{Table, means, scheduler_alone};
use instance::{Instance, Shape};

pub const TRIALS: u64 = 60;
const POLICIES: [(&str, Policy); 3] =
    [("search", Policy::Search), ("priority", Policy::Priority), ("longest", Policy::Longest)];
const EQUAL: Shape =
    Shape { cases: 600, benches: 8, has_speeds: false, has_rigs: false, commits: 1 };
const UNEQUAL: Shape = Shape { has_speeds: true, ..EQUAL };
const RIGGED: Shape = Shape { has_rigs: true, ..UNEQUAL };

/// One list of figures for each trial.
fn measure(
    shape: Shape,
    seed: u64,
    trials: u64,
    figures: impl Fn(&Instance) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<Vec<f64>>> {
    (0..trials)
        .into_par_iter()
        .map(|trial| figures(&Instance::new(shape, Digest(seed).and_number(trial).0)))
        .collect()
}

fn policies(seed: u64, trials: u64) -> Result<Table> {
    let mut rows = Vec::new();
    for (what, shape) in [
        ("600 cases, 8 equal benches", EQUAL),
        ("60 cases, 8 unequal with rigs", Shape { cases: 60, ..RIGGED }),
    ] {
        for (name, policy) in POLICIES {
            let figures = measure(shape, seed, trials, |instance| {
                let problem = instance.as_declared();
                let plan = problem.plan(policy, FULL_EFFORT);
                Ok(vec![plan.makespan_s / plan.lower_bound_s, plan.inversions(&problem) as f64])
            })?;
            rows.push((format!("{what}: {name}"), means(&figures)));
        }
    }
    Ok(Table {
        title: format!("The policies, as means of {trials} suites"),
        columns: vec!["policy", "makespan over the lower bound", "priority inversions"],
        rows,
    })
}

fn brute_force(seed: u64, trials: u64) -> Result<Table> {
    let ratios = measure(Shape { cases: 10, benches: 3, ..RIGGED }, seed, trials, |instance| {
        let optimum_s = instance.optimum_s(0, &mut [0.0; 3]);
        Ok(POLICIES
            .iter()
            .map(|&(_, policy)| {
                instance.as_declared().plan(policy, FULL_EFFORT).makespan_s / optimum_s
            })
            .collect())
    })?;
    let worst = |index: usize| ratios.iter().map(|trial| trial[index]).fold(0.0, f64::max);
    Ok(Table {
        title: format!(
            "Makespan over the optimum, on {trials} suites of 10 cases and 3 unequal benches with rigs"
        ),
        columns: vec!["policy", "mean", "worst"],
        rows: POLICIES
            .iter()
            .zip(means(&ratios))
            .enumerate()
            .map(|(index, ((name, _), mean))| (name.to_string(), vec![mean, worst(index)]))
            .collect(),
    })
}

fn live(seed: u64, trials: u64) -> Result<Table> {
    let shapes = [
        ("60 cases", Shape { cases: 60, ..UNEQUAL }),
        ("600 cases", UNEQUAL),
        ("60 cases, rigs, 3 commits", Shape { cases: 60, commits: 3, ..RIGGED }),
        ("600 cases, rigs, 3 commits", Shape { commits: 3, ..RIGGED }),
    ];
    let row = |(name, shape): (&str, Shape)| {
        let figures = measure(shape, seed, trials, |instance| {
            let night = Fleet::new(instance, &mut scheduler_alone(), false)?
                .work_on(&instance.builds, &|| {})?;
            let (live_s, hindsight) = (
                night.makespan.as_secs_f64(),
                instance.in_hindsight().plan(Policy::Search, FULL_EFFORT),
            );
            let mut fixed_s = vec![0.0; instance.benches.len()];
            for slot in instance.as_declared().plan(Policy::Search, FULL_EFFORT).slots {
                fixed_s[slot.bench] += slot.changeover_s
                    + instance.takes_s(&instance.jobs[slot.task], &instance.benches[slot.bench]);
            }
            let fixed_s = fixed_s.into_iter().fold(0.0, f64::max);
            Ok(vec![
                live_s / hindsight.lower_bound_s,
                live_s / hindsight.makespan_s,
                fixed_s / hindsight.makespan_s,
            ])
        })?;
        Ok((name.to_owned(), means(&figures)))
    };
    Ok(Table {
        title: format!(
            "The scheduler on 8 unequal benches, with durations off by up to 30%, as means of {trials} nights"
        ),
        columns: vec![
            "night",
            "over the hindsight bound",
            "over the hindsight plan",
            "a fixed plan over that",
        ],
        rows: shapes.into_iter().map(row).collect::<Result<_>>()?,
    })
}

pub fn run(seed: u64, trials: u64) -> Result<Vec<Table>> {
    [policies, brute_force, live].into_iter().map(|table| table(seed, trials)).collect()
}
