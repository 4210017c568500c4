use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use greenflag_triage::{Masks, Rules};
use serde::Serialize;

use crate::exit::Usage;
use crate::render::{self, Progress};
use crate::triage::{self, Cluster};

#[derive(clap::Args)]
pub struct Args {
    /// Log files, test reports or `logs` lines, gzipped or not; folders or glob patterns of them; or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// A regular expression for something else that varies between runs of one bug. May be repeated
    #[arg(long, env = "GREENFLAG_MASK", value_name = "REGEX")]
    mask: Vec<String>,

    /// How many clusters to show. --json lists them all
    #[arg(long, env = "GREENFLAG_TOP", value_name = "N", default_value_t = 20)]
    top: usize,
}

#[derive(Serialize)]
struct Answer<'a> {
    clusters: &'a [Cluster],
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let masks = Masks::new(&self.mask).map_err(|error| Usage(format!("--mask: {error}")))?;
        let mut files =
            greenflag_reports::find(&self.paths).map_err(|error| Usage(error.to_string()))?;
        files.retain(|file| !file.is_hidden);
        let progress = Progress::of_bytes("reading");
        let failures = triage::read_all(&files, &masks, &progress)?;
        let clusters = progress.wait_for("grouping", || failures.into_clusters(Rules::default()));
        render::print(json, &Answer { clusters: &clusters }, || {
            render::triage(&clusters, self.top)
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
