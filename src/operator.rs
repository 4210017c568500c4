//! Sends an operator's command, and reports what it did.

use anyhow::{Result, bail};
use greenflag_events::{Command, CommandOutcome, CommandResult, Input, limits};
use greenflag_runtime::Client;
use greenflag_upload::{encode_command, send_command};

use crate::exit::Usage;
use crate::render::inert;

pub fn execute(client: &mut dyn Client, command: &Command) -> Result<CommandResult> {
    command.validate().map_err(|invalid| Usage(invalid.0))?;
    let user = crate::identity::user().unwrap_or("local".into());
    let record = encode_command(command, None, &user);
    if record.len() > limits::RECORD_BYTES {
        bail!(Usage(format!("the command is over the limit of {} bytes", limits::RECORD_BYTES)));
    }
    Ok(send_command(client, &record)?)
}

/// Fails if the services refuse `command`, and prints a note if it had no effect.
pub fn send(client: &mut dyn Client, command: &Command) -> Result<CommandResult> {
    let result = execute(client, command)?;
    match result.outcome {
        CommandOutcome::Applied => {}
        CommandOutcome::Unchanged => print_unchanged(&result),
        CommandOutcome::Refused => bail!(result.message),
    }
    Ok(result)
}

pub fn print_unchanged(result: &CommandResult) {
    eprintln!("nothing changed: {}", inert(&result.message));
}
