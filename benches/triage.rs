//! Times `greenflag triage` on one thread against the regex crate with gaoya, in the same run.
//!
//! Usage: `cargo bench --bench triage [-- LOGS.jsonl]`, where the file has `logs` lines. Without one
//! it uses simulated consoles. Both sides read the file and decode its JSON. The peer only masks and
//! signs the logs, and groups nothing.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs, hint};

use anyhow::{Result, ensure};
use gaoya::minhash::{MinHasher, MinHasher32};
use regex::Regex;
use serde::Deserialize;

const ROUNDS: usize = 5;

#[derive(Deserialize)]
struct Log {
    text: String,
}

fn peer(path: &Path) -> Result<()> {
    let varying = Regex::new(r"(?-u)\x1b\[[0-9;]*m|[0-9a-f]{8,}|0x[0-9a-f]+|[0-9]+")?;
    let hasher = MinHasher32::new(128);
    for line in BufReader::new(fs::File::open(path)?).lines() {
        let text = serde_json::from_str::<Log>(&line?)?.text.to_ascii_lowercase();
        let masked = varying.replace_all(&text, "#");
        let words: Vec<&str> = masked
            .split(|c: char| !c.is_ascii_lowercase() && c != '_' && c != '#')
            .filter(|word| !word.is_empty())
            .collect();
        hint::black_box(hasher.create_signature(words.windows(3)));
    }
    Ok(())
}

fn greenflag(path: &Path) -> Result<()> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_greenflag"));
    ensure!(
        command
            .args(["triage", "--json"])
            .arg(path)
            .env("RAYON_NUM_THREADS", "1")
            .stdout(Stdio::null())
            .status()?
            .success()
    );
    Ok(())
}

fn median_seconds(work: impl Fn() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64())
    };
    let mut seconds = (0..ROUNDS).map(time).collect::<Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[ROUNDS / 2])
}

fn main() -> Result<()> {
    let mut simulated = tempfile::NamedTempFile::new()?;
    let given = env::args().skip(1).find(|argument| !argument.starts_with("--")).map(PathBuf::from);
    if given.is_none() {
        for (id, log) in greenflag_sim::corpus(1, 30_000, 1).into_iter().enumerate() {
            writeln!(
                simulated,
                "{}",
                serde_json::json!({"result": id.to_string(), "test": log.test, "text": log.text})
            )?;
        }
    }
    let path = given.unwrap_or_else(|| simulated.path().to_owned());
    let megabytes = path.metadata()?.len() as f64 / 1e6;
    let (theirs, ours) = (median_seconds(|| peer(&path))?, median_seconds(|| greenflag(&path))?);
    println!("regex with gaoya: {:.0} MB/s", megabytes / theirs);
    println!("greenflag triage: {:.0} MB/s, {:.1}x", megabytes / ours, theirs / ours);
    Ok(())
}
