//! One trial: the command, and the report that it wrote.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use greenflag_events::Outcome;
use greenflag_events::text::test_on_variant;
use greenflag_process::{Command, Ending};
use greenflag_reports::{Attempt, Case, Rules};
use itertools::Itertools;

use crate::config::ConfigFile;
use crate::exit::Usage;
use crate::rates::parse_seconds;

const PLACEHOLDER: &str = "{trial}";

#[derive(Clone, clap::Args)]
#[group(id = "launch")]
pub struct Options {
    /// Kill a trial's process group after this long, and count a failure
    #[arg(long, env = "GREENFLAG_TRIAL_TIMEOUT", value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<f64>,

    /// The exit code of a pass. May be repeated
    #[arg(
        long,
        env = "GREENFLAG_SUCCESS_CODE",
        value_name = "CODE",
        value_delimiter = ',',
        default_value = "0"
    )]
    success_code: Vec<u8>,

    /// The test report that each trial writes, for rates per test
    #[arg(long, env = "GREENFLAG_REPORT", value_name = "FILE")]
    report: Option<PathBuf>,

    #[command(flatten)]
    config: ConfigFile,

    /// The program and its arguments, run without a shell. {trial} stands for the trial's number,
    /// which is also in GREENFLAG_TRIAL
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn numbered(text: &OsStr, number: u64) -> OsString {
    text.to_str().map_or_else(
        || text.to_owned(),
        |text| text.replace(PLACEHOLDER, &number.to_string()).into(),
    )
}

impl Options {
    pub fn shares_a_report(&self) -> bool {
        self.report.as_ref().is_some_and(|path| !path.to_string_lossy().contains(PLACEHOLDER))
    }

    pub fn command_line(&self) -> String {
        self.command.iter().map(|word| word.display()).join(" ")
    }
}

pub struct Trial {
    pub number: u64,
    pub duration: Duration,
    /// Why it failed, and what it printed.
    pub failure: Option<(String, String)>,
    /// Present with --report.
    pub cases: Option<Vec<Case>>,
}

impl Trial {
    /// It was to write a report, and failed without naming a test.
    pub fn is_unexplained(&self) -> bool {
        let names_none =
            |cases: &Vec<Case>| !cases.iter().flat_map(Case::attempts).any(Attempt::has_failed);
        self.failure.is_some() && self.cases.as_ref().is_some_and(names_none)
    }
}

pub struct Launcher {
    options: Options,
    rules: Rules,
}

impl Launcher {
    pub fn new(options: &Options) -> Result<Self> {
        if options
            .report
            .as_ref()
            .is_some_and(|path| path.is_dir() || path.to_string_lossy().contains('*'))
        {
            return Err(Usage("--report takes one file, not a folder or a pattern".into()).into());
        }
        let rules = if options.report.is_some() {
            options.config.load()?.compiled_rules
        } else {
            Rules::default()
        };
        Ok(Self { options: options.clone(), rules })
    }

    pub async fn trial(self: Arc<Self>, number: u64) -> Trial {
        let Options { command: words, report, success_code, timeout, .. } = &self.options;
        let mut command = Command::new(numbered(&words[0], number));
        command
            .args(words[1..].iter().map(|word| numbered(word, number)))
            .env("GREENFLAG_TRIAL", number.to_string());
        let report = report.as_ref().map(|path| PathBuf::from(numbered(path.as_os_str(), number)));
        let left_over = report.as_deref().and_then(written_at);
        if left_over.is_some_and(|at| at.elapsed().is_ok_and(|age| age < FILE_CLOCK_TICK)) {
            tokio::time::sleep(FILE_CLOCK_TICK).await;
        }

        let finished = greenflag_process::run(command, timeout.map(Duration::from_secs_f64)).await;
        let has_passed =
            success_code.iter().any(|&code| finished.ending == Ending::Exited(code.into()));
        let mut why = (!has_passed).then(|| finished.ending.to_string());
        let cases = report.map(|path| {
            self.read(&path, left_over).unwrap_or_else(|cause| {
                why.get_or_insert(format!("its report {cause}"));
                Vec::new()
            })
        });
        let failed_case = cases
            .iter()
            .flatten()
            .find_map(|case| Some((case, case.attempts().find(|it| it.has_failed())?)));
        if let Some((case, _)) = failed_case {
            why.get_or_insert(format!(
                "{} failed",
                test_on_variant(&case.name, case.variant.as_deref().unwrap_or_default())
            ));
        }
        let failure = why.map(|why| {
            let case_log = failed_case
                .map(|(_, it)| format!("{}\n{}", it.log, it.message))
                .unwrap_or_default();
            let outputs = [case_log, finished.stderr, finished.stdout];
            (why, outputs.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default())
        });
        Trial { number, duration: finished.duration, failure, cases }
    }

    fn read(&self, path: &Path, left_over: Option<SystemTime>) -> Result<Vec<Case>, String> {
        if written_at(path).is_none_or(|at| Some(at) == left_over) {
            return Err("was not written".into());
        }
        let options = greenflag_reports::Options {
            file_stem: "report",
            variant: None,
            rules: &self.rules,
            keep_cases: true,
        };
        let read = || -> Result<Vec<Case>> {
            Ok(greenflag_reports::read(File::open(path)?, &options)?.cases()?.try_collect()?)
        };
        let cases = read().map_err(|cause| format!("was refused: {cause}"))?;
        if cases.iter().all(|case| case.last.outcome == Outcome::Skip) {
            return Err("has no test that ran".into());
        }
        Ok(cases)
    }
}

/// A report is told from the last trial's by its time, which file systems keep only this finely.
const FILE_CLOCK_TICK: Duration = Duration::from_millis(12);

fn written_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}
