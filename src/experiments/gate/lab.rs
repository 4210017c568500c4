//! A project of flaky tests, whose nights go through the real intake, clusterer and gate.

use std::time::Duration;

use anyhow::{Context, Result};
use greenflag_events::{
    Build, Case, Command, Decision, Log, Outcome, Policy, Rerun, TestResult, Time, Topic, Verdict,
};
use greenflag_machine::ServiceName;
use greenflag_runtime::{Client, ClientExt, Cursor, Faults, Simulator};
use greenflag_upload::Publisher;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::experiments::Absent;

pub const TESTS: usize = 2000;
/// The first tests are the flaky ones.
pub const FLAKY_TESTS: usize = 40;
pub const HISTORY_NIGHTS: u16 = 90;
const PROJECT: &str = "lab";
const DAY: Duration = Duration::from_secs(24 * 3600);
const FAULTS: [&str; 4] = [
    "error: timed out waiting for the link to come up",
    "assertion failed: frame.crc == expected_crc",
    "error: the serial port closed during the transfer",
    "panic: the watchdog fired while idle",
];

pub struct Lab {
    publisher: Publisher<Box<Simulator>>,
    pub rng: ChaCha8Rng,
    /// Each test's chance of failing.
    pub failure_rates: Vec<f64>,
    suite: Vec<Case>,
    reruns: Cursor,
    now: Time,
    builds: u32,
}

pub struct Judged {
    pub shipped: bool,
    pub reruns: u64,
}

impl Lab {
    pub fn new(seed: u64) -> Result<Self> {
        // The lab answers `reruns` itself.
        let services = |name| match name {
            ServiceName::Scheduler | ServiceName::Bisector => Box::new(Absent),
            name => crate::services(name),
        };
        let mut publisher =
            Publisher::new(Box::new(Simulator::new(services, seed, Faults::default())));
        let policy =
            Policy { history_builds: HISTORY_NIGHTS, retention_days: 3, ..Policy::default() };
        publisher.event(
            Topic::Commands,
            &Command::SetPolicy {
                project: PROJECT.into(),
                version: None,
                policy,
                waivers: Vec::new(),
            },
        )?;
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let failure_rate =
            |test| if test < FLAKY_TESTS { rng.random_range(0.01..=0.2) } else { 0.001 };
        let case = |test| Case { name: format!("t{test}"), duration_s: 60.0, ..Case::default() };
        Ok(Self {
            failure_rates: (0..TESTS).map(failure_rate).collect(),
            suite: (0..TESTS).map(case).collect(),
            publisher,
            rng,
            reruns: Cursor::new(),
            now: Time::default(),
            builds: 0,
        })
    }

    /// Whether each test passes its first run.
    pub fn first_runs(&mut self) -> Vec<bool> {
        self.failure_rates.iter().map(|&rate| !self.rng.random_bool(rate)).collect()
    }

    /// A test always fails with the same words, so a regression in a flaky one hides in its known cluster.
    fn report(
        &mut self,
        build: &str,
        test: usize,
        passed: bool,
        assignment: Option<String>,
    ) -> Result<()> {
        let id = assignment.clone().unwrap_or_else(|| format!("{build}-{test}"));
        if !passed && assignment.is_none() {
            let text = FAULTS[test % FAULTS.len()].into();
            self.publisher.event(
                Topic::Logs,
                &Log {
                    result: id.as_str().into(),
                    project: PROJECT.into(),
                    test: None,
                    text,
                    url: None,
                },
            )?;
        }
        let outcome = if passed { Outcome::Pass } else { Outcome::Fail };
        let result = TestResult::new(id.into(), PROJECT, build, &self.suite[test].name, outcome);
        let result = TestResult { assignment: assignment.map(Into::into), ..result };
        Ok(self.publisher.event(Topic::Results, &result)?)
    }

    /// Runs what the gate asks for until it has decided.
    pub fn judge(&mut self, branch: &str, first_runs: &[bool]) -> Result<Judged> {
        (self.now, self.builds) = (self.now + DAY / 2, self.builds + 1);
        self.publisher.client.advance_clock(self.now);
        let build = self.builds.to_string();
        let declaration = Build {
            project: PROJECT.into(),
            build: build.clone(),
            commit: build.clone(),
            branch: Some(branch.into()),
            suite: Some(self.suite.clone()),
            ..Build::default()
        };
        self.publisher.event(Topic::Builds, &declaration)?;
        first_runs
            .iter()
            .enumerate()
            .try_for_each(|(test, &passed)| self.report(&build, test, passed, None))?;
        let mut reruns = 0;
        loop {
            self.publisher.flush()?;
            let client = &mut *self.publisher.client;
            client.settle()?;
            let wanted: Vec<Rerun> = client.read_events(Topic::Reruns, &mut self.reruns)?;
            if wanted.is_empty() {
                let verdict: Option<Verdict> = client
                    .latest_events(Topic::Verdicts, &[Verdict::key_of(PROJECT, &build)])?
                    .pop();
                return Ok(Judged {
                    shipped: verdict.context("no verdict")?.verdict == Decision::Ship,
                    reruns,
                });
            }
            for Rerun { job, .. } in wanted {
                let test: usize = job.case.name[1..].parse()?;
                let passed = !self.rng.random_bool(self.failure_rates[test]);
                self.report(&job.build, test, passed, Some(format!("{}.1", job.id)))?;
                reruns += 1;
            }
        }
    }
}
