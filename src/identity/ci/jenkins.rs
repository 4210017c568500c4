//! Jenkins, with the variables of its Branch API, Git, GitHub Pull Request Builder and GitLab plugins.

use super::{CiJob, is_variable_one_of, read_first_variable, read_variable, refs};

pub fn read_job() -> Option<CiJob> {
    // `JENKINS_URL` is unset until an administrator configures it.
    let has_build_tag = read_variable("BUILD_TAG").is_some_and(|tag| tag.starts_with("jenkins-"));
    if read_variable("JENKINS_URL").is_none() && !has_build_tag {
        return None;
    }
    let mut job = CiJob {
        project: read_variable("JOB_NAME"),
        build: read_variable("BUILD_NUMBER"),
        commit: read_variable("GIT_COMMIT"),
        branch: read_branch(),
        pull_request: None,
    };
    if let (Some(job_name), Some(branch)) = (&job.project, read_variable("BRANCH_NAME"))
        && let Some(parent) = find_multibranch_parent(job_name, &branch)
    {
        // Each branch is a child job that numbers its builds from 1.
        job.project = Some(parent.to_owned());
        job.build = job.build.map(|number| format!("{branch}/{number}"));
    }
    let id = read_first_variable(&["CHANGE_ID", "ghprbPullId", "gitlabMergeRequestIid"]);
    if id.is_some() || is_variable_one_of("gitlabActionType", &["MERGE"]) {
        job.mark_pull_request(id);
    }
    Some(job)
}

fn read_branch() -> Option<String> {
    if let Some(tag) = read_variable("TAG_NAME") {
        return Some(refs::qualify_tag(&tag));
    }
    let gitlab_branch = read_variable("gitlabSourceBranch");
    if is_variable_one_of("gitlabActionType", &["TAG_PUSH"]) {
        return Some(refs::qualify_tag(&gitlab_branch.unwrap_or_default()));
    }
    let git_branch = read_variable("GIT_BRANCH").as_deref().map(strip_remote);
    read_variable("BRANCH_NAME").or(git_branch).or(gitlab_branch)
}

fn strip_remote(reference: &str) -> String {
    let short = reference.strip_prefix("refs/remotes/").unwrap_or(reference);
    refs::shorten_branch(short.strip_prefix("origin/").unwrap_or(short))
}

/// `None` unless the last segment of `job_name` is `branch`, since a plain job in a Jenkins folder may
/// have a parameter named `BRANCH_NAME`.
fn find_multibranch_parent<'a>(job_name: &'a str, branch: &str) -> Option<&'a str> {
    let (parent, child) = job_name.rsplit_once('/')?;
    (child == encode_job_name(branch)).then_some(parent)
}

/// Percent-encodes the characters that the Branch API plugin does in a child job's name.
fn encode_job_name(branch: &str) -> String {
    let mut encoded = String::new();
    for character in branch.chars() {
        if r"#%/?[\]".contains(character) {
            encoded.push_str(&format!("%{:02X}", u32::from(character)));
        } else {
            encoded.push(character);
        }
    }
    encoded
}
