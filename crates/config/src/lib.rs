//! Reads the TOML files that people write, strictly, and names every problem with its file and line.

mod document;
mod fleet;
mod project;
mod suite;

pub use document::{Document, Problems, Table, read_text, suggestion};
pub use fleet::{read_bench, read_fleet};
pub use project::ProjectConfig;
pub use suite::Suite;
