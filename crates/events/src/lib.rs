//! The public events, as they travel in JSON. The files in `schemas/` are generated from these types.

mod alert;
mod bench;
mod build;
mod cluster;
mod command;
mod command_result;
mod commit;
mod culprit;
mod dead_letter;
mod decode;
mod digest;
mod flakes;
mod history;
mod job;
pub mod limits;
pub mod links;
mod nth;
mod pattern;
mod policy;
mod pull_request;
mod race;
mod report_rules;
mod result;
pub mod secrets;
mod suite;
pub mod text;
mod time;
mod topic;
mod verdict;

pub use alert::{Alert, AlertKind, AlertStatus, Receipt, Route};
pub use bench::{Bench, BenchHealth, BenchStatus};
pub use build::{Build, Manifest, Upload, UploadJob, UploadStatus};
pub use cluster::{Cluster, ClusterChange, Example};
pub use command::{BenchAction, ClusterEdit, Command};
pub use command_result::{CommandHeader, CommandOutcome, CommandResult};
pub use commit::Commit;
pub use culprit::{Chance, Culprit, Probe, SearchOutcome, SearchReport};
pub use dead_letter::{DeadLetter, Source};
pub use decode::{Input, Invalid, decode, null_as_default};
pub use digest::Digest;
pub use flakes::{Flake, FlakeState, Flakes};
pub use history::History;
pub use job::{Assignment, Job, JobId, LeaseChange, LeaseId, Purpose, Rerun};
pub use nth::Nth;
pub use policy::{Cover, Policy, QuarantineOrder, Waiver};
pub use race::{
    Allocation, Entrant, Pairs, RaceEdit, RaceOutcome, RacePlan, RaceRules, RaceStatus, Standings,
    Stopping, TakeStanding, TakeState, find_pairs,
};
pub use report_rules::{InfraPatterns, RepeatedNames, ReportRules};
pub use result::{Log, Outcome, TestResult};
pub use suite::{
    Case, Combination, Flaw, NameList, Parameters, Setup, SuiteSize, expand_suite, flaws,
};
pub use text::Text;
pub use time::{Day, Time};
pub use topic::{Output, Retention, Topic};
pub use verdict::{Decision, Failures, Reason, ReasonKind, Verdict};

/// Encodes an event as one line of JSON, without the line end.
pub fn to_json(event: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(event).expect("events have string keys and infallible fields")
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
