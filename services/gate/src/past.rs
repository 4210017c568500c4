//! What the mainline builds before a build add up to. It is worked out afresh from their footprints, so
//! history that arrives late or out of order gives the same result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use greenflag_events::{Cover, Digest, QuarantineOrder};

use crate::catalog::Catalog;
use crate::footprint::{Footprint, Roster, Sighting};
use crate::lost_tests;
use crate::rules::{Merges, Rules};
use crate::track::Track;

/// A test's name and its variant.
pub type Case = (String, String);

pub struct Past {
    /// Oldest first.
    footprints: Vec<Arc<Footprint>>,
    /// Of each test that failed in them, or that an operator gave an order on.
    pub tracks: BTreeMap<Case, Track>,
    /// Those of the last build.
    pub variants: Vec<String>,

    /// For each variant, the footprints that its tests are counted against: the last, and the largest.
    references: BTreeMap<String, [usize; 2]>,
}

pub struct Sources<'a> {
    pub rules: &'a Rules,
    pub merges: &'a Merges,
    pub catalog: &'a Catalog,
    /// How many passes in a row certify a test.
    pub certifying: u64,
}

impl Past {
    /// `orders` indexes those of the rules that apply.
    pub fn of(footprints: Vec<Arc<Footprint>>, orders: &[usize], sources: &Sources) -> Self {
        let builds = || footprints.iter().enumerate().filter(|(_, build)| !build.notes.is_trials);
        let mut references: BTreeMap<String, [usize; 2]> = BTreeMap::new();
        for (index, footprint) in builds() {
            for (variant, roster) in footprint.rosters.iter() {
                let known = references.entry(variant.clone()).or_insert([index; 2]);
                let before = known.map(|older| &footprints[older].rosters[variant]);
                // A build that lost tests must not become the measure of the next.
                if footprint.notes.is_accepted {
                    *known = [index; 2];
                } else if lost_tests::shortfall(before, roster, &sources.rules.policy).is_none() {
                    *known = [
                        index,
                        if roster.ran.len() >= before[1].ran.len() { index } else { known[1] },
                    ];
                }
            }
        }
        // A project without variants has none to require once it starts to name them.
        let variants = builds().next_back().map(|(_, last)| last.rosters.keys().cloned().collect());
        let variants =
            variants.filter(|variants: &Vec<String>| variants != &[""]).unwrap_or_default();

        // What happened after an order from before the window is no longer known, so it has lapsed.
        let is_full = builds().count() >= sources.rules.policy.history_builds.into();
        let start = footprints.first().filter(|_| is_full).map(|first| first.notes.at);
        let mut stories: BTreeMap<Case, Story> = BTreeMap::new();
        for order in orders
            .iter()
            .map(|&index| &sources.rules.orders[index])
            .filter(|order| order.at >= start)
        {
            stories
                .entry((order.test.clone(), order.variant.clone()))
                .or_default()
                .orders
                .push(order);
        }
        for (index, footprint) in footprints.iter().enumerate() {
            for (case, sighting) in &footprint.notes.sightings {
                match stories.get_mut(case) {
                    Some(story) => story.sightings.push((index, sighting)),
                    None => drop(stories.insert(
                        case.clone(),
                        Story { sightings: vec![(index, sighting)], orders: Vec::new() },
                    )),
                }
            }
        }
        let replay =
            Replay::of(&footprints, is_full, stories.keys().map(|(_, variant)| variant.as_str()));
        let tracks = stories
            .iter()
            .map(|(case, story)| (case.clone(), replay.track(case, story, sources)))
            .collect();
        Self { footprints, tracks, variants, references }
    }

    /// Without recorded trials.
    pub fn builds(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.footprints
            .iter()
            .filter(|build| !build.notes.is_trials)
            .map(|build| build.notes.build.as_str())
    }

