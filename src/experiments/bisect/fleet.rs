//! Searches that the services start by themselves, on benches whose flash costs five runs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use anyhow::Result;
use greenflag_events::{
    Assignment, Bench, Build, Case, Command, Commit, Culprit, Digest, Outcome, Policy, Purpose,
    TestResult, Time, Topic, to_json,
};
use greenflag_reports::Attempt;
use greenflag_runtime::{Client, ClientExt, Cursor, Faults, Simulator};
use greenflag_sim::{Fleet, Ground, Run};
use greenflag_upload::Publisher;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{BROKEN, BY_RATE, COMMITS, HEALTHY};
use crate::experiments::{Table, means};

const TESTS: usize = 10;
const RUNS_OF_HISTORY: usize = 30;
const FLAKE: &str = "gateway: ERROR no acknowledgement on can0";
const RUN_S: f64 = 60.0;
const FLASH_RUNS: f64 = 5.0;

struct Lab {
    benches: Vec<Bench>,
    commits: Vec<Commit>,
    culprit: usize,
    broken: f64,
    rng: RefCell<ChaCha8Rng>,
    flashed: RefCell<BTreeMap<String, usize>>,
    /// In runs. A run that is called off counts in full.
    spent: Cell<f64>,
}

impl Ground for Lab {
    fn benches(&self) -> &[Bench] {
        &self.benches
    }

    fn commits(&self) -> &[Commit] {
        &self.commits
    }

    fn run(&self, Assignment { job, bench, .. }: &Assignment) -> Run {
        let (commit, mut rng) = (job.commit.parse().unwrap_or(0), self.rng.borrow_mut());
        let is_flashed = self.flashed.borrow_mut().insert(bench.clone(), commit) == Some(commit);
        if job.id.purpose == Purpose::Search {
            self.spent.update(|spent| spent + if is_flashed { 1.0 } else { 1.0 + FLASH_RUNS });
        }
        let bug = match commit >= self.culprit && !rng.random_bool(self.broken / HEALTHY) {
            true => Some(("bug", "KeyError: 'spare' in select_slot".to_owned())),
            false => (!rng.random_bool(HEALTHY)).then(|| ("flake", FLAKE.to_owned())),
        };
        Run {
            outcome: if bug.is_some() { Outcome::Fail } else { Outcome::Pass },
            duration_s: RUN_S,
            bug,
        }
    }
}

/// Whether it was right, and its bench time. `None` if the night showed no regression to search for.
fn trial(seed: u64, broken: f64, benches: usize, is_wald: bool) -> Result<Option<Vec<f64>>> {
    let (mut rng, project) = (ChaCha8Rng::seed_from_u64(seed), "lab".to_owned());
    let commit = |number: usize| {
        let parents = Vec::from_iter(number.checked_sub(1).map(|parent| parent.to_string()));
        Commit {
            project: project.clone(),
            commit: number.to_string(),
            parents,
            author: None,
            subject: None,
            at: None,
        }
    };
    let mut simulator = Simulator::new(crate::services, 0, Faults::default());
    let policy = Policy {
        wald_pass_rates: is_wald.then_some([HEALTHY, broken]),
        bar: 0.0,
        ..Policy::default()
    };
    simulator.publish(
        Topic::Commands,
        None,
        &to_json(&Command::SetPolicy {
            project: project.clone(),
            version: None,
            policy,
            waivers: Vec::new(),
        }),
    )?;
    let suite: Vec<Case> = (0..TESTS)
        .map(|number| Case { name: format!("t{number}"), duration_s: RUN_S, ..Case::default() })
        .collect();
    let build = |name: &str, commit: usize| Build {
        project: project.clone(),
        build: name.into(),
        commit: commit.to_string(),
        at: Some(Time::from_unix_ms(commit as i64)),
        ..Build::default()
    };
    let mut publisher = Publisher::new(&mut simulator);
    for number in 0..TESTS * RUNS_OF_HISTORY {
        let (id, test) = (number.to_string(), &suite[number % TESTS].name);
        let outcome = if rng.random_bool(HEALTHY) { Outcome::Pass } else { Outcome::Fail };
        let attempt =
            Attempt { outcome, message: String::new(), log: FLAKE.into(), duration_s: None };
        publisher
            .attempt(TestResult::new(id.into(), &project, "history", test, outcome), &attempt)?;
    }
    publisher.flush()?;
    simulator.publish(
        Topic::Builds,
        None,
        &to_json(&Build { results: Some((TESTS * RUNS_OF_HISTORY) as u64), ..build("history", 0) }),
    )?;
    let lab = Lab {
        benches: (0..benches)
            .map(|number| Bench { flash_s: FLASH_RUNS * RUN_S, ..Bench::named(number.to_string()) })
            .collect(),
        commits: (0..=COMMITS).map(commit).collect(),
        culprit: rng.random_range(1..=COMMITS),
        broken,
        rng: rng.into(),
        flashed: RefCell::default(),
        spent: Cell::default(),
    };
    Fleet::new(&lab, &mut simulator, false)?
        .work_on(&[Build { suite: Some(suite), ..build("tonight", COMMITS) }], &|| {})?;
    let events: Vec<Culprit> = simulator.read_events(Topic::Culprits, &mut Cursor::new())?;
    let ends: BTreeMap<Digest, Option<String>> =
        events.into_iter().map(|it| (it.search, it.report.commit)).collect();
    let blamed: Vec<&String> = ends.values().flatten().collect();
    let is_right =
        !blamed.is_empty() && blamed.iter().all(|commit| **commit == lab.culprit.to_string());
    Ok((!ends.is_empty()).then(|| vec![is_right.into(), lab.spent.get()]))
}

pub fn table(seed: u64, trials: u64) -> Result<Table> {
    let row = |name: &str, benches, is_wald, trials: u64| {
        let cell = |broken: f64| {
            let played = (0..trials)
                .into_par_iter()
                .map(|number| trial(Digest(seed).and_number(number).0, broken, benches, is_wald));
            Ok(means(&played.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?))
        };
        anyhow::Ok((
            name.to_owned(),
            BROKEN.into_iter().map(cell).collect::<Result<Vec<_>>>()?.concat(),
        ))
    };
    let (wald, own) =
        (row("Wald, given the true rates", 1, true, trials)?, row("greenflag", 1, false, trials)?);
    let ratios = (
        "greenflag over Wald".to_owned(),
        own.1.iter().zip(&wald.1).map(|(own, wald)| own / wald).collect(),
    );
    let few = trials.div_ceil(10);
    let (wide_wald, wide) = (
        format!("Wald, three benches ({few} trials)"),
        format!("greenflag, three benches ({few} trials)"),
    );
    Ok(Table {
        title: format!(
            "Through the services, with bench time counted in runs and {FLASH_RUNS} for a flash. The bug breaks {TESTS} tests, each with {RUNS_OF_HISTORY} runs of history"
        ),
        columns: BY_RATE.map(|column| if column == "runs" { "time" } else { column }).into(),
        rows: vec![wald, own, ratios, row(&wide_wald, 3, true, few)?, row(&wide, 3, false, few)?],
    })
}
