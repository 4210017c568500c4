use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use greenflag_config::{Suite, suggestion};
use greenflag_events::{Command, Entrant, RaceEdit, RacePlan, RaceStatus, Topic, expand_suite};
use greenflag_runtime::{ClientExt, Cursor};
use itertools::Itertools;

use crate::backend::Backend;
use crate::exit::Usage;
use crate::identity::ProjectName;
use crate::racing::{self, Rules, parse_take};
use crate::rates::parse_share;
use crate::render::inert;
use crate::{operator, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    backend: Backend,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the standings of every race
    List,
    /// Show one race. Exits 0 winner, 1 no winner, 2 running or undecided
    Show { race: String },
    /// Race commits on one case of a suite
    Start(Box<Start>),
    /// Add a take to a running race
    Join {
        race: String,
        #[arg(value_name = "NAME=COMMIT", value_parser = parse_take)]
        take: (String, String),
    },
    /// Take a take out of a race
    Withdraw { race: String, take: String },
    /// End a race as it stands
    Stop { race: String },
}

#[derive(clap::Args)]
struct Start {
    race: String,

    /// The suite that declares the case
    #[arg(long, env = "GREENFLAG_SUITE", value_name = "FILE")]
    suite: PathBuf,

    /// With its combination, if it has a matrix
    #[arg(long, env = "GREENFLAG_CASE")]
    case: String,

    /// Run only on benches of this variant
    #[arg(long, env = "GREENFLAG_VARIANT", default_value = "")]
    variant: String,

    /// May be repeated
    #[arg(long, required = true, value_name = "NAME=COMMIT", value_parser = parse_take)]
    take: Vec<(String, String)>,

    /// The commit that a take must pass more often than
    #[arg(long, env = "GREENFLAG_BASELINE", value_name = "COMMIT")]
    baseline: Option<String>,

    /// The share of the false-winner rate that is kept for takes that join later
    #[arg(long, env = "GREENFLAG_RESERVE", value_name = "SHARE", default_value = "10%", value_parser = parse_share)]
    reserve: f64,

    #[command(flatten)]
    rules: Rules,
}

impl Start {
    fn plan(self) -> Result<RacePlan> {
        let cases = expand_suite(&Suite::read(&self.suite)?.cases).collect_vec();
        let hint = suggestion(&self.case, cases.iter().map(|case| case.name.as_str()));
        let case = cases
            .into_iter()
            .find(|case| case.name == self.case)
            .ok_or(Usage(format!("the suite has no case called {}{hint}", self.case)))?;
        let takes = self.take.into_iter().map(|(name, commit)| Entrant { name, commit }).collect();
        Ok(RacePlan {
            case,
            variant: self.variant,
            takes,
            baseline: self.baseline,
            rules: self.rules.with_reserve(self.reserve),
        })
    }
}

fn describe(status: &RaceStatus) -> String {
    format!(
        "{}, on {}\n{}",
        inert(&status.race),
        inert(&status.plan.case.name),
        render::standings(&status.standings, &status.plan.rules)
    )
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (project, mut client) = (self.project.resolve()?, self.backend.connect_existing()?);
        let (race, edit) = match self.action {
            Action::List => {
                let events =
                    client.read_events::<RaceStatus>(Topic::Races, &mut Cursor::new())?.into_iter();
                let latest: BTreeMap<_, _> = events
                    .filter(|it| it.project == project)
                    .map(|it| (it.race.clone(), it))
                    .collect();
                let races = latest.into_values().collect_vec();
                render::print(json, &races, || {
                    if races.is_empty() {
                        "no races".into()
                    } else {
                        races.iter().map(describe).join("\n\n")
                    }
                })?;
                return Ok(ExitCode::SUCCESS);
            }
            Action::Show { race } => (race, None),
            Action::Start(start) => {
                (start.race.clone(), Some(RaceEdit::Start(Box::new(start.plan()?))))
            }
            Action::Join { race, take: (name, commit) } => {
                (race, Some(RaceEdit::Join(Entrant { name, commit })))
            }
            Action::Withdraw { race, take } => (race, Some(RaceEdit::Withdraw(take))),
            Action::Stop { race } => (race, Some(RaceEdit::Stop)),
        };
        let (key, is_edit) = (RaceStatus::key_of(&project, &race), edit.is_some());
        match edit {
            Some(edit) => {
                let command = Command::EditRace { project, race: race.clone(), edit };
                operator::send(&mut *client, &command)?;
            }
            None => client.catch_up()?,
        }
        let status: RaceStatus = client
            .latest_events(Topic::Races, &[key])?
            .pop()
            .with_context(|| format!("no race is called {race}"))?;
        render::print(json, &status, || describe(&status))?;
        Ok(ExitCode::from(if is_edit { 0 } else { racing::exit_code(status.standings.outcome) }))
    }
}
