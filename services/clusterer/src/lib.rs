//! Joins logs to failures, and collapses the failures into clusters.

mod alerts;
mod clusters;
mod declarations;
mod join;
mod lifecycle;
mod operator;
mod project;
mod record;
mod retention;
mod retraction;
mod shapes;
mod strays;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::Digest;
use greenflag_machine::timers::Timer;
use greenflag_machine::{Context, Envelope, Message, Result, Service, Store, commands};

use declarations::BuildKind;
use project::Project;

/// Beyond this many, projects that a batch did not touch leave memory.
const CACHED_PROJECTS: usize = 64;

#[derive(Default)]
pub struct Clusterer {
    projects: BTreeMap<String, Project>,
    touched: BTreeSet<String>,
}

impl Clusterer {
    fn project(&mut self, name: &str, store: &Store) -> Result<&mut Project> {
        self.touched.insert(name.to_owned());
        Ok(match self.projects.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Project::load(name, store)?),
        })
    }
}

impl Service for Clusterer {
    fn receive(&mut self, envelope: Envelope, cx: &mut Context) -> Result<()> {
        let project = self.project(envelope.project, &cx.store)?;
        for message in envelope.messages {
            match message {
                Message::Failure(failure) => join::add_failure(project, *failure, cx)?,
                Message::Log { result, text } => {
                    join::add_log(project, Digest::of(result), text, cx)?
                }
                Message::Pass(build, result, case) => {
                    join::add_pass(project, result, cx)?;
                    project.lifecycle.add_pass(build, case);
                }
                Message::Declared { build, pull_request } => {
                    let declarations = &mut project.clusters.declarations;
                    declarations.apply_declaration(build, pull_request.is_some(), cx)?
                }
                Message::Standing(standing) => project.lifecycle.place_build(*standing, cx),
                Message::Commit(commit) => {
                    project.lifecycle.has_news |=
                        greenflag_commits::insert(&mut cx.store, *commit, cx.now)?
                }
                Message::Command { record, source, .. } => {
                    commands::execute(&record, source, cx, |command, cx| {
                        operator::apply_command(project, command, cx)
                    })?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn wake(&mut self, timer: &Timer, cx: &mut Context) -> Result<()> {
        let project = self.project(&timer.scope, &cx.store)?;
        if let Some(build) = timer.name.strip_prefix(declarations::TIMER_PREFIX) {
            return project.clusters.declarations.advance_kind(build, BuildKind::Branch, cx);
        }
        timer.name.parse().map_or(Ok(()), |result| join::stop_waiting(project, result, cx))
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let touched = std::mem::take(&mut self.touched);
        for (_, project) in self.projects.iter_mut().filter(|(name, _)| touched.contains(*name)) {
            project.flush(cx)?;
        }
        if self.projects.len() > CACHED_PROJECTS {
            self.projects.retain(|name, _| touched.contains(name));
        }
        Ok(())
    }
}
