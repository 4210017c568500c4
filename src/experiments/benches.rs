//! How fast the real scheduler drains a bad bench, and how seldom a good one.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use greenflag_events::{
    Alert, AlertKind, Assignment, Bench, BenchAction, Build, Case, Command, Digest, Outcome,
    Purpose, Time, Topic, to_json,
};
use greenflag_runtime::{ClientExt, Cursor};
use greenflag_sim::{Fleet, Ground, Run};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Table, means, scheduler_alone};
use crate::render::Progress;

pub const TRIALS: u64 = 400;
const BENCHES: usize = 8;
const RUNS_A_NIGHT: usize = 250;
/// A trial of a bad bench stops well after the last count of runs that is reported.
const RUNS_A_TRIAL: usize = 80;
const BAD_RATE: f64 = 0.3;
/// Each fleet starts with a quiet night, and then goes through this many trials.
const TRIALS_A_FLEET: u64 = 20;
const DAY: Duration = Duration::from_secs(24 * 3600);

/// Of the tests, this share fails at this rate on every other commit.
type Breakage = (f64, f64);

struct Lab {
    benches: Vec<Bench>,
    usual_rate: f64,
    breakage: Cell<Breakage>,
    bad_bench: Cell<Option<usize>>,
    /// Of the suite, on the bad bench.
    its_runs: Cell<u32>,
    rng: RefCell<ChaCha8Rng>,
}

impl Ground for Lab {
    fn benches(&self) -> &[Bench] {
        &self.benches
    }

    fn run(&self, Assignment { bench, job, .. }: &Assignment) -> Run {
        let is_bad = self.bad_bench.get().is_some_and(|bad| self.benches[bad].name == *bench);
        self.its_runs.update(|runs| runs + u32::from(is_bad && job.id.purpose == Purpose::Own));
        let (share, broken_rate) = self.breakage.get();
        let is_broken =
            (Digest::of(&job.case.name).and(&job.commit).0 as f64) < share * u64::MAX as f64;
        let rate = if is_bad { BAD_RATE } else { self.usual_rate }.max(if is_broken {
            broken_rate
        } else {
            0.0
        });
        let outcome =
            if self.rng.borrow_mut().random_bool(rate) { Outcome::Fail } else { Outcome::Pass };
        Run { outcome, duration_s: job.case.duration_s, bug: None }
    }
}

/// Runs `trials` builds of `runs` runs a bench, each after `prepare`. `figures` hears which benches were drained.
fn fleet_life(
    seed: u64,
    usual_rate: f64,
    trials: u64,
    runs: usize,
    prepare: impl Fn(&Lab, u64),
    figures: impl Fn(&Lab, &[String]) -> Vec<f64>,
) -> Result<Vec<Vec<f64>>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let case = |number| Case {
        name: format!("t{number}"),
        duration_s: rng.random_range(20.0..=100.0),
        ..Case::default()
    };
    let suite: Vec<Case> = (0..BENCHES * RUNS_A_NIGHT).map(case).collect();
    let benches = (0..BENCHES).map(|number| Bench::named(format!("hil-{number}"))).collect();
    let lab = Lab {
        benches,
        usual_rate,
        breakage: Cell::default(),
        bad_bench: Cell::new(None),
        its_runs: Cell::new(0),
        rng: rng.into(),
    };
    let (mut simulator, mut alerts, mut results) = (scheduler_alone(), Cursor::new(), Vec::new());
    let mut fleet = Fleet::new(&lab, &mut simulator, false)?;
    for night in 0..=trials {
        let (name, at, runs) = (
            night.to_string(),
            Time::default() + DAY * night as u32,
            if night == 0 { RUNS_A_NIGHT } else { runs },
        );
        let suite = Some(suite[..BENCHES * runs].to_vec());
        night.checked_sub(1).inspect(|&trial| prepare(&lab, trial));
        fleet.work_on(
            &[Build {
                project: "lab".into(),
                build: name.clone(),
                commit: name,
                at: Some(at),
                suite,
                ..Build::default()
            }],
            &|| {},
        )?;
        let news: Vec<Alert> = fleet.client.read_events(Topic::Alerts, &mut alerts)?;
        let drained: Vec<String> = news
            .into_iter()
            .filter(|it| it.kind == AlertKind::BenchDrained)
            .filter_map(|it| it.bench)
            .collect();
        results.extend((night > 0).then(|| figures(&lab, &drained)));
        for bench in drained {
            let command =
                Command::EditBench { bench, action: BenchAction::Restore, reason: String::new() };
            fleet.client.publish(Topic::Commands, None, &to_json(&command))?;
        }
    }
    Ok(results)
}

