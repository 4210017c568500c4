//! A year of a large board farm's nights, on SQLite and a virtual clock.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use greenflag_events::{Build, Commit, Digest, Outcome, TestResult, Time, Topic};
use greenflag_reports::Attempt;
use greenflag_runtime::Client;
use greenflag_sqlite::Sqlite;
use greenflag_upload::Publisher;

use super::Table;
use crate::render::Progress;

pub const NIGHTS: u64 = 365;
const PROJECT: &str = "farm";
const TESTS: u64 = 10_000;
const VARIANTS: u64 = 16;
/// Each night so many tests are renamed, so many commits land, and a bug starts that lasts five nights.
const RENAMED: u64 = 20;
const COMMITS: u64 = 30;
const BUG_NIGHTS: u64 = 5;
const DAY: Duration = Duration::from_secs(24 * 3600);
const REPORTED: [u64; 7] = [30, 90, 180, 240, 270, 300, 330];

fn at(night: u64) -> Time {
    Time::from_unix_ms(1_800_000_000_000) + DAY * night as u32
}

/// Letters, since triage takes names that differ only in digits for the same.
fn word(number: u64) -> String {
    Digest::default()
        .and_number(number)
        .0
        .to_le_bytes()
        .iter()
        .map(|byte| char::from(b'g' + byte % 20))
        .collect()
}

fn failure(night: u64, test: u64, result: Digest) -> Option<String> {
    let bug = (night.saturating_sub(BUG_NIGHTS - 1)..=night)
        .find(|&bug| test / 3 == (bug * RENAMED + TESTS / 2) / 3);
    let flake = (test.is_multiple_of(500) && result.0.is_multiple_of(20))
        .then(|| format!("gateway: ERROR no acknowledgement within {} us", result.0 % 9000));
    bug.map(|bug| format!("Traceback (most recent call last):\n  File \"{0}.py\", line 5, in {0}\nKeyError: '{0}'", word(bug))).or(flake)
}

fn play(night: u64, tests: u64, sqlite: &mut Sqlite) -> Result<()> {
    let (mut publisher, build, variants) = (
        Publisher::new(&mut *sqlite),
        format!("night-{night}-{tests}"),
        Vec::from_iter((0..VARIANTS).map(word)),
    );
    for number in night * COMMITS..(night + 1) * COMMITS {
        let (commit, parents) = ((number + 1).to_string(), vec![number.to_string()]);
        publisher.event(
            Topic::Commits,
            &Commit {
                project: PROJECT.into(),
                commit,
                parents,
                author: None,
                subject: Some(word(number)),
                at: None,
            },
        )?;
    }
    for test in (night * RENAMED..).take(tests as usize) {
        let name = format!("drivers.{}.case_{test}", word(test / 40));
        for variant in &variants {
            let id = Digest::of(&build).and(&name).and(variant);
            let log = failure(night, test, id);
            let outcome = if log.is_some() { Outcome::Fail } else { Outcome::Pass };
            let result = TestResult {
                variant: Some(variant.as_str().into()),
                ..TestResult::new(id.to_string().into(), PROJECT, &build, &name, outcome)
            };
            publisher.attempt(
                result,
                &Attempt {
                    outcome,
                    message: String::new(),
                    log: log.unwrap_or_default(),
                    duration_s: Some(1.5),
                },
            )?;
        }
    }
    let (commit, branch) =
        (((night + 1) * COMMITS).to_string(), (tests < TESTS).then(|| "side".into()));
    let declaration = Build {
        project: PROJECT.into(),
        build,
        commit,
        branch,
        at: Some(at(night)),
        results: Some(tests * VARIANTS),
        ..Build::default()
    };
    publisher.event(Topic::Builds, &declaration)?;
    publisher.flush()?;
    Ok(sqlite.settle()?)
}

/// From a cold start to the verdict of a small build, which needs the whole history.
fn restore_s(folder: &Path, night: u64) -> Result<f64> {
    let started = Instant::now();
    play(night, 5, &mut Sqlite::open(folder, crate::services)?.on_virtual_clock(at(night)))?;
    Ok(started.elapsed().as_secs_f64())
}

/// Where Linux tells it.
fn resident_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

pub fn run(nights: u64) -> Result<Vec<Table>> {
    let (folder, progress, mut rows) =
        (tempfile::tempdir()?, Progress::of_count("nights"), Vec::new());
    let mut sqlite = Sqlite::open(folder.path(), crate::services)?.on_virtual_clock(at(0));
    for night in 1..=nights {
        sqlite.advance_clock(at(night));
        play(night, TESTS, &mut sqlite)?;
        if REPORTED.contains(&night) || night == nights {
            let bytes: u64 = folder
                .path()
                .read_dir()?
                .flatten()
                .filter_map(|file| Some(file.metadata().ok()?.len()))
                .sum();
            rows.push((
                night.to_string(),
                vec![
                    resident_mb().unwrap_or(f64::NAN),
                    bytes as f64 / 1e6,
                    restore_s(folder.path(), night)?,
                ],
            ));
        }
        progress.tick();
    }
    Ok(vec![Table {
        title: format!("Nights of {} results", TESTS * VARIANTS),
        columns: vec!["night", "memory, MB", "disk, MB", "restore, s"],
        rows,
    }])
}
