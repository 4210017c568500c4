//! The public topics, and the schema of each.

use schemars::{Schema, schema_for};
use serde::Serialize;
use strum::VariantArray;

use crate::{
    Alert, Assignment, Bench, BenchStatus, Build, Cluster, Command, Commit, Culprit, DeadLetter,
    Flakes, History, Log, Rerun, TestResult, Verdict,
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Topic {
    Commands,
    Benches,
    Commits,
    Builds,
    Logs,
    Results,
    Verdicts,
    Flakes,
    Clusters,
    Culprits,
    Races,
    Reruns,
    Assignments,
    Fleet,
    Alerts,
    History,
    DeadLetters,
    CommandResults,
}

/// How long a topic keeps every event, and how long the latest of each entity.
#[derive(Clone, Copy)]
pub struct Retention {
    pub days: u16,
    pub latest_days: Option<u16>,
}

impl Topic {
    pub const ALL: &[Topic] = Topic::VARIANTS;
    /// What producers write. Context comes first, for backends that choose a reading order.
    pub const INPUTS: [Topic; 6] = [
        Topic::Commands,
        Topic::Benches,
        Topic::Commits,
        Topic::Builds,
        Topic::Logs,
        Topic::Results,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn retention(self) -> Retention {
        let (days, latest_days) = match self {
            Topic::Benches | Topic::Commits | Topic::Results | Topic::Reruns => (7, None),
            Topic::Logs => (14, None),
            Topic::Builds
            | Topic::History
            | Topic::Alerts
            | Topic::DeadLetters
            | Topic::CommandResults => (30, None),
            Topic::Commands => (365, None),
            Topic::Assignments => (7, Some(30)),
            Topic::Verdicts | Topic::Clusters | Topic::Culprits | Topic::Races => (7, Some(180)),
            Topic::Flakes | Topic::Fleet => (7, Some(3650)),
        };
        Retention { days, latest_days }
    }

    pub fn is_input(self) -> bool {
        Self::INPUTS.contains(&self)
    }

    /// The project that a record key of this topic names, if its keys name one.
    pub fn project_of_key(self, key: &str) -> Option<String> {
        match self {
            Topic::Flakes => Some(key.to_owned()),
            Topic::Verdicts | Topic::Clusters | Topic::Culprits | Topic::Races | Topic::History => {
                Some(key.split_once('/')?.0.replace("%2F", "/").replace("%25", "%"))
            }
            _ => None,
        }
    }

    pub fn schema(self) -> Schema {
        match self {
            Topic::Commands => schema_for!(Command),
            Topic::Benches => schema_for!(Bench),
            Topic::Commits => schema_for!(Commit),
            Topic::Builds => schema_for!(Build),
            Topic::Logs => schema_for!(Log),
            Topic::Results => schema_for!(TestResult),
            Topic::Verdicts => schema_for!(Verdict),
            Topic::Flakes => schema_for!(Flakes),
            Topic::Clusters => schema_for!(Cluster),
            Topic::Culprits => schema_for!(Culprit),
            Topic::Races => schema_for!(crate::RaceStatus),
            Topic::Reruns => schema_for!(Rerun),
            Topic::Assignments => schema_for!(Assignment),
            Topic::Fleet => schema_for!(BenchStatus),
            Topic::Alerts => schema_for!(Alert),
            Topic::History => schema_for!(History),
            Topic::DeadLetters => schema_for!(DeadLetter),
            Topic::CommandResults => schema_for!(crate::CommandResult),
        }
    }
}

/// An event that greenflag publishes.
pub trait Output: Serialize {
    const TOPIC: Topic;

    /// Names the entity, so that its events stay in order.
    fn key(&self) -> String;
}

/// `project/entity`, with the project's own slashes escaped so that no two entities share a key.
pub(crate) fn entity_key(project: &str, entity: &str) -> String {
    format!("{}/{entity}", project.replace('%', "%25").replace('/', "%2F"))
}
