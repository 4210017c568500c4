//! Executes an operator's command once, and publishes its result.

use greenflag_events::{
    Command, CommandHeader, CommandOutcome, CommandResult, DeadLetter, Digest, Invalid, Source,
    Time, Topic, decode, to_json,
};
use serde::{Deserialize, Serialize};

use crate::{Context, Key, Outbox, Result};

/// How long a repeat of a command with an `id` is recognised.
const DEDUPLICATION_DAYS: u16 = 30;

/// What a service did with a command.
#[derive(Serialize, Deserialize)]
pub struct Effect {
    pub outcome: CommandOutcome,
    message: String,
    version: Option<u64>,
}

impl Effect {
    pub const APPLIED: Self =
        Self { outcome: CommandOutcome::Applied, message: String::new(), version: None };

    pub fn unchanged(message: impl Into<String>) -> Self {
        Self { outcome: CommandOutcome::Unchanged, message: message.into(), version: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self { outcome: CommandOutcome::Refused, message: message.into(), version: None }
    }

    /// For a command that was routed to a service that does not handle it.
    pub fn misrouted() -> Self {
        Self::refused("the command was routed to the wrong service")
    }

    #[must_use]
    pub fn with_version(self, version: Option<u64>) -> Self {
        Self { version, ..self }
    }

    /// Publishes the result of `record`, and its dead letter if it was refused.
    pub fn publish(&self, record: &[u8], source: Source, outbox: &mut Outbox) {
        if self.outcome == CommandOutcome::Refused {
            outbox.publish(&DeadLetter::new(Topic::Commands.name(), source, &self.message, record));
        }
        let header = CommandHeader::parse(record);
        let result = CommandResult::new(header, source, self.outcome, &self.message);
        outbox.publish(&CommandResult { version: self.version, ..result });
    }
}

/// Calls `apply`, unless a command with the same `id` and content was executed before. A repeat
/// gets the first one's result.
pub fn execute(
    record: &str,
    source: Source,
    cx: &mut Context,
    apply: impl FnOnce(Command, &mut Context) -> Result<Effect>,
) -> Result<()> {
    let record = record.as_bytes();
    let effect = match (decode::<Command>(record), CommandHeader::parse(record).id) {
        (Err(Invalid(reason)), _) => Effect::refused(reason),
        (Ok(command), None) => apply(command, cx)?,
        (Ok(command), Some(id)) => {
            let key = Key::new("command").number(Digest::of(to_json(&command)).and(id).0);
            match cx.store.get(&key)? {
                Some(first_effect) => first_effect,
                None => {
                    let effect = apply(command, cx)?;
                    // A refused command may be replayed.
                    if effect.outcome != CommandOutcome::Refused {
                        cx.store.put(key.clone(), &effect);
                        cx.store.expire(key, cx.now, DEDUPLICATION_DAYS);
                    }
                    effect
                }
            }
        }
    };
    effect.publish(record, source, &mut cx.outbox);
    Ok(())
}

/// Decides whether a command replaces a versioned setting called `name`, and returns its version.
/// `ordering` compares the new value with the current one, and breaks a tie of versions.
pub fn resolve_version(
    name: &str,
    requested_version: Option<u64>,
    current_version: Option<u64>,
    ordering: std::cmp::Ordering,
    now: Time,
) -> Result<u64, Effect> {
    // Producers that choose their own versions commonly use the time in milliseconds.
    let now_ms = now.unix_ms().unsigned_abs();
    let Some(current) = current_version else { return Ok(requested_version.unwrap_or(now_ms)) };
    match requested_version {
        Some(requested) if requested.cmp(&current).then(ordering).is_gt() => Ok(requested),
        _ if ordering.is_eq() => Err(Effect::unchanged(format!("{name} already has this value"))),
        Some(requested) => Err(Effect::unchanged(format!(
            "version {requested} is not above version {current} of {name}"
        ))),
        None => Ok(now_ms.max(current.saturating_add(1))),
    }
}
