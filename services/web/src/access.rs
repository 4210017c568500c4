//! What a caller may see and send.

use std::collections::BTreeSet;

use greenflag_events::text::fits;
use greenflag_events::{Text, Topic};
use itertools::Itertools;
use serde::Deserialize;

use crate::refusal::{Answer, Refusal};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Read,
    Submit,
    Agent,
    Operate,
}

/// Whoever sends must be able to see what came of it.
pub const READERS: &[Role] = &[Role::Read, Role::Submit, Role::Operate];

pub struct Access {
    pub name: String,
    pub roles: BTreeSet<Role>,
    /// `None` is all of them.
    pub projects: Option<BTreeSet<String>>,
    /// Patterns of the benches that an agent may act as. `None` is all of them.
    pub benches: Option<Vec<String>>,
}

/// The fields of any record that say whose it is. A record that repeats one does not decode.
#[derive(Deserialize)]
struct Owner<'a> {
    #[serde(borrow)]
    project: Option<Text<'a>>,
    job: Option<Box<Owner<'a>>>,
    command: Option<Text<'a>>,
    /// Of a bench.
    name: Option<Text<'a>>,
    #[serde(default)]
    expected: bool,
}

fn owner(record: &[u8]) -> Option<Owner<'_>> {
    serde_json::from_slice(record).ok().filter(|_| record.trim_ascii_start().starts_with(b"{"))
}

impl Access {
    pub fn unlimited() -> Self {
        Self {
            name: "local".into(),
            roles: [Role::Submit, Role::Agent, Role::Operate].into(),
            projects: None,
            benches: None,
        }
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn require(&self, any_of: &[Role]) -> Answer<()> {
        let refusal = || {
            Refusal::forbidden(format!(
                "token {} lacks the role {}",
                self.name,
                any_of.iter().join(" or ")
            ))
        };
        any_of.iter().any(|&role| self.has(role)).then_some(()).ok_or_else(refusal)
    }

    pub fn covers(&self, project: &str) -> bool {
        self.projects.as_ref().is_none_or(|projects| projects.contains(project))
    }

    pub fn require_project(&self, project: &str) -> Answer<()> {
        self.covers(project).then_some(()).ok_or_else(|| {
            Refusal::forbidden(format!("token {} is not for project {project}", self.name))
        })
    }

    pub fn covers_bench(&self, bench: &str) -> bool {
        let Some(patterns) = &self.benches else { return true };
        patterns.iter().any(|pattern| fits(pattern, bench))
    }

    pub fn require_bench(&self, bench: &str) -> Answer<()> {
        self.covers_bench(bench).then_some(()).ok_or_else(|| {
            Refusal::forbidden(format!("token {} is not for bench {bench}", self.name))
        })
    }

    /// Whether each record that it sends to `topic` must answer a lease.
    pub fn needs_lease(&self, topic: Topic) -> bool {
        matches!(topic, Topic::Results | Topic::Logs)
            && self.has(Role::Agent)
            && !self.has(Role::Submit)
    }

    pub fn require_fleet(&self) -> Answer<()> {
        let refusal = || {
            Refusal::forbidden(format!(
                "this concerns every project, and token {} is for only some",
                self.name
            ))
        };
        self.projects.is_none().then_some(()).ok_or_else(refusal)
    }

    /// What cannot be told to be the caller's, or the whole fleet's, is hidden.
    pub fn may_see(&self, topic: Topic, record: &[u8]) -> bool {
        let is_ours = |owner: Option<&Owner>| {
            owner.and_then(|it| it.project.as_ref()).is_some_and(|project| self.covers(project))
        };
        if self.projects.is_none() {
            return true;
        }
        owner(record).is_some_and(|it| match topic {
            Topic::Benches | Topic::Fleet => true,
            Topic::Alerts => it.project.is_none() || is_ours(Some(&it)),
            Topic::Reruns | Topic::Assignments => is_ours(it.job.as_deref()),
            _ => is_ours(Some(&it)),
        })
    }

    /// For a record that needs no lease.
    pub fn may_send(&self, topic: Topic, record: &[u8]) -> Answer<()> {
        match topic {
            Topic::Benches
                if self.has(Role::Submit) && owner(record).is_some_and(|bench| bench.expected) =>
            {
                return Ok(());
            }
            Topic::Benches => {
                self.require(&[Role::Agent, Role::Operate])?;
                self.require_fleet()?;
                let name = owner(record).and_then(|bench| bench.name);
                return self.require_bench(&name.unwrap_or_default());
            }
            Topic::Commands => self.require(&[Role::Operate])?,
            _ => self.require(&[Role::Submit])?,
        }
        if self.projects.is_none() {
            return Ok(());
        }
        match owner(record) {
            Some(Owner { command: Some(command), .. })
                if topic == Topic::Commands
                    && ["edit_bench", "set_routes", "delivered", "replay_alerts"]
                        .contains(&&*command) =>
            {
                self.require_fleet()
            }
            Some(Owner { project: Some(project), .. }) => self.require_project(&project),
            _ => Err(Refusal::forbidden(format!(
                "token {} is for some projects, and this is no JSON object that names one",
                self.name
            ))),
        }
    }
}
