//! One receiver's alerts. It has one delivery out at a time, so they stay in order, and a dead receiver holds
//! up only its own.

use std::collections::VecDeque;
use std::time::Duration;

use greenflag_events::{Alert, AlertKind, Digest, Receipt, Time};
use greenflag_machine::{Context, Delivery, timers};
use serde::{Deserialize, Serialize};

use crate::metrics::{DELIVERIES, WAITING};
use crate::undelivered;

/// The rest are only counted, except for resolutions.
const MOST_QUEUED: usize = 200;
const MAX_TESTS: usize = 5;
/// A new cluster waits this long, in case its next failures show it to be part of another.
const SETTLING: Duration = Duration::from_secs(3);
/// More alerts than this, waiting at once or sent within the window, are a storm. It gets one digest a minute.
const STORM_ALERTS: usize = 10;
const STORM_WINDOW: Duration = Duration::from_secs(600);
const DIGEST_EVERY: Duration = Duration::from_secs(60);
/// Past a courier's own timeout.
const WAIT_FOR_RECEIPT: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(900);
/// An alert that cannot be sent for this long is no news any more.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// When `alert` may first be sent.
pub fn get_settled_time(alert: &Alert) -> Time {
    if alert.kind == AlertKind::ClusterNew { alert.at + SETTLING } else { alert.at }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Mailbox {
    queue: VecDeque<Alert>,
    omitted: usize,
    /// With when it was first tried.
    out: Option<(Delivery, Time)>,
    failures: u32,
    awaits_receipt: bool,
    next_at: Time,
    /// When the latest deliveries were made.
    sent: VecDeque<Time>,
}

impl Mailbox {
    pub fn add(&mut self, alert: &Alert, now: Time) {
        if alert.is_resolution() || now.since(alert.at) < LIFETIME {
            self.enqueue(alert);
        }
    }

    /// Queues `delivery` again, whatever its age.
    pub fn replay(&mut self, delivery: Delivery) {
        self.queue.extend(delivery.alerts);
        self.omitted += delivery.omitted;
    }

    fn enqueue(&mut self, alert: &Alert) {
        // Past the limit, only the latest status of each condition is kept.
        if self.queue.len() >= MOST_QUEUED {
            let condition_id = alert.get_condition_id();
            let is_outdated = |queued: &Alert| {
                condition_id.is_some() && queued.get_condition_id() == condition_id
            };
            let count_before = self.queue.len();
            self.queue.retain(|queued| !is_outdated(queued));
            let outdated_count = count_before - self.queue.len();
            self.omitted += outdated_count;
            if outdated_count == 0 && !alert.is_resolution() {
                self.omitted += 1;
                return;
            }
        }
        let tests = alert.tests.iter().take(MAX_TESTS).cloned().collect();
        self.queue.push_back(Alert { tests, ..alert.clone() });
    }

    pub fn merge(&mut self, gone: Digest, kept: Digest) {
        self.queue.retain(|alert| {
            alert.kind != AlertKind::ClusterNew || alert.cluster != Some(gone) || gone == kept
        });
    }

    pub fn rewind_clock(&mut self, now: Time) {
        let queued_times = self.queue.iter_mut().map(|alert| &mut alert.at);
        let first_try_time = self.out.iter_mut().map(|(_, tried_at)| tried_at);
        for time in
            queued_times.chain(first_try_time).chain(&mut self.sent).chain([&mut self.next_at])
        {
            *time = now.min(*time);
        }
    }

    pub fn stop_waiting(&mut self) {
        if std::mem::take(&mut self.awaits_receipt) {
            self.next_at = Time::default();
        }
    }

    pub fn settle(
        &mut self,
        receiver: &str,
        delivery: Digest,
        receipt: &Receipt,
        cx: &mut Context,
    ) {
        let Some(&(_, since)) = self.out.as_ref().filter(|(out, _)| out.id == delivery) else {
            return;
        };
        cx.outbox.measure(&DELIVERIES, &[receiver, receipt.into()], 1.0);
        (self.awaits_receipt, self.next_at) = (false, cx.now);
        match receipt {
            Receipt::Sent => (self.out, self.failures) = (None, 0),
            Receipt::Failed { retry_after_s, .. } if cx.now.since(since) < LIFETIME => {
                let backoff = LONGEST_BACKOFF.min(Duration::from_secs(1 << self.failures.min(20)));
                self.next_at = cx.now
                    + backoff.max(LIFETIME.min(Duration::from_secs((*retry_after_s).into())));
                self.failures += 1;
            }
            Receipt::Failed { cause, .. } | Receipt::Refused { cause } => {
                if let Some((delivery, _)) = self.out.take() {
                    undelivered::save_delivery(&delivery, cause, cx);
                }
            }
        }
    }

    fn is_storm(&self) -> bool {
        self.queue.len() > STORM_ALERTS || self.sent.len() >= STORM_ALERTS
    }

    /// When something should next be sent, if anything should.
    fn due_at(&self) -> Option<Time> {
        if self.out.is_some() {
            return Some(self.next_at);
        }
        let settled_at = get_settled_time(self.queue.front()?);
        Some(
            self.sent
                .back()
                .filter(|_| self.is_storm())
                .map_or(settled_at, |&last| settled_at.max(last + DIGEST_EVERY)),
        )
    }

    pub fn flush(&mut self, receiver: &str, cx: &mut Context) {
        self.sent.retain(|&at| cx.now.since(at) < STORM_WINDOW);
        if self.due_at().is_some_and(|at| at <= cx.now) {
            if self.out.is_none() {
                let alerts: Vec<Alert> = self
                    .queue
                    .drain(..if self.is_storm() { self.queue.len() } else { 1 })
                    .collect();
                let id = alerts
                    .iter()
                    .fold(Digest::of(receiver), |id, alert| id.and_number(alert.event_id.0));
                self.out = Some((
                    Delivery {
                        id,
                        receiver: receiver.to_owned(),
                        alerts,
                        omitted: std::mem::take(&mut self.omitted),
                        ..Delivery::default()
                    },
                    cx.now,
                ));
                self.sent.push_back(cx.now);
            }
            cx.outbox.deliveries.extend(self.out.iter().map(|(delivery, _)| delivery.clone()));
            (self.awaits_receipt, self.next_at) = (true, cx.now + WAIT_FOR_RECEIPT);
        }
        self.due_at().inspect(|&at| timers::set(&mut cx.store, at, "", ""));
        let waiting = self.queue.len() + self.out.as_ref().map_or(0, |(out, _)| out.alerts.len());
        cx.outbox.measure(&WAITING, &[receiver], waiting as f64);
    }
}
