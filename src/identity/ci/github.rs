//! GitHub Actions. On `pull_request_target`, `issue_comment` and `workflow_run`, `GITHUB_SHA` and
//! `GITHUB_REF` describe the default branch, and only the event's payload describes the change.

use serde_json::Value;

use super::{CiJob, is_variable_one_of, read_variable, refs};
use crate::identity::checkout;

pub fn read_job() -> Option<CiJob> {
    read_variable("GITHUB_ACTIONS")?;
    let mut job = CiJob {
        project: read_variable("GITHUB_REPOSITORY"),
        build: read_variable("GITHUB_RUN_ID"),
        commit: read_variable("GITHUB_SHA"),
        branch: read_branch(),
        pull_request: None,
    };
    match read_variable("GITHUB_EVENT_NAME").unwrap_or_default().as_str() {
        "pull_request" | "pull_request_review" | "pull_request_review_comment" => {
            job.mark_pull_request(get_text(&read_payload()["pull_request"]["number"]))
        }
        "pull_request_target" => apply_pull_request_target(&mut job, &read_payload()),
        "issue_comment" => apply_issue_comment(&mut job, &read_payload()),
        "workflow_run" => apply_workflow_run(&mut job, &read_payload()["workflow_run"]),
        "merge_group" => job.mark_pull_request(None),
        // A deployment of a bare commit has no ref, and a build with no branch is on the mainline.
        "deployment" | "deployment_status" if job.branch.is_none() => {
            job.branch = Some("detached".into())
        }
        _ if read_variable("GITHUB_HEAD_REF").is_some() => job.mark_pull_request(None),
        _ => {}
    }
    Some(job)
}

fn read_branch() -> Option<String> {
    let reference = read_variable("GITHUB_REF");
    if reference.as_ref().is_some_and(|reference| reference.starts_with("refs/tags/")) {
        return reference;
    }
    match read_variable("GITHUB_REF_NAME") {
        Some(tag) if is_variable_one_of("GITHUB_REF_TYPE", &["tag"]) => {
            Some(refs::qualify_tag(&tag))
        }
        Some(branch) => Some(branch),
        None => reference.as_deref().map(refs::shorten_branch),
    }
}

/// `Null` if the file is missing or unreadable, as in a container that does not mount it.
fn read_payload() -> Value {
    let bytes = read_variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()
}

fn get_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Replaces the default branch's commit with `head_sha`, else with the commit that the job checked
/// out in its place, else with a placeholder.
fn set_tested_commit(job: &mut CiJob, head_sha: &Value) {
    let find_checked_out = || checkout::get_head().filter(|head| Some(head) != job.commit.as_ref());
    let commit = get_text(head_sha).or_else(find_checked_out);
    job.commit = Some(commit.unwrap_or_else(|| job.make_placeholder()));
}

fn apply_pull_request_target(job: &mut CiJob, payload: &Value) {
    let pull_request = &payload["pull_request"];
    set_tested_commit(job, &pull_request["head"]["sha"]);
    job.branch = read_variable("GITHUB_HEAD_REF").or(get_text(&pull_request["head"]["ref"]));
    job.mark_pull_request(get_text(&pull_request["number"]).or(get_text(&payload["number"])));
}

fn apply_issue_comment(job: &mut CiJob, payload: &Value) {
    let issue = &payload["issue"];
    if issue.is_object() && issue["pull_request"].is_null() {
        return;
    }
    // The payload names neither the pull request's commit nor its branch.
    set_tested_commit(job, &Value::Null);
    job.branch = None;
    job.mark_pull_request(get_text(&issue["number"]));
}

/// `run` is the workflow run that triggered this one.
fn apply_workflow_run(job: &mut CiJob, run: &Value) {
    job.branch = get_text(&run["head_branch"]);
    let event = run["event"].as_str().unwrap_or_default();
    // Such a run's `head_sha` and `head_branch` are the default branch's, whatever it tested.
    if matches!(event, "issue_comment" | "workflow_run") {
        set_tested_commit(job, &Value::Null);
        job.mark_pull_request(None);
        return;
    }
    set_tested_commit(job, &run["head_sha"]);
    let fork = get_text(&run["head_repository"]["full_name"])
        .filter(|name| job.project.as_ref().is_none_or(|own| !own.eq_ignore_ascii_case(name)));
    if event.starts_with("pull_request") || fork.is_some() {
        job.mark_pull_request(find_pull_request_id(run, fork.as_deref()));
    } else if event == "merge_group" || event.is_empty() || job.branch.is_none() {
        job.mark_pull_request(None);
    } else if event == "release" || is_tag_run(run) {
        job.branch = job.branch.as_deref().map(refs::qualify_tag);
    }
}

/// `pull_requests` is empty for a run from `fork`, which is then identified as "OWNER:BRANCH".
fn find_pull_request_id(run: &Value, fork: Option<&str>) -> Option<String> {
    let listed = run["pull_requests"].as_array().map(Vec::as_slice).unwrap_or_default();
    if let Some(entry) = listed.iter().find(|entry| entry["head"]["sha"] == run["head_sha"]) {
        return get_text(&entry["number"]);
    }
    match fork {
        Some(fork) => {
            let owner = fork.split('/').next()?;
            Some(format!("{owner}:{}", get_text(&run["head_branch"])?))
        }
        None => get_text(&listed.first()?["number"]),
    }
}

/// `head_branch` holds a tag's name too, and only the checkout can tell the two apart.
fn is_tag_run(run: &Value) -> bool {
    let Some(name) = run["head_branch"].as_str() else { return false };
    crate::git::resolve(&refs::qualify_tag(name)).is_ok_and(|commit| run["head_sha"] == commit)
}
