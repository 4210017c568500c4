//! Turns a form into an operator's command.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::{Extension, Form};
use greenflag_events::{
    BenchAction, Case, ClusterEdit, Command, Cover, Entrant, Flakes, QuarantineOrder, RaceEdit,
    RacePlan, RaceRules, Topic,
};
use itertools::Itertools;

use super::session::back_to;
use crate::Api;
use crate::access::{Access, Role};
use crate::refusal::{Answer, Refusal};

struct Fields(BTreeMap<String, String>);

impl Fields {
    fn text(&self, name: &str) -> String {
        self.0.get(name).cloned().unwrap_or_default()
    }

    fn optional<T: FromStr>(&self, name: &str) -> Answer<Option<T>> {
        let text = self.text(name);
        let parse = |text: &str| {
            text.parse().map_err(|_| Refusal::bad(format!("{name}: cannot read {text:?}")))
        };
        Some(text.trim()).filter(|text| !text.is_empty()).map(parse).transpose()
    }

    fn required<T: FromStr>(&self, name: &str) -> Answer<T> {
        self.optional(name)?.ok_or_else(|| Refusal::bad(format!("{name} is needed")))
    }

    /// It covers the way that the test has just failed, and the ways that it is known to flake.
    fn cover(&self, flakes: &Flakes) -> Answer<Cover> {
        let known = flakes
            .tests
            .iter()
            .find(|it| it.test == self.text("test") && it.variant == self.text("variant"));
        let clusters = self
            .optional("cluster")?
            .into_iter()
            .chain(known.into_iter().flat_map(|it| it.clusters.clone()))
            .unique()
            .collect();
        Ok(Cover { clusters, failure_rate: Cover::rate_for(known.map_or(0.0, |flake| flake.rate)) })
    }

    fn plan(&self) -> Answer<RacePlan> {
        let take = |line: &str| {
            line.split_once('=').map(|(name, commit)| Entrant {
                name: name.trim().into(),
                commit: commit.trim().into(),
            })
        };
        let takes: Option<Vec<Entrant>> =
            self.text("takes").lines().filter(|line| !line.trim().is_empty()).map(take).collect();
        let needs = self
            .text("needs")
            .split([',', ' '])
            .filter(|need| !need.is_empty())
            .map(str::to_owned)
            .collect();
        Ok(RacePlan {
            case: Case {
                name: self.required("case")?,
                duration_s: self.required("duration_s")?,
                needs,
                ..Case::default()
            },
            variant: self.text("variant").trim().into(),
            takes: takes.ok_or(Refusal::bad("takes: give NAME=COMMIT on each line"))?,
            baseline: self.optional("baseline")?,
            rules: RaceRules {
                baseline_rate: self
                    .optional::<f64>("baseline_percent")?
                    .map(|percent| percent / 100.0),
                ..RaceRules::default()
            },
        })
    }

    fn command(&self, flakes: &Flakes) -> Answer<Command> {
        let project = || self.text("project");
        let bench = |action| Command::EditBench {
            bench: self.text("bench"),
            action,
            reason: self.text("reason"),
        };
        let race = |edit| Command::EditRace { project: project(), race: self.text("race"), edit };
        let cluster = |edit| {
            self.required("cluster").map(|cluster| Command::EditCluster {
                project: project(),
                version: None,
                cluster,
                edit,
            })
        };
        let quarantine = |build, covers| {
            let order = QuarantineOrder {
                test: self.text("test"),
                variant: self.text("variant"),
                at: None,
                build,
                covers,
            };
            Command::Quarantine { project: project(), order }
        };
        Ok(match self.text("action").as_str() {
            "quarantine" => quarantine(
                self.0.get("build").or(flakes.build.as_ref()).cloned(),
                Some(self.cover(flakes)?),
            ),
            "release" => quarantine(None, None),
            "accept" => Command::AcceptBaseline { project: project(), build: self.text("build") },
            "drain" => bench(BenchAction::Drain),
            "restore" => bench(BenchAction::Restore),
            "mute" => cluster(ClusterEdit::Mute(self.required("value")?))?,
            "rename" => cluster(ClusterEdit::Rename(self.required("value")?))?,
            "ticket" => cluster(ClusterEdit::Ticket(self.text("value").trim().into()))?,
            "merge" => cluster(ClusterEdit::MergeInto(self.required("value")?))?,
            "start" => race(RaceEdit::Start(Box::new(self.plan()?))),
            "join" => race(RaceEdit::Join(Entrant {
                name: self.required("take")?,
                commit: self.required("commit")?,
            })),
            "withdraw" => race(RaceEdit::Withdraw(self.text("take"))),
            "stop" => race(RaceEdit::Stop),
            other => return Err(Refusal::bad(format!("there is no action called {other:?}"))),
        })
    }
}

pub async fn act(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Form(fields): Form<BTreeMap<String, String>>,
) -> Answer {
    access.require(&[Role::Operate])?;
    api.view.refresh(Topic::Flakes, &api.pool).await?;
    let fields = Fields(fields);
    let flakes = api
        .view
        .get(Topic::Flakes, &fields.text("project"))?
        .and_then(|(_, event)| serde_json::from_slice(&event).ok());
    let command = fields.command(&flakes.unwrap_or_default())?;
    crate::topics::execute_command(&api, &access, &command, None).await?;
    Ok(back_to(&fields.text("back")).into_response())
}
