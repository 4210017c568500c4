//! The `--config` flag, which names the project's `greenflag.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use greenflag_config::ProjectConfig;

#[derive(Clone, clap::Args)]
pub struct ConfigFile {
    /// The project's settings [default: greenflag.toml, if there is one]
    #[arg(long, global = true, env = "GREENFLAG_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn path(&self) -> Option<&Path> {
        let default_path = Path::new(ProjectConfig::FILE_NAME);
        self.config.as_deref().or(Some(default_path).filter(|path| path.exists()))
    }

    pub fn load(&self) -> Result<ProjectConfig> {
        let Some(path) = self.path() else { return Ok(ProjectConfig::default()) };
        ProjectConfig::read(path).map_err(|problems| anyhow!("{problems}"))
    }
}
