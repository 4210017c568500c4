//! Streaming readers of test reports. The format is told from the content, and a report is either
//! read whole or refused whole.

mod case;
mod collector;
mod exit_code;
mod file_set;
mod files;
mod format;
mod go_test;
mod infra;
mod json;
mod layout;
mod name_groups;
mod report;
mod rules;
mod source;
mod spelling;
mod spool;
mod table;
mod text;
mod xml;

use std::io::{self, Read};

pub use case::{Attempt, Case};
pub use exit_code::{make_exit_code_name, make_exit_code_report};
pub use file_set::{FileOutcome, FileSet};
pub use files::{FindError, ReportFile, find, find_existing, name_of};
pub use format::Format;
pub use report::{Counts, Report};
pub use rules::Rules;
pub use source::{decode_text, read_excerpt};

use collector::Collector;
use source::Source;

pub struct Options<'a> {
    /// Names the cases that have no name of their own.
    pub file_stem: &'a str,
    /// Overrides the variants that the report gives.
    pub variant: Option<&'a str>,
    pub rules: &'a Rules,
    /// Without it the report holds only its counts.
    pub keep_cases: bool,
}

/// Why a file was not read.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Refusal {
    pub line: u64,
    pub cause: Cause,
    /// The first test names that the file holds. Its correction holds them too.
    pub tests: Vec<String>,
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self { line: 1, cause, tests: Vec::new() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    /// Nothing in it suggests results.
    #[error("not a test report that greenflag reads: {0}")]
    Unrecognised(String),
    /// It holds results, in a form that has no reader.
    #[error("not a test report that greenflag reads: {0}")]
    Unsupported(String),
    /// It is of a known kind that holds no results.
    #[error("not a test report: {0}")]
    NoResults(String),
    /// It is a console, and this line of it says that tests failed.
    #[error("it shows failed tests, and no report has any: {0:?}. Upload that tool's report")]
    ConsoleFailure(String),
    /// Its layout cannot tell whether its tests ran.
    #[error("{0}")]
    Inconclusive(String),
    #[error("the report is cut short: {0}")]
    Truncated(String),
    #[error("{0}")]
    Malformed(String),
    #[error("over the limit of {0}")]
    Limit(String),
    #[error(transparent)]
    Io(io::Error),
    /// For readers that look ahead, so that the source's own line would mislead.
    #[error("{1}")]
    AtLine(u64, Box<Cause>),
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Cause::Truncated(format!("its gzip stream ends early ({error})"))
            }
            _ => Cause::Io(error),
        }
    }
}

/// Reads a report, gzipped or not.
pub fn read<'a>(input: impl Read + 'a, options: &'a Options) -> Result<Report, Refusal> {
    let mut report = read_provisionally(input, options)?;
    report.refusal_if_alone.take().map_or(Ok(report), Err)
}

/// Also returns a report that is acceptable only as the duplicate of another.
fn read_provisionally<'a>(input: impl Read + 'a, options: &'a Options) -> Result<Report, Refusal> {
    let mut source = Source::open(input)?;
    let mut collector = Collector::new(options);
    let outcome = format::read(&mut source, &mut collector)
        .and_then(|format| collector.finish(format, source.digest()?));
    outcome.map_err(|cause| {
        let (line, cause) = match cause {
            Cause::AtLine(line, cause) => (line, *cause),
            Cause::Unrecognised(_) | Cause::Unsupported(_) | Cause::NoResults(_) => (1, cause),
            cause => (source.line(), cause),
        };
        Refusal { line, cause, tests: collector.sampled_tests }
    })
}

fn compile_pattern(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("a built-in pattern is valid")
}
