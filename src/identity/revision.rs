//! Resolves the commit, branch and pull request that a build tested.

use greenflag_events::text::is_abbreviation;

use super::ci::{self, CiJob};
use super::{checkout, missing, name};
use crate::exit::Usage;

#[derive(clap::Args)]
pub struct CommitName {
    /// The commit that was tested [default: from the CI's variables, or git]
    #[arg(long, env = "GREENFLAG_COMMIT", value_parser = name)]
    commit: Option<String>,

    /// Its branch [default: from the CI's variables, or git. A build without one is on the mainline]
    #[arg(long, env = "GREENFLAG_BRANCH", value_parser = name)]
    branch: Option<String>,

    /// The proposed change that was tested. Such a build is never history [default: from the CI's variables]
    #[arg(long, env = "GREENFLAG_PULL_REQUEST", value_name = "ID", value_parser = parse_pull_request)]
    pull_request: Option<String>,

    /// Ignore the pull request that the CI's variables indicate
    #[arg(long, env = "GREENFLAG_NO_PULL_REQUEST")]
    no_pull_request: bool,
}

pub struct Revision {
    pub commit: String,
    pub branch: Option<String>,
    pub pull_request: Option<String>,
}

struct Commit {
    /// As it is declared: the whole hash if it was given as a hash, else the name that was given.
    name: String,
    /// `None` if neither the CI nor the repository knows it.
    hash: Option<String>,
}

/// Accepts an empty `id`, so that a script can pass a CI's variable on every build.
fn parse_pull_request(id: &str) -> Result<String, String> {
    if id.is_empty() { Ok(String::new()) } else { name(id) }
}

impl CommitName {
    pub fn is_given(&self) -> bool {
        self.commit.is_some()
    }

    /// The CI job's branch and pull request apply to any commit that the job tests.
    pub fn resolve(&self) -> Result<Revision, Usage> {
        let job = ci::detect_job().unwrap_or_default();
        let commit = self.resolve_commit(&job)?;
        Ok(self.complete_revision(commit, job))
    }

    /// Old reports take the branch and pull request of the CI job or the checkout only if they are
    /// of its commit.
    pub fn resolve_backfill(&self) -> Result<Revision, Usage> {
        let job = ci::detect_job().unwrap_or_default();
        let commit = self.resolve_commit(&job)?;
        let is_current = commit.hash.is_some()
            && [job.commit.clone(), checkout::get_head()].contains(&commit.hash);
        if is_current {
            return Ok(self.complete_revision(commit, job));
        }
        Ok(Revision {
            commit: commit.name,
            branch: self.branch.clone(),
            pull_request: self.get_given_pull_request(),
        })
    }

    /// Outside a pull request, GitHub's expressions give "" and Buildkite's variable is "false".
    fn get_given_pull_request(&self) -> Option<String> {
        self.pull_request.clone().filter(|id| !id.is_empty() && id != "false")
    }

    fn resolve_commit(&self, job: &CiJob) -> Result<Commit, Usage> {
        let default = job.commit.clone().or_else(checkout::get_head);
        let given = match self.commit.as_deref() {
            Some("HEAD") => checkout::get_head().or(default.clone()).or(self.commit.clone()),
            _ => self.commit.clone().or(default.clone()),
        };
        let given = given.ok_or_else(|| missing("commit"))?;
        let is_given = |hash: &String| *hash == given || is_abbreviation(&given, hash);
        let hash = default.filter(is_given).or_else(|| crate::git::resolve(&given).ok());
        // Ancestry is known by whole hashes. Any other name, such as a tag, stays as it was given.
        let name = hash.clone().filter(is_given).unwrap_or(given);
        Ok(Commit { name, hash })
    }

    fn complete_revision(&self, commit: Commit, job: CiJob) -> Revision {
        let mut pull_request = self.get_given_pull_request();
        if pull_request.is_none() && !self.no_pull_request {
            if job.pull_request == Some(job.make_placeholder()) {
                eprintln!(
                    "warning: this CI job may test a pull request but names none, so the build is not history. Pass --pull-request or --no-pull-request"
                );
            }
            pull_request = job.pull_request.clone();
        }
        if commit.name == job.make_placeholder() {
            eprintln!(
                "warning: this CI job does not name the commit that it tested, so it is recorded as {}. Pass --commit",
                commit.name
            );
        }
        let branch =
            self.branch.clone().or(job.branch).or_else(|| find_git_branch(&commit, job.commit));
        Revision { commit: commit.name, branch, pull_request }
    }
}

/// The current branch, if `commit` is `HEAD` or `job_commit`, or is on no other branch.
fn find_git_branch(commit: &Commit, job_commit: Option<String>) -> Option<String> {
    let hash = commit.hash.as_deref()?;
    let branch = checkout::get_current_branch()?;
    let is_current = [job_commit, checkout::get_head()].contains(&commit.hash);
    (is_current || checkout::is_only_on_branch(hash, &branch)).then_some(branch)
}
