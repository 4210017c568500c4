//! The `commands` topic: what operators tell the services.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{name, names, optional_name, require};
use crate::{Digest, Input, Invalid, Policy, QuarantineOrder, Waiver, limits};

const MAX_LISTED: usize = 64;
/// Folding the case of one wide character class takes milliseconds.
const MAX_FOLDED_CLASSES: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    /// Replaces a project's policy and waivers. The highest version holds, whatever the order of arrival.
    SetPolicy {
        project: String,
        /// Without it, the service assigns a version above the current one.
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<u64>,
        policy: Policy,
        #[serde(default)]
        waivers: Vec<Waiver>,
    },
    Quarantine {
        project: String,
        order: QuarantineOrder,
    },
    /// The tests that this build lost are gone on purpose, and later builds are measured against it.
    AcceptBaseline {
        project: String,
        build: String,
    },
    EditBench {
        bench: String,
        action: BenchAction,
        #[serde(default)]
        reason: String,
    },
    EditRace {
        project: String,
        race: String,
        edit: crate::RaceEdit,
    },
    /// A courier sends these as it starts.
    SetRoutes {
        routes: Vec<crate::Route>,
    },
    /// A courier's report.
    Delivered {
        receiver: String,
        delivery: Digest,
        receipt: crate::Receipt,
    },
    /// Sends the alerts of an undelivered delivery again, to the receiver that missed them.
    ReplayAlerts {
        /// The `event_id` of the delivery's dead letter.
        dead_letter: Digest,
    },
    /// Replaces the regular expressions for what else varies in a project's logs. They apply to later logs.
    SetMasks {
        project: String,
        /// Without it, the service assigns a version above the current one.
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<u64>,
        masks: Vec<String>,
    },
    /// Of two edits to the same thing, the higher version holds.
    EditCluster {
        project: String,
        /// Without it, the service assigns a version above the current one.
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<u64>,
        cluster: Digest,
        edit: ClusterEdit,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BenchAction {
    /// It finishes its case, and gets no more until it is restored.
    Drain,
    Restore,
    /// Until it registers again, cases that only it could run are unschedulable.
    Forget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClusterEdit {
    MergeInto(Digest),
    /// Moves out, now and from now on, the failures with the same evidence as these results.
    SplitResults(Vec<String>),
    /// The same for the failures of these tests.
    SplitTests(Vec<String>),
    Rename(String),
    Mute(bool),
    /// Empty to unlink.
    Ticket(String),
}

fn is_case_insensitive(mask: &str) -> bool {
    let has_flag = |group: &str| {
        let flags = group.split([':', ')', '-', '<']).next();
        flags.is_some_and(|flags| flags.contains('i'))
    };
    mask.split("(?").skip(1).any(has_flag)
}

fn validate_masks(masks: &[String]) -> Result<(), Invalid> {
    names("masks", masks, MAX_LISTED)?;
    let mut class_count = 0;
    for mask in masks.iter().filter(|mask| is_case_insensitive(mask)) {
        class_count +=
            ["[", r"\p", r"\P"].map(|start| mask.matches(start).count()).iter().sum::<usize>();
    }
    require(
        class_count <= MAX_FOLDED_CLASSES,
        &format!(
            "masks: those with (?i) have {class_count} character classes, over the limit of {MAX_FOLDED_CLASSES}"
        ),
    )
}

impl Input<'_> for Command {
    fn validate(&self) -> Result<(), Invalid> {
        match self {
            Command::SetPolicy { project, policy, waivers, .. } => {
                name("project", project).and_then(|()| policy.validate())?;
                require(
                    waivers.len() <= limits::WAIVERS,
                    "waivers: there are more than 2000. Use patterns",
                )?;
                waivers.iter().try_for_each(Waiver::validate)
            }
            Command::Quarantine { project, order } => {
                name("project", project).and_then(|()| order.validate())
            }
            Command::AcceptBaseline { project, build } => {
                name("project", project).and_then(|()| name("build", build))
            }
            Command::EditBench { bench, reason, .. } => {
                name("bench", bench).and_then(|()| optional_name("reason", Some(reason)))
            }
            Command::EditRace { project, race, edit } => name("project", project)
                .and_then(|()| name("race", race))
                .and_then(|()| edit.validate()),
            Command::SetRoutes { routes, .. } => {
                require(routes.len() <= limits::RECEIVERS, "routes: there are more than 200")?;
                routes.iter().try_for_each(|route| name("receiver", &route.receiver))
            }
            Command::Delivered { .. } | Command::ReplayAlerts { .. } => Ok(()),
            Command::SetMasks { project, masks, .. } => {
                name("project", project).and_then(|()| validate_masks(masks))
            }
            Command::EditCluster { project, edit, .. } => {
                name("project", project).and_then(|()| match edit {
                    ClusterEdit::SplitResults(names) | ClusterEdit::SplitTests(names) => require(
                        (1..=MAX_LISTED).contains(&names.len()),
                        "edit: a split takes 1 to 64 names",
                    ),
                    ClusterEdit::Rename(title) => name("edit: rename", title),
                    ClusterEdit::Ticket(ticket) => optional_name("edit: ticket", Some(ticket)),
                    ClusterEdit::MergeInto(_) | ClusterEdit::Mute(_) => Ok(()),
                })
            }
        }
    }
}
