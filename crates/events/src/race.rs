//! The `races` topic, and the commands that start and change a race.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{name, optional_name, require};
use crate::topic::entity_key;
use crate::{Case, Digest, Invalid, Output, Time, Topic, suite};

/// How many pairs of games scored 0, 1/4, 1/2, 3/4 and 1.
pub type Pairs = [u64; 5];

/// The last line that is five counts, or that gives them after fastchess's "Ptnml(0-2):".
pub fn find_pairs(output: &str) -> Option<Pairs> {
    output.lines().rev().find_map(|line| {
        let list = line
            .split_once("Ptnml(0-2):")
            .map_or(line, |(_, rest)| rest.split(']').next().unwrap_or(rest));
        let counts = list
            .split(|c: char| c.is_whitespace() || "[],;".contains(c))
            .filter(|word| !word.is_empty());
        counts
            .map(|word| word.parse::<u32>().ok().map(u64::from))
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()
    })
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Allocation {
    /// The greatest posterior mean plus 2.4 standard deviations.
    Optimistic,
    RoundRobin,
    /// The greatest 97.5% quantile.
    Ucb,
    /// The greatest random quantile.
    Thompson,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stopping {
    /// When a take passes.
    First,
    /// When a passed take's estimate is above the interval of each that still runs.
    Dominance,
    /// When every take has passed or failed.
    Complete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RaceRules {
    /// The pass rate to beat, in place of a baseline that runs.
    pub baseline_rate: Option<f64>,
    /// The share of the baseline's failures that a take should remove.
    pub min_improvement: f64,
    /// Runs play pairs of games, and a take should lead by this much normalised Elo.
    pub elo: Option<f64>,
    pub allocation: Allocation,
    pub stopping: Stopping,
    /// The chance of a winner when no take is better than the baseline.
    pub false_winner_rate: f64,
    /// The share of that chance that is kept for takes that join later.
    pub reserve: f64,
    /// The baseline's count too.
    pub max_runs: u64,
}

impl Default for RaceRules {
    fn default() -> Self {
        Self {
            baseline_rate: None,
            min_improvement: 0.5,
            elo: None,
            allocation: Allocation::Optimistic,
            stopping: Stopping::First,
            false_winner_rate: 0.05,
            reserve: 0.1,
            max_runs: 5000,
        }
    }
}

impl RaceRules {
    pub const MOST_TAKES: usize = 64;

    pub fn validate<'a>(
        &self,
        takes: impl ExactSizeIterator<Item = &'a str>,
        has_baseline: bool,
    ) -> Result<(), Invalid> {
        let goals = [has_baseline, self.baseline_rate.is_some(), self.elo.is_some()];
        require(
            goals.iter().filter(|&&is_given| is_given).count() == 1,
            "give exactly one of a baseline, a baseline rate and a lead in Elo",
        )?;
        require(
            self.baseline_rate.is_none_or(|rate| (0.0..0.99999).contains(&rate)),
            "the baseline rate is a pass rate, from 0 to below 1",
        )?;
        require(
            (0.01..=0.99).contains(&self.min_improvement),
            "the improvement must be from 1% to 99%",
        )?;
        require(
            self.elo.is_none_or(|elo| (0.1..=200.0).contains(&elo)),
            "the Elo must be from 0.1 to 200",
        )?;
        require(
            (1e-6..=0.5).contains(&self.false_winner_rate),
            "the false-winner rate must be above 0 and at most 50%",
        )?;
        require((0.0..=0.9).contains(&self.reserve), "the reserve must be from 0 to 90%")?;
        require((1..=Self::MOST_TAKES).contains(&takes.len()), "a race has 1 to 64 takes")?;
        let mut seen = BTreeSet::new();
        takes.into_iter().try_for_each(|take| {
            name("take", take)
                .and_then(|()| require(seen.insert(take), &format!("two takes are called {take}")))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entrant {
    pub name: String,
    pub commit: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RacePlan {
    pub case: Case,
    #[serde(default)]
    pub variant: String,
    pub takes: Vec<Entrant>,
    /// A commit.
    pub baseline: Option<String>,
    #[serde(default)]
    pub rules: RaceRules,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RaceEdit {
    Start(Box<RacePlan>),
    Join(Entrant),
    /// A take, by name.
    Withdraw(String),
    Stop,
}

impl RaceEdit {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        match self {
            RaceEdit::Start(plan) => {
                plan.rules.validate(
                    plan.takes.iter().map(|take| take.name.as_str()),
                    plan.baseline.is_some(),
                )?;
                require(
                    (1..=20_000).contains(&plan.rules.max_runs),
                    "a race on benches has 1 to 20000 runs",
                )?;
                require(
                    plan.case.matrix.is_empty(),
                    "case: a race runs one case, without a matrix",
                )?;
                plan.takes
                    .iter()
                    .map(|take| &take.commit)
                    .chain(&plan.baseline)
                    .try_for_each(|commit| name("commit", commit))?;
                optional_name("variant", Some(&plan.variant))?;
                suite::validate(std::slice::from_ref(&plan.case), &[])
            }
            RaceEdit::Join(take) => {
                name("take", &take.name).and_then(|()| name("commit", &take.commit))
            }
            RaceEdit::Withdraw(take) => name("take", take),
            RaceEdit::Stop => Ok(()),
        }
    }
}

/// How a race on the benches stands. The latest event holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RaceStatus {
    pub event_id: Digest,
    pub project: String,
    pub race: String,
    pub started_at: Time,
    /// With the takes that have joined.
    pub plan: RacePlan,
    #[serde(flatten)]
    pub standings: Standings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standings {
    pub outcome: RaceOutcome,
    pub winner: Option<String>,
    pub also_passed: Vec<String>,
    /// All runs, the baseline's included.
    pub trials: u64,
    pub takes: Vec<TakeStanding>,
    /// What is holding the race up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RaceOutcome {
    Running,
    Winner,
    /// Every take is out.
    NoWinner,
    /// It was stopped, or ran out of runs or time, before any take passed.
    Undecided,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TakeStanding {
    pub name: String,
    pub state: TakeState,
    pub runs: u64,
    /// Its pass rate, or its normalised Elo, with a 95% interval. Absent before any evidence.
    pub estimate: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// The log likelihood ratio, and the ratios at which it fails and passes.
    pub llr: f64,
    pub bounds: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TakeState {
    Running,
    Passed,
    Failed,
    Withdrawn,
    /// Most of its runs gave no answer.
    Unrunnable,
}

impl TakeStanding {
    /// Such as "93.5% (90.1% to 95.8%)". Empty before any evidence.
    pub fn describe_estimate(&self, rules: &RaceRules) -> String {
        let figure = |value: f64| match rules.elo {
            Some(_) => format!("{value:+.1}"),
            None => crate::text::percent(value),
        };
        self.estimate.zip(self.interval).map_or(String::new(), |(it, [lower, upper])| {
            format!("{} ({} to {})", figure(it), figure(lower), figure(upper))
        })
    }

    /// One that was still running when its race ended is stopped.
    pub fn describe_state(&self, race: &RaceOutcome) -> String {
        match self.state {
            TakeState::Running if *race != RaceOutcome::Running => "stopped".into(),
            state => state.to_string(),
        }
    }
}

impl RaceStatus {
    pub fn key_of(project: &str, race: &str) -> String {
        entity_key(project, race)
    }
}

impl Output for RaceStatus {
    const TOPIC: Topic = Topic::Races;

    fn key(&self) -> String {
        Self::key_of(&self.project, &self.race)
    }
}
