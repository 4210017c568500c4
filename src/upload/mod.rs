//! Reads reports and sends them as a build's results, logs and manifest: the work of `ingest` and `gate`.

mod job;
mod receipt;

use std::path::PathBuf;

use anyhow::Result;
use greenflag_events::text::counted;
use greenflag_events::{Build, Manifest, Nth, Time, limits};
use greenflag_reports::{
    FileOutcome, FileSet, ReportFile, Rules, find, find_existing, make_exit_code_name,
    make_exit_code_report, name_of,
};
use greenflag_runtime::{Client, wall_clock};
use greenflag_upload::{RefusalWatcher, Sender, declare};

pub use receipt::Receipt;

use crate::backend::Backend;
use crate::config::ConfigFile;
use crate::exit::Usage;
use crate::identity::{BuildName, CommitName, Revision, name};
use crate::render::Progress;

#[derive(clap::Args)]
pub struct Upload {
    /// Report files, folders or glob patterns, or - for standard input
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,

    #[command(flatten)]
    name: BuildName,

    #[command(flatten)]
    commit: CommitName,

    /// The board or configuration that these reports are from
    #[arg(long, env = "GREENFLAG_VARIANT", value_parser = name)]
    variant: Option<String>,

    /// A variant that the build needs before it can ship. May be repeated
    #[arg(long, env = "GREENFLAG_EXPECT_VARIANT", value_name = "VARIANT", value_delimiter = ',', value_parser = name)]
    expect_variant: Vec<String>,

    /// These reports are shard I of N, counting from 1
    #[arg(long, env = "GREENFLAG_SHARD", value_name = "I/N")]
    shard: Option<Nth>,

    /// Marks another run, which counts even if its report has the same bytes
    #[arg(long, env = "GREENFLAG_RUN", value_parser = name)]
    run: Option<String>,

    /// The job that uploads. Only its own later files retry its failures and replace its refused files [default: from the CI's variables, or this machine and directory]
    #[arg(long, env = "GREENFLAG_JOB", value_name = "NAME", value_parser = name)]
    job: Option<String>,

    /// The test runner's exit code. One that no reported failure explains holds the build
    #[arg(long, env = "GREENFLAG_EXIT_CODE", value_name = "CODE", allow_negative_numbers = true)]
    exit_code: Option<i64>,

    /// When the build ran, in RFC 3339 [default: now, or with --backfill the reports' own time]
    #[arg(long, env = "GREENFLAG_AT", value_name = "TIME")]
    at: Option<Time>,

    /// Load old reports as history, which triggers no alert, search or rerun
    #[arg(long, env = "GREENFLAG_BACKFILL")]
    backfill: bool,

    /// A refused file that this upload corrects, whatever its job. May be repeated
    #[arg(long, env = "GREENFLAG_REPLACES", value_name = "FILE")]
    replaces: Vec<String>,

    #[command(flatten)]
    pub config: ConfigFile,
}

pub struct Sent {
    pub receipt: Receipt,
    pub client: Box<dyn Client>,
    pub project: String,
    pub build: String,
}

impl Upload {
    /// A dry run.
    pub fn count(&self) -> Result<Receipt> {
        self.read(
            &self.files()?,
            &self.config.load()?.compiled_rules,
            &Progress::of_bytes("reading"),
            None,
        )
    }

