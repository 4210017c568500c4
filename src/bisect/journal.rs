//! A search's runs, a line each in the repository's own folder, so that the same command can go on from them.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use greenflag_events::Digest;

use super::probe::Sign;

pub struct Journal {
    path: PathBuf,
    file: File,
    pub runs: Vec<(String, Sign)>,
}

impl Journal {
    pub fn open(search: Digest, is_fresh: bool) -> Result<Self> {
        let path = crate::git::common_folder()?.join(format!("greenflag-bisect-{search}"));
        let mut file = OpenOptions::new()
            .create(true)
            .read(true)
            .append(true)
            .open(&path)
            .with_context(|| path.display().to_string())?;
        file.try_lock().map_err(|_| anyhow!("the same search is running already"))?;
        if is_fresh {
            file.set_len(0)?;
        }
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let run = |line: &str| {
            line.split_once(' ')
                .and_then(|(commit, sign)| Some((commit.to_owned(), sign.parse().ok()?)))
        };
        Ok(Self { runs: text.lines().filter_map(run).collect(), path, file })
    }

    pub fn add(&mut self, commit: String, sign: Sign) -> Result<()> {
        self.file.write_all(format!("{commit} {sign}\n").as_bytes())?;
        self.runs.push((commit, sign));
        Ok(())
    }

    pub fn discard(&self) -> Result<()> {
        Ok(fs::remove_file(&self.path)?)
    }
}
