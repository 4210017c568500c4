//! An agent's configuration: its bench, and the only commands that it will ever run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use greenflag_config::{Document, Problems, Table, read_bench};
use greenflag_events::text::{fits, is_pattern};
use greenflag_events::{Bench, Digest};
use serde::Deserialize;

const HEARTBEAT_S: f64 = 10.0;
const PREPARE_TIMEOUT_S: f64 = 540.0;

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a line for sh, or a list of a program and its arguments")]
pub enum Script {
    Shell(String),
    Words(Vec<String>),
}

impl Script {
    pub fn words(&self) -> Vec<&str> {
        match self {
            Script::Shell(line) => vec!["sh", "-c", line],
            Script::Words(words) => words.iter().map(String::as_str).collect(),
        }
    }
}

pub struct Config {
    pub bench: Bench,
    pub heartbeat: Duration,
    /// Where commands run: the folder of the configuration.
    pub folder: PathBuf,
    pub state: PathBuf,
    pub prepare: Option<Script>,
    /// For a setup too.
    pub prepare_timeout: Duration,
    pub setups: BTreeMap<String, Script>,
    /// With the pattern of the cases that each is for.
    runs: Vec<(String, Script)>,
}

fn script(table: &mut Table, key: &'static str, is_required: bool) -> Option<Script> {
    let script: Script = if is_required { table.required(key) } else { table.optional(key) }?;
    if script
        .words()
        .last()
        .is_none_or(|word| word.trim().is_empty() && matches!(script, Script::Shell(_)))
    {
        table.report(key, format!("{key}: must not be empty"));
    }
    Some(script)
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, Problems> {
        let document = Document::open(path)?;
        let mut root = document.root()?;
        let mut bench =
            root.table("bench").map_or(Bench::named(""), |mut table| read_bench(&mut table));
        let heartbeat_s = *bench.heartbeat_s.get_or_insert(HEARTBEAT_S);
        let prepare_timeout_s =
            root.optional("prepare_timeout_s").unwrap_or(PREPARE_TIMEOUT_S + 3.0 * bench.flash_s);
        if !(0.001..=1e6).contains(&prepare_timeout_s) {
            root.report(
                "prepare_timeout_s",
                "prepare_timeout_s: must be above 0 and at most 1000000",
            );
        }
        let (mut setups, mut runs) = (BTreeMap::new(), Vec::new());
        for mut table in root.tables("setup") {
            let setup = table.required("name").zip(script(&mut table, "command", true));
            if setup.and_then(|(name, script)| setups.insert(name, script)).is_some() {
                table.report("name", "this setup is declared twice");
            }
            table.finish();
        }
        for mut table in root.tables("run") {
            let cases = table.optional("cases").unwrap_or("*".to_owned());
            if !is_pattern(&cases) {
                table.report("cases", r"cases: in a pattern, \ must be followed by * or \");
            }
            runs.extend(script(&mut table, "command", true).map(|script| (cases, script)));
            table.finish();
        }
        if runs.is_empty() {
            root.report("run", "there is no [[run]], so the agent could run no case");
        }
        let (prepare, state) =
            (script(&mut root, "prepare", false), root.optional::<PathBuf>("state"));
        root.finish();
        document.check()?;

        let absolute =
            std::path::absolute(path).map_err(|error| Problems(vec![error.to_string()]))?;
        let folder = absolute.parent().unwrap_or(&absolute).to_owned();
        Ok(Self {
            state: folder.join(state.unwrap_or_else(|| {
                Path::new(".greenflag-agent").join(Digest::of(&bench.name).to_string())
            })),
            heartbeat: Duration::from_secs_f64(heartbeat_s),
            prepare_timeout: Duration::from_secs_f64(prepare_timeout_s),
            bench,
            folder,
            prepare,
            setups,
            runs,
        })
    }

    /// That of the first `[[run]]` whose pattern fits.
    pub fn script_for(&self, case: &str) -> Option<&Script> {
        self.runs.iter().find(|(pattern, _)| fits(pattern, case)).map(|(_, script)| script)
    }
}
