//! GitLab CI. Merged results, merge trains and child pipelines have a merge request's variables too.

use super::{CiJob, is_variable_one_of, read_first_variable, read_variable, refs};

pub fn read_job() -> Option<CiJob> {
    read_variable("GITLAB_CI")?;
    let branch = match read_variable("CI_COMMIT_TAG") {
        Some(tag) => Some(refs::qualify_tag(&tag)),
        None => read_first_variable(&["CI_MERGE_REQUEST_REF_PATH", "CI_COMMIT_REF_NAME"]),
    };
    let mut job = CiJob {
        // A fork's merge request runs in the fork, and is judged by its target's history.
        project: read_first_variable(&["CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH"]),
        build: read_variable("CI_PIPELINE_ID"),
        commit: read_variable("CI_COMMIT_SHA"),
        branch,
        pull_request: None,
    };
    let id = read_first_variable(&["CI_MERGE_REQUEST_IID", "CI_EXTERNAL_PULL_REQUEST_IID"]);
    // The id is set only while the merge request is open.
    let sources = ["merge_request_event", "external_pull_request_event"];
    if id.is_some() || is_variable_one_of("CI_PIPELINE_SOURCE", &sources) {
        job.mark_pull_request(id);
    }
    Some(job)
}
