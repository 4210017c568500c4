//! Notices when a variant stops running many of its tests. Those that remain would pass just as well.

use std::collections::BTreeSet;

use greenflag_events::{Policy, Reason, ReasonKind};
use greenflag_machine::{Result, Store};
use itertools::Itertools;

use crate::catalog::Catalog;
use crate::footprint::{Roster, Rosters};
use crate::past::Past;
use crate::reasons::reason;

/// Fewer than this are never many, however small the suite.
const FEWEST_LOST: u64 = 5;
const NAMED: usize = 3;

/// The roster that `now` falls far short of, if any: the last by its names, or the largest by its size.
/// The second catches tests that go a few at a time, and lets renames through.
pub fn shortfall<'a>(
    [last, largest]: [&'a Roster; 2],
    now: &Roster,
    policy: &Policy,
) -> Option<&'a Roster> {
    let losses = [
        (last, last.ran.difference_len(&now.ran)),
        (largest, largest.ran.len().saturating_sub(now.ran.len())),
    ];
    let is_many = |&(before, lost): &(&Roster, u64)| {
        lost >= FEWEST_LOST && lost as f64 > policy.max_lost * before.ran.len() as f64
    };
    losses.into_iter().find(is_many).map(|(before, _)| before)
}

/// `reported` are the variants that have any result, be it only skips.
pub fn reasons(
    rosters: &Rosters,
    reported: &BTreeSet<&str>,
    past: &Past,
    policy: &Policy,
    catalog: &Catalog,
    store: &Store,
) -> Result<Vec<Reason>> {
    let (mut reasons, nothing) = (Vec::new(), Roster::default());
    for &variant in reported {
        let now = rosters.get(variant).unwrap_or(&nothing);
        let Some(before) =
            past.references(variant).and_then(|before| shortfall(before, now, policy))
        else {
            continue;
        };
        let lost = &before.ran - &now.ran;
        let names: Vec<_> =
            lost.iter().take(NAMED).map(|number| catalog.name(number, store)).try_collect()?;
        let message = format!(
            "{} of the {} tests that ran before{} are now missing or skipped, such as {}, and {} are new. \
             If that is meant, run `greenflag accept` on this build",
            lost.len(),
            before.ran.len(),
            crate::reasons::on(variant),
            names.iter().flatten().join(", "),
            now.ran.difference_len(&before.ran),
        );
        reasons.push(reason(ReasonKind::LostTests, message, None, variant));
    }
    Ok(reasons)
}
