//! Buildkite. `BUILDKITE_BRANCH` also holds a tag's name, or the name of a fork's branch.

use super::{CiJob, read_variable, refs};

pub fn read_job() -> Option<CiJob> {
    read_variable("BUILDKITE")?;
    let tag = read_variable("BUILDKITE_TAG").as_deref().map(refs::qualify_tag);
    let mut job = CiJob {
        project: read_variable("BUILDKITE_PIPELINE_SLUG"),
        build: read_variable("BUILDKITE_BUILD_NUMBER"),
        commit: read_variable("BUILDKITE_COMMIT").filter(|commit| commit != "HEAD"),
        branch: tag.or(read_variable("BUILDKITE_BRANCH")),
        pull_request: None,
    };
    let id = read_variable("BUILDKITE_PULL_REQUEST").filter(|id| id != "false");
    if id.is_some() || read_variable("BUILDKITE_MERGE_QUEUE_BASE_BRANCH").is_some() {
        job.mark_pull_request(id);
    }
    Some(job)
}
