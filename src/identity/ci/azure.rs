//! Azure Pipelines. `BUILD_SOURCEBRANCHNAME` is not used, since it is "main" for "users/ann/main" too.

use super::{CiJob, is_variable_one_of, read_first_variable, read_variable, refs};

pub fn read_job() -> Option<CiJob> {
    read_variable("TF_BUILD")?;
    let mut job = CiJob {
        project: read_variable("BUILD_REPOSITORY_NAME"),
        build: read_variable("BUILD_BUILDID"),
        commit: read_variable("BUILD_SOURCEVERSION"),
        branch: read_variable("BUILD_SOURCEBRANCH").as_deref().map(refs::shorten_branch),
        pull_request: None,
    };
    // A GitHub pull request has both variables, and the first is the number that GitHub shows.
    let id = read_first_variable(&[
        "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER",
        "SYSTEM_PULLREQUEST_PULLREQUESTID",
    ]);
    if id.is_some() || is_variable_one_of("BUILD_REASON", &["PullRequest"]) {
        job.mark_pull_request(id);
    }
    Some(job)
}
