//! What a batch sends: public events one by one, and messages packed by recipient and project.

use std::collections::BTreeMap;
use std::time::Duration;

use greenflag_events::{Alert, Digest, Output, Time, to_json};

use crate::codec::List;
use crate::{Envelope, Message, Metric, Sample, ServiceName, Stream};

/// An envelope closes at this size. With one more message of the largest kind it still fits in a
/// Kafka record, and so do its results once they are escaped as JSON for `history`.
const ENVELOPE_BYTES: usize = 96 * 1024;
/// A suite may be larger than other messages, and leaves this much room in its record.
const BYTES_BEFORE_SUITE: usize = 4096;

pub struct Outgoing {
    pub stream: Stream,
    pub key: String,
    pub payload: Vec<u8>,
}

/// One message to a receiver: an alert, or a digest of several.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Delivery {
    pub id: Digest,
    pub receiver: String,
    pub alerts: Vec<Alert>,
    /// How many more there was no room for.
    pub omitted: usize,
    /// In place of `alerts`, for a receiver that tracks conditions.
    #[serde(default)]
    pub conditions: Vec<Condition>,
    /// The receiver has acknowledged these `conditions` before, so only a failure needs a receipt.
    #[serde(default)]
    pub is_repeat: bool,
}

/// A condition that holds, or that has ended.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Condition {
    /// The alert that began it.
    pub alert: Alert,
    pub resolved_at: Option<Time>,
}

impl Condition {
    /// How long a receiver keeps a condition firing after it was last sent.
    pub const TIME_TO_LIVE: Duration = Duration::from_secs(24 * 3600);
}

#[derive(Default)]
pub struct Outbox {
    pub samples: Vec<Sample>,
    /// For a courier, once the batch has committed.
    pub deliveries: Vec<Delivery>,
    ready: Vec<Outgoing>,
    open: BTreeMap<ServiceName, BTreeMap<String, List>>,
}

fn seal(service: ServiceName, project: &str, messages: &mut List) -> Outgoing {
    Outgoing {
        stream: Stream::Inbox(service),
        key: project.to_owned(),
        payload: messages.take(&Envelope::header(project)),
    }
}

impl Outbox {
    pub fn publish<E: Output>(&mut self, event: &E) {
        self.ready.push(Outgoing {
            stream: Stream::Public(E::TOPIC),
            key: event.key(),
            payload: to_json(event),
        });
    }

    /// Publishes it, and tells the notifier.
    pub fn alert(&mut self, alert: Alert) {
        self.publish(&alert);
        self.send("", &Message::Alert(Box::new(alert)));
    }

    /// Tells the notifier the status of the condition of `alert`, and publishes nothing.
    pub fn update_condition(&mut self, alert: Alert) {
        self.send("", &Message::Condition(Box::new(alert)));
    }

    /// Counts only if the batch commits.
    pub fn measure(&mut self, metric: &'static Metric, labels: &[&str], value: f64) {
        let labels = labels.iter().map(|&label| label.to_owned()).collect();
        self.samples.push(Sample { metric, labels, value });
    }

    /// Sends `message` to whoever the routing table names.
    pub fn send(&mut self, project: &str, message: &Message) {
        for &service in message.recipients() {
            let projects = self.open.entry(service).or_default();
            let messages = match projects.get_mut(project) {
                Some(messages) => messages,
                None => projects.entry(project.to_owned()).or_default(),
            };
            let has_suite =
                matches!(message, Message::Build { build, .. } if build.suite.is_some());
            if has_suite && messages.bytes() > BYTES_BEFORE_SUITE {
                self.ready.push(seal(service, project, messages));
            }
            match message {
                Message::Run(_) => messages.push_compact(message),
                _ => messages.push(message),
            }
            if messages.bytes() >= ENVELOPE_BYTES {
                self.ready.push(seal(service, project, messages));
            }
        }
    }

    pub fn close(mut self) -> Vec<Outgoing> {
        for (service, projects) in self.open {
            let unsent = projects.into_iter().filter(|(_, messages)| messages.bytes() > 0);
            self.ready.extend(
                unsent.map(|(project, mut messages)| seal(service, &project, &mut messages)),
            );
        }
        self.ready
    }
}
