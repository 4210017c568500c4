//! A build's distinct results.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use greenflag_events::{Digest, JobId, LeaseId, Outcome, Purpose};
use greenflag_machine::Run;
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::footprint::{Roster, Rosters};
use crate::summary::{Summary, Trouble};
use crate::tries::Tries;

pub const MOST_RESULTS: usize = 20_000_000;

/// What the journal keeps of a result. Encoded by position: add fields only at the end.
#[derive(Serialize, Deserialize)]
pub struct Row<'a> {
    pub id: Digest,
    pub test: Digest,
    variant: &'a str,
    outcome: Outcome,
    upload: Option<Digest>,
    /// The name and the duration of a test in trouble, since only such a one appears in a verdict.
    trouble: Option<(&'a str, f32)>,
    attempt: Option<u32>,
    /// Orders the runs that have no `attempt`.
    sequence: Option<u32>,
    container: bool,
    lease: Option<LeaseId>,
    /// The message of an `infra` result.
    obstacle: Option<&'a str>,
    #[serde(default)]
    has_repeated_name: bool,
}

impl<'a> Row<'a> {
    pub fn of(run: &Run<'a>) -> Self {
        let &Run { id, test, variant, outcome, upload, attempt, container, lease, .. } = run;
        // Some reports time only the retry that passed.
        let is_retry = upload.is_some() && attempt > Some(1);
        let is_trouble = is_retry || matches!(outcome, Outcome::Fail | Outcome::Infra);
        Self {
            id: Digest::of(id),
            test: Digest::of(test),
            variant,
            outcome,
            upload,
            trouble: is_trouble.then(|| (test, run.duration_s.unwrap_or(0.0) as f32)),
            attempt,
            sequence: find_sequence(run),
            container,
            lease,
            obstacle: run.message.filter(|_| outcome == Outcome::Infra),
            has_repeated_name: run.has_repeated_name,
        }
    }
}

/// The job's sequence number, else the number that ends the result's id. A result's `at` is not
/// used, since a wrong clock would break up a streak of failures.
fn find_sequence(run: &Run) -> Option<u32> {
    match (run.lease, run.upload) {
        (Some(lease), _) => Some(lease.job.sequence),
        // Its id ends with a position in a report.
        (None, Some(_)) => None,
        (None, None) => {
            let prefix = run.id.trim_end_matches(|character: char| character.is_ascii_digit());
            run.id[prefix.len()..].parse().ok()
        }
    }
}

/// Results share few variants and uploads, so each holds just the number of its origin.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    variant: String,
    variant_digest: Digest,
    pub upload: Option<Digest>,
    pub is_top_up: bool,
}

/// Stands for a test on a variant, and costs no hashing.
fn pair(test: Digest, variant: Digest) -> u64 {
    test.0 ^ variant.0.rotate_left(1)
}

#[derive(Clone, Copy)]
pub struct Kept {
    test: Digest,
    origin: u32,
    /// Orders the runs of a test: the attempt, else the sequence.
    pub turn: u32,
    /// How many results counted before it arrived.
    pub arrival: u32,
    /// Its `turn` is the number that ends its id, or 0.
    pub has_inferred_turn: bool,
    pub outcome: Outcome,
    pub container: bool,
}

pub enum Added {
    News,
    Repeat,
    NoRoom,
}

#[derive(Default)]
pub struct Tally {
    /// Those that count.
    results: FxHashMap<Digest, Kept>,
    tries: Tries<Kept>,
    origins: Vec<Origin>,
    origin_numbers: FxHashMap<(Digest, Option<Digest>, bool), u32>,
    /// The name and longest run of each pair in trouble.
    troubled: FxHashMap<u64, (String, f32)>,
    /// By pair. Of several, the last in the alphabet stays, whatever their order.
    obstacles: FxHashMap<u64, String>,
    /// The pairs that failed under a name that their report repeats.
    repeated_names: FxHashSet<u64>,
    /// Until the next result.
    rosters: Option<Arc<Rosters>>,
}

