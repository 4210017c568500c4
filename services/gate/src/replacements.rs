//! Which uploads of a file a later one replaces. Jobs often write to the same path, so the name
//! alone is not enough: the later upload must come from the same job and hold the same tests.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Digest, Manifest, Time, Upload, UploadJob, UploadStatus};

use crate::declaration::{Declaration, Scope};
use crate::tally::Tally;
use crate::upload_jobs::is_same_job;
use crate::upload_times::UploadTimes;

/// The name of standard input in a manifest.
const STANDARD_INPUT: &str = "-";

/// One entry of one manifest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct FileUpload {
    uploaded_at: Time,
    /// The upload's id, or why it was refused.
    status: Result<Digest, String>,
    job: Option<UploadJob>,
    tests: Vec<Digest>,
    is_replacement: bool,
    is_exit_code: bool,
}

impl FileUpload {
    pub fn new(manifest: &Manifest, upload: &Upload) -> Self {
        Self {
            uploaded_at: manifest.uploaded_at,
            status: match &upload.status {
                UploadStatus::Accepted { id, .. } => Ok(*id),
                UploadStatus::Refused { reason } => Err(reason.clone()),
            },
            job: manifest.job,
            tests: upload.list_sampled_tests().collect(),
            is_replacement: upload.is_replacement,
            is_exit_code: upload.is_exit_code,
        }
    }
}

pub struct OpenRefusal<'a> {
    pub variant: &'a str,
    pub file: &'a str,
    pub reason: &'a str,
    /// A later file of its name was accepted, and is another job's or holds other tests.
    pub has_unrelated_upload: bool,
}

/// The uploads of one name in one scope.
struct FileHistory<'a> {
    scope: &'a Scope,
    name: &'a str,
    uploads: &'a BTreeSet<FileUpload>,
    upload_times: &'a UploadTimes,
}

impl<'a> FileHistory<'a> {
    fn list_later(&self, earlier: &FileUpload) -> impl Iterator<Item = &'a FileUpload> {
        self.uploads.iter().filter(|later| {
            self.upload_times.is_later(later.uploaded_at, earlier.uploaded_at)
                && later.status.is_ok()
                && later.status != earlier.status
        })
    }

    fn is_same_job(&self, earlier: &FileUpload, later: &FileUpload) -> bool {
        let Some(earlier_job) = earlier.job else { return true };
        let Some(later_job) = later.job else {
            return false;
        };
        // Nothing says which of a job's pipes an anonymous stream with no tests came from.
        let is_anonymous = self.name == STANDARD_INPUT
            && self.scope.variant.is_empty()
            && self.scope.shard.is_none();
        if is_anonymous && earlier.tests.is_empty() {
            return false;
        }
        is_same_job(earlier_job, later_job, self.uploads.iter().filter_map(|upload| upload.job))
    }
}

pub struct Replacements<'a> {
    declaration: &'a Declaration,
    /// By the time of a manifest, those of the sampled tests that its reports hold.
    tests_by_manifest: BTreeMap<Time, BTreeSet<Digest>>,
}

fn list_files(declaration: &Declaration) -> impl Iterator<Item = FileHistory<'_>> {
    let upload_times = &declaration.upload_times;
    declaration.scopes.iter().flat_map(move |(scope, uploads)| {
        uploads.files.iter().map(move |(name, uploads)| FileHistory {
            scope,
            name,
            uploads,
            upload_times,
        })
    })
}

impl<'a> Replacements<'a> {
    pub fn new(declaration: &'a Declaration, tally: &Tally) -> Self {
        let repeated_files = list_files(declaration).filter(|file| file.uploads.len() > 1);
        let sampled_tests = repeated_files.flat_map(|file| file.uploads).flat_map(|it| &it.tests);
        let mut tests_by_manifest: BTreeMap<Time, BTreeSet<Digest>> = BTreeMap::new();
        // A file's tests may be counted under another file of its manifest, in another layout.
        for (upload, test) in tally.find_uploaded_tests(&sampled_tests.copied().collect()) {
            for &sent_at in declaration.uploads.get(&upload).iter().flat_map(|it| &it.sent_at) {
                tests_by_manifest.entry(sent_at).or_default().insert(test);
            }
        }
        Self { declaration, tests_by_manifest }
    }

    fn is_replaced(&self, file: &FileHistory, earlier: &FileUpload) -> bool {
        file.list_later(earlier).any(|later| {
            let later_tests = self.tests_by_manifest.get(&later.uploaded_at);
            let has_same_tests =
                earlier.tests.iter().all(|test| later_tests.is_some_and(|it| it.contains(test)));
            later.is_replacement
                || has_same_tests
                    && file.is_same_job(earlier, later)
                    && (!earlier.is_exit_code || self.was_run_again(file.scope, earlier, later))
        })
    }

    /// Whether the run that ended with `exit_code` wrote no report, or one that `later`'s manifest
    /// has with other content.
    /// A job that uploads one directory after each of its runners sends the old reports again.
    fn was_run_again(&self, scope: &Scope, exit_code: &FileUpload, later: &FileUpload) -> bool {
        let mut has_report = false;
        for file in list_files(self.declaration).filter(|file| file.scope == scope) {
            let is_its_report = |upload: &&FileUpload| {
                !upload.is_exit_code
                    && (upload.uploaded_at, upload.job) == (exit_code.uploaded_at, exit_code.job)
            };
            for report in file.uploads.iter().filter(is_its_report) {
                if file.list_later(report).any(|it| it.uploaded_at == later.uploaded_at) {
                    return true;
                }
                has_report = true;
            }
        }
        !has_report
    }

    /// The latest refusal of each file that no upload has replaced.
    pub fn list_open_refusals(&self) -> impl Iterator<Item = OpenRefusal<'a>> {
        list_files(self.declaration).filter_map(|file| {
            let mut refused = file.uploads.iter().filter(|upload| upload.status.is_err());
            let open = refused.rfind(|upload| !self.is_replaced(&file, upload))?;
            Some(OpenRefusal {
                variant: &file.scope.variant,
                file: file.name,
                reason: open.status.as_ref().err()?,
                has_unrelated_upload: file.list_later(open).next().is_some(),
            })
        })
    }

    /// The ids of the uploads that were replaced under each of their names.
    pub fn find_superseded(&self) -> BTreeSet<Digest> {
        let mut superseded: BTreeSet<Digest> = self.declaration.uploads.keys().copied().collect();
        for file in list_files(self.declaration) {
            for upload in file.uploads.iter().filter(|upload| !self.is_replaced(&file, upload)) {
                if let Ok(id) = &upload.status {
                    superseded.remove(id);
                }
            }
        }
        superseded
    }
}
