//! Tests through the binary, on SQLite and on Apache Kafka. `scripts/test` starts the broker.
#![allow(clippy::unwrap_used)]

mod agents;
mod alerts;
mod api;
mod bisect;
mod broker;
mod browser;
mod ci_triggers;
mod clocks;
mod cluster;
mod command_line;
mod dashboard;
mod deployment;
mod docs;
mod faults;
mod gate;
mod harness;
mod kafka;
mod lost_state;
mod masking;
mod nights;
mod plans;
mod policy;
mod producers;
mod pull_requests;
mod quarantine;
mod races;
mod replacements;
mod sqlite;
mod stalled_uploads;
mod tls;
mod triage;
mod trials;
mod upkeep;
mod uploads;
