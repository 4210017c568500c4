//! Carries out one assignment: flash, set up, run.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use greenflag_config::ProjectConfig;
use greenflag_events::{Assignment, Digest, Outcome, Purpose};
use greenflag_process::{Command, Ending, Finished};
use greenflag_reports::Rules;

use crate::config::{Config, Script};
use crate::outcome::{self, Ended};

pub struct Workbench {
    config: Config,
    /// What the board is known to hold. Each is unset while a command that may be killed is running.
    image: Option<Digest>,
    setup: Option<String>,
}

/// "max-speed" becomes GREENFLAG_PARAM_MAX_SPEED.
fn variable_of(axis: &str) -> String {
    format!(
        "GREENFLAG_PARAM_{}",
        axis.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase()
    )
}

impl Workbench {
    pub fn new(config: Config) -> Self {
        Self { config, image: None, setup: None }
    }

    async fn execute(
        &self,
        script: &Script,
        assignment: &Assignment,
        scratch: &Path,
        timeout: Duration,
    ) -> Finished {
        let (words, job) = (script.words(), &assignment.job);
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.config.folder);
        // The code under test has no business with the server.
        command
            .env_remove("GREENFLAG_TOKEN")
            .env_remove("GREENFLAG_SERVER")
            .env_remove("GREENFLAG_CONFIG");
        command.envs([
            ("GREENFLAG_PROJECT", job.project.as_str()),
            ("GREENFLAG_BUILD", &job.build),
            ("GREENFLAG_COMMIT", &job.commit),
            ("GREENFLAG_VARIANT", self.config.bench.variant.as_deref().unwrap_or_default()),
            ("GREENFLAG_BENCH", &assignment.bench),
            ("GREENFLAG_CASE", &job.case.name),
            ("GREENFLAG_CASE_BASE", job.case.base_name()),
            ("GREENFLAG_PEERS", &assignment.peers.join(",")),
            ("GREENFLAG_ASSIGNMENT", &assignment.id.to_string()),
        ]);
        command.envs(job.case.parameters.iter().map(|(axis, value)| (variable_of(axis), value)));
        command
            .env("GREENFLAG_REPORTS", scratch.join(outcome::REPORTS))
            .env("GREENFLAG_CONSOLE", scratch.join(outcome::CONSOLE));
        greenflag_process::run_guarded(command, Some(timeout)).await
    }

    /// `None` if it went well.
    async fn ready(
        &self,
        what: &str,
        script: &Script,
        assignment: &Assignment,
        scratch: &Path,
    ) -> Option<Ended> {
        let finished = self.execute(script, assignment, scratch, self.config.prepare_timeout).await;
        (finished.ending != Ending::Exited(0)).then(|| {
            Ended::infra(
                format!("{what} failed: {}", finished.ending),
                outcome::console(&finished, scratch),
            )
        })
    }

    /// The rules that `submit` sent, else those beside the agent's configuration. The file is read for
    /// each case, since `prepare` may check it out.
    fn load_rules(&self, assignment: &Assignment) -> Result<Rules> {
        let path = self.config.folder.join(ProjectConfig::FILE_NAME);
        Ok(match &assignment.report_rules {
            Some(rules) => Rules::compile(rules)?,
            None if path.exists() => ProjectConfig::read(&path)?.compiled_rules,
            None => Rules::default(),
        })
    }

    pub async fn run(&mut self, assignment: &Assignment) -> Result<Ended> {
        let (job, scratch) = (&assignment.job, self.config.state.join("scratch"));
        let refusal = |what| {
            Ok(Ended::infra(format!("the agent's configuration has no {what}"), String::new()))
        };
        let script =
            self.config.script_for(&job.case.name).filter(|_| job.id.purpose != Purpose::Peer);
        if script.is_none() && job.id.purpose != Purpose::Peer {
            return refusal(format!("[[run]] for {}", job.case.name));
        }
        let _ = fs::remove_dir_all(&scratch);
        fs::create_dir_all(scratch.join(outcome::REPORTS))?;

        let (image, mut setup) = (self.image.take(), self.setup.take());
        if image != Some(job.image()) {
            setup = None;
            if let Some(prepare) = &self.config.prepare
                && let Some(failed) = self.ready("prepare", prepare, assignment, &scratch).await
            {
                return Ok(failed);
            }
        }
        if let Some(name) =
            job.case.setup.as_ref().map(|it| &it.name).filter(|&name| setup.as_ref() != Some(name))
        {
            let Some(script) = self.config.setups.get(name) else {
                return refusal(format!("[[setup]] called {name}"));
            };
            if let Some(failed) =
                self.ready(&format!("setup {name}"), script, assignment, &scratch).await
            {
                return Ok(failed);
            }
            setup = Some(name.clone());
        }

        let (mut ended, mut has_hung) = (Ended::ready(), false);
        if let Some(script) = script {
            let finished = self
                .execute(
                    script,
                    assignment,
                    &scratch,
                    Duration::try_from_secs_f64(assignment.timeout_s)?,
                )
                .await;
            (ended, has_hung) = (
                Ended::of(&finished, &scratch, &self.load_rules(assignment)?),
                matches!(finished.ending, Ending::TimedOut(_)),
            );
        }
        if !has_hung && ended.attempt.outcome != Outcome::Infra {
            (self.image, self.setup) = (Some(job.image()), setup);
        }
        Ok(ended)
    }
}