    /// Returns once the services have processed the upload. Refused files and records are in the receipt.
    pub fn send(&self, is_final: bool, backend: &Backend) -> Result<Sent> {
        if self.backfill && (!self.commit.is_given() || !self.name.is_given()) {
            return Err(Usage("--backfill needs --build and --commit, since old reports are not of the current ones".into()).into());
        }
        let (project, build) = self.name.resolve()?;
        let Revision { commit, branch, pull_request } =
            if self.backfill { self.commit.resolve_backfill()? } else { self.commit.resolve()? };
        let (files, rules) = (self.files()?, self.config.load()?.compiled_rules);
        let uploaded_at = wall_clock();
        let declaration = Build {
            project: project.clone(),
            build: build.clone(),
            commit,
            branch,
            pull_request,
            at: self.at.or((!self.backfill).then_some(uploaded_at)),
            variants: self.expect_variant.clone(),
            manifest: Some(Manifest {
                variant: self.variant.clone(),
                shard: self.shard,
                uploaded_at,
                job: Some(job::identify_job(self.job.as_deref())),
                files: Vec::new(),
                is_final,
            }),
            backfill: self.backfill,
            ..Build::default()
        };

        let (mut client, progress) = (backend.connect()?, Progress::of_bytes("reading"));
        let watcher = RefusalWatcher::start(&mut *client)?;
        let mut sender =
            Sender::new(&mut *client, declaration, self.run.as_deref().unwrap_or_default());
        let mut receipt = self.read(&files, &rules, &progress, Some(&mut sender))?;
        let declarations = sender
            .finish(&self.replaces.iter().map(|path| name_of(path.as_ref())).collect::<Vec<_>>())?;
        declare(&mut *client, &declarations)?;
        receipt.refused_records =
            progress.wait_for("processing", || watcher.settle(&mut *client, &project, &build))?;
        Ok(Sent { receipt, client, project, build })
    }

    fn has_failed_runner(&self) -> bool {
        self.exit_code.is_some_and(|code| code != 0)
    }

    fn files(&self) -> Result<Vec<ReportFile>> {
        // A runner that failed may have written nothing, and its exit code must still be recorded.
        let find_files = if self.has_failed_runner() { find_existing } else { find };
        let files = find_files(&self.reports).map_err(|error| Usage(error.to_string()))?;
        match files
            .iter()
            .map(|file| &file.name)
            .chain(&self.replaces)
            .find(|name| !(1..=limits::LONG_NAME_BYTES).contains(&name.len()))
        {
            Some(name) => Err(Usage(format!(
                "{name:?}: a file's name must have 1 to {} bytes",
                limits::LONG_NAME_BYTES
            ))
            .into()),
            None => Ok(files),
        }
    }

    fn read(
        &self,
        files: &[ReportFile],
        rules: &Rules,
        progress: &Progress,
        mut sender: Option<&mut Sender>,
    ) -> Result<Receipt> {
        let mut receipt = Receipt::default();
        let file_set = FileSet {
            files,
            variant: self.variant.as_deref(),
            rules,
            keep_cases: sender.is_some(),
        };
        let record_file = |file: &ReportFile, outcome| -> Result<()> {
            match outcome {
                FileOutcome::Read(mut report) => {
                    receipt.accept(&file.name, &report);
                    if let Some(sender) = &mut sender {
                        sender.accept(&file.name, &mut report)?;
                    }
                }
                FileOutcome::Refused(refusal) => {
                    receipt.refuse(&file.name, &refusal);
                    if let Some(sender) = &mut sender {
                        sender.refuse(&file.name, &refusal);
                    }
                }
                FileOutcome::Ignored => receipt.ignored.push(file.name.clone()),
                FileOutcome::Excluded => {
                    receipt.ignored.push(file.name.clone());
                    if let Some(sender) = sender.as_mut().filter(|_| !file.is_incidental) {
                        sender.exclude(&file.name);
                    }
                }
            }
            Ok(())
        };
        file_set.read(|file| progress.open(file.path.as_deref()), record_file)?;
        if receipt.reports.is_empty() && receipt.refused.is_empty() && !self.has_failed_runner() {
            let found = counted(files.len(), "file");
            return Err(Usage(format!("no test report is among the {found} found")).into());
        }
        if let Some(exit_code) = self.exit_code {
            let name = make_exit_code_name(&name_of(&self.reports[0]));
            let mut report = make_exit_code_report(
                &name,
                exit_code,
                receipt.counts.failed,
                self.variant.as_deref(),
            )?;
            if report.results > 0 {
                receipt.accept(&name, &report);
            }
            if let Some(sender) = sender {
                sender.accept(&name, &mut report)?;
            }
        }
        Ok(receipt)
    }
}
