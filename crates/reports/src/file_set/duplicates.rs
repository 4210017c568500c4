//! Finds the reports that repeat, in another layout, a run that a preferred report holds.
//! A failure is left out only where the preferred report shows it too.

use std::io;

use greenflag_events::{Digest, Outcome};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use super::store::{CaseStore, StoredReport};
use crate::Case;
use crate::case::hash_loose_name;
use crate::layout::Layout;

/// What the preferred reports show under one name.
#[derive(Clone, Copy)]
struct Listing {
    /// Of the first report that lists it.
    report_index: u32,
    has_failed_attempt: bool,
    /// It has a failure that no pass followed, or `rebot` merged its failure with its reruns.
    explains_failure: bool,
}

fn get_loose_keys(case: &Case) -> impl Iterator<Item = Digest> {
    let names = std::iter::once(hash_loose_name(&case.name)).chain(case.aliases.iter().copied());
    names.map(|name| name.and(case.variant.as_deref().unwrap_or_default()))
}

pub fn mark_duplicates(
    mut reports: Vec<&mut StoredReport>,
    store: &mut CaseStore,
) -> io::Result<()> {
    reports.sort_by_key(|stored| stored.report.layout.get_rank());
    let mut listings = FxHashMap::default();
    let mut layout_start = 0;
    while layout_start < reports.len() {
        let (preferred, rest) = reports.split_at_mut(layout_start);
        let layout = rest[0].report.layout;
        let report_count = rest.iter().take_while(|stored| stored.report.layout == layout).count();
        let is_last_layout = report_count == rest.len();
        let same_layout = &mut rest[..report_count];
        if !preferred.is_empty() {
            for stored in same_layout.iter_mut() {
                compare_report(stored, preferred, &listings, store)?;
            }
        }
        // Reports of one layout are different runs, so they are listed only after all were compared.
        if !is_last_layout {
            for (report_index, stored) in (layout_start as u32..).zip(same_layout) {
                add_listings(stored, report_index, &mut listings, store)?;
            }
        }
        layout_start += report_count;
    }
    Ok(())
}

fn add_listings(
    stored: &StoredReport,
    report_index: u32,
    listings: &mut FxHashMap<Digest, Listing>,
    store: &mut CaseStore,
) -> io::Result<()> {
    for case in store.read_cases(stored)? {
        let case = case?;
        let has_failed_attempt = case.attempts().any(|attempt| attempt.has_failed());
        let explains_failure = case.last.has_failed() && !case.has_ambiguous_name
            || has_failed_attempt && stored.report.layout == Layout::RobotMerged;
        for key in get_loose_keys(&case) {
            let unfailed =
                Listing { report_index, has_failed_attempt: false, explains_failure: false };
            let listing = listings.entry(key).or_insert(unfailed);
            listing.has_failed_attempt |= has_failed_attempt;
            listing.explains_failure |= explains_failure;
        }
    }
    Ok(())
}

/// `stored` repeats a run if `preferred` list at least half of its cases, or it lists half of one of
/// theirs. Its other cases stay.
fn compare_report(
    stored: &mut StoredReport,
    preferred: &[&mut StoredReport],
    listings: &FxHashMap<Digest, Listing>,
    store: &mut CaseStore,
) -> io::Result<()> {
    // Passes with no names can be matched only by their number.
    let has_same_counts =
        stored.report.layout == Layout::UnnamedPasses && has_matching_counts(stored, preferred);
    let (mut duplicates, mut original_index, mut hidden_retry) = (RoaringBitmap::new(), None, None);
    for (index, case) in (0..).zip(store.read_cases(stored)?) {
        let case = case?;
        let matches = get_loose_keys(&case).filter_map(|key| listings.get(&key));
        let Some(listing) = matches.min_by_key(|it| (!it.explains_failure, !it.has_failed_attempt))
        else {
            duplicates
                .extend((has_same_counts && case.last.outcome == Outcome::Pass).then_some(index));
            continue;
        };
        let may_be_retried = case.has_ambiguous_name && listing.has_failed_attempt;
        if case.last.has_failed() && !listing.explains_failure && !may_be_retried {
            continue;
        }
        let report_index = listing.report_index as usize;
        if !listing.has_failed_attempt && case.earlier.iter().any(|attempt| attempt.has_failed()) {
            // The retry is evidence, unless this report is only a fragment of the preferred one.
            if 2 * stored.case_count > preferred[report_index].case_count {
                continue;
            }
            hidden_retry.get_or_insert(case.name);
        }
        duplicates.insert(index);
        original_index.get_or_insert(report_index);
    }
    let original = &preferred[original_index.unwrap_or(preferred.len() - 1)];
    if duplicates.is_empty() || 2 * duplicates.len() < stored.case_count.min(original.case_count) {
        return Ok(());
    }
    let original = &original.file_name;
    if let Some(test) = hidden_retry {
        let warning = format!(
            "it shows a retry of {test} that {original}, which counts in its place, does not"
        );
        stored.report.warnings.push(warning);
    }
    if duplicates.len() == stored.case_count {
        stored.report.refusal_if_alone = None;
    }
    stored.report.duplicate_of = Some(original.clone());
    stored.duplicate_indexes = duplicates;
    Ok(())
}

/// Whether the reports of any one layout have as many passes and failures as `stored`.
fn has_matching_counts(stored: &StoredReport, preferred: &[&mut StoredReport]) -> bool {
    preferred.chunk_by(|a, b| a.report.layout == b.report.layout).any(|reports| {
        let counts = reports.iter().map(|other| other.report.counts);
        let (passed, failed) =
            counts.fold((0, 0), |(passed, failed), it| (passed + it.passed, failed + it.failed));
        (passed, failed) == (stored.report.counts.passed, stored.report.counts.failed)
    })
}
