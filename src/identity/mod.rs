//! Which project, build and commit a command means: its flags, else the CI's variables, else git.

mod checkout;
mod ci;
mod revision;

use greenflag_events::limits;

pub use revision::{CommitName, Revision};

use crate::exit::Usage;

#[derive(clap::Args)]
pub struct ProjectName {
    /// [default: from the CI's variables, or the git repository's name]
    #[arg(long, global = true, env = "GREENFLAG_PROJECT", value_parser = name)]
    project: Option<String>,
}

#[derive(clap::Args)]
pub struct BuildName {
    #[command(flatten)]
    project: ProjectName,

    /// [default: from the CI's variables, or the git commit]
    #[arg(long, env = "GREENFLAG_BUILD", value_parser = name)]
    build: Option<String>,
}

pub fn name(text: &str) -> Result<String, String> {
    let fits = (1..=limits::NAME_BYTES).contains(&text.len());
    fits.then(|| text.to_owned())
        .ok_or_else(|| format!("a name must have 1 to {} bytes", limits::NAME_BYTES))
}

fn missing(flag: &str) -> Usage {
    Usage(format!("--{flag} is needed, since neither a CI variable nor a git repository gives it"))
}

impl ProjectName {
    pub fn resolve(&self) -> Result<String, Usage> {
        self.project
            .clone()
            .or_else(|| ci::detect_job()?.project)
            .or_else(checkout::get_repository_name)
            .ok_or_else(|| missing("project"))
    }
}

impl BuildName {
    pub fn is_given(&self) -> bool {
        self.build.is_some()
    }

    pub fn resolve(&self) -> Result<(String, String), Usage> {
        let build =
            self.build.clone().or_else(|| ci::detect_job()?.build).or_else(checkout::get_head);
        Ok((self.project.resolve()?, build.ok_or_else(|| missing("build"))?))
    }
}

/// Who is at the keyboard.
pub fn user() -> Option<String> {
    checkout::get_user_name().or_else(|| ci::read_variable("USER"))
}
