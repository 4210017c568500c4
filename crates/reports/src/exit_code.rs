//! The test runner's exit code, which is the only sign of a crash that leaves clean reports or none.

use std::io;

use greenflag_events::text::head;
use greenflag_events::{Digest, Outcome, limits};

use crate::collector::Collector;
use crate::{Attempt, Case, Format, Options, Report, Rules};

/// From here on, a code is that of `timeout`, of a command that could not start, or of a signal.
const FIRST_ABNORMAL_CODE: i64 = 124;

/// Robot, Unity and NUnit exit with the number of their failures.
fn is_explained(exit_code: i64, failure_count: u64) -> bool {
    match exit_code {
        0 => true,
        1..FIRST_ABNORMAL_CODE => failure_count > 0,
        _ => u64::try_from(exit_code).is_ok_and(|code| failure_count >= code),
    }
}

/// The name under which a manifest lists the exit code of the run that wrote `first_path`.
pub fn make_exit_code_name(first_path: &str) -> String {
    format!("{} [exit code]", head(first_path, limits::NAME_BYTES))
}

/// A report with one `infra` case, or with none if `exit_code` is 0 or the upload's failures explain it.
pub fn make_exit_code_report(
    name: &str,
    exit_code: i64,
    failure_count: u64,
    variant: Option<&str>,
) -> io::Result<Report> {
    let options = Options { file_stem: name, variant, rules: &Rules::default(), keep_cases: true };
    let mut collector = Collector::new(&options);
    let is_explained = is_explained(exit_code, failure_count);
    if !is_explained {
        let message =
            format!("the test runner exited with code {exit_code}, which no report explains");
        let case = Case::new(String::new(), Attempt::with(Outcome::Infra, message, ""));
        collector.add_distinct(case.standing_for("exit code")).map_err(io::Error::other)?;
    }
    let digest = Digest::of(name).and(exit_code.to_le_bytes()).and([u8::from(is_explained)]);
    collector.finish(Format::ExitCode, digest).map_err(io::Error::other)
}
