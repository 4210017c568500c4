//! The file of waivers that a project keeps under review.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use greenflag_config::read_text;
use greenflag_events::{Digest, Waiver};
use itertools::Itertools;
use serde::Deserialize;
use toml::{Spanned, Value};

const DEFAULT_FILE: &str = "waivers.toml";

#[derive(clap::Args)]
pub struct WaiverFile {
    /// The project's waivers [default: waivers.toml]
    #[arg(long, global = true, env = "GREENFLAG_WAIVERS", value_name = "FILE")]
    waivers: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    waiver: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    test: String,
    variant: Option<String>,
    cluster: Option<String>,
    ticket: String,
    who: String,
    /// A date, with quotes or without.
    expires: Value,
}

impl Entry {
    fn into_waiver(self) -> Result<Waiver, String> {
        let Self { test, variant, cluster, ticket, who, expires } = self;
        let expires =
            expires.as_str().map_or_else(|| expires.to_string(), |text| text.trim().to_owned());
        let whole_id = |id: String| -> Result<Digest, String> {
            let parsed = id.trim().parse().ok().filter(|_| id.trim().len() == 16);
            parsed.ok_or(format!("cluster: {id:?} is not a cluster's id of 16 hex digits"))
        };
        let cluster = cluster.map(whole_id).transpose()?;
        Ok(Waiver { test, variant, cluster, ticket, who, expires: expires.parse()? })
    }
}

impl WaiverFile {
    pub fn path(&self) -> &Path {
        self.waivers.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    /// Only the default file may be missing.
    pub fn is_absent(&self) -> bool {
        self.waivers.is_none() && !self.path().exists()
    }

    /// Fails with every problem that `check` finds, each with its line.
    pub fn load(&self, check: impl Fn(&Waiver) -> Result<(), String>) -> Result<Vec<Waiver>> {
        let name = self.path().display();
        let text = read_text(self.path()).with_context(|| name.to_string())?;
        let written: Written = toml::from_str(&text).with_context(|| name.to_string())?;
        let checked = written.waiver.into_iter().map(|entry| {
            let start = entry.span().start;
            let waiver =
                entry.into_inner().into_waiver().and_then(|waiver| check(&waiver).map(|()| waiver));
            waiver.map_err(|problem| {
                format!("{name}:{}: {problem}", text[..start].matches('\n').count() + 1)
            })
        });
        let (waivers, problems): (Vec<_>, Vec<_>) = checked.partition_result();
        if problems.is_empty() { Ok(waivers) } else { Err(anyhow!(problems.join("\n"))) }
    }

    /// Adds to the end of the file, each under its comment, and leaves the rest as it is.
    pub fn append(&self, waivers: &[(String, Waiver)]) -> Result<()> {
        let mut text = String::new();
        for (comment, waiver) in waivers {
            text += &format!("\n# {comment}\n[[waiver]]\n{}", toml::to_string(waiver)?);
        }
        let write = || -> Result<()> {
            let mut file = OpenOptions::new().create(true).append(true).open(self.path())?;
            anyhow::ensure!(
                std::fs::read_to_string(self.path()).is_ok_and(|old| !old.contains('\0')),
                "save it as UTF-8 before adding to it"
            );
            let is_new = file.metadata()?.len() == 0;
            Ok(file.write_all(if is_new { text.trim_start() } else { &text }.as_bytes())?)
        };
        write().with_context(|| self.path().display().to_string())
    }
}