    /// The last commit on which the test ran without failing in `cluster`, and the first after it on which it did.
    pub fn last_good(
        &self,
        case: &Case,
        cluster: Digest,
        sources: &Sources,
    ) -> Option<(&str, Option<&str>)> {
        let (number, mut first_bad) = (sources.catalog.number(Digest::of(&case.0))?, None);
        for Footprint { rosters, notes } in
            self.footprints.iter().rev().map(|it| &**it).filter(|it| !it.notes.is_trials)
        {
            let is_in_cluster = |sighting: &Sighting| {
                sighting.clusters.iter().any(|&id| sources.merges.current(id) == cluster)
            };
            if notes.sightings.get(case).is_some_and(is_in_cluster) {
                first_bad = Some(notes.commit.as_str());
            } else if rosters.get(&case.1).is_some_and(|roster| roster.passes_of(number) > 0) {
                return Some((&notes.commit, first_bad));
            }
        }
        None
    }

    pub fn references(&self, variant: &str) -> Option<[&Roster; 2]> {
        Some(self.references.get(variant)?.map(|index| &self.footprints[index].rosters[variant]))
    }

    pub fn track(&self, case: &Case, sources: &Sources) -> Track {
        self.tracks.get(case).cloned().unwrap_or_else(|| {
            let number = sources.catalog.number(Digest::of(&case.0));
            let passes = |footprint: &Arc<Footprint>| {
                Some(footprint.rosters.get(&case.1)?.passes_of(number?))
            };
            let mut track = Track::default();
            track.add_passes(
                self.footprints.iter().filter_map(passes).sum(),
                Digest::default(),
                u64::MAX,
            );
            track
        })
    }
}

/// What sets one test apart from those that always passed, oldest first.
#[derive(Default)]
struct Story<'a> {
    /// With the index of each one's footprint.
    sightings: Vec<(usize, &'a Sighting)>,
    orders: Vec<&'a QuarantineOrder>,
}

/// The footprints, laid out for walking many tests through them.
struct Replay<'a> {
    footprints: &'a [Arc<Footprint>],
    /// Older builds have slid out of the window.
    is_full: bool,
    commits: Vec<Digest>,
    rosters: BTreeMap<&'a str, Vec<Option<&'a Roster>>>,
}

impl<'a> Replay<'a> {
    fn of(
        footprints: &'a [Arc<Footprint>],
        is_full: bool,
        variants: impl Iterator<Item = &'a str>,
    ) -> Self {
        let rosters = |variant| footprints.iter().map(|build| build.rosters.get(variant)).collect();
        Self {
            footprints,
            is_full,
            commits: footprints.iter().map(|build| Digest::of(&build.notes.commit)).collect(),
            rosters: BTreeSet::from_iter(variants)
                .into_iter()
                .map(|variant| (variant, rosters(variant)))
                .collect(),
        }
    }

    fn track(&self, case: &Case, story: &Story, sources: &Sources) -> Track {
        let current =
            |clusters: &[Digest]| clusters.iter().map(|&id| sources.merges.current(id)).collect();
        let obey = |track: &mut Track, order: &QuarantineOrder| match &order.covers {
            Some(cover) => {
                track.quarantine(&Cover { clusters: current(&cover.clusters), ..*cover })
            }
            None => track.release(),
        };
        let (mut track, mut sightings, mut orders) =
            (Track::default(), &story.sightings[..], story.orders.iter().peekable());
        let (number, rosters) =
            (sources.catalog.number(Digest::of(&case.0)), &self.rosters[case.1.as_str()]);
        let first = rosters.first().copied().flatten();
        track.is_old = self.is_full
            && first.zip(number).is_some_and(|(roster, number)| roster.ran.contains(number));
        for (index, roster) in rosters.iter().enumerate() {
            while let Some(order) =
                orders.next_if(|order| order.at <= Some(self.footprints[index].notes.at))
            {
                obey(&mut track, order);
            }
            let mut passes =
                roster.zip(number).map_or(0, |(roster, number)| roster.passes_of(number));
            if let [(at, sighting), later @ ..] = sightings
                && *at == index
            {
                sightings = later;
                let runs = sighting.runs + sighting.reruns;
                if runs.failures > 0 {
                    let sighting = Sighting { clusters: current(&sighting.clusters), ..**sighting };
                    track.add(&sighting, self.commits[index]);
                    continue;
                }
                passes = runs.passes;
            }
            if passes > 0 {
                track.add_passes(passes, self.commits[index], sources.certifying);
            }
        }
        orders.for_each(|order| obey(&mut track, order));
        track
    }
}
