//! A bench's recent runs, and whether it fails more of them than other benches fail of the same kind.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use greenflag_events::{Digest, Job, LeaseId, Outcome};
use greenflag_machine::{Key, Result, Store};
use greenflag_stats::Runs;
use serde::{Deserialize, Serialize};

/// How many runs are kept, of the suites' in the record and of all kinds in the log.
const KEPT_RUNS: usize = 250;
const LOGGED_RUNS: u32 = 512;
/// A scan over a few spans finds a bad bench as fast as a cumulative sum, and blames fewer good ones.
/// Each comes with a handicap on its chance, since a night holds more short spans to be unlucky in.
const SPANS: [(usize, f64); 5] = [(8, 40.0), (16, 10.0), (30, 1.0), (60, 1.0), (120, 2.0)];
/// No fleet is taken to fail less than this, whatever its luck so far.
const LEAST_RATE: f64 = 0.005;
/// A kind of case keeps near the fleet's overall rate until it has about this many runs of its own.
const RUNS_TO_STAND_ALONE: f64 = 20.0;
/// With fewer runs elsewhere, there is nothing to compare with.
const FEWEST_RUNS_ELSEWHERE: u64 = 8;

/// A run of a suite's case. A bench is stored with hundreds, so each is a tuple and not a map.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "(u32, u16, u16, bool)", into = "(u32, u16, u16, bool)")]
struct Mark {
    serial: u32,
    /// Cases with the same project and needs are of one kind.
    kind: u16,
    image: u16,
    has_passed: bool,
}

impl From<(u32, u16, u16, bool)> for Mark {
    fn from((serial, kind, image, has_passed): (u32, u16, u16, bool)) -> Self {
        Self { serial, kind, image, has_passed }
    }
}

impl From<Mark> for (u32, u16, u16, bool) {
    fn from(Mark { serial, kind, image, has_passed }: Mark) -> Self {
        (serial, kind, image, has_passed)
    }
}

