use std::process::ExitCode;

use anyhow::{Result, bail};
use greenflag_events::text::test_on_variant;
use greenflag_events::{Command, Cover, Digest, Flake, QuarantineOrder};
use itertools::Itertools;

use super::{flaky, verdict};
use crate::backend::Backend;
use crate::exit::Usage;
use crate::identity::ProjectName;
use crate::rates::parse_rate;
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
    /// List the tests in quarantine
    List,
    /// Excuse a flaky test's known failures, at their known rate, until it is certified
    Add {
        #[command(flatten)]
        which: Which,
        /// Also cover the way that it failed in this build, and judge that again [default: the newest mainline build]
        #[arg(long, value_name = "BUILD")]
        from_build: Option<String>,
        /// The failure rate to cover, up to 50% [default: the measured one, and at least 10%]
        #[arg(long, value_parser = parse_rate)]
        rate: Option<f64>,
    },
    /// Take a test out of quarantine
    Remove(Which),
}

#[derive(clap::Args)]
struct Which {
    test: String,
    /// [default: its only variant that flakes]
    #[arg(long, env = "GREENFLAG_VARIANT")]
    variant: Option<String>,
}

impl Which {
    fn fits(&self, test: &str, variant: &str) -> bool {
        self.test == test && self.variant.as_ref().is_none_or(|wanted| wanted == variant)
    }

    /// The one variant among those `found`.
    fn variant<'a>(&self, found: impl Iterator<Item = &'a str>, if_none: &str) -> Result<String> {
        match found.unique().collect_vec()[..] {
            [variant] => Ok(variant.to_owned()),
            [] => bail!(
                "{} {if_none}",
                test_on_variant(&self.test, self.variant.as_deref().unwrap_or_default())
            ),
            ref several => {
                bail!(Usage(format!("choose one with --variant: {}", several.join(", "))))
            }
        }
    }
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (project, mut client) = (self.project.resolve()?, self.backend.connect_existing()?);
        let mut flakes = flaky::latest(&project, &mut *client)?;
        let order = match self.action {
            Action::List => None,
            Action::Remove(which) => {
                let held = flakes
                    .tests
                    .iter()
                    .filter(|it| which.fits(&it.test, &it.variant) && it.runs_to_leave.is_some());
                let variant = which
                    .variant(held.map(|flake| flake.variant.as_str()), "is not in quarantine")?;
                Some(QuarantineOrder {
                    test: which.test,
                    variant,
                    at: None,
                    build: None,
                    covers: None,
                })
            }
            Action::Add { which, from_build, rate } => {
                let known: Vec<&Flake> =
                    flakes.tests.iter().filter(|it| which.fits(&it.test, &it.variant)).collect();
                let mut ways: Vec<(String, Digest)> = known
                    .iter()
                    .flat_map(|it| it.clusters.iter().map(|&id| (it.variant.clone(), id)))
                    .collect();
                if let Some(build) = &from_build {
                    ways.extend(
                        verdict::known(&mut *client, &project, build)?
                            .reasons
                            .into_iter()
                            .filter_map(|reason| {
                                let variant = reason.variant.unwrap_or_default();
                                which
                                    .fits(&reason.test?, &variant)
                                    .then_some((variant, reason.cluster?))
                            }),
                    );
                }
                let if_none =
                    "has no known way of failing: give --from-build a build that it failed in";
                let variant =
                    which.variant(ways.iter().map(|(variant, _)| variant.as_str()), if_none)?;
                let measured =
                    known.iter().find(|it| it.variant == variant).map_or(0.0, |flake| flake.rate);
                let covers = Cover {
                    clusters: ways.iter().map(|&(_, cluster)| cluster).unique().collect(),
                    failure_rate: rate.unwrap_or(Cover::rate_for(measured)),
                };
                Some(QuarantineOrder {
                    test: which.test,
                    variant,
                    at: None,
                    build: from_build.or(flakes.build.clone()),
                    covers: Some(covers),
                })
            }
        };
        if let Some(order) = order {
            operator::send(&mut *client, &Command::Quarantine { project: project.clone(), order })?;
            flakes = flaky::latest(&project, &mut *client)?;
        }
        flakes.tests.retain(|flake| flake.runs_to_leave.is_some());
        render::print(json, &flakes.tests, || render::quarantine(&flakes))?;
        Ok(ExitCode::SUCCESS)
    }
}
