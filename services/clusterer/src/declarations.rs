//! Tracks which builds are pull requests, and which have failures but no `builds` event yet. The
//! failures of both are clustered, and neither announces a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use greenflag_machine::{Context, Failure, Key, Result, Store, timers};
use serde::{Deserialize, Serialize};

/// How long a failure's announcement waits for its build's first `builds` event.
const DECLARATION_TIMEOUT: Duration = Duration::from_secs(600);
const RETENTION_DAYS: u16 = 180;
/// Precedes the build's name in the name of its timer.
pub const TIMER_PREFIX: &str = "declaration/";

/// A build only moves to a later variant, so the order of its events does not matter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BuildKind {
    Undeclared,
    /// A build of the mainline or of another branch.
    Branch,
    PullRequest,
}

pub struct Declarations {
    project: String,
    /// Cleared after each batch.
    cache: BTreeMap<String, Option<BuildKind>>,
    /// The builds that became a `PullRequest`, or stopped being `Undeclared`, in this batch.
    changed_builds: BTreeSet<String>,
}

impl Declarations {
    pub fn new(project: &str) -> Self {
        Self {
            project: project.to_owned(),
            cache: BTreeMap::new(),
            changed_builds: BTreeSet::new(),
        }
    }

    fn make_kind_key(&self, build: &str) -> Key {
        Key::new("build_kind").name(&self.project).name(build)
    }

    /// Present once the project has sent any `builds` event.
    fn make_project_key(&self) -> Key {
        Key::new("declares_builds").name(&self.project)
    }

    pub fn get_kind(&mut self, build: &str, store: &Store) -> Result<Option<BuildKind>> {
        if let Some(&kind) = self.cache.get(build) {
            return Ok(kind);
        }
        let kind = store.get(&self.make_kind_key(build))?;
        self.cache.insert(build.to_owned(), kind);
        Ok(kind)
    }

    pub fn is_pull_request(&mut self, build: &str, store: &Store) -> Result<bool> {
        Ok(self.get_kind(build, store)? == Some(BuildKind::PullRequest))
    }

    /// Does nothing if `build` already has `kind` or a later one.
    pub fn advance_kind(&mut self, build: &str, kind: BuildKind, cx: &mut Context) -> Result<()> {
        let previous = self.get_kind(build, &cx.store)?;
        if previous >= Some(kind) {
            return Ok(());
        }
        cx.store.put(self.make_kind_key(build), &kind);
        if previous.is_none() {
            cx.store.expire(self.make_kind_key(build), cx.now, RETENTION_DAYS);
        }
        self.cache.insert(build.to_owned(), Some(kind));
        if kind == BuildKind::PullRequest || previous == Some(BuildKind::Undeclared) {
            self.changed_builds.insert(build.to_owned());
        }
        Ok(())
    }

    pub fn apply_declaration(
        &mut self,
        build: &str,
        is_pull_request: bool,
        cx: &mut Context,
    ) -> Result<()> {
        cx.store.put(self.make_project_key(), &true);
        let kind = if is_pull_request { BuildKind::PullRequest } else { BuildKind::Branch };
        self.advance_kind(build, kind, cx)
    }

    /// Records what `failure` says of its build. If it says nothing, the build's declaration is
    /// awaited, except in a project that has never sent one.
    pub fn apply_failure(&mut self, failure: &Failure, cx: &mut Context) -> Result<()> {
        let build = &failure.build;
        match failure.is_pull_request {
            Some(true) => self.advance_kind(build, BuildKind::PullRequest, cx),
            Some(false) => self.advance_kind(build, BuildKind::Branch, cx),
            None if self.get_kind(build, &cx.store)?.is_some() => Ok(()),
            None if cx.store.get::<bool>(&self.make_project_key())?.is_none() => {
                self.advance_kind(build, BuildKind::Branch, cx)
            }
            None => {
                let timer_name = format!("{TIMER_PREFIX}{build}");
                timers::set(
                    &mut cx.store,
                    cx.now + DECLARATION_TIMEOUT,
                    &self.project,
                    &timer_name,
                );
                self.advance_kind(build, BuildKind::Undeclared, cx)
            }
        }
    }

    /// Whether a failure in any of `builds` may announce a cluster now.
    pub fn can_announce(&mut self, builds: &[String], store: &Store) -> Result<bool> {
        for build in builds {
            if matches!(self.get_kind(build, store)?, None | Some(BuildKind::Branch)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn take_changed_builds(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.changed_builds)
    }

    pub fn clear_cache(&mut self) {
        self.cache.clear();
    }
}
