//! The `greenflag` command line, and the one place that names every service.

mod backend;
mod bisect;
mod commands;
mod config;
mod daemon;
mod exit;
mod experiments;
mod git;
mod identity;
mod json_lines;
mod operator;
mod planning;
mod racing;
mod rates;
mod render;
mod triage;
mod trials;
mod upload;
mod waiver_file;

use std::process::ExitCode;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, CommandFactory, FromArgMatches, Parser};
use greenflag_machine::{Service, ServiceName};

/// Test infrastructure for fleets of hardware-in-the-loop benches
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes 0, 1 and 2 are answers. A usage error exits 3, and any other error 4."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    /// Print JSON, for programs
    #[arg(long, global = true, env = "GREENFLAG_JSON")]
    json: bool,
}

pub fn run() -> ExitCode {
    match lenient_with_variables(Cli::command())
        .try_get_matches()
        .and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(Cli { command, json }) => command.run(json).unwrap_or_else(|error| exit::fail(&error)),
        Err(error) => exit::after_parsing(&error),
    }
}

/// CI systems set variables to "1", and to "" where they mean none.
fn lenient_with_variables(command: clap::Command) -> clap::Command {
    command.mut_subcommands(lenient_with_variables).mut_args(|flag| {
        let is_empty =
            flag.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
        let flag = if is_empty { flag.env(None) } else { flag };
        if matches!(flag.get_action(), ArgAction::SetTrue) {
            flag.value_parser(BoolishValueParser::new())
        } else {
            flag
        }
    })
}

pub fn services(name: ServiceName) -> Box<dyn Service> {
    match name {
        ServiceName::Intake => Box::new(greenflag_intake::Intake),
        ServiceName::Clusterer => Box::<greenflag_clusterer::Clusterer>::default(),
        ServiceName::Gate => Box::<greenflag_gate::Gate>::default(),
        ServiceName::Bisector => Box::<greenflag_bisector::Bisector>::default(),
        ServiceName::Racer => Box::<greenflag_racer::Racer>::default(),
        ServiceName::Notifier => Box::<greenflag_notifier::Notifier>::default(),
        ServiceName::Scheduler => Box::<greenflag_scheduler::Scheduler>::default(),
    }
}
