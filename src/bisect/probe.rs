//! One run of the user's command on one commit, read as `git bisect run` reads it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use greenflag_events::text::{short_commit, tail};
use greenflag_process::{Ending, Finished};
use regex::Regex;

use super::trees::Tree;
use crate::rates::parse_seconds;

const SKIP_CODE: i32 = 125;
const SHOWN_BYTES: usize = 600;

#[derive(Clone, Debug, clap::Args)]
pub struct Test {
    /// A line for sh, run once on each commit before the command. A commit where it fails is skipped
    #[arg(long, env = "GREENFLAG_BUILD_COMMAND", value_name = "CMD")]
    pub build: Option<String>,

    /// Count only the failures whose output matches this regular expression
    #[arg(long = "match", env = "GREENFLAG_MATCH", value_name = "REGEX")]
    pattern: Option<Regex>,

    /// Kill a run after this long, and count a failure
    #[arg(long, env = "GREENFLAG_TRIAL_TIMEOUT", value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<f64>,

    /// The program and its arguments. Exit 0 passes, 125 skips the commit, 128 and above stops the search, and any other fails
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Sign {
    Pass,
    Fail,
    Skip,
    Unrelated,
}

pub struct Probed {
    pub commit: String,
    pub sign: Sign,
    pub duration: Duration,
    /// How it ended, and the end of what it printed.
    pub output: String,
}

fn last_words(finished: &Finished) -> String {
    let printed = format!("{}\n{}", finished.stdout.trim(), finished.stderr.trim());
    format!("{}\n{}", finished.ending, tail(printed.trim(), SHOWN_BYTES)).trim().to_owned()
}

impl Test {
    pub async fn run(
        self: Arc<Self>,
        tree: Arc<Tree>,
        within: PathBuf,
        number: u64,
    ) -> Result<Probed> {
        let probed = |sign, finished: &Finished| Probed {
            commit: tree.commit.clone(),
            sign,
            duration: finished.duration,
            output: last_words(finished),
        };
        if let Some(built) = tree
            .make_ready(self.build.as_deref(), &within)
            .await?
            .as_ref()
            .filter(|it| it.ending != Ending::Exited(0))
        {
            return Ok(Probed {
                output: format!("a failed build: {}", last_words(built)),
                ..probed(Sign::Skip, built)
            });
        }
        // Only a script is taken from the user's folder. Any other file there could be what decides the test.
        let (program, arguments) = (&self.command[0], &self.command[1..]);
        let is_path = Path::new(program).components().count() > 1;
        let is_interpreter =
            ["sh", "bash", "python", "python3", "node", "perl"].iter().any(|name| program == name);
        let mut command = tree.command(
            if is_path { tree.resolve(program, &within)? } else { program.clone() },
            &within,
        );
        if let Some(first) = arguments.first() {
            command.arg(if is_interpreter { tree.resolve(first, &within)? } else { first.clone() });
        }
        command.args(arguments.iter().skip(1)).env("GREENFLAG_TRIAL", number.to_string());
        let finished =
            greenflag_process::run(command, self.timeout.map(Duration::from_secs_f64)).await;
        let matches = |pattern: &Regex| {
            [&finished.stdout, &finished.stderr, &finished.ending.to_string()]
                .iter()
                .any(|text| pattern.is_match(text))
        };
        let sign = match finished.ending {
            Ending::Exited(0) => Sign::Pass,
            Ending::Exited(SKIP_CODE) => Sign::Skip,
            Ending::Exited(..128) | Ending::TimedOut(_)
                if self.pattern.as_ref().is_none_or(matches) =>
            {
                Sign::Fail
            }
            Ending::Exited(..128) | Ending::TimedOut(_) => Sign::Unrelated,
            Ending::Error(cause) => bail!("on {}: {cause}", short_commit(&tree.commit)),
            _ => bail!(
                "the search stops, as git's would. To count a crash as a failure, run sh -c 'CMD || exit 1'. On {}: {}",
                short_commit(&tree.commit),
                last_words(&finished)
            ),
        };
        Ok(probed(sign, &finished))
    }
}
