//! Healthy nights and regressions, judged by the gate and by two plainer ones on the same first runs.

mod lab;

use std::collections::BTreeSet;

use anyhow::Result;
use greenflag_events::Digest;
use greenflag_stats::Method;
use rand::RngExt;
use rayon::prelude::*;

use super::{Table, boundary};
use crate::render::Progress;
use lab::{FLAKY_TESTS, HISTORY_NIGHTS, Judged, Lab, TESTS};

pub const NIGHTS: u64 = 2000;
/// Each project draws its own flake rates and lives its own history.
const NIGHTS_A_PROJECT: u64 = 100;
const BAR: f64 = 0.95;
const REGRESSED_PASS_RATES: [f64; 4] = [0.5, 0.3, 0.1, 0.0];
const GATES: [&str; 3] =
    ["greenflag", "95% of tests pass", "Wilson bound, one retry, both outcomes quarantine"];

struct Night {
    /// The regressed test's pass rate, and whether it was flaky before.
    regression: Option<(f64, bool)>,
    /// The regressed test failed its first run.
    has_shown: bool,
    /// By gate.
    judged: [Judged; 3],
}

/// Quarantines a test for good once a retry of it passes, and blocks on any other that fails twice.
fn plain_wilson(lab: &mut Lab, first_runs: &[bool], quarantine: &mut BTreeSet<usize>) -> Judged {
    let counted: Vec<usize> = (0..TESTS).filter(|test| !quarantine.contains(test)).collect();
    let failed: Vec<usize> = counted.iter().copied().filter(|&test| !first_runs[test]).collect();
    quarantine.extend(failed.iter().filter(|&&test| !lab.rng.random_bool(lab.failure_rates[test])));
    let bound = Method::Wilson
        .interval((counted.len() - failed.len()) as u64, counted.len() as u64, 0.95)
        .lower;
    Judged {
        shipped: bound >= BAR && failed.iter().all(|test| quarantine.contains(test)),
        reruns: failed.len() as u64,
    }
}

fn judge(
    lab: &mut Lab,
    branch: &str,
    first_runs: &[bool],
    quarantine: &mut BTreeSet<usize>,
) -> Result<[Judged; 3]> {
    let share = first_runs.iter().filter(|&&passed| passed).count() as f64 / TESTS as f64;
    Ok([
        lab.judge(branch, first_runs)?,
        Judged { shipped: share >= BAR, reruns: 0 },
        plain_wilson(lab, first_runs, quarantine),
    ])
}

/// Each night has a healthy mainline build, and a candidate on a branch with one regressed test.
fn project(seed: u64, nights: u64, progress: &Progress) -> Result<Vec<Night>> {
    let (mut lab, mut quarantine, mut results) = (Lab::new(seed)?, BTreeSet::new(), Vec::new());
    for night in 0..u64::from(HISTORY_NIGHTS) + nights {
        let first_runs = lab.first_runs();
        let judged = judge(&mut lab, "main", &first_runs, &mut quarantine)?;
        let Some(night) = night.checked_sub(HISTORY_NIGHTS.into()) else { continue };
        results.push(Night { regression: None, has_shown: false, judged });

        let (was_flaky, pass_rate) = (night % 2 == 0, REGRESSED_PASS_RATES[night as usize / 2 % 4]);
        let test =
            lab.rng.random_range(if was_flaky { 0..FLAKY_TESTS } else { FLAKY_TESTS..TESTS });
        let healthy_rate = std::mem::replace(&mut lab.failure_rates[test], 1.0 - pass_rate);
        let first_runs = lab.first_runs();
        let judged = judge(&mut lab, "candidate", &first_runs, &mut quarantine.clone())?;
        results.push(Night {
            regression: Some((pass_rate, was_flaky)),
            has_shown: !first_runs[test],
            judged,
        });
        lab.failure_rates[test] = healthy_rate;
        progress.tick();
    }
    Ok(results)
}

fn mean<'a>(nights: impl Iterator<Item = &'a Night>, value: impl Fn(&Night) -> f64) -> f64 {
    let (sum, count) =
        nights.fold((0.0, 0.0), |(sum, count), night| (sum + value(night), count + 1.0));
    sum / f64::max(count, 1.0)
}

pub fn run(seed: u64, nights: u64) -> Result<Vec<Table>> {
    let progress = Progress::of_count("nights");
    let projects = (0..nights.div_ceil(NIGHTS_A_PROJECT)).into_par_iter().map(|number| {
        let left = nights - number * NIGHTS_A_PROJECT;
        project(Digest(seed).and_number(number).0, left.min(NIGHTS_A_PROJECT), &progress)
    });
    let all: Vec<Night> = projects.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let healthy = || all.iter().filter(|night| night.regression.is_none());
    let ships = |gate: usize| move |night: &Night| f64::from(night.judged[gate].shipped);

    let gates = (0..GATES.len()).map(|gate| {
        let reruns = mean(healthy(), |night| night.judged[gate].reruns as f64);
        let leaked = mean(all.iter().filter(|night| night.has_shown), ships(gate));
        (GATES[gate].to_owned(), vec![mean(healthy(), ships(gate)), reruns, leaked])
    });
    let regressions = |name: String, selects: &dyn Fn(f64, bool) -> bool| {
        let these = || {
            all.iter()
                .filter(|night| night.regression.is_some_and(|(rate, flaky)| selects(rate, flaky)))
        };
        let leaks =
            (0..GATES.len()).map(|gate| mean(these().filter(|night| night.has_shown), ships(gate)));
        (
            name,
            [mean(these(), |night| f64::from(!night.has_shown))].into_iter().chain(leaks).collect(),
        )
    };
    let kinds = [(false, "stable"), (true, "flaky")].into_iter().flat_map(|(was_flaky, kind)| {
        REGRESSED_PASS_RATES.map(|pass_rate| {
            regressions(format!("a {kind} test passes at {pass_rate}"), &|rate, flaky| {
                (rate, flaky) == (pass_rate, was_flaky)
            })
        })
    });
    Ok(vec![
        Table {
            title: format!("{nights} nights of {TESTS} tests, each with {HISTORY_NIGHTS} nights of history"),
            columns: vec!["gate", "healthy builds shipped", "mean reruns", "shown regressions shipped"],
            rows: gates.collect(),
        },
        Table {
            title: "The share of regressions that showed no failure, and of the rest the share that shipped".into(),
            columns: vec!["regression", "showed none", "greenflag", "percentage", "plain Wilson"],
            rows: kinds.chain([regressions("all".into(), &|_, _| true)]).collect(),
        },
        boundary::run(),
    ])
}
