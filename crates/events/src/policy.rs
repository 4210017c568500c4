//! How a project's builds are judged: its policy, its waivers, and its operators' quarantines.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{long_name, name, names, optional_name, require};
use crate::text::{fits, is_pattern};
use crate::{Day, Digest, Invalid, Time, limits, to_json};

const MAX_LISTED: usize = 64;
/// Every verdict carries its policy.
const POLICY_BYTES: usize = 200_000;

/// How the gate judges a project's builds. An unknown field is refused: a misspelt bar must not
/// quietly become the default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// The pass rate that every variant must be shown to reach.
    pub bar: f64,
    /// Of builds whose true pass rate is on the bar, at most the rest ever ship.
    pub confidence: f64,
    /// The share of its tests that a variant may lose or skip from one build to the next.
    pub max_lost: f64,
    /// How many reruns and top-ups the gate may order for one build.
    pub rerun_budget: u32,
    /// How many mainline builds make up a test's history.
    pub history_builds: u16,
    /// A build that is still missing something this long after its first event is blocked.
    pub deadline_s: u32,
    /// How long after its last event a build still takes results.
    pub retention_days: u16,
    /// Required of every build that declares no variants itself.
    pub variants: Vec<String>,
    /// The branches whose builds are history for later ones.
    pub mainline: Vec<String>,
    /// Searches for culprits by Wald's test between these pass rates, the healthy one first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wald_pass_rates: Option<[f64; 2]>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            bar: 0.95,
            confidence: 0.95,
            max_lost: 0.1,
            rerun_budget: 5000,
            history_builds: 200,
            // Labs are known to upload one build more than a day apart.
            deadline_s: 48 * 3600,
            retention_days: 14,
            variants: Vec::new(),
            wald_pass_rates: None,
            mainline: ["main", "master", "trunk"].map(String::from).into(),
        }
    }
}

impl Policy {
    pub fn validate(&self) -> Result<(), Invalid> {
        require((0.0..=0.999_999).contains(&self.bar), "policy: bar must be from 0 to 0.999999")?;
        require(
            (0.5..=0.999_999).contains(&self.confidence),
            "policy: confidence must be from 0.5 to 0.999999",
        )?;
        require((0.0..=1.0).contains(&self.max_lost), "policy: max_lost must be from 0 to 1")?;
        require(self.rerun_budget <= 100_000, "policy: rerun_budget must be at most 100000")?;
        require(
            (20..=1000).contains(&self.history_builds),
            "policy: history_builds must be from 20 to 1000",
        )?;
        require(
            self.deadline() < self.retention(),
            "policy: deadline_s must be shorter than retention_days",
        )?;
        require(
            self.wald_pass_rates.is_none_or(|[good, bad]| 0.0 <= bad && bad < good && good <= 1.0),
            "policy: wald_pass_rates must be two rates from 0 to 1, the higher first",
        )?;
        names("policy: variants", &self.variants, limits::VARIANTS)?;
        names("policy: mainline", &self.mainline, MAX_LISTED)?;
        require(to_json(self).len() <= POLICY_BYTES, "policy: it is over the limit of 200 kB")
    }

    pub fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline_s.into())
    }

    pub fn retention(&self) -> Duration {
        Duration::from_secs(u64::from(self.retention_days) * 24 * 3600)
    }
}

/// Lets builds ship in spite of a known failure, for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// A pattern, in which `*` stands for any text and `\` escapes.
    pub test: String,
    /// A pattern too. Without one, every variant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// Without one, the test may fail in any way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Digest>,
    pub ticket: String,
    pub who: String,
    /// The last day that it holds, in UTC.
    pub expires: Day,
}

impl Waiver {
    /// The pattern that fits `name` alone.
    pub fn pattern_of(name: &str) -> String {
        name.replace('\\', r"\\").replace('*', r"\*")
    }

    pub fn reaches(&self, test: &str, variant: &str) -> bool {
        self.variant.as_ref().is_none_or(|text| fits(text, variant)) && fits(&self.test, test)
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        require(
            (1..=2 * limits::LONG_NAME_BYTES).contains(&self.test.len()),
            "waiver: test must have 1 to 4096 bytes",
        )?;
        optional_name("waiver: variant", self.variant.as_deref())?;
        name("waiver: ticket", self.ticket.trim())?;
        name("waiver: who", self.who.trim())?;
        require(
            self.variant.iter().chain([&self.test]).all(|text| is_pattern(text)),
            r"waiver: in a pattern, \ must be followed by * or \",
        )
    }
}

/// An operator puts a test in quarantine or takes it out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuarantineOrder {
    pub test: String,
    #[serde(default)]
    pub variant: String,
    /// It applies to the builds that begin after this time. By default, when the gate receives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// An earlier build that it applies to as well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// What the quarantine covers. Without it the test is taken out.
    pub covers: Option<Cover>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cover {
    pub clusters: Vec<Digest>,
    pub failure_rate: f64,
}

impl Cover {
    /// The failure rate that an order covers unless told otherwise.
    pub fn rate_for(measured: f64) -> f64 {
        measured.clamp(0.1, 0.5)
    }
}

impl QuarantineOrder {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        long_name("order: test", &self.test)?;
        optional_name("order: build", self.build.as_deref())?;
        optional_name("order: variant", Some(&self.variant))?;
        self.covers.as_ref().map_or(Ok(()), |cover| {
            require(
                (1..=MAX_LISTED).contains(&cover.clusters.len()),
                "order: a quarantine covers 1 to 64 clusters",
            )?;
            require(
                (0.0..=0.5).contains(&cover.failure_rate),
                "order: a quarantine covers a failure rate of at most 0.5. Waive a test that fails more",
            )
        })
    }
}
