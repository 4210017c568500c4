//! What a service is: `(state, event or deadline, now) -> (changed state, events, next deadline)`.
//! Nothing here, or in a service, knows of a clock, a socket or a database.

pub mod codec;
pub mod commands;
mod expiry;
mod journal;
mod key;
mod message;
mod metric;
mod outbox;
mod store;
mod stream;
pub mod timers;

use greenflag_events::{Source, Time, Topic};

pub use journal::Journal;
pub use key::Key;
pub use message::{
    Audience, Envelope, Failure, Message, Run, Search, Standing, Unrun, UnrunCase, case_digest,
};
pub use metric::{Metric, MetricKind, Sample};
pub use outbox::{Condition, Delivery, Outbox, Outgoing};
pub use store::{ChunkMap, Chunks, Store, Writes};
pub use stream::{ServiceName, Stream};

/// The version of everything stored: chunks, inbox records, checkpoints and the SQLite schema.
pub const FORMAT_VERSION: u8 = 1;

/// Present in the state of a task that an operator restarted after its state was lost.
pub fn make_state_reset_key() -> Key {
    Key::new("state_reset")
}

/// The state could not be read. Bad input is never an error: it becomes a dead letter.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error(transparent)]
    Unavailable(Box<dyn std::error::Error + Send + Sync>),
    #[error("stored state is damaged")]
    Damaged(#[from] rmp_serde::decode::Error),
    #[error(
        "the data has format version {0}, and this greenflag reads version {FORMAT_VERSION}: upgrade greenflag"
    )]
    NewerFormat(i64),
}

pub type Result<T, E = StateError> = std::result::Result<T, E>;

/// All that a service may touch during one batch.
pub struct Context<'a> {
    /// It decreases only with a call of [`Service::rewind_clock`].
    pub now: Time,
    /// Data is deleted for its age relative to this time. It stays behind `now` for a while after
    /// a large step of the clock.
    pub retention_time: Time,
    /// For intake, which masks names.
    pub name_key: greenflag_events::secrets::NameKey,
    pub store: Store<'a>,
    pub outbox: Outbox,
}

/// A service may cache what it has stored, since the runtime discards it whenever a batch fails.
pub trait Service: Send {
    /// A record of a public topic. Only intake gets these.
    fn read(&mut self, _topic: Topic, _source: Source, _record: &[u8], _cx: &mut Context) {}

    /// One record of the service's inbox.
    fn receive(&mut self, _envelope: Envelope, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// A deadline set with [`timers::set`] has passed. The reason for it may be gone.
    fn wake(&mut self, _timer: &timers::Timer, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// The clock was at `previous_now`, and has been corrected to `cx.now`. The service moves its
    /// stored times back. The runtime then moves the timers that were set after `cx.now`.
    fn rewind_clock(&mut self, _previous_now: Time, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// The batch ends: store what changed, and publish each changed entity once.
    fn flush(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }
}
