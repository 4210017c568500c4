//! Whether a project's waivers cover a test's failures.

use greenflag_events::{Digest, Waiver};

use crate::dossier::Dossier;
use crate::rules::{Merges, Rules};

pub enum Coverage<'a> {
    Waived(&'a Waiver),
    /// It turns on the cluster of a failure that has none yet.
    AwaitsLog,
    /// Waivers name the test, but not this cluster of it.
    OtherCluster(Digest),
    Expired(&'a Waiver),
    None,
}

pub struct Waivers<'a> {
    live: Vec<&'a Waiver>,
    expired: Vec<&'a Waiver>,
    merges: &'a Merges,
}

impl<'a> Waivers<'a> {
    /// The project's waivers as they stand for one build.
    pub fn new(rules: &'a Rules, merges: &'a Merges, dossier: &Dossier) -> Self {
        let today = dossier.get_waiver_day();
        let unconfirmed_time =
            dossier.status.unconfirmed_time.filter(|_| !dossier.declaration.is_backfill());
        let mut waivers = Self { live: Vec::new(), expired: Vec::new(), merges };
        for (index, waiver) in rules.waivers.iter().enumerate() {
            let ignored_time = rules.ignored_times.get(&index).copied();
            let binding_time = unconfirmed_time.filter(|&time| Some(time) > ignored_time);
            let is_live = waiver.expires >= today
                && binding_time.is_none_or(|time| waiver.expires >= time.day());
            if is_live { &mut waivers.live } else { &mut waivers.expired }.push(waiver);
        }
        waivers
    }

    pub fn reach(&self, test: &str, variant: &str) -> bool {
        self.live.iter().any(|waiver| waiver.reaches(test, variant))
    }

    pub fn coverage(
        &self,
        test: &str,
        variant: &str,
        clusters: &[Digest],
        is_labelled: bool,
    ) -> Coverage<'a> {
        let reaches = |waiver: &&Waiver| waiver.reaches(test, variant);
        let live: Vec<&Waiver> = self.live.iter().copied().filter(reaches).collect();
        let for_cluster = |cluster: Option<Digest>| {
            live.iter()
                .copied()
                .find(|waiver| waiver.cluster.map(|id| self.merges.current(id)) == cluster)
        };
        let uncovered = clusters.iter().find(|&&cluster| for_cluster(Some(cluster)).is_none());
        match (for_cluster(None), uncovered) {
            (Some(waiver), _) => Coverage::Waived(waiver),
            _ if live.is_empty() => {
                self.expired.iter().copied().find(reaches).map_or(Coverage::None, Coverage::Expired)
            }
            (_, Some(&cluster)) => Coverage::OtherCluster(cluster),
            _ => for_cluster(clusters.first().copied())
                .filter(|_| is_labelled)
                .map_or(Coverage::AwaitsLog, Coverage::Waived),
        }
    }
}
