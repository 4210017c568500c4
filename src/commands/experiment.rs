use std::process::ExitCode;

use anyhow::Result;

use crate::{experiments, render};

#[derive(clap::Args)]
pub struct Args {
    section: Section,

    /// The same seed gives the same figures, timings aside
    #[arg(long, env = "GREENFLAG_SEED", default_value_t = 1)]
    seed: u64,

    /// How many nights or trials each figure is from [default: as in the docs]
    #[arg(long, env = "GREENFLAG_TRIALS", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    trials: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Section {
    /// What masking, triangle support and LSH each do for grouping
    Triage,
    /// How many healthy builds and regressions ship, and what repeated looks cost
    Gate,
    /// The planner's policies, and the live scheduler against hindsight
    Schedule,
    /// How fast a bad bench is drained, and how seldom a good one
    Benches,
    /// How often, and in how many runs, each search finds the culprit
    Bisect,
    /// What each way to race takes costs, and how often it picks the best
    Race,
    /// Whether crashes, repeats and reordering change any verdict
    Faults,
    /// Memory, disk and restore time over a year of nights
    Year,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let Self { section, seed, trials } = self;
        let tables = match section {
            Section::Triage => render::Progress::of_bytes("")
                .wait_for("measuring", || experiments::triage::run(seed)),
            Section::Schedule => render::Progress::of_bytes("").wait_for("measuring", || {
                experiments::schedule::run(seed, trials.unwrap_or(experiments::schedule::TRIALS))
            })?,
            Section::Bisect => render::Progress::of_bytes("").wait_for("measuring", || {
                experiments::bisect::run(seed, trials.unwrap_or(experiments::bisect::TRIALS))
            })?,
            Section::Race => render::Progress::of_bytes("").wait_for("measuring", || {
                experiments::race::run(seed, trials.unwrap_or(experiments::race::RACES))
            }),
            Section::Faults => {
                experiments::faults::run(seed, trials.unwrap_or(experiments::faults::SEEDS))?
            }
            Section::Year => experiments::year::run(trials.unwrap_or(experiments::year::NIGHTS))?,
            Section::Benches => {
                experiments::benches::run(seed, trials.unwrap_or(experiments::benches::TRIALS))?
            }
            Section::Gate => {
                experiments::gate::run(seed, trials.unwrap_or(experiments::gate::NIGHTS))?
            }
        };
        render::print(json, &tables, || {
            tables.iter().map(render::table).collect::<Vec<_>>().join("\n\n")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
