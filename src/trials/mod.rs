//! Runs a command again and again: the work of `run` and `certify`.

mod launch;
mod record;
mod summary;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use greenflag_stats::{Boundary, Method, Runs};
use tokio::task::JoinSet;

pub use summary::{Certificate, Summary};

use crate::rates::parse_confidence;
use crate::render::{self, Progress};
use crate::{exit, exit::Usage};
use launch::{Launcher, Trial};
use summary::Tally;

const MOST_JOBS: usize = 256;

#[derive(clap::Args)]
pub struct Trials {
    /// How many trials run at once, or "auto" for one a core
    #[arg(short, long, env = "GREENFLAG_JOBS", default_value = "1", value_parser = parse_jobs)]
    jobs: usize,

    /// Of the interval and the verdict, in percent or as a fraction
    #[arg(long, env = "GREENFLAG_CONFIDENCE", default_value = "95", value_parser = parse_confidence)]
    confidence: f64,

    /// How the interval is worked out
    #[arg(long, env = "GREENFLAG_METHOD", default_value = "wilson")]
    method: MethodName,

    /// Print one line, and no progress
    #[arg(short, long, env = "GREENFLAG_QUIET")]
    quiet: bool,

    #[command(flatten)]
    launch: launch::Options,

    #[command(flatten)]
    recording: record::Options,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MethodName {
    Wilson,
    ClopperPearson,
}

impl From<MethodName> for Method {
    fn from(name: MethodName) -> Self {
        match name {
            MethodName::Wilson => Method::Wilson,
            MethodName::ClopperPearson => Method::ClopperPearson,
        }
    }
}

pub fn parse_jobs(text: &str) -> Result<usize, String> {
    let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_JOBS);
    let jobs = if text.eq_ignore_ascii_case("auto") { Some(cores()) } else { text.parse().ok() };
    jobs.filter(|jobs| (1..=MOST_JOBS).contains(jobs))
        .ok_or(format!("give 1 to {MOST_JOBS}, or auto"))
}

impl Trials {
    /// For failure rates up to `max_rate`.
    pub fn boundary(&self, max_rate: f64) -> Boundary {
        Boundary::new(1.0 - max_rate, self.confidence, self.method.into())
    }

    /// Runs `most` trials, or until the counts so far are `enough`. Trials count in the order they
    /// started: in the order they ended, quick passes would outrun slow failures.
    pub fn run(
        &self,
        most: u64,
        target_rate: f64,
        enough: impl Fn(Runs) -> bool,
    ) -> Result<Summary> {
        if self.jobs > 1 && self.launch.shares_a_report() {
            let advice = "put {trial} in --report and in the command, where it stands for the trial's number";
            return Err(Usage(format!(
                "with -j, trials would overwrite each other's report: {advice}"
            ))
            .into());
        }
        let launcher = Arc::new(Launcher::new(&self.launch)?);
        let mut recorder = self.recording.start(self.launch.command_line())?;
        let (mut tally, progress) = (Tally::default(), Progress::of_trials(most, self.quiet));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let is_interrupted = runtime.block_on(async {
            let mut interruption = std::pin::pin!(greenflag_process::interruption()?);
            let (mut running, mut started) = (JoinSet::<Trial>::new(), 0);
            let mut early: BTreeMap<u64, Trial> = BTreeMap::new();
            loop {
                while running.len() < self.jobs && started < most {
                    started += 1;
                    running.spawn(launcher.clone().trial(started));
                }
                let trial = tokio::select! {
                    () = &mut interruption => return anyhow::Ok(true),
                    ended = running.join_next() => match ended {
                        Some(trial) => trial?,
                        None => return Ok(false),
                    },
                };
                early.insert(trial.number, trial);
                while let Some(trial) = early.remove(&(tally.runs.total() + 1)) {
                    recorder.iter_mut().try_for_each(|recorder| recorder.add(&trial))?;
                    tally.add(trial);
                    progress.count_trial(tally.runs.failures);
                    if enough(tally.runs) {
                        return Ok(false);
                    }
                }
            }
        })?;
        // This kills the trials that are still running.
        drop((runtime, progress));
        if recorder.take_if(|_| tally.unexplained > 0).is_some() {
            eprintln!(
                "warning: nothing was recorded, since trials that failed without naming a test would go uncounted"
            );
        }
        let recorded_as = recorder.map(record::Recorder::finish).transpose()?;
        let boundary = self.boundary(target_rate);
        Ok(Summary {
            is_interrupted,
            recorded_as,
            ..tally.summary(self.method, self.confidence, target_rate, &boundary)
        })
    }

    pub fn print(&self, summary: &Summary, json: bool) -> Result<ExitCode> {
        render::print(json, summary, || render::trials(summary, self.quiet))?;
        Ok(match summary.verdict {
            _ if summary.is_interrupted => ExitCode::from(exit::INTERRUPTED),
            None | Some(Certificate::Certified) => ExitCode::SUCCESS,
            Some(Certificate::Flaky) => ExitCode::from(1),
            Some(Certificate::Inconclusive) => ExitCode::from(2),
        })
    }
}
