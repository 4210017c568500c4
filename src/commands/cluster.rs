use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Result, bail};
use greenflag_events::{Cluster, ClusterEdit, Command, Digest, Topic};
use greenflag_runtime::{Client, ClientExt, Cursor};

use crate::backend::Backend;
use crate::identity::ProjectName;
use crate::operator::send;
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    project: ProjectName,

    #[command(flatten)]
    backend: Backend,
}

/// An ID may be cut short, while it still fits only one cluster.
#[derive(clap::Subcommand)]
enum Action {
    /// List the project's clusters, open ones first
    List,
    /// Print one cluster with its excerpt
    Show { id: String },
    /// Make one cluster part of another, for good
    Merge { id: String, into: String },
    /// Move some failures, and later ones like them, to a cluster of their own
    #[command(group = clap::ArgGroup::new("which").required(true))]
    Split {
        id: String,
        /// Those with the same evidence as this result. May be repeated
        #[arg(long, group = "which")]
        result: Vec<String>,
        /// Those of this test. May be repeated
        #[arg(long, group = "which")]
        test: Vec<String>,
    },
    /// Give a cluster a title of your own
    Rename { id: String, title: String },
    /// Stop a cluster from being announced when it comes back
    Mute { id: String },
    /// Undo `mute`
    Unmute { id: String },
    /// Link a ticket, or unlink it with ""
    Link { id: String, ticket: String },
    /// Replace the regular expressions for what else varies in the project's logs
    Masks { regex: Vec<String> },
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let project = self.project.resolve()?;
        // Masks may be set before a project's first log.
        let may_be_first = matches!(self.action, Action::Masks { .. });
        let mut client =
            if may_be_first { self.backend.connect()? } else { self.backend.connect_existing()? };
        client.catch_up()?;
        let mut clusters = current(&project, &mut *client)?;
        let (id, edit) = match self.action {
            Action::List => {
                clusters.retain(|cluster| cluster.size > 0);
                return render::print(json, &clusters, || render::cluster_table(&clusters))
                    .map(|()| ExitCode::SUCCESS);
            }
            Action::Masks { regex } => {
                let answer = serde_json::json!({"project": project, "masks": regex});
                send(&mut *client, &Command::SetMasks { project, version: None, masks: regex })?;
                return render::print(json, &answer, || {
                    "the masks apply to logs from now on".into()
                })
                .map(|()| ExitCode::SUCCESS);
            }
            Action::Show { id } => (id, None),
            Action::Merge { id, into } => {
                (id, Some(ClusterEdit::MergeInto(find(&clusters, &into)?.id)))
            }
            Action::Split { id, result, test } if test.is_empty() => {
                (id, Some(ClusterEdit::SplitResults(result)))
            }
            Action::Split { id, test, .. } => (id, Some(ClusterEdit::SplitTests(test))),
            Action::Rename { id, title } => (id, Some(ClusterEdit::Rename(title))),
            Action::Mute { id } => (id, Some(ClusterEdit::Mute(true))),
            Action::Unmute { id } => (id, Some(ClusterEdit::Mute(false))),
            Action::Link { id, ticket } => (id, Some(ClusterEdit::Ticket(ticket))),
        };
        let mut shown = vec![find(&clusters, &id)?.clone()];
        if let Some(edit) = edit {
            send(
                &mut *client,
                &Command::EditCluster {
                    project: project.clone(),
                    version: None,
                    cluster: shown[0].id,
                    edit,
                },
            )?;
            let changed = current(&project, &mut *client)?.into_iter();
            shown = changed
                .filter(|cluster| {
                    cluster.size > 0 && (cluster.id == shown[0].id || !clusters.contains(cluster))
                })
                .collect();
        }
        render::print(json, &shown, || {
            shown.iter().map(render::cluster).collect::<Vec<_>>().join("\n\n")
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn current(project: &str, client: &mut dyn Client) -> Result<Vec<Cluster>> {
    let events = client.read_events::<Cluster>(Topic::Clusters, &mut Cursor::new())?;
    let latest: BTreeMap<Digest, Cluster> = events
        .into_iter()
        .filter(|event| event.project == project)
        .map(|event| (event.id, event))
        .collect();
    let mut clusters: Vec<Cluster> = latest.into_values().collect();
    clusters.sort_by_key(|cluster| {
        (cluster.resolved_in.is_some(), cluster.muted, Reverse(cluster.size))
    });
    Ok(clusters)
}

fn find<'a>(clusters: &'a [Cluster], start: &str) -> Result<&'a Cluster> {
    match clusters
        .iter()
        .filter(|cluster| cluster.id.to_string().starts_with(start))
        .collect::<Vec<_>>()[..]
    {
        [cluster] => {
            let heirs = std::iter::successors(Some(cluster), |gone| {
                clusters.iter().find(|heir| Some(heir.id) == gone.merged_into)
            });
            Ok(heirs.take(clusters.len()).last().unwrap_or(cluster))
        }
        ref several => bail!(
            "{start:?} fits {} clusters: `greenflag cluster list` shows their ids",
            several.len()
        ),
    }
}