impl Tally {
    pub fn len(&self) -> usize {
        self.results.len()
    }

    /// When a repeat contradicts the first account of an id, the worse outcome holds.
    pub fn add(&mut self, row: &Row) -> Added {
        let (upload, variant_digest) = (row.upload, Digest::of(row.variant));
        let is_top_up = row.lease.is_some_and(|lease| lease.job.purpose == Purpose::TopUp);
        let origin =
            *self.origin_numbers.entry((variant_digest, upload, is_top_up)).or_insert_with(|| {
                self.origins.push(Origin {
                    variant: row.variant.to_owned(),
                    variant_digest,
                    upload,
                    is_top_up,
                });
                self.origins.len() as u32 - 1
            });
        let turn = row.attempt.or(row.sequence).unwrap_or(0);
        let kept = Kept {
            test: row.test,
            origin,
            turn,
            arrival: self.results.len() as u32,
            has_inferred_turn: row.attempt.is_none() && row.lease.is_none() && upload.is_none(),
            outcome: row.outcome,
            container: row.container,
        };
        let rank = |kept: &Kept| {
            (
                kept.outcome,
                kept.test,
                kept.turn,
                !kept.container,
                &self.origins[kept.origin as usize],
            )
        };
        let has_room = self.results.len() < MOST_RESULTS;
        if let Some(lease) = row.lease.filter(|_| has_room) {
            if self.tries.get(lease.job, row.id).is_some_and(|known| rank(&kept) <= rank(known)) {
                return Added::Repeat;
            }
            self.tries.insert(lease, row.id, row.outcome, kept);
            self.recount(lease.job);
        } else {
            match self.results.entry(row.id) {
                Entry::Vacant(entry) if has_room => drop(entry.insert(kept)),
                Entry::Vacant(_) => return Added::NoRoom,
                Entry::Occupied(mut entry) if rank(&kept) > rank(entry.get()) => {
                    *entry.get_mut() = kept
                }
                Entry::Occupied(_) => return Added::Repeat,
            }
        }
        if let Some((name, duration_s)) = row.trouble {
            let (_, longest) = self
                .troubled
                .entry(pair(row.test, variant_digest))
                .or_insert_with(|| (name.to_owned(), 0.0));
            *longest = longest.max(duration_s);
        }
        if let Some(obstacle) = row.obstacle {
            let known = self.obstacles.entry(pair(row.test, variant_digest)).or_default();
            *known = obstacle.max(known).to_owned();
        }
        if row.has_repeated_name {
            self.repeated_names.insert(pair(row.test, variant_digest));
        }
        self.rosters = None;
        Added::News
    }

    /// Returns whether it is news.
    pub fn withdraw(&mut self, lease: LeaseId) -> bool {
        let is_news = self.tries.withdraw(lease);
        self.recount(lease.job);
        self.rosters = None;
        is_news
    }

    fn recount(&mut self, job: JobId) {
        for (id, &kept, counts) in self.tries.of(job) {
            if counts {
                self.results.insert(id, kept);
            } else {
                self.results.remove(&id);
            }
        }
    }

