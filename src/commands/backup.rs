use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use greenflag_sqlite::Sqlite;
use serde_json::json;

use crate::backend::DEFAULT_DATA;
use crate::render::{self, Progress};

#[derive(clap::Args)]
pub struct Args {
    /// The backup
    file: PathBuf,

    /// Folder of the SQLite database
    #[arg(long, env = "GREENFLAG_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
}

impl Args {
    pub fn back_up(self, json: bool) -> Result<ExitCode> {
        ensure!(Sqlite::exists(&self.data), "{} holds no greenflag data", self.data.display());
        Progress::of_bytes("").wait_for("copying", || {
            Sqlite::open(&self.data, crate::services)?.back_up(&self.file)
        })?;
        self.report(json, "backed up to")
    }

    pub fn restore(self, json: bool) -> Result<ExitCode> {
        Progress::of_bytes("")
            .wait_for("checking and copying", || Sqlite::restore(&self.file, &self.data))?;
        self.report(json, "restored from")
    }

    fn report(&self, json: bool, done: &str) -> Result<ExitCode> {
        let summary =
            json!({"data": self.data, "file": self.file, "bytes": self.file.metadata()?.len()});
        render::print(json, &summary, || {
            format!("{} is {done} {}", self.data.display(), self.file.display())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
