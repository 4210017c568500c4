//! Keeps a receiver that tracks conditions up to date. Each delivery holds the present status of all of
//! them, so a lost delivery or a restarted receiver is corrected by the next one.

use std::time::Duration;

use greenflag_events::{Digest, Receipt, Route, Time};
use greenflag_machine::{Context, Delivery, timers};
use serde::{Deserialize, Serialize};

use crate::conditions::{Conditions, Episode};
use crate::metrics::DELIVERIES;

/// An acknowledged resolution is still repeated this long. Alertmanager ignores one that is in its future.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);

#[derive(Default, Serialize, Deserialize)]
pub struct Subscription {
    sent_revision: u64,
    acknowledged_revision: u64,
    awaits_receipt: bool,
    repeat_at: Time,
}

impl Subscription {
    fn get_delivery_id(&self, receiver: &str) -> Digest {
        Digest::of(receiver).and("conditions").and_number(self.sent_revision)
    }

    pub fn repeat_now(&mut self) {
        self.repeat_at = Time::default();
    }

    pub fn apply_receipt(
        &mut self,
        receiver: &str,
        delivery: Digest,
        receipt: &Receipt,
        cx: &mut Context,
    ) {
        if delivery != self.get_delivery_id(receiver) {
            return;
        }
        cx.outbox.measure(&DELIVERIES, &[receiver, receipt.into()], 1.0);
        self.awaits_receipt = false;
        if *receipt == Receipt::Sent {
            self.acknowledged_revision = self.sent_revision;
        }
    }

    pub fn flush(
        &mut self,
        route: &Route,
        interval: Duration,
        conditions: &Conditions,
        cx: &mut Context,
    ) {
        let is_current = |episode: &&Episode| {
            let Some(revision) = episode.revision else { return false };
            let is_recent = |resolved_at| cx.now.since(resolved_at) < MAX_CLOCK_SKEW;
            revision > self.acknowledged_revision
                || episode.condition.resolved_at.is_none_or(is_recent)
        };
        let episodes: Vec<&Episode> = conditions
            .list_episodes()
            .filter(is_current)
            .filter(|episode| route.takes(&episode.condition.alert))
            .collect();
        let Some(revision) = episodes.iter().filter_map(|episode| episode.revision).max() else {
            return;
        };
        let has_changed = revision > self.sent_revision;
        if cx.now >= self.repeat_at || has_changed && !self.awaits_receipt {
            self.sent_revision = self.sent_revision.max(revision);
            self.awaits_receipt = self.sent_revision > self.acknowledged_revision;
            self.repeat_at = cx.now + interval;
            cx.outbox.deliveries.push(Delivery {
                id: self.get_delivery_id(&route.receiver),
                receiver: route.receiver.clone(),
                conditions: episodes.iter().map(|episode| episode.condition.clone()).collect(),
                is_repeat: !self.awaits_receipt,
                ..Delivery::default()
            });
        }
        timers::set(&mut cx.store, self.repeat_at, "", "");
    }
}
