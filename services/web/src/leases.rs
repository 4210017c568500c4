//! The leases that the scheduler has issued, as rows in the view's database. They come from the
//! `assignments` topic, so every replica knows them, also after a restart.

use greenflag_events::{Assignment, Topic};
use greenflag_runtime::wall_clock;
use rusqlite::{Connection, Result, params};

/// One id may be issued again, to another bench or for another build.
pub const SCHEMA: &str = "
    CREATE TABLE leases (
        id TEXT, bench TEXT, project TEXT, build TEXT, test TEXT, variant TEXT, commit_id TEXT, expires_at_ms INTEGER,
        UNIQUE (id, bench, project, build, commit_id)
    );
    CREATE INDEX leases_by_expiry ON leases (expires_at_ms);
";

/// What an answer to a lease has to agree with.
pub struct Lease {
    pub bench: String,
    pub project: String,
    pub build: String,
    pub test: String,
    /// Empty for none.
    pub variant: String,
    pub commit: String,
}

/// Any change of a lease shows that it was issued. Also deletes the leases that the topic no longer keeps.
pub fn insert_lease(database: &Connection, assignment: &Assignment) -> Result<()> {
    let Assignment { id, bench, job, at, expires_at, .. } = assignment;
    let mut insert =
        database.prepare_cached("INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    insert.execute(params![
        id.to_string(),
        bench,
        job.project,
        job.build,
        job.case.name,
        job.variant,
        job.commit,
        expires_at.unix_ms()
    ])?;
    // Either clock alone may have jumped ahead.
    let now = wall_clock().min(*at);
    let oldest_kept = now.days_before(Topic::Assignments.retention().days);
    let mut delete = database.prepare_cached("DELETE FROM leases WHERE expires_at_ms < ?")?;
    delete.execute([oldest_kept.unix_ms()])?;
    Ok(())
}

/// The latest first.
pub fn find_leases(database: &Connection, id: &str) -> Result<Vec<Lease>> {
    let mut query = database.prepare_cached(
        "SELECT bench, project, build, test, variant, commit_id FROM leases WHERE id = ? ORDER BY rowid DESC",
    )?;
    let rows = query.query_map([id], |row| {
        let (bench, project, build, test, variant, commit) = row.try_into()?;
        Ok(Lease { bench, project, build, test, variant, commit })
    })?;
    rows.collect()
}