    /// One pass over the results, at a few nanoseconds each.
    pub fn summary<'a>(&self, watched: impl Iterator<Item = &'a (String, String)>) -> Summary {
        let watched = watched
            .map(|(test, variant)| (pair(Digest::of(test), Digest::of(variant)), (test, 0.0)));
        let troubled =
            self.troubled.iter().map(|(&pair, (name, duration_s))| (pair, (name, *duration_s)));
        let mut names: FxHashMap<u64, (&String, f32)> = watched.collect();
        names.extend(troubled);

        let mut troubles: FxHashMap<u64, (&Origin, Trouble)> = FxHashMap::default();
        let mut by_origin = vec![[0; 4]; self.origins.len()];
        for (&id, kept) in &self.results {
            let origin = &self.origins[kept.origin as usize];
            by_origin[kept.origin as usize][kept.outcome as usize] += 1;
            let pair = pair(kept.test, origin.variant_digest);
            if names.contains_key(&pair) {
                troubles
                    .entry(pair)
                    .or_insert((origin, Trouble::default()))
                    .1
                    .add(id, kept, origin);
            }
        }
        let mut summary = Summary::default();
        for (pair, (origin, trouble)) in troubles {
            let (test, duration_s) = names[&pair];
            let obstacle = self.obstacles.get(&pair).cloned();
            summary.troubles.insert(
                (test.clone(), origin.variant.clone()),
                Trouble {
                    duration_s,
                    obstacle,
                    has_repeated_name: self.repeated_names.contains(&pair),
                    ..trouble
                },
            );
        }
        for (origin, counts) in self.origins.iter().zip(by_origin) {
            let results: u64 = counts.iter().sum();
            if results > 0 && !origin.is_top_up {
                let sum = summary.variants.entry(origin.variant.clone()).or_default();
                for outcome in [Outcome::Pass, Outcome::Skip, Outcome::Infra, Outcome::Fail] {
                    sum.add(outcome, counts[outcome as usize]);
                }
                origin
                    .upload
                    .inspect(|&upload| *summary.uploads.entry(upload).or_default() += results);
            }
        }
        summary
    }

    fn own(&self) -> impl Iterator<Item = (&Kept, &Origin)> {
        let all = self.results.values().map(|kept| (kept, &self.origins[kept.origin as usize]));
        all.filter(|(_, origin)| !origin.is_top_up)
    }

    /// Each upload that has a result of one of `tests`, with that test.
    pub fn find_uploaded_tests(&self, tests: &FxHashSet<Digest>) -> Vec<(Digest, Digest)> {
        if tests.is_empty() {
            return Vec::new();
        }
        let matching = self.own().filter(|(kept, _)| tests.contains(&kept.test));
        matching.filter_map(|(kept, origin)| Some((origin.upload?, kept.test))).collect()
    }

    /// How many answers, `infra` aside, each test with any result has: by the digests of test and variant,
    /// or all under "" if not `by_variant`.
    pub fn reported(&self, by_variant: bool) -> FxHashMap<(Digest, Digest), u32> {
        let (any, mut answers) = (Digest::of(""), FxHashMap::default());
        for (kept, origin) in self.own() {
            let variant = if by_variant { origin.variant_digest } else { any };
            *answers.entry((kept.test, variant)).or_default() +=
                u32::from(kept.outcome != Outcome::Infra);
        }
        answers
    }

    /// The tests that each variant did not skip.
    pub fn rosters(&mut self, catalog: &mut Catalog) -> Arc<Rosters> {
        let rosters = self.rosters.take().unwrap_or_else(|| {
            let mut runs: FxHashMap<Digest, (&str, Vec<_>)> = FxHashMap::default();
            for (kept, origin) in
                self.own().filter(|(kept, _)| kept.outcome != Outcome::Skip && !kept.container)
            {
                let (_, runs) =
                    runs.entry(origin.variant_digest).or_insert((&origin.variant, Vec::new()));
                runs.push((catalog.enter(kept.test, ""), kept.outcome == Outcome::Pass));
            }
            Arc::new(
                runs.into_values()
                    .map(|(variant, runs)| (variant.to_owned(), roster_of(runs)))
                    .collect(),
            )
        });
        self.rosters.insert(rosters).clone()
    }
}

/// From each result's test number, and whether it passed.
fn roster_of(mut runs: Vec<(u32, bool)>) -> Roster {
    runs.sort_unstable_by_key(|&(number, _)| number);
    let passes = runs
        .chunk_by(|a, b| a.0 == b.0)
        .map(|runs| (runs[0].0, runs.iter().filter(|(_, passed)| *passed).count() as u32));
    let mut ran: RoaringBitmap = passes.clone().map(|(number, _)| number).collect();
    ran.optimize();
    Roster { ran, passes: passes.filter(|&(_, passes)| passes != 1).collect() }
}
