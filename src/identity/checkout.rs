//! The names that the git repository in the working directory gives. Each is `None` without one.

use std::path::Path;

use super::name;
use crate::git::git;

fn read_name(arguments: &[&str]) -> Option<String> {
    name(git(arguments).ok()?.trim()).ok()
}

pub fn get_head() -> Option<String> {
    read_name(&["rev-parse", "--verify", "HEAD"])
}

pub fn get_repository_name() -> Option<String> {
    name(Path::new(&read_name(&["rev-parse", "--show-toplevel"])?).file_name()?.to_str()?).ok()
}

pub fn get_user_name() -> Option<String> {
    read_name(&["config", "user.name"])
}

/// `None` if `HEAD` is detached.
pub fn get_current_branch() -> Option<String> {
    // `--short` would print "heads/main" where a tag is also named "main".
    let reference = read_name(&["symbolic-ref", "HEAD"])?;
    reference.strip_prefix("refs/heads/").map(str::to_owned)
}

/// Whether `branch`, or a remote's branch of that name, contains `commit` and no other branch does.
pub fn is_only_on_branch(commit: &str, branch: &str) -> bool {
    let list_branches = |prefix, format| {
        git(&["for-each-ref", "--contains", commit, format, prefix]).unwrap_or_default()
    };
    let local = list_branches("refs/heads", "--format=%(refname:lstrip=2)");
    let remote = list_branches("refs/remotes", "--format=%(refname:lstrip=3)");
    let mut branches = local.lines().chain(remote.lines()).peekable();
    branches.peek().is_some() && branches.all(|other| other == branch)
}
