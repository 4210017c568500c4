//! CircleCI. A build is a workflow, since `CIRCLE_BUILD_NUM` differs between its jobs.

use super::{CiJob, read_first_variable, read_variable, refs};

pub fn read_job() -> Option<CiJob> {
    read_variable("CIRCLECI")?;
    let owner = read_variable("CIRCLE_PROJECT_USERNAME");
    let repository = read_variable("CIRCLE_PROJECT_REPONAME");
    let tag = read_variable("CIRCLE_TAG").as_deref().map(refs::qualify_tag);
    let mut job = CiJob {
        project: owner.zip(repository).map(|(owner, repository)| format!("{owner}/{repository}")),
        // A rerun of the failed jobs is a new workflow with the same workspace.
        build: read_first_variable(&["CIRCLE_WORKFLOW_WORKSPACE_ID", "CIRCLE_WORKFLOW_ID"]),
        commit: read_variable("CIRCLE_SHA1"),
        branch: tag.or(read_variable("CIRCLE_BRANCH")),
        // Set only for a fork's pull request.
        pull_request: read_variable("CIRCLE_PR_NUMBER"),
    };
    if job.pull_request.is_none()
        && let Some(url) = read_variable("CIRCLE_PULL_REQUEST")
    {
        job.mark_pull_request(
            url.rsplit('/').find(|segment| !segment.is_empty()).map(str::to_owned),
        );
    }
    Some(job)
}
