//! Turns reports into events, and publishes events in blocks.

mod command;
mod publisher;
mod refusals;
mod sender;

pub use command::{encode_command, send_command, signed};
pub use publisher::Publisher;
pub use refusals::RefusalWatcher;
pub use sender::{Sender, declare};
