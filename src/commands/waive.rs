use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use greenflag_events::text::{counted, head};
use greenflag_events::{Day, ReasonKind, Waiver};
use greenflag_runtime::wall_clock;
use itertools::Itertools;

use super::verdict::{self, clusters_of};
use crate::backend::Backend;
use crate::exit::Usage;
use crate::identity::{self, ProjectName};
use crate::render::{self, inert};
use crate::waiver_file::WaiverFile;

const DEFAULT_TERM: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(clap::Args)]
#[command(after_help = "Nothing is waived until `greenflag policy apply` sends the file.")]
pub struct Args {
    /// The build whose failing tests to waive
    #[arg(long, env = "GREENFLAG_FROM_BUILD", value_name = "BUILD")]
    from_build: String,

    /// Where the failures are tracked [default: left blank, for you to fill in]
    #[arg(long, env = "GREENFLAG_TICKET")]
    ticket: Option<String>,

    /// Who answers for them [default: git's user]
    #[arg(long, env = "GREENFLAG_WHO")]
    who: Option<String>,

    /// The last day that they hold [default: in 14 days]
    #[arg(long, env = "GREENFLAG_EXPIRES", value_name = "DATE")]
    expires: Option<Day>,

    #[command(flatten)]
    file: WaiverFile,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let (today, expires) =
            (wall_clock().day(), self.expires.unwrap_or((wall_clock() + DEFAULT_TERM).day()));
        if expires < today {
            bail!(Usage(format!("--expires {expires} has already passed")));
        }
        let (project, mut client) = (self.project.resolve()?, self.backend.connect_existing()?);
        let verdict = verdict::known(&mut *client, &project, &self.from_build)?;
        let clusters = clusters_of(&verdict, &mut *client)?;
        let written =
            if self.file.path().exists() { self.file.load(|_| Ok(()))? } else { Vec::new() };
        let who = self.who.or_else(identity::user).unwrap_or_default();

        let failing = verdict
            .reasons
            .iter()
            .filter(|it| matches!(it.kind, ReasonKind::Failing | ReasonKind::Unconfirmed));
        let (mut added, mut open) = (Vec::new(), 0);
        for reason in failing.sorted_by_key(|reason| reason.cluster) {
            let (test, variant) = (
                reason.test.as_deref().unwrap_or_default(),
                reason.variant.as_deref().unwrap_or_default(),
            );
            if reason.cluster.is_none() {
                bail!(
                    "{test} is still waiting for its log, which says how it failed: try again in 10 s"
                );
            }
            open += 1;
            let covers = |it: &Waiver| {
                it.expires >= today
                    && it.reaches(test, variant)
                    && it.cluster.is_none_or(|id| Some(id) == reason.cluster)
            };
            if !written.iter().any(covers) {
                let title = clusters
                    .iter()
                    .find(|it| Some(it.id) == reason.cluster)
                    .map_or("", |it| &it.title);
                let waiver = Waiver {
                    test: Waiver::pattern_of(test),
                    variant: reason.variant.as_deref().map(Waiver::pattern_of),
                    cluster: reason.cluster,
                    ticket: self.ticket.clone().unwrap_or_default(),
                    who: who.clone(),
                    expires,
                };
                added.push((inert(head(title, 100)), waiver));
            }
        }
        if !added.is_empty() {
            self.file.append(&added)?;
        }
        let (file, waivers) =
            (self.file.path().display(), added.iter().map(|(_, waiver)| waiver).collect_vec());
        render::print(
            json,
            &serde_json::json!({"file": file.to_string(), "waivers": waivers}),
            || {
                if open == 0 {
                    return format!("Build {} has no failure to waive.", inert(&self.from_build));
                }
                let blanks = if self.ticket.is_none() || who.is_empty() {
                    "Fill in what is blank, review"
                } else {
                    "Review"
                };
                let mut text = format!(
                    "Added {} to {file}. {blanks} it, and run `greenflag policy apply`.",
                    counted(added.len(), "waiver")
                );
                if open > added.len() {
                    text += &format!(
                        "\n{} already had one, which was left as it is.",
                        counted(open - added.len(), "failure")
                    );
                }
                if verdict.failures.new > open {
                    text += &format!(
                        "\n{} did not fit in the verdict or are still being judged: then run this again.",
                        counted(verdict.failures.new - open, "more failure")
                    );
                }
                text
            },
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
