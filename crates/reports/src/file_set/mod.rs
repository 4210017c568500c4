//! Reads the files of one upload together, so that each is read, refused or shown to hold no
//! results, and a run that is written in several layouts counts once.

mod duplicates;
mod store;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;

use crate::{Cause, Options, Refusal, Report, ReportFile, Rules, read_provisionally};
use store::{CaseStore, StoredReport};

pub enum FileOutcome {
    Read(Box<Report>),
    Refused(Refusal),
    /// It holds no results.
    Ignored,
    /// The project's rules exclude it.
    Excluded,
}

pub struct FileSet<'a> {
    pub files: &'a [ReportFile],
    /// Overrides the variants that the reports give.
    pub variant: Option<&'a str>,
    pub rules: &'a Rules,
    /// Without it the reports may hold only their counts.
    pub keep_cases: bool,
}

impl FileSet<'_> {
    /// Calls `on_file` for each excluded file, and for the others, in order, once all have been read.
    pub fn read<R: Read, E: From<io::Error>>(
        &self,
        open_file: impl Fn(&ReportFile) -> io::Result<R>,
        mut on_file: impl FnMut(&ReportFile, FileOutcome) -> Result<(), E>,
    ) -> Result<(), E> {
        let (excluded, files): (Vec<&ReportFile>, Vec<&ReportFile>) =
            self.files.iter().partition(|file| self.rules.is_excluded(file));
        for file in excluded {
            on_file(file, FileOutcome::Excluded)?;
        }
        if let [file] = files[..] {
            let outcome = self.read_file(file, self.keep_cases, &open_file);
            return on_file(file, classify_outcome(file, outcome, false));
        }
        let names: BTreeSet<&Path> = files.iter().map(|file| Path::new(&file.name)).collect();
        let (mut store, mut outcomes) = (CaseStore::default(), Vec::new());
        for file in &files {
            let outcome = if is_companion(file, &names) {
                Err(Cause::NoResults("another file reports its run".into()).into())
            } else {
                self.read_file(file, true, &open_file)
            };
            outcomes.push(match outcome {
                Ok(report) => Ok(store.insert(&file.name, report)?),
                Err(refusal) => Err(refusal),
            });
        }
        let reports: Vec<&mut StoredReport> = outcomes.iter_mut().flatten().collect();
        let has_failure = reports.iter().any(|stored| stored.report.has_failed_attempt);
        duplicates::mark_duplicates(reports, &mut store)?;
        for (file, outcome) in files.into_iter().zip(outcomes) {
            let outcome = match outcome {
                Ok(stored) => Ok(store.take(stored)?),
                Err(refusal) => Err(refusal),
            };
            on_file(file, classify_outcome(file, outcome, has_failure))?;
        }
        Ok(())
    }

    fn read_file<R: Read>(
        &self,
        file: &ReportFile,
        keep_cases: bool,
        open_file: impl Fn(&ReportFile) -> io::Result<R>,
    ) -> Result<Report, Refusal> {
        let options = Options {
            file_stem: file.stem(),
            variant: self.variant,
            rules: self.rules,
            keep_cases,
        };
        read_provisionally(open_file(file).map_err(Cause::from)?, &options)
    }
}

/// Whether a tool wrote `file` in a form that looks like results, beside the report that holds them.
fn is_companion(file: &ReportFile, names: &BTreeSet<&Path>) -> bool {
    let path = Path::new(&file.name);
    let is_twister_extra =
        ["testplan.json", "twister_footprint.json"].iter().any(|it| path.ends_with(it));
    is_twister_extra && names.contains(&*path.with_file_name("twister.json"))
}

/// `has_failure` says whether any report of the upload has a failed attempt.
fn classify_outcome(
    file: &ReportFile,
    outcome: Result<Report, Refusal>,
    has_failure: bool,
) -> FileOutcome {
    match outcome {
        Ok(mut report) => match report.refusal_if_alone.take() {
            Some(refusal) => FileOutcome::Refused(refusal),
            None => FileOutcome::Read(Box::new(report)),
        },
        Err(refusal) => match refusal.cause {
            Cause::NoResults(_) => FileOutcome::Ignored,
            Cause::Unrecognised(_) if file.is_incidental => FileOutcome::Ignored,
            Cause::ConsoleFailure(_) if file.is_incidental && has_failure => FileOutcome::Ignored,
            _ => FileOutcome::Refused(refusal),
        },
    }
}
