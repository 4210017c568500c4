//! The latest time that a project has seen, so that a clock that goes back revives no waiver.

use std::time::Duration;

use greenflag_events::Time;
use greenflag_machine::Context;
use serde::{Deserialize, Serialize};

/// A larger step is more likely a wrong clock than a pause between builds.
const MAX_PAUSE: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Default, Serialize, Deserialize)]
pub struct WaiverClock {
    /// The highest retention time.
    pub confirmed: Time,
    /// The highest time after a step that the runtime has not confirmed.
    pub unconfirmed: Time,
}

impl WaiverClock {
    pub fn advance(&mut self, cx: &Context) {
        self.confirmed = self.confirmed.max(cx.retention_time);
        if cx.now.since(self.confirmed) <= MAX_PAUSE {
            self.unconfirmed = self.unconfirmed.max(cx.now);
        }
    }

    /// A `set_policy` clears a time that is far in the future.
    pub fn record_policy(&mut self, cx: &Context) {
        if self.confirmed.since(cx.now) > MAX_PAUSE {
            *self = Self::default();
        }
        self.advance(cx);
    }
}
