//! What a case's exit, reports and console add up to.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, bail};
use greenflag_events::text::{head, tail};
use greenflag_events::{Outcome, Pairs, find_pairs};
use greenflag_process::{Ending, Finished};
use greenflag_reports::{Attempt, Case, FileOutcome, FileSet, ReportFile, Rules, read_excerpt};

/// In the scratch folder.
pub const REPORTS: &str = "reports";
pub const CONSOLE: &str = "console";
/// Automake's code for a skip, and EX_TEMPFAIL.
const SKIP_CODE: i32 = 77;
const INFRA_CODE: i32 = 75;
/// Four parts of this size fit in a record, however they must be escaped.
const PART_BYTES: usize = 32 * 1024;
const MESSAGE_BYTES: usize = 1024;

pub struct Ended {
    pub attempt: Attempt,
    /// Of its reports.
    pub cases: Vec<Case>,
    pub pairs: Option<Pairs>,
}

/// What the command printed, and then what it saved of the board's console.
pub fn console(finished: &Finished, scratch: &Path) -> String {
    let board = File::open(scratch.join(CONSOLE)).and_then(read_excerpt).unwrap_or_default();
    joined([&finished.stdout, &finished.stderr, &board])
}

fn joined<const N: usize>(parts: [&str; N]) -> String {
    let parts = parts.into_iter().map(str::trim_end).filter(|part| !part.is_empty());
    parts.map(|part| tail(part, PART_BYTES)).collect::<Vec<_>>().join("\n")
}

/// `None` if the case wrote no report.
fn read_reports(directory: &Path, rules: &Rules) -> Result<Option<Vec<Case>>> {
    let files = greenflag_reports::find_existing(&[directory.to_owned()])?;
    let mut cases: Option<Vec<Case>> = None;
    let collect_cases = |file: &ReportFile, outcome| {
        match outcome {
            FileOutcome::Read(mut report) => {
                let cases = cases.get_or_insert_default();
                report.cases()?.try_for_each(|case| case.map(|case| cases.push(case)))?;
            }
            FileOutcome::Refused(refusal) => {
                let path = file.path.as_deref().unwrap_or(directory);
                let name = path.strip_prefix(directory).unwrap_or(path).display();
                bail!("report {name} was refused: {refusal}");
            }
            FileOutcome::Ignored | FileOutcome::Excluded => {}
        }
        Ok(())
    };
    let file_set = FileSet { files: &files, variant: None, rules, keep_cases: true };
    file_set.read(|file| File::open(file.path.as_deref().unwrap_or(directory)), collect_cases)?;
    Ok(cases)
}

impl Ended {
    fn new(outcome: Outcome, message: String, log: String) -> Self {
        Self {
            attempt: Attempt {
                outcome,
                message: head(&message, MESSAGE_BYTES).to_owned(),
                log,
                duration_s: None,
            },
            cases: Vec::new(),
            pairs: None,
        }
    }

    pub fn infra(message: String, log: String) -> Self {
        Self::new(Outcome::Infra, message, log)
    }

    /// A peer that has been flashed and set up.
    pub fn ready() -> Self {
        Self::new(Outcome::Pass, String::new(), String::new())
    }

    /// A report can make an exit worse, and can put a failed one down to the bench. It never makes one a pass.
    pub fn of(finished: &Finished, scratch: &Path, rules: &Rules) -> Self {
        let (cases, refusal) = match read_reports(&scratch.join(REPORTS), rules) {
            Ok(Some(cases)) if cases.is_empty() => (cases, Some("its report holds no test".into())),
            Ok(cases) => (cases.unwrap_or_default(), None),
            Err(error) => (Vec::new(), Some(format!("{error:#}"))),
        };
        // A retry inside the report must not hide a failure from the gate.
        let attempts =
            cases.iter().flat_map(|case| case.attempts().map(move |attempt| (case, attempt)));
        let gravest = attempts
            .filter(|(case, it)| it.outcome == Outcome::Fail || case.last.outcome == Outcome::Infra)
            .min_by_key(|(_, it)| std::cmp::Reverse(it.outcome));
        let are_skips =
            !cases.is_empty() && cases.iter().all(|case| case.last.outcome == Outcome::Skip);
        let ending = finished.ending.to_string();
        let (outcome, message) = match (&finished.ending, gravest, refusal) {
            (Ending::Error(_) | Ending::Exited(INFRA_CODE), ..) => (Outcome::Infra, ending),
            (Ending::Exited(_), Some((case, attempt)), _) => {
                (attempt.outcome, format!("{}: {}", case.name, attempt.message))
            }
            (Ending::Exited(0), _, Some(refusal)) => (Outcome::Fail, refusal),
            (Ending::Exited(0), ..) if !are_skips => (Outcome::Pass, String::new()),
            (Ending::Exited(0 | SKIP_CODE), ..) => (Outcome::Skip, String::new()),
            _ => (Outcome::Fail, ending),
        };
        let reported = joined([gravest.map_or("", |(_, attempt)| &attempt.log)]);
        let log = [console(finished, scratch), reported].join("\n").trim().to_owned();
        let mut ended = Self::new(outcome, message, log);
        ended.attempt.duration_s = Some(finished.duration.as_secs_f64());
        Self {
            cases,
            pairs: find_pairs(&finished.stdout).filter(|_| outcome == Outcome::Pass),
            ..ended
        }
    }
}
