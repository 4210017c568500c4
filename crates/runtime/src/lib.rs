//! The one runtime. A [`Task`] drives a service in batches, and a [`Backend`] commits each batch's
//! state, outputs and position together or not at all.

mod checkpoint;
mod client;
mod clock;
mod cursor;
mod daemon;
mod isolation;
mod metrics;
mod service_metrics;
mod simulator;
mod task;
mod timers;

use std::time::SystemTime;

use greenflag_events::Time;
use greenflag_machine::{Service, ServiceName, StateError};

pub use checkpoint::Checkpoint;
pub use client::{Client, ClientExt, await_position, records_in};
pub use clock::Clock;
pub use cursor::Cursor;
pub use daemon::Daemon;
pub use isolation::Attempts;
pub use metrics::{count_restore, forget_task, report_task};
pub use simulator::{Faults, Simulator};
pub use task::{Backend, Batch, Record, Task};

/// Makes a service with no state in memory.
pub type Services = fn(ServiceName) -> Box<dyn Service>;

pub type Connect = std::sync::Arc<dyn Fn() -> Result<Box<dyn Client + Send>> + Send + Sync>;

pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Failed infrastructure. Whether the last batch committed is unknown, so the task is dropped and
/// restored. Bad input never ends up here.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    State(#[from] StateError),
    /// It may work when tried again.
    #[error(transparent)]
    Backend(Cause),
    /// The next attempts narrow down the record that caused it.
    #[error("service {0} panicked")]
    Panicked(ServiceName),
    /// Only an operator can mend it.
    #[error("{0}")]
    Setup(String),
    /// Stored state has disappeared, and an operator must restore or reset it.
    #[error("{0}")]
    LostState(String),
}

impl Error {
    pub fn backend(cause: impl Into<Cause>) -> Self {
        Self::Backend(cause.into())
    }

    pub fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::Setup(_)
                | Self::LostState(_)
                | Self::State(StateError::NewerFormat(_) | StateError::Damaged(_))
        )
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub fn wall_clock() -> Time {
    Time::from_unix_ms(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
