//! The git repository around the working folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::exit::Usage;

/// What git printed, without its last line end.
pub fn git(arguments: &[&str]) -> Result<String> {
    let output = Command::new("git").args(arguments).output().context("cannot run git")?;
    if !output.status.success() {
        bail!(Usage(format!(
            "git {}: {}",
            arguments[0],
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

pub fn resolve(revision: &str) -> Result<String> {
    let found =
        git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]);
    found.with_context(|| format!("{revision} is not a commit here"))
}

/// What all of the repository's worktrees share.
pub fn common_folder() -> Result<PathBuf> {
    Ok(git(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?.into())
}

/// The parents of each commit that `bad` reaches and `good` does not.
pub fn between(good: &str, bad: &str) -> Result<BTreeMap<String, Vec<String>>> {
    let listed = git(&["rev-list", "--parents", &format!("{good}..{bad}"), "--"])?;
    let entry = |line: &str| {
        let mut names = line.split(' ').map(str::to_owned);
        Some((names.next()?, names.collect()))
    };
    Ok(listed.lines().filter_map(entry).collect())
}

/// The ancestor `steps` first parents back, or the oldest that there is.
pub fn back(commit: &str, steps: usize) -> Result<String> {
    let listed =
        git(&["rev-list", "--first-parent", &format!("--max-count={}", steps + 1), commit, "--"])?;
    Ok(listed.lines().last().unwrap_or(commit).to_owned())
}
