//! A build's `at` comes from its producer's clock, so it does not decide alone which builds came
//! before. Where the order of arrival differs, the build is judged in both orders.

use greenflag_events::{Decision, Digest, ReasonKind};
use greenflag_machine::{Result, Store};

use crate::judgement::Judgement;
use crate::lineage::{Chain, Lineage, Place};
use crate::reasons::reason;

/// The mainline builds before one build.
pub struct Histories {
    pub by_declared_time: Chain,
    /// `None` if it is the same.
    pub by_arrival: Option<Chain>,
}

/// Whether the commit of `build` descends from that of `other`.
fn is_descendant(project: &str, build: &Place, other: &Place, store: &Store) -> Result<bool> {
    match (&build.commit, &other.commit) {
        (Some(commit), Some(ancestor)) if commit != ancestor => {
            Ok(greenflag_commits::is_newer(store, project, commit, ancestor)? == Some(true))
        }
        _ => Ok(false),
    }
}

impl Histories {
    /// Up to `max_builds` of the builds before `place`, in each lineage.
    pub fn find(
        project: &str,
        [declared_lineage, arrival_lineage]: [&Lineage; 2],
        place: &Place,
        max_builds: usize,
        store: &Store,
    ) -> Result<Self> {
        let by_declared_time =
            Chain::new(&declared_lineage.before(project, place, max_builds, store)?);
        if place.received_at.is_none() {
            return Ok(Self { by_declared_time, by_arrival: None });
        }
        let milestones =
            arrival_lineage.before(project, &place.with_arrival_time(), max_builds, store)?;
        let chain = Chain::new(&milestones);
        let mut is_disputed = chain.digest != by_declared_time.digest;
        if let Some(nearest) = milestones.first().filter(|_| is_disputed) {
            // Ancestry may show that the build is the older one.
            is_disputed = !is_descendant(project, &nearest.place, place, store)?;
        }
        Ok(Self { by_declared_time, by_arrival: is_disputed.then_some(chain) })
    }

    pub fn get_digest(&self) -> Digest {
        let digest = self.by_declared_time.digest;
        self.by_arrival.as_ref().map_or(digest, |chain| digest.and_number(chain.digest.0))
    }
}

fn get_severity(judgement: &Judgement) -> u8 {
    match judgement.verdict.verdict {
        Decision::Ship => 0,
        Decision::Pending => 1,
        Decision::Block => 2,
    }
}

/// The stricter verdict, with its orders. The footprint is always that of the order of arrival, and
/// the open failures always those of the declared order, so that no two builds depend on each other.
pub fn combine_judgements(by_declared_time: Judgement, by_arrival: Judgement) -> Judgement {
    let turns_on_clusters = by_declared_time.turns_on_clusters || by_arrival.turns_on_clusters;
    if get_severity(&by_arrival) <= get_severity(&by_declared_time) {
        return Judgement {
            footprint: by_arrival.footprint,
            turns_on_clusters,
            ..by_declared_time
        };
    }
    let open_failures = by_declared_time.open_failures;
    let mut combined = Judgement { open_failures, turns_on_clusters, ..by_arrival };
    let message = "the builds' `at` times disagree with the order in which they arrived, and this \
                   verdict is the stricter of the two. To settle the order, run `greenflag commits`";
    let reasons = &mut combined.verdict.reasons;
    let index = reasons.partition_point(|other| other.kind < ReasonKind::DisputedOrder);
    reasons.insert(index, reason(ReasonKind::DisputedOrder, message.into(), None, ""));
    combined
}
