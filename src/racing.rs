//! A race's rules as flags, and a race of commands on this machine.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use greenflag_events::{
    Allocation, Outcome, Pairs, RaceOutcome, RaceRules, Standings, Stopping, TakeState, find_pairs,
};
use greenflag_process::{Command, Ending};
use greenflag_race::{Played, Race};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use strum::VariantNames;
use tokio::task::JoinSet;

use crate::rates::{parse_rate, parse_share};
use crate::render::{self, Progress};

const SKIP_CODE: i32 = 77;
const NOT_EXECUTABLE_CODE: i32 = 126;
const NOT_FOUND_CODE: i32 = 127;

#[derive(clap::Args)]
pub struct Rules {
    /// The pass rate that a take must beat, in place of a baseline that runs
    #[arg(long, env = "GREENFLAG_BASELINE_RATE", value_name = "RATE", value_parser = parse_share)]
    baseline_rate: Option<f64>,

    /// The share of the baseline's failures that a take should remove
    #[arg(long, env = "GREENFLAG_MIN_IMPROVEMENT", value_name = "SHARE", default_value = "50%", value_parser = parse_rate)]
    min_improvement: f64,

    /// Race for this much normalised Elo. Each run plays pairs of games, and prints how many scored 0, 1/4, 1/2, 3/4 and 1
    #[arg(long, env = "GREENFLAG_ELO")]
    elo: Option<f64>,

    /// Which take runs next
    #[arg(long, env = "GREENFLAG_ALLOCATION", default_value = "optimistic")]
    #[arg(value_parser = PossibleValuesParser::new(Allocation::VARIANTS).try_map(|name| name.parse::<Allocation>()))]
    allocation: Allocation,

    /// Stop at the first take that passes, once none could beat it, or when all are decided
    #[arg(long, env = "GREENFLAG_STOPPING", default_value = "first")]
    #[arg(value_parser = PossibleValuesParser::new(Stopping::VARIANTS).try_map(|name| name.parse::<Stopping>()))]
    stopping: Stopping,

    /// The chance of a winner when no take is better than the baseline
    #[arg(long, env = "GREENFLAG_FALSE_WINNER_RATE", value_name = "RATE", default_value = "5%", value_parser = parse_rate)]
    false_winner_rate: f64,

    /// The budget, which the baseline's runs count against too
    #[arg(long, env = "GREENFLAG_MAX_RUNS", default_value_t = RaceRules::default().max_runs, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    max_runs: u64,
}

impl Rules {
    pub fn with_reserve(&self, reserve: f64) -> RaceRules {
        let &Self {
            baseline_rate,
            min_improvement,
            elo,
            allocation,
            stopping,
            false_winner_rate,
            max_runs,
        } = self;
        RaceRules {
            baseline_rate,
            min_improvement,
            elo,
            allocation,
            stopping,
            false_winner_rate,
            reserve,
            max_runs,
        }
    }
}

pub fn parse_take(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once('=').filter(|(name, what)| !name.is_empty() && !what.trim().is_empty());
    parts
        .map(|(name, what)| (name.to_owned(), what.to_owned()))
        .ok_or("give a name, an equals sign, and what to run")
}

pub struct LocalRace<'a> {
    pub rules: &'a RaceRules,
    /// Names and lines for sh.
    pub takes: &'a [(String, String)],
    pub baseline: Option<&'a str>,
    pub jobs: usize,
    pub timeout: Option<std::time::Duration>,
}

/// By take, or `None` for the baseline, and by run.
type Results = BTreeMap<(Option<usize>, u64), (Outcome, Option<Pairs>)>;

fn played(results: &Results, entrant: Option<usize>, run: u64) -> Option<Played<'static>> {
    results.get(&(entrant, run)).map(|&(outcome, pairs)| Played { bench: "", outcome, pairs })
}

impl LocalRace<'_> {
    /// Also returns whether it was interrupted.
    pub fn run(&self) -> Result<(Standings, bool)> {
        let names: Vec<&str> = self.takes.iter().map(|(name, _)| name.as_str()).collect();
        let (mut race, mut results, progress) =
            (Race::new(self.rules, names.len(), 0), Results::new(), Progress::of_status());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let is_interrupted = runtime.block_on(async {
            let mut interruption = std::pin::pin!(greenflag_process::interruption()?);
            let (mut running, mut started, mut rng) = (JoinSet::new(), BTreeMap::<Option<usize>, u64>::new(), ChaCha8Rng::seed_from_u64(0));
            while !race.is_over() {
                while running.len() < self.jobs && started.values().sum::<u64>() < self.rules.max_runs {
                    let lags = self.baseline.is_some() && started.values().max() > started.get(&None);
                    let Some(entrant) = lags.then_some(None).or_else(|| race.next(|| rng.random()).map(Some)) else { break };
                    let (name, line) = entrant.map_or(("baseline", self.baseline.unwrap_or_default()), |take| (names[take], &self.takes[take].1));
                    let count = started.entry(entrant).or_default();
                    let (run, timeout, mut shell) = (std::mem::replace(count, *count + 1), self.timeout, Command::new("sh"));
                    shell.args(["-c", line]).env("GREENFLAG_TAKE", name).env("GREENFLAG_TRIAL", (run + 1).to_string());
                    entrant.inspect(|&take| race.takes[take].in_flight += 1);
                    running.spawn(async move { (entrant, run, greenflag_process::run(shell, timeout).await) });
                }
                let (entrant, run, finished) = tokio::select! {
                    biased;
                    () = &mut interruption => return Ok(true),
                    ended = running.join_next() => match ended { Some(ended) => ended?, None => break },
                };
                let outcome = match finished.ending {
                    Ending::Exited(0) => Outcome::Pass,
                    Ending::Exited(SKIP_CODE) => Outcome::Skip,
                    // A mistyped baseline would make a winner of anything.
                    Ending::Exited(NOT_EXECUTABLE_CODE | NOT_FOUND_CODE) | Ending::Error(_) => {
                        bail!("{} cannot be run, with {}: {}", entrant.map_or("the baseline", |take| names[take]), finished.ending, finished.stderr.trim())
                    }
                    _ => Outcome::Fail,
                };
                results.insert((entrant, run), (outcome, find_pairs(&finished.stdout).filter(|_| outcome == Outcome::Pass)));
                for (index, take) in race.takes.iter_mut().enumerate().filter(|(_, take)| take.state == TakeState::Running) {
                    take.read(race.goal, |run| played(&results, Some(index), run), |run| played(&results, None, run));
                    take.in_flight = started.get(&Some(index)).map_or(0, |started| started - take.observations);
                }
                progress.say(|| render::standings(&race.standings(&names, results.len() as u64, false), self.rules));
            }
            Ok(false)
        })?;
        Ok((race.standings(&names, results.len() as u64, true), is_interrupted))
    }
}

pub fn exit_code(outcome: RaceOutcome) -> u8 {
    match outcome {
        RaceOutcome::Winner => 0,
        RaceOutcome::NoWinner => 1,
        RaceOutcome::Running | RaceOutcome::Undecided => 2,
    }
}
