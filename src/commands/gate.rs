use std::process::ExitCode;

use anyhow::Result;
use greenflag_events::{Cluster, Verdict};
use serde::Serialize;

use super::verdict::{Presentation, Waiting, clusters_of};
use crate::backend::Backend;
use crate::upload::{Receipt, Sent, Upload};
use crate::{exit, render};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    upload: Upload,

    #[command(flatten)]
    waiting: Waiting,

    #[command(flatten)]
    presentation: Presentation,

    #[command(flatten)]
    backend: Backend,
}

/// The verdict event, with what led to it.
#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    upload: &'a Receipt,
    clusters: &'a [Cluster],
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let Sent { receipt, mut client, project, build } = self.upload.send(true, &self.backend)?;
        if let Err(refusals) = receipt.check() {
            if json || self.presentation.markdown {
                // A job's summary must not stay empty. An indented block keeps the files' text inert.
                render::print(json, &serde_json::json!({"upload": receipt}), || {
                    let lines = refusals.to_string().replace('\n', "\n    ");
                    format!("### No verdict: reports were refused\n\n    {lines}")
                })?;
            }
            return Err(refusals);
        }
        let verdict = self.waiting.verdict(&mut *client, &project, &build)?;
        if self.upload.config.load()?.policy.is_some_and(|policy| policy != verdict.policy) {
            eprintln!(
                "warning: the [policy] in this checkout is not the project's. `greenflag policy apply` makes it so"
            );
        }
        let clusters = clusters_of(&verdict, &mut *client)?;
        render::print(
            json,
            &Answer { verdict: &verdict, upload: &receipt, clusters: &clusters },
            || match self.presentation.markdown {
                true => render::markdown(&verdict, &clusters),
                false => format!(
                    "{}\n\n{}",
                    render::receipt(&receipt),
                    render::verdict(&verdict, &clusters)
                ),
            },
        )?;
        Ok(exit::with_decision(verdict.verdict))
    }
}
