//! Reads the identity of the running job from a CI system's environment variables.

mod azure;
mod buildkite;
mod circleci;
mod github;
mod gitlab;
mod jenkins;
mod refs;

use std::env;

use greenflag_events::{limits, text};

/// What a CI system says of the running job. `None` means that it does not say.
#[derive(Default)]
pub struct CiJob {
    pub project: Option<String>,
    pub build: Option<String>,
    pub commit: Option<String>,
    /// A tag is "refs/tags/NAME", so that it never matches a mainline branch.
    pub branch: Option<String>,
    pub pull_request: Option<String>,
}

impl CiJob {
    /// Stands for a pull request or commit that the CI does not name. It differs between builds,
    /// so that unrelated ones neither supersede each other nor count as rebuilds.
    pub fn make_placeholder(&self) -> String {
        format!("unknown-{}", self.build.as_deref().unwrap_or("build"))
    }

    /// Records that the job tests a proposed change, even if its `id` is not known.
    fn mark_pull_request(&mut self, id: Option<String>) {
        let from_branch = || refs::parse_pull_request(self.branch.as_deref()?);
        self.pull_request =
            Some(id.or_else(from_branch).unwrap_or_else(|| self.make_placeholder()));
    }
}

/// `None` outside the supported CI systems.
pub fn detect_job() -> Option<CiJob> {
    let readers = [
        github::read_job,
        gitlab::read_job,
        buildkite::read_job,
        circleci::read_job,
        azure::read_job,
        jenkins::read_job,
    ];
    let mut job = readers.into_iter().find_map(|read_job| read_job())?;
    if job.pull_request.is_none() {
        job.pull_request = job.branch.as_deref().and_then(refs::parse_pull_request);
    }
    // Dropping a branch that is too long would put the build on the mainline.
    for name in [&mut job.branch, &mut job.pull_request].into_iter().flatten() {
        *name = text::head(name, limits::NAME_BYTES).to_owned();
    }
    for name in [&mut job.project, &mut job.build, &mut job.commit] {
        name.take_if(|name| name.len() > limits::NAME_BYTES);
    }
    Some(job)
}

/// An empty variable counts as unset.
pub fn read_variable(key: &str) -> Option<String> {
    let value = env::var_os(key).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

fn read_first_variable(keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| read_variable(key))
}

fn is_variable_one_of(key: &str, values: &[&str]) -> bool {
    read_variable(key).is_some_and(|value| values.contains(&value.as_str()))
}
