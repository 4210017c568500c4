//! Results on disk, from the moment a case ends until the server has acknowledged them.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use greenflag_events::text::{counted, head};
use greenflag_events::{Assignment, Bench, Digest, Log, TestResult, limits, to_json};
use greenflag_http::Server;
use greenflag_runtime::wall_clock;

use crate::outcome::Ended;
use crate::upload::send_records;

const MOST_DETAILS: usize = 2000;
const LAST: &str = "last-lease";
const SEED: &str = "seed";

pub struct Spool {
    folder: PathBuf,
    /// Two agents on one folder would be two on one bench.
    _lock: File,
    has_news: Mutex<bool>,
    news: Condvar,
}

/// The log first, and the case's own result last, so that nothing is still to come once it counts.
fn lines(assignment: &Assignment, Ended { attempt, cases, pairs }: &Ended) -> Vec<u8> {
    let (job, lease) = (&assignment.job, assignment.id.to_string());
    let line = |id: String, test: &str, attempt: &greenflag_reports::Attempt, detail| {
        to_json(&TestResult {
            variant: Some(job.variant.as_str().into()).filter(|_| !job.variant.is_empty()),
            commit: Some(job.commit.as_str().into()),
            bench: Some(assignment.bench.as_str().into()),
            message: Some(attempt.message.as_str().into()).filter(|_| !attempt.message.is_empty()),
            duration_s: attempt.duration_s,
            at: Some(wall_clock()),
            assignment: Some(lease.as_str().into()),
            detail,
            pairs: pairs.filter(|_| !detail && job.id.purpose == greenflag_events::Purpose::Race),
            ..TestResult::new(
                id.into(),
                &job.project,
                &job.build,
                head(test, limits::LONG_NAME_BYTES),
                attempt.outcome,
            )
        })
    };
    let log = Log {
        result: lease.as_str().into(),
        project: job.project.as_str().into(),
        test: Some(job.case.name.as_str().into()),
        text: attempt.log.as_str().into(),
        url: None,
    };
    let details = (1..).zip(cases.iter().take(MOST_DETAILS)).map(|(number, case)| {
        line(
            format!("{lease}/{number}"),
            &format!("{}/{}", job.case.name, case.name),
            &case.last,
            true,
        )
    });
    [to_json(&log)]
        .into_iter()
        .chain(details)
        .chain([line(lease.clone(), &job.case.name, attempt, false)])
        .collect::<Vec<_>>()
        .join(&b'\n')
}

impl Spool {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|_| anyhow!("another agent is at work on this bench"))?;
        Ok(Self {
            folder: folder.to_owned(),
            _lock: lock,
            has_news: Mutex::new(false),
            news: Condvar::new(),
        })
    }

    fn write(&self, name: impl AsRef<Path>, content: &[u8]) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(name))?;
        Ok(File::open(&self.folder)?.sync_all()?)
    }

    /// The same after a restart. A copy that is in another folder, or describes another board, gets another.
    pub fn agent_id(&self, bench: &Bench) -> Result<Digest> {
        if !self.folder.join(SEED).exists() {
            self.write(SEED, format!("{} {}", wall_clock(), std::process::id()).as_bytes())?;
        }
        let folder = self.folder.canonicalize()?;
        Ok(Digest::of(fs::read(folder.join(SEED))?)
            .and(folder.as_os_str().as_encoded_bytes())
            .and(to_json(bench)))
    }

    fn mark(assignment: &Assignment) -> String {
        format!("{} {}", assignment.id, assignment.expires_at)
    }

    /// After a restart, the bench's latest event may be a lease that it has already carried out.
    pub fn was_last(&self, assignment: &Assignment) -> bool {
        fs::read_to_string(self.folder.join(LAST)).is_ok_and(|last| last == Self::mark(assignment))
    }

    pub fn put(&self, assignment: &Assignment, ended: &Ended) -> Result<()> {
        self.write(format!("{}.jsonl", assignment.id), &lines(assignment, ended))?;
        self.write(LAST, Self::mark(assignment).as_bytes())?;
        *self.has_news.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.news.notify_all();
        Ok(())
    }

    pub fn await_more(&self) {
        let has_news = self.has_news.lock().unwrap_or_else(PoisonError::into_inner);
        *self
            .news
            .wait_while(has_news, |has_news| !*has_news)
            .unwrap_or_else(PoisonError::into_inner) = false;
    }

    /// Sends and deletes all that is waiting. A repeat counts once, so a crash in between does no harm.
    pub fn upload(&self, server: &Server) -> Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let Some(lines) =
                path.extension().filter(|it| *it == "jsonl").and_then(|_| fs::read(&path).ok())
            else {
                continue;
            };
            let refused = send_records(server, &lines)?;
            if let Some(first) = refused.first() {
                let kept_path = path.with_extension("refused");
                let records: Vec<&[u8]> = refused.iter().map(|it| it.record).collect();
                self.write(&kept_path, &records.join(&b'\n'))?;
                tracing::error!(
                    error = %first.failure,
                    file = %kept_path.display(),
                    "the server refused {}, kept in this file",
                    counted(refused.len(), "record")
                );
            }
            // At a stop, two threads may send the same file.
            let _ = fs::remove_file(path);
        }
        Ok(())
    }
}
