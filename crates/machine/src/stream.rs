//! The services, and the streams of records between them.

use std::fmt;

use greenflag_events::Topic;
use strum::VariantArray;

/// In the order that work flows through them.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum ServiceName {
    Intake,
    Clusterer,
    Gate,
    Bisector,
    Scheduler,
    Racer,
    Notifier,
}

impl ServiceName {
    pub const ALL: &[ServiceName] = ServiceName::VARIANTS;

    /// The longest way that an event's effects travel without a bench.
    pub const HOPS: [ServiceName; 8] = [
        Self::Intake,
        Self::Clusterer,
        Self::Gate,
        Self::Bisector,
        Self::Racer,
        Self::Scheduler,
        Self::Clusterer,
        Self::Gate,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn inputs(self) -> Vec<Stream> {
        match self {
            ServiceName::Intake => Topic::INPUTS.map(Stream::Public).into(),
            service => vec![Stream::Inbox(service)],
        }
    }

    /// Benches and receivers serve every project, so their services cannot be split by project.
    pub fn is_single_task(self) -> bool {
        matches!(self, ServiceName::Scheduler | ServiceName::Notifier)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Public(Topic),
    Inbox(ServiceName),
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stream::Public(topic) => topic.fmt(f),
            Stream::Inbox(service) => write!(f, "inbox.{service}"),
        }
    }
}
