//! Searches the git repository around the working folder for a culprit.

mod journal;
mod probe;
mod trees;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use greenflag_events::text::{counted, short_commit};
use greenflag_events::{Digest, SearchReport};
use greenflag_search::{Answer, Evidence, Range, Search, Seat, Step};
use greenflag_stats::Runs;
use journal::Journal;
use probe::Sign;
pub use probe::Test;
use rustc_hash::FxHashMap;
use serde::Serialize;
use trees::Trees;

use crate::exit::Usage;
use crate::git;
use crate::render::Progress;

pub struct Bisection {
    pub search: Search,
    pub test: Test,
    pub jobs: usize,
    pub max_runs: u64,
    pub is_fresh: bool,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub report: SearchReport,
    /// The good end, which is older than the one given if that was broken.
    pub good: String,
    pub is_widened: bool,
    /// The culprit's.
    pub author: Option<String>,
    pub subject: Option<String>,
    pub interrupted: bool,
    /// What the last run that did not pass printed.
    #[serde(skip)]
    pub last_trouble: Option<String>,
}

pub fn range(good: &str, bad: &str) -> Result<Range> {
    let suspects = git::between(good, bad)?;
    if good == bad {
        bail!(Usage("--good and --bad are the same commit".into()));
    }
    if !suspects.values().flatten().any(|parent| parent == good) {
        let [good, bad] = [good, bad].map(short_commit);
        bail!(Usage(format!(
            "--good {good} is not an ancestor of --bad {bad}: swap them, or start from their `git merge-base`"
        )));
    }
    Ok(Range::new(good, bad, &suspects))
}

fn numbers(range: &Range) -> FxHashMap<String, usize> {
    range.names().iter().cloned().zip(0..).collect()
}

fn evidence(journal: &Journal, numbers: &FxHashMap<String, usize>) -> Evidence {
    let mut evidence = Evidence::default();
    for (&commit, sign) in
        journal.runs.iter().filter_map(|(commit, sign)| Some((numbers.get(commit)?, sign)))
    {
        match sign {
            Sign::Pass | Sign::Fail => {
                evidence.add(commit, Some(""), Runs::one(*sign == Sign::Pass))
            }
            Sign::Skip => evidence.add_skip(commit),
            Sign::Unrelated => evidence.add_unrelated(commit),
        }
    }
    evidence
}

impl Bisection {
    pub fn run(self) -> Result<Found> {
        let Self { mut search, test, jobs, max_runs, is_fresh } = self;
        let (given_good, bad) =
            (search.range.names()[0].clone(), search.range.names()[search.range.bad()].clone());
        let within = PathBuf::from(git::git(&["rev-parse", "--show-prefix"])?);
        let id = Digest::of(&given_good).and(&bad).and(format!("{test:?}{within:?}"));
        let mut journal = Journal::open(id, is_fresh)?;
        if !journal.runs.is_empty() {
            eprintln!(
                "going on from {} of the same search. --restart drops them",
                counted(journal.runs.len(), "run")
            );
        }
        let (mut trees, test, mut numbers) =
            (Trees::new(id)?, Arc::new(test), numbers(&search.range));
        let (progress, mut last_trouble, mut timed) =
            (Progress::of_status(), None, (Duration::ZERO, 0));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ended = runtime.block_on(async {
            let mut interruption = std::pin::pin!(greenflag_process::interruption()?);
            // They count in the order they started, or quick passes would outrun slow failures.
            let mut running: VecDeque<(String, tokio::task::JoinHandle<Result<probe::Probed>>)> =
                VecDeque::new();
            loop {
                let (evidence, started) =
                    (evidence(&journal, &numbers), (journal.runs.len() + running.len()) as u64);
                let flashed: Vec<usize> = trees.commits().map(|commit| numbers[commit]).collect();
                let flash_runs = trees.mean_build().as_secs_f64() * f64::from(timed.1)
                    / timed.0.as_secs_f64().max(1e-6);
                let under_way: Vec<usize> =
                    running.iter().map(|(commit, _)| numbers[commit]).collect();
                let wanted = match search.next(
                    &evidence,
                    &Seat { bench: Some(""), flashed: &flashed, flash_runs, running: &under_way },
                ) {
                    Step::Probe(commit)
                    | Step::Confirm(commit, _)
                    | Step::LastRun { commit, .. } => &search.range.names()[commit],
                    Step::End(Answer::None) if search.should_widen(&evidence) => {
                        let older =
                            git::back(&search.range.names()[0], search.range.steps_to_widen())?;
                        if older == search.range.names()[0] {
                            return anyhow::Ok((Some(Answer::None), false));
                        }
                        search.range = range(&older, &bad)?;
                        numbers = self::numbers(&search.range);
                        continue;
                    }
                    Step::End(answer) => return Ok((Some(answer), false)),
                };
                if running.len() < jobs && started < max_runs {
                    progress.say(|| {
                        let report = search.report(&evidence, None, 0);
                        format!(
                            "run {}, on {}: {} left",
                            started + 1,
                            short_commit(wanted),
                            counted(report.suspect_count, "suspect")
                        )
                    });
                    running.push_back((
                        wanted.clone(),
                        tokio::spawn(test.clone().run(
                            trees.for_commit(wanted),
                            within.clone(),
                            started + 1,
                        )),
                    ));
                    if running.len() < jobs {
                        continue;
                    }
                }
                let Some((_, oldest)) = running.pop_front() else { return Ok((None, false)) };
                let probed = tokio::select! {
                    biased;
                    () = &mut interruption => return Ok((None, true)),
                    probed = oldest => probed??,
                };
                if probed.sign != Sign::Skip {
                    timed = (timed.0 + probed.duration, timed.1 + 1);
                }
                last_trouble = Some(probed.output)
                    .filter(|_| probed.sign != Sign::Pass)
                    .or(last_trouble.take());
                journal.add(probed.commit, probed.sign)?;
            }
        });
        // This kills what is still running, and only then removes its trees.
        drop((runtime, progress, trees));
        if ended.as_ref().map_or(journal.runs.is_empty(), |(answer, _)| answer.is_some()) {
            journal.discard()?;
        }
        let (answer, interrupted) = ended?;
        let mut report = search.report(
            &evidence(&journal, &numbers),
            answer.as_ref(),
            journal.runs.len() as u64,
        );
        match (answer, interrupted) {
            (None, true) => report.give_up("it was interrupted, and the same command goes on from here"),
            (None, false) => report.give_up("its runs are spent, and the same command with a higher --max-runs goes on from here"),
            _ => {}
        }
        let of_culprit = |format| {
            report
                .commit
                .as_ref()
                .map(|commit| git::git(&["log", "-1", "--no-show-signature", format, commit, "--"]))
                .transpose()
        };
        let (author, subject, good) = (
            of_culprit("--format=%an")?,
            of_culprit("--format=%s")?,
            search.range.names()[0].clone(),
        );
        Ok(Found {
            report,
            is_widened: good != given_good,
            good,
            author,
            subject,
            interrupted,
            last_trouble,
        })
    }
}
