//! What pages ask of the index. Each reads a bounded number of rows.

use greenflag_events::{Digest, Outcome, Time, Topic};
use rusqlite::{Connection, Result, Row, params};

const MOST_CELLS: u32 = 20_000;

pub struct Reader(pub(super) Connection);

pub struct BuildRow {
    pub id: i64,
    pub build: String,
    pub commit: String,
    pub branch: String,
    pub pull_request: Option<String>,
    pub at: Time,
}

impl BuildRow {
    /// A pull request's branch is not shown, since a fork's may be named like the mainline.
    pub fn describe_source(&self) -> String {
        match &self.pull_request {
            Some(id) => format!("pull request {id}"),
            None => self.branch.clone(),
        }
    }
}

/// One result.
pub struct Cell {
    pub variant: String,
    pub bench: String,
    pub result: Digest,
    pub outcome: Outcome,
    pub message: String,
}

pub struct Lease {
    pub start: i64,
    pub end: Option<i64>,
    pub project: String,
    pub purpose: String,
    pub name: String,
}

fn build_row(row: &Row) -> Result<BuildRow> {
    let (id, build, commit, branch, at, pull_request): (_, _, _, Option<String>, _, _) =
        row.try_into()?;
    Ok(BuildRow {
        id,
        build,
        commit,
        branch: branch.unwrap_or_default(),
        pull_request,
        at: Time::from_unix_ms(at),
    })
}

/// For LIKE, so that the words stay words.
fn containing(words: &str) -> String {
    format!("%{}%", words.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

impl Reader {
    fn all<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(query)?.query_map(values, read)?.collect()
    }

    /// The newest first, of those with `words` in their name, commit, branch or pull request.
    pub fn builds(
        &self,
        project: &str,
        words: &str,
        skip: u32,
        most: u32,
    ) -> Result<Vec<BuildRow>> {
        let query = r"SELECT id, build, commit_id, branch, at, pull_request FROM builds WHERE project = ?1
            AND build || ' ' || commit_id || ' ' || coalesce(branch, '') || coalesce(' pull request ' || pull_request, '') LIKE ?2 ESCAPE '\' ORDER BY at DESC, id DESC LIMIT ?3 OFFSET ?4";
        self.all(query, params![project, containing(words), most, skip], build_row)
    }

    /// The newest first, and every pull request after all other builds.
    pub fn list_builds_by_priority(&self, project: &str, limit: u32) -> Result<Vec<BuildRow>> {
        let query =
            "SELECT id, build, commit_id, branch, at, pull_request FROM builds WHERE project = ?
            AND (pull_request IS NOT NULL) = ? ORDER BY at DESC, id DESC LIMIT ?";
        let mut rows = self.all(query, params![project, false, limit], build_row)?;
        let remaining = limit - rows.len() as u32;
        rows.extend(self.all(query, params![project, true, remaining], build_row)?);
        Ok(rows)
    }

    pub fn build(&self, project: &str, build: &str) -> Result<Option<BuildRow>> {
        Ok(self.all("SELECT id, build, commit_id, branch, at, pull_request FROM builds WHERE project = ? AND build = ?", [project, build], build_row)?.pop())
    }

    pub fn test(&self, project: &str, name: &str) -> Result<Option<i64>> {
        Ok(self
            .all("SELECT id FROM tests WHERE project = ? AND name = ?", [project, name], |row| {
                row.get(0)
            })?
            .pop())
    }

    /// By name, of those that contain `words`, in one build or in any.
    pub fn tests_named(
        &self,
        project: &str,
        words: &str,
        build: Option<i64>,
        skip: u32,
        most: u32,
    ) -> Result<Vec<(i64, String)>> {
        let query = r"SELECT id, name FROM tests WHERE project = ?1 AND name LIKE ?2 ESCAPE '\'
            AND (?3 IS NULL OR EXISTS (SELECT 1 FROM results WHERE build = ?3 AND test = tests.id)) ORDER BY name LIMIT ?4 OFFSET ?5";
        self.all(query, params![project, containing(words), build, most, skip], |row| {
            row.try_into()
        })
    }

    /// By name, those that failed or gave no answer.
    pub fn tests_in_trouble(&self, build: i64, skip: u32, most: u32) -> Result<Vec<(i64, String)>> {
        let query = "SELECT id, name FROM troubles JOIN tests ON id = test WHERE build = ? ORDER BY name LIMIT ? OFFSET ?";
        self.all(query, params![build, most, skip], |row| row.try_into())
    }

    pub fn cells(&self, build: i64, test: i64, among: usize) -> Result<Vec<Cell>> {
        let query = "SELECT v.name, b.name, result, outcome, message FROM results JOIN places v ON v.id = variant JOIN places b ON b.id = bench
            WHERE build = ? AND test = ? LIMIT ?";
        self.all(query, params![build, test, MOST_CELLS / among.max(1) as u32], |row| {
            let (variant, bench, result, outcome, message): (_, _, i64, u8, Option<String>) =
                row.try_into()?;
            let outcome = [Outcome::Pass, Outcome::Skip, Outcome::Infra, Outcome::Fail]
                [usize::from(outcome) % 4];
            Ok(Cell {
                variant,
                bench,
                result: Digest(result as u64),
                outcome,
                message: message.unwrap_or_default(),
            })
        })
    }

    /// A `logs` event.
    pub fn log(&self, project: &str, result: Digest) -> Result<Option<Vec<u8>>> {
        Ok(self
            .all(
                "SELECT event FROM logs WHERE project = ? AND result = ?",
                params![project, result.0 as i64],
                |row| row.get(0),
            )?
            .pop())
    }

    /// The latest first.
    pub fn leases(&self, bench: &str, most: u32) -> Result<Vec<Lease>> {
        self.all("SELECT seen, ended, project, purpose, name FROM leases WHERE bench = ? ORDER BY seen DESC LIMIT ?", params![bench, most], |row| {
            row.try_into().map(|(start, end, project, purpose, name)| Lease { start, end, project, purpose, name })
        })
    }

    /// Commands or dead letters, the latest first.
    pub fn records(&self, topic: Topic, skip: u32, most: u32) -> Result<Vec<Vec<u8>>> {
        self.all(
            "SELECT event FROM records WHERE topic = ? ORDER BY rowid DESC LIMIT ? OFFSET ?",
            params![topic.name(), most, skip],
            |row| row.get(0),
        )
    }

    /// Its `set_policy` command.
    pub fn policy(&self, project: &str) -> Result<Option<Vec<u8>>> {
        Ok(self
            .all("SELECT event FROM policies WHERE project = ?", [project], |row| row.get(0))?
            .pop())
    }
}
