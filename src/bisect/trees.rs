//! The worktrees that a search runs in. Each is checked out, and built, once for each commit that it holds.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use greenflag_process::{Command, Ending, Finished};
use tempfile::TempDir;
use tokio::sync::{Mutex, OnceCell};

use crate::git::git;

/// With more trees than this, the oldest is emptied for another commit.
const MOST_TREES: usize = 32;

pub struct Tree {
    pub commit: String,
    path: PathBuf,
    /// How its build ended, if there is one.
    ready: OnceCell<Option<Finished>>,
}

pub struct Trees {
    folder: TempDir,
    all: Vec<Arc<Tree>>,
}

impl Trees {
    /// Removes those that the same search left behind when it was killed.
    pub fn new(search: greenflag_events::Digest) -> Result<Self> {
        let prefix = format!("greenflag-bisect-{search}-");
        let listed = git(&["worktree", "list", "--porcelain"])?;
        listed
            .lines()
            .filter_map(|line| line.strip_prefix("worktree "))
            .filter(|path| path.contains(&prefix))
            .for_each(remove);
        Ok(Self { folder: TempDir::with_prefix(prefix)?, all: Vec::new() })
    }

    pub fn commits(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|tree| tree.commit.as_str())
    }

    pub fn mean_build(&self) -> Duration {
        let builds: Vec<Duration> =
            self.all.iter().filter_map(|tree| Some(tree.ready.get()?.as_ref()?.duration)).collect();
        builds.iter().sum::<Duration>() / builds.len().max(1) as u32
    }

    pub fn for_commit(&mut self, commit: &str) -> Arc<Tree> {
        if let Some(tree) = self.all.iter().find(|tree| tree.commit == commit) {
            return tree.clone();
        }
        let idle = self.all.iter().position(|tree| Arc::strong_count(tree) == 1);
        let path = match idle.filter(|_| self.all.len() >= MOST_TREES) {
            Some(index) => self.all.remove(index).path.clone(),
            None => self.folder.path().join(format!("bisect-{}", self.all.len())),
        };
        let tree = Arc::new(Tree { commit: commit.to_owned(), path, ready: OnceCell::new() });
        self.all.push(tree.clone());
        tree
    }
}

fn remove(path: &str) {
    // One that was never made cannot be removed.
    let _ = git(&["worktree", "remove", "--force", "--force", path]);
}

impl Drop for Trees {
    fn drop(&mut self) {
        self.all.iter().for_each(|tree| remove(&tree.path.to_string_lossy()));
    }
}

impl Tree {
    /// `within` is the user's folder, from the top of the repository. `word` may name a file there which this
    /// commit lacks. A tracked one is copied in, to find this commit's files beside it. Any other is run where
    /// it is, with the untracked files that it may need.
    pub fn resolve(&self, word: &OsStr, within: &Path) -> Result<OsString> {
        let (file, copy) = (Path::new(word), self.path.join(within).join(word));
        if !file.is_file() || copy.is_symlink() || copy.exists() {
            return Ok(word.to_owned());
        }
        if git(&["ls-files", "--error-unmatch", "--", &word.to_string_lossy()]).is_err() {
            return Ok(std::path::absolute(file)?.into());
        }
        copy.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::copy(file, copy)?;
        Ok(word.to_owned())
    }

    pub fn command(&self, program: impl AsRef<OsStr>, within: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path.join(within)).env("GREENFLAG_COMMIT", &self.commit);
        // They would lead the command's own git back to the user's checkout.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        command
    }

    async fn check_out(&self) -> Result<()> {
        /// git cannot add two worktrees at once.
        static TURN: Mutex<()> = Mutex::const_new(());
        let _turn = TURN.lock().await;
        if self.path.exists() {
            // What another commit's runs left there could decide this one's.
            remove(&self.path.to_string_lossy());
        }
        let mut command = Command::new("git");
        command.args(["-c", "core.hooksPath=/dev/null"]).env_remove("GIT_INDEX_FILE");
        command.args(["worktree", "add", "--quiet", "--detach"]).arg(&self.path).arg(&self.commit);
        let finished = greenflag_process::run(command, None).await;
        ensure!(
            finished.ending == Ending::Exited(0),
            "cannot check out {}: {}",
            self.commit,
            finished.stderr.trim()
        );
        Ok(())
    }

    pub async fn make_ready(
        &self,
        build: Option<&str>,
        within: &Path,
    ) -> Result<&Option<Finished>> {
        let make = async || {
            self.check_out().await?;
            std::fs::create_dir_all(self.path.join(within))?;
            let Some(build) = build else { return Ok(None) };
            let mut shell = self.command("sh", within);
            let own = self.resolve(build.as_ref(), within)?;
            if own == build {
                shell.args(["-c", build])
            } else {
                shell.args(["-c", r#""$0""#]).arg(own)
            };
            Ok(Some(greenflag_process::run(shell, None).await))
        };
        self.ready.get_or_try_init(make).await
    }
}
