//! What can be said of a build before any test is looked at.

use std::collections::BTreeSet;

use greenflag_events::{Reason, ReasonKind};

use crate::completeness;
use crate::dossier::Dossier;
use crate::past::{Past, Sources};
use crate::reasons::reason;
use crate::rebuilds::OpenFailures;
use crate::summary::Summary;

pub struct Survey {
    pub summary: Summary,
    /// Those that are held to the bar.
    pub variants: BTreeSet<String>,
    pub outstanding: Vec<Reason>,
}

pub fn survey(
    dossier: &Dossier,
    past: &Past,
    inherited: &OpenFailures,
    sources: &Sources,
    has_lost_state: bool,
) -> Survey {
    let declaration = &dossier.declaration;
    let watched = past.tracks.iter().filter(|(_, track)| track.is_watched());
    let summary = dossier.tally.summary(watched.map(|(case, _)| case).chain(inherited.keys()));
    let required = completeness::required_variants(declaration, &sources.rules.policy, past);
    let mut outstanding = completeness::outstanding(
        declaration,
        &dossier.tally,
        &summary,
        &required,
        &dossier.status.unrun,
    );
    outstanding.extend(find_hold(dossier, past, has_lost_state));
    let uploading = declaration
        .scopes
        .keys()
        .map(|scope| scope.variant.as_str())
        .filter(|variant| !variant.is_empty());
    let ran = summary.variants.iter().filter(|(_, counts)| counts.results() > counts.skips);
    let variants =
        required.into_iter().chain(uploading).chain(ran.map(|(variant, _)| variant.as_str()));
    Survey { variants: variants.map(str::to_owned).collect(), summary, outstanding }
}

fn find_hold(dossier: &Dossier, past: &Past, has_lost_state: bool) -> Option<Reason> {
    let is_baseline = dossier.status.is_accepted || dossier.declaration.is_backfill();
    let message = match &dossier.status.hold {
        Some(cause) => format!(
            "{cause}. Replay or correct the record, and then run `greenflag accept` on this build"
        ),
        None if has_lost_state && !is_baseline && past.builds().next().is_none() => {
            "the gate's state was lost, so the project has no history. Run `greenflag policy apply`. \
             Then load a good mainline build with `greenflag ingest --backfill --final`, or run \
             `greenflag accept` on this build"
                .into()
        }
        None => return None,
    };
    Some(reason(ReasonKind::Held, message, None, ""))
}
