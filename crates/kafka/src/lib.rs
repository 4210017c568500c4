//! The Apache Kafka backend. A task is the only writer of its partition of a compacted changelog,
//! and commits each batch's outputs, state and checkpoint in one transaction.

mod changelog;
mod client;
mod input;
mod owner;
mod recovery;
mod registry;
mod session;
mod settings;
mod state;
mod topic_ids;
mod topics;
mod writer;

pub use client::KafkaClient;
pub use owner::serve;
pub use registry::allow_state_reset;
pub use settings::Settings;
