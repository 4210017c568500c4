//! The `benches` topic, on which benches register, and the `fleet` topic, which says how they are.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{name, names, optional_name, require};
use crate::{Digest, Input, Invalid, Output, Time, Topic, is_default};

const MOST_CAPABILITIES: usize = 256;

/// Registers a bench, or says that it is still there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bench {
    pub name: String,
    #[serde(default)]
    pub capabilities: Vec<String>,
    /// The variant that this bench's board is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// A case takes its `duration_s` divided by this.
    #[serde(default = "normal_speed")]
    pub speed: f64,
    /// How long it takes to change to another commit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flash_s: f64,
    /// It repeats this event so often. After three are missed, or once it goes offline, it loses its lease.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heartbeat_s: Option<f64>,
    /// Tells apart two agents that give one name. The first keeps it until it goes offline or falls silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Digest>,
    /// Takes no new work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offline: bool,
    /// Only says that the bench exists, so that its cases wait for it. It changes no bench that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: bool,
    /// An event older than the one already known is ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

fn normal_speed() -> f64 {
    1.0
}

impl Bench {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            capabilities: Vec::new(),
            variant: None,
            speed: normal_speed(),
            flash_s: 0.0,
            heartbeat_s: None,
            agent: None,
            offline: false,
            expected: false,
            at: None,
        }
    }

    /// An empty `variant` asks for none.
    pub fn meets(&self, variant: &str, needs: &[String]) -> bool {
        (variant.is_empty() || self.variant.as_deref() == Some(variant))
            && needs.iter().all(|need| self.capabilities.contains(need))
    }

    /// The outcome of checking each field.
    pub fn check_fields(&self) -> [(&'static str, Result<(), Invalid>); 6] {
        let is_beat = self.heartbeat_s.is_none_or(|seconds| (0.1..=3600.0).contains(&seconds));
        [
            ("name", name("name", &self.name)),
            ("capabilities", names("capabilities", &self.capabilities, MOST_CAPABILITIES)),
            ("variant", optional_name("variant", self.variant.as_deref())),
            (
                "speed",
                require(
                    (0.001..=1000.0).contains(&self.speed),
                    "speed: must be from 0.001 to 1000",
                ),
            ),
            (
                "flash_s",
                require(
                    (0.0..=86_400.0).contains(&self.flash_s),
                    "flash_s: must be from 0 to 86400",
                ),
            ),
            ("heartbeat_s", require(is_beat, "heartbeat_s: must be from 0.1 to 3600")),
        ]
    }
}

impl Input<'_> for Bench {
    fn validate(&self) -> Result<(), Invalid> {
        self.check_fields().into_iter().try_for_each(|(_, checked)| checked)
    }
}

/// How a bench is. It is keyed by the bench's name, and the latest holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchStatus {
    pub event_id: Digest,
    pub bench: String,
    pub capabilities: Vec<String>,
    pub variant: Option<String>,
    pub online: bool,
    pub health: BenchHealth,
    /// Why it is not healthy.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BenchHealth {
    Healthy,
    /// It rests while its failures are tried on other benches.
    Suspect,
    /// It looks bad, but no other bench can do its work. Its results stand.
    Flagged,
    Drained,
    /// An operator removed it, or it was offline for a week.
    Forgotten,
}

impl Output for BenchStatus {
    const TOPIC: Topic = Topic::Fleet;

    fn key(&self) -> String {
        self.bench.clone()
    }
}
