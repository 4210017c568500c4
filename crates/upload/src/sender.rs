//! Turns reports into `results`, `logs` and `builds` events.

use greenflag_events::text::head;
use greenflag_events::{
    Build, Digest, Manifest, Nth, TestResult, Time, Topic, Upload, UploadStatus, Verdict, limits,
    to_json,
};
use greenflag_reports::{Format, Refusal, Report};
use greenflag_runtime::{Client, Error, Result};

use crate::Publisher;

/// Keeps a manifest of the longest names within one record.
const FILES_PER_PART: usize = 40;
/// The same, where files list `test_names`.
const FILES_PER_PART_WITH_NAMES: usize = 5;

pub struct Sender<'a> {
    publisher: Publisher<&'a mut dyn Client>,
    /// With a manifest that lists no files yet.
    build: Build,
    /// All that an upload's id hashes, but for the report.
    scope: Digest,
    files: Vec<Upload>,
    /// They follow `files` in the manifest, and replace no file of another name.
    excluded_files: Vec<Upload>,
    /// Of the first report that has any.
    sampled_tests: Vec<String>,
    reports_started_at: Option<Time>,
}

impl<'a> Sender<'a> {
    pub fn new(client: &'a mut dyn Client, build: Build, run: &str) -> Self {
        let Manifest { variant, shard, .. } = build.manifest.clone().unwrap_or_default();
        let shard = shard.map(String::from).unwrap_or_default();
        let scope = Digest::of(&build.project)
            .and(&build.build)
            .and(variant.unwrap_or_default())
            .and(shard)
            .and(run);
        Self {
            publisher: Publisher::new(client),
            build,
            scope,
            files: Vec::new(),
            excluded_files: Vec::new(),
            sampled_tests: Vec::new(),
            reports_started_at: None,
        }
    }

    pub fn accept(&mut self, file: &str, report: &mut Report) -> Result<()> {
        let upload = self.scope.and_number(report.digest.0);
        let (mut tests, mut has_container) = (Vec::new(), false);
        self.reports_started_at =
            self.reports_started_at.into_iter().chain(report.started_at).min();
        let (Build { project, build, backfill, .. }, mut position) = (&self.build, 0_u64);
        for case in report.cases().map_err(Error::backend)? {
            let case = case.map_err(Error::backend)?;
            has_container |= case.is_container;
            if !case.is_container && tests.len() < limits::SAMPLED_TESTS {
                tests.push(case.name.clone());
            }
            for (number, attempt) in (1..).zip(case.attempts()) {
                position += 1;
                let id = format!("{upload}-{position}");
                let result = TestResult {
                    variant: case.variant.as_deref().map(Into::into),
                    bench: case.bench.as_deref().map(Into::into),
                    attempt: Some(number).filter(|_| !case.earlier.is_empty()),

                    at: case.at,
                    upload: Some(upload),
                    container: case.is_container,
                    repeated_name: case.has_ambiguous_name,
                    backfill: *backfill,
                    pull_request: self.build.pull_request.clone(),
                    ..TestResult::new(id.into(), project, build, &case.name, attempt.outcome)
                };
                self.publisher.attempt(result, attempt)?;
            }
        }
        if self.sampled_tests.is_empty() {
            self.sampled_tests.clone_from(&tests);
        } else if report.format == Format::ExitCode {
            // It stands for the run that wrote the upload's reports.
            tests.clone_from(&self.sampled_tests);
        }
        let mut file =
            Upload::new(file, UploadStatus::Accepted { id: upload, results: report.results });
        file.is_exit_code = report.format == Format::ExitCode;
        // Only a container's failure depends on whether the file is replaced.
        self.files.push(if has_container { file.with_sampled_tests(&tests) } else { file });
        Ok(())
    }

    /// Lists `file` with no results, which replaces an earlier refusal of it that showed no tests.
    pub fn exclude(&mut self, file: &str) {
        let status = UploadStatus::Accepted { id: self.scope.and("excluded"), results: 0 };
        self.excluded_files.push(Upload::new(file, status));
    }

    pub fn refuse(&mut self, file: &str, refusal: &Refusal) {
        let reason = head(&refusal.to_string(), limits::NAME_BYTES).to_owned();
        let status = UploadStatus::Refused { reason };
        self.files.push(Upload::new(file, status).with_sampled_tests(&refusal.tests));
    }

    /// Sends the last results, and returns the `builds` events that account for them.
    pub fn finish(mut self, replaced: &[String]) -> Result<Vec<Build>> {
        self.publisher.flush()?;
        let accepted = self
            .files
            .iter()
            .find(|upload| matches!(upload.status, UploadStatus::Accepted { .. }))
            .cloned();
        if let Some(accepted) = accepted {
            let replace = |file: &String| Upload {
                file: file.clone(),
                is_replacement: true,
                ..accepted.clone()
            };
            self.files.extend(replaced.iter().map(replace));
        }
        self.files.append(&mut self.excluded_files);
        self.build.at = self.build.at.or(self.reports_started_at);
        let has_names = self.files.iter().any(|upload| !upload.test_names.is_empty());
        let parts =
            self.files.chunks(if has_names { FILES_PER_PART_WITH_NAMES } else { FILES_PER_PART });
        let (count, name) =
            (parts.len() as u32, Digest::of(to_json(&(&self.build, &self.files))).to_string());
        let part = |(index, files): (u32, &[Upload])| Build {
            manifest: self
                .build
                .manifest
                .clone()
                .map(|manifest| Manifest { files: files.to_vec(), ..manifest }),
            part: (count > 1).then_some(Nth { index, count }),
            part_of: (count > 1).then(|| name.clone()),
            ..self.build.clone()
        };
        Ok((1..).zip(parts).map(part).collect())
    }
}

/// Keyed, so that a `--final` cannot overtake the manifest of an earlier upload.
pub fn declare(client: &mut dyn Client, parts: &[Build]) -> Result<()> {
    let key = parts.first().map(|build| Verdict::key_of(&build.project, &build.build));
    let lines: Vec<Vec<u8>> = parts.iter().map(to_json).collect();
    client.publish(Topic::Builds, key.as_deref(), &lines.join(&b'\n'))
}
