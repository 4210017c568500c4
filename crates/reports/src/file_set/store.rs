//! Holds the cases of all of an upload's reports in one spool, so that memory and open files do not
//! grow with their number.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use roaring::RoaringBitmap;
use tempfile::SpooledTempFile;

use crate::report::mark_ambiguous;
use crate::spool::{MAX_MEMORY_BYTES, Spool, decode_items};
use crate::{Case, Counts, Report};

pub struct StoredReport {
    pub file_name: String,
    pub report: Report,
    pub case_count: u64,
    byte_range: Range<u64>,
    /// The indexes of the cases that another report lists.
    pub duplicate_indexes: RoaringBitmap,
}

pub struct CaseStore(SpooledTempFile);

impl Default for CaseStore {
    fn default() -> Self {
        Self(SpooledTempFile::new(MAX_MEMORY_BYTES))
    }
}

impl CaseStore {
    pub fn insert(&mut self, file_name: &str, mut report: Report) -> io::Result<StoredReport> {
        let start = self.0.seek(SeekFrom::End(0))?;
        let case_count = report.spool.take().unwrap_or_default().copy_to(&mut self.0)?;
        Ok(StoredReport {
            file_name: file_name.to_owned(),
            report,
            case_count,
            byte_range: start..self.0.stream_position()?,
            duplicate_indexes: RoaringBitmap::new(),
        })
    }

    pub fn read_cases(
        &mut self,
        stored: &StoredReport,
    ) -> io::Result<impl Iterator<Item = io::Result<Case>>> {
        self.0.seek(SeekFrom::Start(stored.byte_range.start))?;
        let bytes = (&mut self.0).take(stored.byte_range.end - stored.byte_range.start);
        Ok(mark_ambiguous(decode_items(bytes, stored.case_count), &stored.report.ambiguous_indexes))
    }

    /// The report with its own spool again, and without its duplicates.
    pub fn take(&mut self, stored: StoredReport) -> io::Result<Report> {
        let (mut spool, mut counts, mut results) = (Spool::default(), Counts::default(), 0);
        for (index, case) in (0..).zip(self.read_cases(&stored)?) {
            if stored.duplicate_indexes.contains(index) {
                continue;
            }
            let case = case?;
            counts.add_outcome(case.last.outcome);
            results += case.attempts().count() as u64;
            spool.push(&case)?;
        }
        // Result ids derive from the digest and a position, so another selection needs another digest.
        let indexes = stored.duplicate_indexes.iter();
        let digest =
            indexes.fold(stored.report.digest, |digest, index| digest.and_number(index.into()));
        let ambiguous_indexes = Default::default();
        Ok(Report {
            digest,
            counts,
            results,
            ambiguous_indexes,
            spool: Some(spool),
            ..stored.report
        })
    }
}
