//! One thin file for each command.

mod accept;
mod agent;
mod backup;
mod bench;
mod bisect;
mod certify;
mod cluster;
mod commits;
mod dead_letters;
mod demo;
mod experiment;
mod flaky;
mod gate;
mod ingest;
mod plan;
mod policy;
mod publish;
mod quarantine;
mod race;
mod races;
mod reset_state;
mod run;
mod serve;
mod submit;
mod tail;
mod triage;
mod up;
mod verdict;
mod waive;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use greenflag_events::Topic;

#[derive(Subcommand)]
pub enum Command {
    /// Run a simulated fleet through the real services, and tell the night's story
    Demo(demo::Args),
    /// Read test reports, end the build, and print its verdict. Exits 0 ship, 1 block, 2 pending
    Gate(gate::Args),
    /// Read test reports into a build
    Ingest(ingest::Args),
    /// Print a build's latest verdict. Exits 0 ship, 1 block, 2 pending
    Verdict(verdict::Args),
    /// Check or apply a project's policy and waivers
    Policy(policy::Args),
    /// Write waivers for a build's failures into a file, for review
    Waive(waive::Args),
    /// Accept that a build's lost tests are gone on purpose, and measure later builds against it
    Accept(accept::Args),
    /// Rank a project's tests by flake rate
    Flaky(flaky::Args),
    /// List the tests in quarantine, or add or remove one
    Quarantine(quarantine::Args),
    /// Run any command many times, and measure how often it fails
    Run(run::Args),
    /// Run any command until its failure rate is shown to be below a limit. Exits 0 certified, 1 flaky, 2 inconclusive
    Certify(certify::Args),
    /// Find the commit that broke a test, even a flaky one. Exits 0 culprit, 1 none, 2 undecided
    Bisect(bisect::Args),
    /// Send a range of the git history, which searches and ancestry need
    Commits(commits::Args),
    /// Find which of several commands beats a baseline. Exits 0 winner, 1 no winner, 2 undecided
    Race(race::Args),
    /// Start, change or show races of commits on the benches
    Races(races::Args),
    /// Plan a suite onto a fleet, and say which bench to buy next. Exits 1 if a case is unschedulable
    Plan(plan::Args),
    /// Declare a build whose suite the benches are to run. With --wait, exits as `verdict` does
    Submit(submit::Args),
    /// Work for the scheduler on one bench
    Agent(agent::Args),
    /// List the benches, or drain, restore or forget one
    Bench(bench::Args),
    /// Group failure logs by their cause. Stores nothing
    Triage(triage::Args),
    /// List a project's clusters, or merge, split, rename, mute or link one
    Cluster(cluster::Args),
    /// Send a file of JSON Lines to an input topic
    Publish(publish::Args),
    /// Print a topic as JSON Lines
    Tail(tail::Args),
    /// List, export or replay the records that were refused
    DeadLetters(dead_letters::Args),
    /// Copy the SQLite database to a new file, even while it is in use
    Backup(backup::Args),
    /// Check a backup, and make it the database of a folder that has none
    Restore(backup::Args),
    /// Let the services start again after their state was lost
    ResetState(reset_state::Args),
    /// Run every service in one process, on SQLite
    Up(up::Args),
    /// Run services on Apache Kafka
    Serve(serve::Args),
    /// Print the seeded measurements that the docs quote
    Experiment(experiment::Args),
}

impl Command {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        match self {
            Command::Demo(args) => args.run(json),
            Command::Gate(args) => args.run(json),
            Command::Ingest(args) => args.run(json),
            Command::Verdict(args) => args.run(json),
            Command::Policy(args) => args.run(json),
            Command::Waive(args) => args.run(json),
            Command::Accept(args) => args.run(json),
            Command::Flaky(args) => args.run(json),
            Command::Quarantine(args) => args.run(json),
            Command::Run(args) => args.run(json),
            Command::Certify(args) => args.run(json),
            Command::Bisect(args) => args.run(json),
            Command::Commits(args) => args.run(json),
            Command::Race(args) => args.run(json),
            Command::Races(args) => args.run(json),
            Command::Plan(args) => args.run(json),
            Command::Submit(args) => args.run(json),
            Command::Agent(args) => args.run(json),
            Command::Bench(args) => args.run(json),
            Command::Triage(args) => args.run(json),
            Command::Cluster(args) => args.run(json),
            Command::Experiment(args) => args.run(json),
            Command::Publish(args) => args.run(json),
            Command::Tail(args) => args.run(),
            Command::DeadLetters(args) => args.run(json),
            Command::Backup(args) => args.back_up(json),
            Command::Restore(args) => args.restore(json),
            Command::ResetState(args) => args.run(json),
            Command::Up(args) => args.run(json),
            Command::Serve(args) => args.run(json),
        }
    }
}

fn one_of(topics: &[Topic]) -> impl TypedValueParser<Value = Topic> + use<> {
    PossibleValuesParser::new(topics.iter().map(|topic| topic.name()))
        .try_map(|name| name.parse::<Topic>())
}
