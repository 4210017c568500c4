//! Interprets the git refs that CI systems report.

use std::sync::LazyLock;

use regex::Regex;

/// The refs under which GitHub, GitLab and Bitbucket publish a pull request, as CI systems shorten
/// them, and the branches of GitHub's merge queue.
static PULL_REQUEST_REF: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"^(?:refs/)?(?:pull|pr|merge-requests|pull-requests)/(\d+)(?:/(?:head|merge|train|from))?$",
        r"^(\d+)/merge$",
        r"^gh-readonly-queue/.+/pr-(\d+)-[^/]+$",
    ];
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
});

/// The number of the pull request that `branch` is a ref of.
pub fn parse_pull_request(branch: &str) -> Option<String> {
    let captures = PULL_REQUEST_REF.captures(branch)?;
    let number = captures.iter().skip(1).flatten().next()?;
    Some(number.as_str().to_owned())
}

/// Removes "refs/heads/". Any other ref stays whole.
pub fn shorten_branch(reference: &str) -> String {
    reference.strip_prefix("refs/heads/").unwrap_or(reference).to_owned()
}

pub fn qualify_tag(tag: &str) -> String {
    format!("refs/tags/{}", tag.strip_prefix("refs/tags/").unwrap_or(tag))
}
