//! The `builds` topic: what a build is, and what makes it complete.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::decode::{long_name, name, names, null_as_default, optional_name, require};
use crate::{Case, Digest, Input, Invalid, Nth, ReportRules, Time, is_default, limits, suite};

/// Declares a build. Several events for one build add up, and all that they declare must arrive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Build {
    pub project: String,
    pub build: String,
    pub commit: String,
    /// A build with no branch and no pull request is on the mainline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The build tests this proposed change. It is never history, whatever its branch.
    #[serde(default, deserialize_with = "crate::pull_request::deserialize_id")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::pull_request::generate_schema")]
    pub pull_request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// The variants that must report.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<String>,
    /// Complete at this many distinct result ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<u64>,
    /// Complete once each of these has a result, on each of `variants` if any are given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<Vec<String>>,
    /// Like `tests`, and the scheduler runs them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<Vec<Case>>,
    /// A later build of the same branch, pull request and suite name supersedes this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite_name: Option<String>,
    /// Only the most valuable cases of `suite` that fit in this time are run. If any is left, the build is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_s: Option<f64>,
    /// How agents read the reports that the cases of `suite` write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report_rules: Option<ReportRules>,
    /// Reports that were uploaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Manifest>,
    /// This event is one part of a declaration too large for one record. All parts must arrive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<Nth>,
    /// Tells declarations apart when a build has several in parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
    /// Old history, which starts no run or search.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backfill: bool,
    /// Trials of a few tests. They join those tests' history, get no verdict, and are no baseline.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trials: bool,
}

/// The files of one `ingest`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Nth>,
    /// An accepted file replaces a refused one of its name only if it was uploaded later.
    pub uploaded_at: Time,
    /// With it, only this job's later files replace these or retry their tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<UploadJob>,
    pub files: Vec<Upload>,
    /// No more uploads follow for this shard, else for this variant, else for the build.
    #[serde(default, rename = "final", skip_serializing_if = "is_default")]
    pub is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    pub file: String,
    pub status: UploadStatus,
    /// The digests of a few test names in the file. A file replaces it only if it holds them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Digest>,
    /// As `tests`, for the names that hold a credential. Their digests are known only once they are masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_names: Vec<String>,
    /// It replaces every earlier file of this name, whatever its job and its tests.
    #[serde(default, rename = "replaces", skip_serializing_if = "is_default")]
    pub is_replacement: bool,
    /// It stands for the exit code of the run that wrote the manifest's files, and is replaced only with one of them.
    #[serde(default, rename = "exit_code", skip_serializing_if = "is_default")]
    pub is_exit_code: bool,
}

/// The CI job, or the machine and directory, that an upload came from.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct UploadJob {
    /// It stays the same when the job is run again.
    pub name: Digest,
    /// Where the legs of a matrix share `name`: the run's attempt, and what tells its legs apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<Digest>,
}

impl Upload {
    pub fn new(file: &str, status: UploadStatus) -> Self {
        Self {
            file: file.to_owned(),
            status,
            tests: Vec::new(),
            test_names: Vec::new(),
            is_replacement: false,
            is_exit_code: false,
        }
    }

    /// Fills `tests` and `test_names`.
    #[must_use]
    pub fn with_sampled_tests(self, names: &[String]) -> Self {
        let (test_names, others): (Vec<_>, Vec<_>) =
            names.iter().cloned().partition(|name| crate::secrets::has_credential(name));
        Self { tests: others.iter().map(Digest::of).collect(), test_names, ..self }
    }

    /// The digests of `tests` and `test_names`.
    pub fn list_sampled_tests(&self) -> impl Iterator<Item = Digest> {
        self.tests.iter().copied().chain(self.test_names.iter().map(Digest::of))
    }
}

impl UploadJob {
    pub fn from_name(name: &str) -> Self {
        Self { name: Digest::of(name), ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UploadStatus {
    /// This many results carry `id` as their `upload`. The id hashes the report's content.
    Accepted {
        id: Digest,
        results: u64,
    },
    Refused {
        reason: String,
    },
}

impl Input<'_> for Build {
    fn validate(&self) -> Result<(), Invalid> {
        name("project", &self.project)?;
        name("build", &self.build)?;
        name("commit", &self.commit)?;
        optional_name("branch", self.branch.as_deref())?;
        optional_name("pull_request", self.pull_request.as_deref())?;
        optional_name("suite_name", self.suite_name.as_deref())?;
        require(self.budget_s.is_none_or(|seconds| seconds > 0.0), "budget_s: must be above 0")?;
        optional_name("part_of", self.part_of.as_deref())?;
        names("variants", &self.variants, limits::VARIANTS)?;
        self.tests.iter().flatten().try_for_each(|test| long_name("tests", test))?;
        if let Some(manifest) = &self.manifest {
            optional_name("manifest: variant", manifest.variant.as_deref())?;
            for upload in &manifest.files {
                long_name("manifest: file", &upload.file)?;
                require(
                    upload.tests.len() + upload.test_names.len() <= limits::SAMPLED_TESTS,
                    "manifest: a file lists at most 16 tests",
                )?;
            }
        }
        self.report_rules.iter().try_for_each(ReportRules::validate)?;
        let Some(cases) = &self.suite else { return Ok(()) };
        // A number such as 0.5 is three times as long in MessagePack, which the inboxes hold.
        let encoded_bytes = rmp_serde::to_vec_named(self).map_or(usize::MAX, |bytes| bytes.len());
        if encoded_bytes > limits::ENCODED_SUITE_BYTES {
            return Err(Invalid(format!(
                "suite: the event has {encoded_bytes} bytes in MessagePack, over the limit of {}: send it in parts",
                limits::ENCODED_SUITE_BYTES
            )));
        }
        suite::validate(cases, &self.variants)
    }
}
