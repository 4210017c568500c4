//! The real services on the simulator backend, where time is virtual and faults are seeded.
#![allow(clippy::unwrap_used)]

mod alerts;
mod bench_health;
mod clocks;
mod clusters;
mod commands;
mod completeness;
mod conditions;
mod crashes;
mod dead_letters;
mod history;
mod lab;
mod large_suites;
mod nights;
mod pull_requests;
mod purity;
mod races;
mod rig;
mod scheduling;
mod searches;
mod verdicts;
