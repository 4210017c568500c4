//! What a build's `builds` events add up to. Every merge here is commutative and idempotent.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::text::is_abbreviation;
use greenflag_events::{Build, Digest, Manifest, Nth, Policy, Time, UploadJob, UploadStatus};
use greenflag_machine::codec;

use crate::declared_cases::DeclaredCases;
use crate::replacements::FileUpload;
use crate::upload_times::UploadTimes;

/// Where an upload belongs. The variant is empty for the whole build.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub variant: String,
    pub shard: Option<Nth>,
}

#[derive(Default)]
pub struct Uploads {
    pub files: BTreeMap<String, BTreeSet<FileUpload>>,
    pub is_final: bool,
}

/// One report's content, however often and under whatever names it was sent.
#[derive(Default)]
pub struct Accepted {
    pub results: u64,
    pub shard: Option<Nth>,
    /// Files that were sent together share a time.
    pub sent_at: BTreeSet<Time>,
    pub files: BTreeSet<String>,
    /// Empty if no manifest named its job.
    pub jobs: BTreeSet<UploadJob>,
}

#[derive(Default)]
pub struct Declaration {
    events: BTreeSet<Digest>,
    pub commits: BTreeSet<String>,
    pub branches: BTreeSet<String>,
    /// The least, if the events name several.
    pub pull_request: Option<String>,
    pub at: Option<Time>,
    pub variants: BTreeSet<String>,
    pub results: Option<u64>,
    /// The encoded size of `events`.
    pub event_bytes: usize,
    /// The names from `tests`. Present once an event has `tests` or `suite`.
    pub tests: Option<BTreeSet<String>>,
    pub cases: DeclaredCases,
    pub scopes: BTreeMap<Scope, Uploads>,
    pub uploads: BTreeMap<Digest, Accepted>,
    pub upload_times: UploadTimes,
    /// The parts seen of each declaration that travels in parts, by its name and its count of parts.
    pub parts: BTreeMap<(String, u32), BTreeSet<u32>>,
    pub is_trials: bool,
    has_live_event: bool,
}

impl Declaration {
    /// Returns false for a repeat.
    pub fn add(&mut self, build: &Build) -> bool {
        let encoded = codec::encode(build);
        if !self.events.insert(Digest::of(&encoded)) {
            return false;
        }
        self.event_bytes += encoded.len();
        // One machine may know the whole hash where another was given its start.
        self.commits.retain(|known| !is_abbreviation(known, &build.commit));
        if !self.commits.iter().any(|known| is_abbreviation(&build.commit, known)) {
            self.commits.insert(build.commit.clone());
        }
        self.branches.extend(build.branch.clone().filter(|branch| !branch.is_empty()));
        if let Some(pull_request) = &build.pull_request {
            self.add_pull_request(pull_request);
        }
        self.at = self.at.into_iter().chain(build.at).min();
        self.variants.extend(build.variants.iter().cloned());
        self.results = self.results.max(build.results);
        self.has_live_event |= !build.backfill;
        self.is_trials |= build.trials;
        if let Some(tests) = &build.tests {
            self.tests.get_or_insert_default().extend(tests.iter().cloned());
        }
        if let Some(suite) = &build.suite {
            self.tests.get_or_insert_default();
            self.cases.add_suite(suite);
        }
        if let Some(manifest) = &build.manifest {
            self.add_manifest(manifest);
        }
        if let Some(part) = build.part {
            self.parts
                .entry((build.part_of.clone().unwrap_or_default(), part.count))
                .or_default()
                .insert(part.index);
        }
        true
    }

    /// Returns whether `self.pull_request` changed.
    pub fn add_pull_request(&mut self, id: &str) -> bool {
        let is_least = self.pull_request.as_deref().is_none_or(|known| id < known);
        if is_least {
            self.pull_request = Some(id.to_owned());
        }
        is_least
    }

    fn add_manifest(&mut self, manifest: &Manifest) {
        let scope =
            Scope { variant: manifest.variant.clone().unwrap_or_default(), shard: manifest.shard };
        self.upload_times.add(manifest);
        let uploads = self.scopes.entry(scope).or_default();
        uploads.is_final |= manifest.is_final;
        for upload in &manifest.files {
            let history = uploads.files.entry(upload.file.clone()).or_default();
            history.insert(FileUpload::new(manifest, upload));
            if let UploadStatus::Accepted { id, results } = &upload.status {
                let known = self.uploads.entry(*id).or_default();
                (known.results, known.shard) =
                    (known.results.max(*results), known.shard.max(manifest.shard));
                known.sent_at.insert(manifest.uploaded_at);
                known.files.insert(upload.file.clone());
                known.jobs.extend(manifest.job);
            }
        }
    }

    /// `None` until a `builds` event arrives.
    pub fn commit(&self) -> Option<&str> {
        self.commits.first().map(String::as_str)
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn is_mainline(&self, policy: &Policy) -> bool {
        !self.is_pull_request()
            && self.branches.iter().all(|branch| policy.mainline.contains(branch))
    }

    pub fn is_backfill(&self) -> bool {
        !self.events.is_empty() && !self.has_live_event
    }
}
