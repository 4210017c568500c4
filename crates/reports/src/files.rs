//! Turns the paths, directories and patterns on a command line into files.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::{env, io};

use serde::Deserialize;
use walkdir::{DirEntry, WalkDir};

/// A file in a directory with one of these extensions must be a report. Any other may be.
const REPORT_EXTENSIONS: [&str; 18] = [
    "xml", "json", "jsonl", "ndjson", "tap", "ktap", "csv", "tsv", "trx", "junit", "nunit",
    "xunit", "ctrf", "subunit", "testpass", "testfail", "pass", "fail",
];
/// Files that cannot be looked into. One must be a report if its name says that it holds one.
const OPAQUE_EXTENSIONS: [&str; 10] =
    ["zip", "tar", "tgz", "xz", "zst", "bz2", "7z", "xlsx", "xls", "ods"];
const REPORT_WORDS: [&str; 4] = ["result", "report", "junit", "twister"];
/// Hidden directories that hold the state of other tools, whose files are no run's results.
const TOOL_DIRECTORIES: [&str; 10] = [
    ".git",
    ".hg",
    ".svn",
    ".greenflag",
    ".greenflag-agent",
    ".venv",
    ".tox",
    ".nox",
    ".cache",
    ".west",
];

#[derive(Debug, PartialEq, Eq)]
pub struct ReportFile {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// Relative to the working directory where possible, so that it is the same on the next machine.
    pub name: String,
    /// It was found in a directory and is not named like a report, so it need not be one.
    pub is_incidental: bool,
    /// It, or a directory between it and the argument, starts with a dot.
    pub is_hidden: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("{0}: no such file or folder")]
    Missing(String),
    #[error("{0}: no file is there")]
    Empty(String),
    #[error("{0}: {1}")]
    Unreadable(String, io::Error),
}

/// Each file once. `-` is standard input.
pub fn find(arguments: &[PathBuf]) -> Result<Vec<ReportFile>, FindError> {
    collect_files(arguments.iter().map(|argument| expand_argument(argument)))
}

/// As [`find`], where an argument may name nothing, since its runner may have died before it wrote a report.
pub fn find_existing(arguments: &[PathBuf]) -> Result<Vec<ReportFile>, FindError> {
    let expansions = arguments.iter().map(|argument| expand_argument(argument));
    collect_files(
        expansions.filter(|it| !matches!(it, Err(FindError::Missing(_) | FindError::Empty(_)))),
    )
}

fn collect_files(
    expansions: impl Iterator<Item = Result<Vec<ReportFile>, FindError>>,
) -> Result<Vec<ReportFile>, FindError> {
    let mut files = Vec::new();
    for expansion in expansions {
        files.extend(expansion?);
    }
    files.sort_by(|a, b| (&a.name, a.is_incidental).cmp(&(&b.name, b.is_incidental)));
    files.dedup_by(|a, b| a.name == b.name);
    Ok(files)
}

fn expand_argument(argument: &Path) -> Result<Vec<ReportFile>, FindError> {
    let (shown, mut files) = (argument.display().to_string(), Vec::new());
    let unreadable = |error: io::Error| FindError::Unreadable(shown.clone(), error);
    if shown == "-" {
        files.push(ReportFile::from_stream("-"));
    } else if argument.try_exists().map_err(unreadable)? {
        add_files(argument, &mut files).map_err(unreadable)?;
    } else {
        let matches = glob::glob(&shown).ok().filter(|_| shown.contains(['*', '?', '[']));
        for path in matches.ok_or_else(|| FindError::Missing(shown.clone()))? {
            add_files(&path.map_err(|error| unreadable(error.into()))?, &mut files)
                .map_err(unreadable)?;
        }
    }
    if files.is_empty() { Err(FindError::Empty(shown)) } else { Ok(files) }
}

fn add_files(root: &Path, files: &mut Vec<ReportFile>) -> io::Result<()> {
    let is_visited = |entry: &DirEntry| {
        entry.depth() == 0 || !TOOL_DIRECTORIES.iter().any(|name| entry.file_name() == *name)
    };
    let mut entries = WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_visited);
    let mut twister_builds = BTreeSet::new();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            // An editor's lock, for one, is a hidden link to nothing.
            Err(error) if error.path().is_some_and(|path| is_hidden(root, path)) => continue,
            entry => entry?,
        };
        let (is_argument, is_hidden) = (entry.depth() == 0, is_hidden(root, entry.path()));
        if entry.file_type().is_dir() {
            if twister_builds.contains(entry.path()) {
                entries.skip_current_dir();
            } else {
                twister_builds.extend(list_twister_builds(entry.path()));
            }
            continue;
        }
        let is_named_like_report = is_named_like_report(entry.path());
        if is_argument || entry.file_type().is_file() && (is_named_like_report || !is_hidden) {
            files.push(ReportFile {
                name: name_of(entry.path()),
                path: Some(entry.into_path()),
                is_incidental: !is_argument && (is_hidden || !is_named_like_report),
                is_hidden,
            });
        }
    }
    Ok(())
}

fn is_hidden(root: &Path, path: &Path) -> bool {
    let below_root = path.strip_prefix(root).unwrap_or(path);
    below_root.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

/// The directories in which twister built and ran the suites of `directory`'s `twister.json`, which
/// repeats all of their results.
fn list_twister_builds(directory: &Path) -> BTreeSet<PathBuf> {
    #[derive(Default, Deserialize)]
    struct Run {
        testsuites: Vec<Suite>,
    }
    #[derive(Deserialize)]
    struct Suite {
        platform: String,
    }
    let Ok(text) = File::open(directory.join("twister.json")).and_then(crate::decode_text) else {
        return BTreeSet::new();
    };
    // A file that does not parse is refused when it is read.
    let run: Run = serde_json::from_reader(text).unwrap_or_default();
    let platforms = run.testsuites.into_iter().map(|suite| suite.platform.replace('/', "_"));
    platforms.chain(["twister_links".to_owned()]).map(|name| directory.join(name)).collect()
}

fn is_named_like_report(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let Some((stem, extension)) = name.trim_end_matches(".gz").rsplit_once('.') else {
        return false;
    };
    REPORT_EXTENSIONS.contains(&extension)
        || OPAQUE_EXTENSIONS.contains(&extension)
            && (is_named_like_report(Path::new(stem))
                || REPORT_WORDS.iter().any(|word| stem.contains(word)))
}

/// What a manifest calls the file at `path`.
pub fn name_of(path: &Path) -> String {
    let relative =
        env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
    relative
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect::<PathBuf>()
        .display()
        .to_string()
}

impl ReportFile {
    /// A report that is not read from a path.
    pub fn from_stream(name: &str) -> Self {
        Self { path: None, name: name.to_owned(), is_incidental: false, is_hidden: false }
    }

    pub fn is_named_like_report(&self) -> bool {
        is_named_like_report(Path::new(&self.name))
    }

    /// The name without its directories and extensions.
    pub fn stem(&self) -> &str {
        let stem =
            Path::new(self.name.trim_end_matches(".gz")).file_stem().and_then(|stem| stem.to_str());
        stem.filter(|_| self.path.is_some()).unwrap_or("stdin")
    }
}
