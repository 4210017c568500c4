//! Records trials into a project's history, as a build that gets no verdict.

use anyhow::Result;
use greenflag_events::secrets::mask_text;
use greenflag_events::text::head;
use greenflag_events::{Build, Outcome, TestResult, Topic, limits};
use greenflag_reports::Attempt;
use greenflag_runtime::{Client, wall_clock};
use greenflag_upload::Publisher;

use super::launch::Trial;
use crate::backend::Backend;
use crate::identity::{CommitName, ProjectName, Revision, name};

#[derive(clap::Args)]
#[group(id = "recording")]
#[command(next_help_heading = "Recording")]
pub struct Options {
    /// Add the trials to the project's history of these tests
    #[arg(long, env = "GREENFLAG_RECORD_TRIALS")]
    record: bool,

    /// The test that the command stands for, when there is no --report [default: the command line]
    #[arg(long, env = "GREENFLAG_TEST", requires = "record")]
    test: Option<String>,

    /// The board or configuration that it runs on
    #[arg(long, env = "GREENFLAG_VARIANT", value_parser = name)]
    variant: Option<String>,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    commit: CommitName,

    #[command(flatten)]
    backend: Backend,
}

pub struct Recorder {
    publisher: Publisher<Box<dyn Client>>,
    build: Build,
    test: String,
    variant: Option<String>,
    results: u32,
}

impl Options {
    pub fn start(&self, command_line: String) -> Result<Option<Recorder>> {
        if !self.record {
            return Ok(None);
        }
        let now = wall_clock();
        let Revision { commit, branch, pull_request } = self.commit.resolve()?;
        let build = Build {
            project: self.project.resolve()?,
            build: format!("trials-{}-{}", now.unix_ms(), std::process::id()),
            commit,
            branch,
            pull_request,
            at: Some(now),
            trials: true,
            ..Build::default()
        };
        let test = self
            .test
            .clone()
            .filter(|test| !test.is_empty())
            .unwrap_or_else(|| mask_text(&command_line));
        // Declared first, so that its results never pass for a build's.
        let mut publisher = Publisher::new(self.backend.connect()?);
        publisher.event(Topic::Builds, &build)?;
        Ok(Some(Recorder {
            publisher,
            build,
            test: head(&test, limits::LONG_NAME_BYTES).to_owned(),
            variant: self.variant.clone(),
            results: 0,
        }))
    }
}

impl Recorder {
    pub fn add(&mut self, trial: &Trial) -> Result<()> {
        let Some(cases) = &trial.cases else {
            let (message, log) = trial.failure.clone().unwrap_or_default();
            let outcome = if trial.failure.is_some() { Outcome::Fail } else { Outcome::Pass };
            let attempt =
                Attempt { outcome, message, log, duration_s: Some(trial.duration.as_secs_f64()) };
            return self.add_result(&self.test.clone(), None, false, &attempt);
        };
        for case in cases {
            for attempt in case.attempts() {
                self.add_result(&case.name, case.variant.as_deref(), case.is_container, attempt)?;
            }
        }
        Ok(())
    }

    fn add_result(
        &mut self,
        test: &str,
        variant: Option<&str>,
        container: bool,
        attempt: &Attempt,
    ) -> Result<()> {
        self.results += 1;
        let Build { project, build, .. } = &self.build;
        let id = format!("{build}-{}", self.results);
        let result = TestResult {
            variant: self.variant.as_deref().or(variant).map(Into::into),
            attempt: Some(self.results),
            container,
            pull_request: self.build.pull_request.clone(),
            ..TestResult::new(id.into(), project, build, test, attempt.outcome)
        };
        Ok(self.publisher.attempt(result, attempt)?)
    }

    /// Returns the build's name.
    pub fn finish(mut self) -> Result<String> {
        let build = Build { results: Some(self.results.into()), ..self.build };
        self.publisher.event(Topic::Builds, &build)?;
        self.publisher.flush()?;
        self.publisher.client.settle()?;
        Ok(build.build)
    }
}