fn over_fleets(
    seed: u64,
    trials: u64,
    progress: &Progress,
    life: impl Fn(u64, u64) -> Result<Vec<Vec<f64>>> + Sync,
) -> Result<Vec<f64>> {
    let fleets = (0..trials.div_ceil(TRIALS_A_FLEET)).into_par_iter().map(|number| {
        progress.tick();
        life(
            Digest(seed).and_number(number).0,
            TRIALS_A_FLEET.min(trials - number * TRIALS_A_FLEET),
        )
    });
    Ok(means(&fleets.collect::<Result<Vec<_>>>()?.concat()))
}

pub fn run(seed: u64, trials: u64) -> Result<Vec<Table>> {
    let progress = Progress::of_count("fleets");
    let bad = [0.01, 0.05].into_iter().map(|usual_rate| {
        let spoil = |lab: &Lab, trial: u64| {
            (lab.bad_bench.set(Some(trial as usize % BENCHES)), lab.its_runs.set(0)).0
        };
        let within = |lab: &Lab, drained: &[String]| {
            let is_drained =
                lab.bad_bench.get().is_some_and(|bad| drained.contains(&lab.benches[bad].name));
            [15, 30, 60].map(|runs| f64::from(is_drained && lab.its_runs.get() <= runs)).into()
        };
        let figures = over_fleets(seed, trials, &progress, |seed, trials| {
            fleet_life(seed, usual_rate, trials, RUNS_A_TRIAL, spoil, within)
        })?;
        Ok((format!("{}%", usual_rate * 100.0), figures))
    });
    let bad = bad.collect::<Result<_>>()?;

    let nights = trials.div_ceil(4);
    let scenes: [(&str, f64, Breakage); 5] = [
        ("1% of runs fail", 0.01, (0.0, 0.0)),
        ("5% of runs fail", 0.05, (0.0, 0.0)),
        ("1%, and every other commit breaks 30% of the tests", 0.01, (0.3, 1.0)),
        ("1%, and every other commit makes 20% of the tests fail half the time", 0.01, (0.2, 0.5)),
        ("1%, and every other commit makes every test fail 10% of the time", 0.01, (1.0, 0.1)),
    ];
    let good = scenes.into_iter().map(|(name, usual_rate, breakage)| {
        let commit = |lab: &Lab, night: u64| {
            lab.breakage.set(if night.is_multiple_of(2) { breakage } else { (0.0, 0.0) })
        };
        let share = |_: &Lab, drained: &[String]| vec![drained.len() as f64 / BENCHES as f64];
        let figures = over_fleets(seed, nights, &progress, |seed, nights| {
            fleet_life(seed, usual_rate, nights, RUNS_A_NIGHT, commit, share)
        })?;
        Ok((name.to_owned(), figures))
    });
    Ok(vec![
        Table {
            title: format!(
                "One of {BENCHES} benches starts to fail 30% of its runs: the share of {trials} trials in which it is drained"
            ),
            columns: vec!["others fail", "within 15 runs", "within 30", "within 60"],
            rows: bad,
        },
        Table {
            title: format!(
                "{BENCHES} good benches, {RUNS_A_NIGHT} runs each a night, over {nights} nights"
            ),
            columns: vec!["nights", "share drained a night"],
            rows: good.collect::<Result<_>>()?,
        },
    ])
}
