//! What a build is still waiting for. While anything is, it cannot ship.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::text::counted;
use greenflag_events::{Policy, Reason, ReasonKind};
use greenflag_machine::Unrun;

use crate::declaration::{Declaration, Scope};
use crate::missing_tests::list_missing_tests;
use crate::past::Past;
use crate::reasons::{on, reason, variant_name};
use crate::replacements::{OpenRefusal, Replacements};
use crate::summary::Summary;
use crate::tally::{MOST_RESULTS, Tally};

/// The variants that must report: the build's own list, else the policy's, else the last build's.
pub fn required_variants<'a>(
    declaration: &'a Declaration,
    policy: &'a Policy,
    past: &'a Past,
) -> BTreeSet<&'a str> {
    let mut required: BTreeSet<&str> = declaration.variants.iter().map(String::as_str).collect();
    for fallback in [&policy.variants, &past.variants] {
        if required.is_empty() && !declaration.is_trials {
            required.extend(fallback.iter().map(String::as_str));
        }
    }
    required
}

/// Empty when the build is complete.
pub fn outstanding(
    declaration: &Declaration,
    tally: &Tally,
    summary: &Summary,
    required: &BTreeSet<&str>,
    unrun: &Unrun,
) -> Vec<Reason> {
    if declaration.commit().is_none() {
        return vec![incomplete(
            "results have come, but no `builds` event has declared the build".into(),
        )];
    }
    let mut missing = Vec::new();
    for ((_, count), seen) in
        declaration.parts.iter().filter(|((_, count), seen)| seen.len() < *count as usize)
    {
        missing.push(incomplete(format!(
            "{} of the declaration's {count} parts have arrived",
            seen.len()
        )));
    }
    let results: u64 = summary.variants.values().map(|counts| counts.results()).sum();
    if let Some(declared) = declaration.results.filter(|&declared| declared > results) {
        missing.push(incomplete(format!(
            "{results} of {} have arrived",
            counted(declared, "declared result")
        )));
    }
    if tally.len() >= MOST_RESULTS {
        missing.push(incomplete(format!(
            "the build is at the limit of {MOST_RESULTS} results, so some may be lost"
        )));
    }
    let arrived = |id| summary.uploads.get(id).copied().unwrap_or(0);
    let in_transit: u64 = declaration
        .uploads
        .iter()
        .map(|(id, upload)| upload.results.saturating_sub(arrived(id)))
        .sum();
    if in_transit > 0 {
        missing.push(incomplete(format!(
            "waiting for {} of the uploaded reports",
            counted(in_transit, "result")
        )));
    }
    if summary.uploads.keys().any(|id| !declaration.uploads.contains_key(id)) {
        missing.push(incomplete("results have come from an upload whose manifest has not".into()));
    }
    missing.extend(Replacements::new(declaration, tally).list_open_refusals().map(explain_refusal));
    missing.extend(list_missing_tests(declaration, tally, unrun));
    missing.extend(open_scopes(declaration, summary, required));
    missing
}

pub fn incomplete(message: String) -> Reason {
    reason(ReasonKind::Incomplete, message, None, "")
}

fn explain_refusal(refusal: OpenRefusal) -> Reason {
    let advice = if refusal.has_unrelated_upload {
        "A later file of that name came from another job or holds other tests. \
         If it is the correction, upload it again with --replaces"
    } else {
        "Upload a corrected file under that name from the same job, or any file with --replaces"
    };
    let message = format!(
        "{}{} was refused: {}. {advice}",
        refusal.file,
        on(refusal.variant),
        refusal.reason.trim_end_matches('.')
    );
    reason(ReasonKind::RefusedReport, message, None, refusal.variant)
}

/// Variants and shards that have not reported, or have not said that they are done.
fn open_scopes(
    declaration: &Declaration,
    summary: &Summary,
    required: &BTreeSet<&str>,
) -> Vec<Reason> {
    let is_final = |variant: &str| {
        let scope = Scope { variant: variant.to_owned(), shard: None };
        declaration.scopes.get(&scope).is_some_and(|uploads| uploads.is_final)
    };
    let has_stated_size = declaration.results.is_some() || declaration.tests.is_some();
    let is_ended = |variant: &str| has_stated_size || is_final("") || is_final(variant);

    let mut done_shards: BTreeMap<(&str, u32), BTreeSet<u32>> = BTreeMap::new();
    for (Scope { variant, shard }, uploads) in &declaration.scopes {
        if let Some(shard) = shard {
            let done = done_shards.entry((variant, shard.count)).or_default();
            done.extend((uploads.is_final || is_ended(variant)).then_some(shard.index));
        }
    }
    let mut open = Vec::new();
    for (&(variant, count), done) in &done_shards {
        if let Some(first) = (1..=count).find(|index| !done.contains(index)) {
            let message = format!(
                "{} of {count} shards are final: waiting for shard {first}/{count}",
                done.len()
            );
            open.push(reason(ReasonKind::Incomplete, message, None, variant));
        }
    }

    // Shards speak for their variant, or for the build: any that are open were listed above.
    let is_sharded = |variant: &str| done_shards.keys().any(|&(sharded, _)| sharded == variant);
    let is_closed = |variant: &str| is_ended(variant) || is_sharded(variant) || is_sharded("");
    let uploading: BTreeSet<&str> =
        declaration.scopes.keys().map(|scope| scope.variant.as_str()).collect();
    for &variant in required.union(&uploading) {
        let message = if !uploading.contains(variant) && !summary.variants.contains_key(variant) {
            format!(
                "{} is required and has not reported. To retire it, declare the other variants",
                variant_name(variant)
            )
        } else if is_closed(variant) {
            continue;
        } else if variant.is_empty() {
            "the build's uploads have not been ended with --final".into()
        } else {
            format!("the uploads of variant {variant} have not been ended with --final")
        };
        open.push(reason(ReasonKind::Incomplete, message, None, variant));
    }
    if open.is_empty() && required.is_empty() && !is_closed("") {
        open.push(incomplete(if uploading.is_empty() {
            "nothing says when the build is complete: declare its `results`, `tests` or `suite`".into()
        } else {
            "more variants may follow: name them all with --expect-variant, or end the build with --final and no --variant"
                .into()
        }));
    }
    open
}
