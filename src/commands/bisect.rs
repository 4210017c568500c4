use std::process::ExitCode;

use anyhow::{Result, bail};
use greenflag_events::SearchOutcome;
use greenflag_search::{CHANCE_OF_NONE, CONFIDENCE, Hints, Rates, Search, Strategy};

use crate::bisect::{self, Bisection, Test};
use crate::exit::{self, Usage};
use crate::rates::{parse_confidence, parse_share};
use crate::trials::parse_jobs;
use crate::{git, render};

#[derive(clap::Args)]
#[command(
    after_help = "It runs in worktrees of its own. After Ctrl-C, the same command goes on where it stopped."
)]
pub struct Args {
    /// A commit on which the test works
    #[arg(long, env = "GREENFLAG_GOOD", value_name = "REV")]
    good: String,

    /// A later commit on which it is broken
    #[arg(long, env = "GREENFLAG_BAD", value_name = "REV", default_value = "HEAD")]
    bad: String,

    /// How often the test passes before the culprit [default: learnt]
    #[arg(long, env = "GREENFLAG_GOOD_PASS_RATE", value_name = "RATE", value_parser = parse_share)]
    good_pass_rate: Option<f64>,

    /// How often it passes from the culprit on [default: learnt]
    #[arg(long, env = "GREENFLAG_BAD_PASS_RATE", value_name = "RATE", value_parser = parse_share)]
    bad_pass_rate: Option<f64>,

    /// How the next commit is chosen
    #[arg(long, env = "GREENFLAG_STRATEGY", default_value = "information")]
    strategy: StrategyName,

    /// Stop once a commit is this likely to be the culprit [default: 97.5, or 99 with both rates]
    #[arg(long, env = "GREENFLAG_CONFIDENCE", value_parser = parse_confidence)]
    confidence: Option<f64>,

    /// Give up after this many runs
    #[arg(long, env = "GREENFLAG_MAX_RUNS", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    max_runs: u64,

    /// How many runs go at once, or "auto" for one a core. Runs of one commit share its worktree
    #[arg(short, long, env = "GREENFLAG_JOBS", default_value = "1", value_parser = parse_jobs)]
    jobs: usize,

    /// Drop the runs of an earlier, unfinished search
    #[arg(long, env = "GREENFLAG_RESTART")]
    restart: bool,

    #[command(flatten)]
    test: Test,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StrategyName {
    /// Run the commit that tells the most for its time
    Information,
    /// Halve the range, with Wald's test at each midpoint. The rates default to 0.9 and 0.5
    Wald,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let Self { good_pass_rate: good, bad_pass_rate: bad, .. } = self;
        let (strategy, good, bad) = match self.strategy {
            StrategyName::Information => (Strategy::Information, good, bad),
            StrategyName::Wald => (
                Strategy::wald(good.unwrap_or(0.9), bad.unwrap_or(0.5)),
                good.or(Some(0.9)),
                bad.or(Some(0.5)),
            ),
        };
        if good.unwrap_or(1.0) < bad.unwrap_or(0.0) + 0.002 {
            bail!(Usage("the good pass rate must be above the bad one".into()));
        }
        let search = Search {
            range: bisect::range(&git::resolve(&self.good)?, &git::resolve(&self.bad)?)?,
            rates: Rates::new(good, bad, Hints::default()),
            strategy,
            confidence: self.confidence.unwrap_or(if good.and(bad).is_some() {
                0.99
            } else {
                CONFIDENCE
            }),
            chance_of_none: CHANCE_OF_NONE,
        };
        let found = Bisection {
            search,
            test: self.test,
            jobs: self.jobs,
            max_runs: self.max_runs,
            is_fresh: self.restart,
        }
        .run()?;
        render::print(json, &found, || render::search(&found))?;
        Ok(ExitCode::from(match found.report.outcome {
            _ if found.interrupted => exit::INTERRUPTED,
            SearchOutcome::Culprit => 0,
            SearchOutcome::None => 1,
            _ => 2,
        }))
    }
}
