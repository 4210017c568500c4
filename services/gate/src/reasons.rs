//! Builds a verdict's reasons, and fits them in one record.

use greenflag_events::text::{counted, head, test_on_variant};
use greenflag_events::{Reason, ReasonKind, limits, to_json};
use serde::Serialize;

const MOST_REASONS: usize = 1000;
const MESSAGE_BYTES: usize = limits::LONG_NAME_BYTES + limits::MESSAGE_BYTES;

pub fn reason(kind: ReasonKind, message: String, test: Option<&str>, variant: &str) -> Reason {
    Reason {
        kind,
        message: head(&message, MESSAGE_BYTES).to_owned(),
        test: test.map(str::to_owned),
        variant: Some(variant).filter(|variant| !variant.is_empty()).map(str::to_owned),
        cluster: None,
        culprit: None,
    }
}

pub fn variant_name(variant: &str) -> String {
    if variant.is_empty() { "the unnamed variant".into() } else { format!("variant {variant}") }
}

/// " on rev_c", or nothing for the unnamed variant.
pub fn on(variant: &str) -> String {
    test_on_variant("", variant)
}

/// How many of the first `most` items fit in `bytes` of JSON.
pub fn fitting(items: &[impl Serialize], most: usize, mut bytes: usize) -> usize {
    let fits = |item: &&_| {
        bytes = bytes.saturating_sub(to_json(item).len() + 1);
        bytes > 0
    };
    items.iter().take(most).take_while(fits).count()
}

/// Sorts the gravest first, and counts those that do not fit.
pub fn fit(mut reasons: Vec<Reason>) -> Vec<Reason> {
    reasons.sort_by_key(|reason| reason.kind);
    let fitting = fitting(&reasons, MOST_REASONS, limits::RECORD_BYTES / 2);
    let omitted = reasons.len() - fitting;
    if omitted > 0 {
        reasons.truncate(fitting);
        reasons.push(reason(
            ReasonKind::Omitted,
            format!("{} did not fit", counted(omitted, "more reason")),
            None,
            "",
        ));
    }
    reasons
}
