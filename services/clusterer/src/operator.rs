//! Operators' commands. What they say is kept with the cluster, so it outlasts restarts and regrouping.

use greenflag_events::{ClusterChange, ClusterEdit, Command, Digest, Time};
use greenflag_machine::commands::{Effect, resolve_version};
use greenflag_machine::{Context, Result};
use greenflag_triage::Masks;

use crate::join;
use crate::project::{Project, masks_key};
use crate::record::{Selector, Setting};

const MOST_SPLITS: usize = 1000;

pub fn apply_command(project: &mut Project, command: Command, cx: &mut Context) -> Result<Effect> {
    match command {
        Command::SetMasks { version, masks, .. } => set_masks(project, version, &masks, cx),
        Command::EditCluster { version, cluster, edit, .. } => {
            edit_cluster(project, version, cluster, &edit, cx)
        }
        _ => Ok(Effect::misrouted()),
    }
}

fn set_masks(
    project: &mut Project,
    version: Option<u64>,
    patterns: &[String],
    cx: &mut Context,
) -> Result<Effect> {
    let masks = match Masks::new(patterns) {
        Ok(masks) => masks,
        Err(error) => return Ok(Effect::refused(format!("masks: {error}"))),
    };
    let stored: Option<(u64, Vec<String>)> = cx.store.get(&masks_key(&project.name))?;
    let (current_version, current_patterns) = stored.unzip();
    let ordering = patterns.cmp(&current_patterns.unwrap_or_default());
    match resolve_version("the mask list", version, current_version, ordering, cx.now) {
        Ok(version) => {
            project.masks = masks;
            cx.store.put(masks_key(&project.name), &(version, patterns));
            Ok(Effect::APPLIED)
        }
        Err(unchanged) => Ok(unchanged),
    }
}

/// The cluster that `id` stands for now, or why it cannot be edited.
fn find(project: &mut Project, id: Digest, cx: &Context) -> Result<Result<Digest, String>> {
    let current = project.clusters.current(id, &cx.store)?;
    let record = project.clusters.record(current, &cx.store)?;
    Ok(if record.title.is_empty() {
        Err(format!("project {} has no cluster {id}", project.name))
    } else if record.is_forming {
        Err(format!("cluster {id} is still waiting for its logs"))
    } else {
        Ok(current)
    })
}

fn update_setting<T: Clone + Ord>(
    name: &str,
    setting: &mut Setting<T>,
    value: &T,
    version: Option<u64>,
    now: Time,
) -> Result<(), Effect> {
    let ordering = value.cmp(&setting.value);
    let version = resolve_version(name, version, Some(setting.version), ordering, now)?;
    *setting = Setting { version, value: value.clone() };
    Ok(())
}

fn edit_cluster(
    project: &mut Project,
    version: Option<u64>,
    id: Digest,
    edit: &ClusterEdit,
    cx: &mut Context,
) -> Result<Effect> {
    let id = match find(project, id, cx)? {
        Ok(id) => id,
        Err(reason) => return Ok(Effect::refused(reason)),
    };
    let record = project.clusters.record(id, &cx.store)?;
    let update = match edit {
        ClusterEdit::Rename(title) => {
            update_setting("the title", &mut record.own_title, title, version, cx.now)
        }
        ClusterEdit::Mute(muted) => {
            update_setting("the mute setting", &mut record.muted, muted, version, cx.now)
        }
        ClusterEdit::Ticket(ticket) => {
            update_setting("the ticket", &mut record.ticket, ticket, version, cx.now)
        }
        ClusterEdit::SplitTests(tests) => {
            return split(project, id, tests.iter().cloned().map(Selector::Test).collect(), cx);
        }
        ClusterEdit::SplitResults(results) => {
            let mut selectors = Vec::new();
            for result in results {
                match join::joined(project, Digest::of(result), &cx.store)? {
                    Some(joined) => selectors.push(Selector::Evidence(joined.member.evidence)),
                    None => {
                        return Ok(Effect::refused(format!(
                            "no failure has the result id {result}"
                        )));
                    }
                }
            }
            return split(project, id, selectors, cx);
        }
        ClusterEdit::MergeInto(other) => match find(project, *other, cx)? {
            Ok(other) if other == id => {
                return Ok(Effect::unchanged(format!("both ids already name cluster {id}")));
            }
            Ok(other) => {
                project.clusters.record(other, &cx.store)?.is_curated = true;
                return project.clusters.merge(id, other, cx).map(|()| Effect::APPLIED);
            }
            Err(reason) => return Ok(Effect::refused(reason)),
        },
    };
    if let Err(unchanged) = update {
        return Ok(unchanged);
    }
    record.news.get_or_insert(ClusterChange::Edited);
    Ok(Effect::APPLIED)
}

fn split(
    project: &mut Project,
    id: Digest,
    mut selectors: Vec<Selector>,
    cx: &mut Context,
) -> Result<Effect> {
    let (shapes, clusters) = project.shapes(&cx.store)?;
    let mut splits = clusters.record(id, &cx.store)?.splits.clone();
    // A part that was merged back can be split off again. For any other, this is a repeat.
    for (selector, part) in std::mem::take(&mut splits) {
        if clusters.current(part, &cx.store)? != id {
            selectors.retain(|new| *new != selector);
            splits.push((selector, part));
        }
    }
    if selectors.is_empty() {
        return Ok(Effect::unchanged("these failures were split off before"));
    }
    let members = clusters.members(id, &cx.store)?;
    let (left, stayed): (Vec<_>, Vec<_>) = members
        .iter()
        .partition(|member| selectors.iter().any(|selector| selector.selects(member)));
    let leaving = left.len();
    if leaving == 0 || leaving == members.len() || splits.len() >= MOST_SPLITS {
        let advice = "a split must take some of a cluster's failures and leave others. Where their evidence is the same, split by test";
        return Ok(Effect::refused(format!(
            "this would take {leaving} of {} failures: {advice}",
            members.len()
        )));
    }
    let record = clusters.record(id, &cx.store)?;
    let before = (record.title.clone(), record.excerpt.clone());
    (record.title, record.excerpt) = shapes.describe(stayed.into_iter()).unwrap_or(before.clone());
    let (title, excerpt) = shapes.describe(left.into_iter()).unwrap_or(before);
    let part = clusters.open(id.and("split"), title, excerpt, &cx.store)?;
    splits.extend(selectors.into_iter().map(|selector| (selector, part)));
    clusters.record(id, &cx.store)?.splits = splits;
    clusters.shift(id, None, id, cx)?;
    let was_announced = clusters.record(id, &cx.store)?.is_announced;
    let record = clusters.record(part, &cx.store)?;
    // A part that holds only pull requests' failures has no `builds`, and is announced when it has.
    record.is_announced = was_announced && !record.builds.is_empty();
    record.news = Some(ClusterChange::Edited);
    Ok(Effect::APPLIED)
}
