//! Exit codes. Pipelines read 0, 1 and 2 as answers, so no error may use them.

use std::process::ExitCode;

use greenflag_events::Decision;

use crate::render::inert;

const USAGE: u8 = 3;
const FAILURE: u8 = 4;
pub const INTERRUPTED: u8 = 130;

/// The command line asks for something that makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn with_decision(decision: Decision) -> ExitCode {
    ExitCode::from(match decision {
        Decision::Ship => 0,
        Decision::Block => 1,
        Decision::Pending => 2,
    })
}

pub fn fail(error: &anyhow::Error) -> ExitCode {
    for (index, line) in format!("{error:#}").lines().enumerate() {
        eprintln!("{}{}", if index == 0 { "error: " } else { "" }, inert(line));
    }
    ExitCode::from(if error.is::<Usage>() || error.is::<greenflag_config::Problems>() {
        USAGE
    } else {
        FAILURE
    })
}

/// clap would exit 2, which means "pending".
pub fn after_parsing(error: &clap::Error) -> ExitCode {
    match error.print() {
        Ok(()) if !error.use_stderr() => ExitCode::SUCCESS,
        _ => ExitCode::from(USAGE),
    }
}
