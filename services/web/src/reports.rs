//! Report uploads: what `ingest` does, for a caller that has only curl.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use greenflag_events::{
    Build, Input, Manifest, Nth, RepeatedNames, ReportRules, Time, Upload, UploadJob, UploadStatus,
};
use greenflag_reports::{Options, ReportFile, Rules, make_exit_code_name, make_exit_code_report};
use greenflag_runtime::wall_clock;
use greenflag_upload::{RefusalWatcher, Sender, declare};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::Api;
use crate::access::Access;
use crate::refusal::{Answer, Refusal};

/// As the flags of `ingest`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uploading {
    project: String,
    build: String,
    commit: String,
    /// The report's name. A later upload under it, from the same `job`, is a retry or a correction.
    file: String,
    branch: Option<String>,
    /// The proposed change that was tested. Such a build is never history.
    pull_request: Option<String>,
    variant: Option<String>,
    /// With commas between them.
    expect_variant: Option<String>,
    shard: Option<Nth>,
    run: Option<String>,
    job: Option<String>,
    exit_code: Option<i64>,
    /// The name of a refused file that this one corrects.
    replaces: Option<String>,
    /// As in `greenflag.toml`.
    #[serde(default)]
    repeated_names: RepeatedNames,
    at: Option<Time>,
    #[serde(default)]
    backfill: bool,
    #[serde(default, rename = "final")]
    is_final: bool,
}

impl Uploading {
    /// With a manifest of `files`.
    fn declaration(&self, files: Vec<Upload>) -> Build {
        let (uploaded_at, variant) =
            (wall_clock(), self.variant.clone().filter(|name| !name.is_empty()));
        Build {
            project: self.project.clone(),
            build: self.build.clone(),
            commit: self.commit.clone(),
            branch: self.branch.clone(),
            pull_request: self.pull_request.clone().filter(|id| !id.is_empty()),
            at: self.at.or((!self.backfill).then_some(uploaded_at)),
            variants: self
                .expect_variant
                .iter()
                .flat_map(|names| names.split(','))
                .map(str::to_owned)
                .collect(),
            manifest: Some(Manifest {
                variant,
                shard: self.shard,
                uploaded_at,
                job: self.job.as_deref().map(UploadJob::from_name),
                files,
                is_final: self.is_final,
            }),
            backfill: self.backfill,
            ..Build::default()
        }
    }
}

pub async fn upload(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Arc<Access>>,
    Query(upload): Query<Uploading>,
    report: Bytes,
) -> Answer {
    access.require_project(&upload.project)?;
    let listed = std::iter::once(&upload.file)
        .chain(&upload.replaces)
        .map(|file| Upload::new(file, UploadStatus::Refused { reason: String::new() }));
    upload.declaration(listed.collect()).validate().map_err(Refusal::bad)?;
    let rules = ReportRules { repeated_names: upload.repeated_names, ..ReportRules::default() };
    let rules = Rules::compile(&rules).map_err(Refusal::bad)?;
    let stored = api.pool.with(move |client| {
        let file = ReportFile::from_stream(&upload.file);
        let variant = upload.variant.as_deref().filter(|name| !name.is_empty());
        let options = Options { file_stem: file.stem(), variant, rules: &rules, keep_cases: true };
        let watcher = RefusalWatcher::start(client)?;
        let mut sender = Sender::new(
            client,
            upload.declaration(Vec::new()),
            upload.run.as_deref().unwrap_or_default(),
        );
        let mut read = greenflag_reports::read(&report[..], &options);
        match &mut read {
            Ok(report) => sender.accept(&file.name, report)?,
            Err(refusal) => sender.refuse(&file.name, refusal),
        }
        if let Some(exit_code) = upload.exit_code {
            let name = make_exit_code_name(&file.name);
            let failure_count = read.as_ref().map_or(0, |report| report.counts.failed);
            let report = make_exit_code_report(&name, exit_code, failure_count, variant);
            sender.accept(&name, &mut report.map_err(greenflag_runtime::Error::backend)?)?;
        }
        let parts = sender.finish(upload.replaces.as_slice())?;
        declare(client, &parts)?;
        if let Some(refusal) = watcher.settle(client, &upload.project, &upload.build)? {
            return Ok(Err(refusal));
        }
        Ok(read
            .map(|report| (report.format, report.counts))
            .map_err(|refusal| format!("{} was refused at {refusal}", file.name)))
    });
    let (format, counts) =
        stored.await?.map_err(|refusal| Refusal(StatusCode::UNPROCESSABLE_ENTITY, refusal))?;
    let mut answer = json!(counts);
    answer["format"] = json!(format);
    Ok(Json(answer).into_response())
}
