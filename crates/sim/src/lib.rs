//! A seeded, simulated fleet that closes the loop: it declares builds, and its benches answer
//! whatever the real services assign. What it planted is the ground truth to check them against.

mod console;
mod corpus;
mod driver;
mod world;

pub use corpus::{LabelledLog, corpus};
pub use driver::{Fleet, Ground, Night, Run};
pub use world::{Bug, PROJECT, Scale, World};