fn runs_of<'a>(marks: impl Iterator<Item = &'a Mark>) -> Runs {
    marks.map(|mark| Runs::one(mark.has_passed)).sum::<Runs>()
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// How many leases it has answered, and how many probes have been made for it.
    pub serial: u32,
    pub probes: u32,
    marks: VecDeque<Mark>,
    /// Runs up to this serial have been looked into.
    pub settled: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Logged {
    pub job: Job,
    pub lease: LeaseId,
    pub outcome: Outcome,
}

/// The latest runs of a bench, from the first failure among them.
pub struct Span {
    pub first: u32,
    pub runs: Runs,
    pub failures: Vec<u32>,
    /// The failure rate that other benches have on such cases.
    pub expected: f64,
    pub handicap: f64,
}

impl Span {
    pub fn chance(&self) -> f64 {
        self.handicap * self.runs.chance_of_as_many_failures(self.expected)
    }
}

fn log_key(bench: &str, serial: u32) -> Key {
    Key::new("log").name(bench).number((serial % LOGGED_RUNS).into())
}

pub fn discard_log(bench: &str, store: &mut Store) -> Result<()> {
    store.delete_all(&Key::new("log").name(bench))
}

/// Other benches' runs, by kind of case.
struct Elsewhere {
    by_kind: BTreeMap<u16, Runs>,
    all: Runs,
}

impl Elsewhere {
    fn of(others: &[&Record]) -> Self {
        let (mut by_kind, mut all) = (BTreeMap::<u16, Runs>::new(), Runs::default());
        for mark in others.iter().flat_map(|other| &other.marks) {
            *by_kind.entry(mark.kind).or_default() += Runs::one(mark.has_passed);
            all += Runs::one(mark.has_passed);
        }
        Self { by_kind, all }
    }

    fn rate(&self, kind: u16) -> f64 {
        let overall = (self.all.failures as f64 + 0.5) / (self.all.total() as f64 + 1.0);
        let runs = self.by_kind.get(&kind).copied().unwrap_or_default();
        ((runs.failures as f64 + RUNS_TO_STAND_ALONE * overall)
            / (runs.total() as f64 + RUNS_TO_STAND_ALONE))
            .max(LEAST_RATE)
    }
}

impl Record {
    /// Only a run that was not chosen for failing before `is_fair` evidence on the bench.
    pub fn add(&mut self, bench: &str, run: &Logged, is_fair: bool, store: &mut Store) {
        self.serial += 1;
        store.put(log_key(bench, self.serial), run);
        if is_fair && run.outcome != Outcome::Skip {
            let kind = run.job.case.needs.iter().fold(Digest::of(&run.job.project), Digest::and);
            self.marks.push_back(Mark {
                serial: self.serial,
                kind: kind.0 as u16,
                image: run.job.image().0 as u16,
                has_passed: run.outcome == Outcome::Pass,
            });
            self.marks.drain(..self.marks.len().saturating_sub(KEPT_RUNS));
        }
    }

    /// Its runs from `first` on must not be what other benches are compared with.
    pub fn strike_from(&mut self, first: u32) {
        self.marks.retain(|mark| mark.serial < first);
    }

    pub fn logged(&self, bench: &str, serial: u32, store: &Store) -> Result<Option<Logged>> {
        if serial == 0 || self.serial - serial >= LOGGED_RUNS {
            Ok(None)
        } else {
            store.get(&log_key(bench, serial))
        }
    }

    /// Its latest `length` runs that are not `excused`.
    fn span(
        &self,
        (length, handicap): (usize, f64),
        excused: &[u32],
        elsewhere: &Elsewhere,
    ) -> Option<Span> {
        let unsettled = self.marks.iter().rev().take_while(|mark| mark.serial > self.settled);
        let marks: Vec<Mark> = unsettled
            .take(length)
            .filter(|mark| !excused.contains(&mark.serial))
            .copied()
            .collect();
        let failures: Vec<u32> =
            marks.iter().filter(|mark| !mark.has_passed).map(|mark| mark.serial).collect();
        Some(Span {
            first: *failures.last().filter(|_| elsewhere.all.total() >= FEWEST_RUNS_ELSEWHERE)?,
            runs: Runs::new((marks.len() - failures.len()) as u64, failures.len() as u64),
            failures,
            handicap,
            expected: marks.iter().map(|mark| elsewhere.rate(mark.kind)).sum::<f64>()
                / marks.len() as f64,
        })
    }

    /// The least likely span, given all that the others have run.
    pub fn worst_span(&self, others: &[&Record], excused: &[u32]) -> Option<Span> {
        let elsewhere = Elsewhere::of(others);
        let spans = SPANS.iter().filter_map(|&length| self.span(length, excused, &elsewhere));
        spans.min_by(|a, b| a.chance().total_cmp(&b.chance()))
    }

    /// The span's runs and the other benches', on only the commits that it failed on. A bad commit is bad
    /// for them too, which their long record would hide.
    pub fn on_same_commits(&self, span: &Span, others: &[&Record], excused: &[u32]) -> [Runs; 2] {
        let unsettled = self.marks.iter().rev().filter(|mark| !excused.contains(&mark.serial));
        let own: Vec<&Mark> = unsettled.take(span.runs.total() as usize).collect();
        let images: BTreeSet<u16> =
            own.iter().filter(|mark| !mark.has_passed).map(|mark| mark.image).collect();
        let on_each = images.into_iter().map(|image| {
            let theirs = others.iter().flat_map(|other| &other.marks);
            [
                runs_of(own.iter().copied().filter(|mark| mark.image == image)),
                runs_of(theirs.filter(|mark| mark.image == image)),
            ]
        });
        let on_each: Vec<[Runs; 2]> = on_each.collect();
        [on_each.iter().map(|[own, _]| *own).sum(), in_own_mix(&on_each)]
    }
}

/// The others' runs, weighted to the bench's own mix of commits, and as many as give that variance. Pooled, a
/// night of a good commit would drown the first hour of a bad one.
fn in_own_mix(on_each: &[[Runs; 2]]) -> Runs {
    let (mut weights, mut failing, mut spread) = (0.0, 0.0, 0.0);
    for [own, others] in on_each.iter().filter(|[_, others]| others.total() > 0) {
        let (weight, runs) = (own.total() as f64, others.total() as f64);
        weights += weight;
        failing += weight * others.failures as f64 / runs;
        spread += weight * weight / runs;
    }
    if weights == 0.0 {
        return Runs::default();
    }
    let [runs, failures] = [weights, failing].map(|part| (part * weights / spread).round() as u64);
    Runs::new(runs - failures, failures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn others_count_in_the_benchs_own_mix_of_commits() {
        let (on_bad, on_good) =
            ([Runs::new(20, 5), Runs::new(90, 10)], [Runs::new(4, 1), Runs::new(1000, 0)]);
        assert_eq!(in_own_mix(&[on_bad]), Runs::new(90, 10));
        assert_eq!(in_own_mix(&[on_bad, on_good]), Runs::new(131, 12));
    }
}
