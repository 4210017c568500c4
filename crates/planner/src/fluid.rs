//! Spreads the work as if cases could be split at will. That gives a lower bound, and tells how much of
//! each bench the cases that need it will take.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::problem::Problem;

const MOST_SWEEPS: usize = 60;
const SWEEP_STEPS: usize = 2_000_000;

pub struct Fluid {
    /// Benches that can run the same classes are of one kind.
    pub kind_of: Vec<usize>,
    /// For each class: the kinds that get its work, and the seconds that a second of it adds to each of their benches.
    pub spread: Vec<Vec<(usize, f64)>>,
    /// The seconds of work that each bench of a kind gets.
    pub load_s: Vec<f64>,
    pub bound_s: f64,
}

#[derive(Clone, Default)]
struct Kind {
    speed: f64,
    /// Work, in seconds at speed 1: what it is still busy with, and what it has been given.
    busy: f64,
    given: f64,
}

impl Kind {
    fn level_s(&self) -> f64 {
        (self.busy + self.given) / self.speed
    }
}

impl Fluid {
    pub fn of(problem: &Problem) -> Self {
        let mut work = vec![0.0; problem.classes.len()];
        for task in &problem.tasks {
            work[task.class] += task.duration_s;
        }
        // A peer is held for as long as the case runs, which is at least this share of its own time.
        let paces = problem.stations.iter().map(|station| station.pace).minmax().into_option();
        let held_share = paces.map_or(1.0, |(least, most)| least / most);
        for task in &problem.tasks {
            task.peers.iter().for_each(|&class| work[class] += task.duration_s * held_share);
        }

        let mut classes_of = vec![Vec::new(); problem.stations.len()];
        for (class, benches) in
            problem.classes.iter().enumerate().filter(|(class, _)| work[*class] > 0.0)
        {
            benches.iter().for_each(|&bench| classes_of[bench].push(class));
        }
        let (mut numbers, mut kinds_of) = (FxHashMap::default(), vec![Vec::new(); work.len()]);
        let mut number = |classes| {
            let next = numbers.len();
            *numbers.entry(classes).or_insert(next)
        };
        let kind_of: Vec<usize> = classes_of.iter().map(&mut number).collect();
        let mut kinds = vec![Kind::default(); numbers.len()];
        for (classes, kind) in numbers.into_iter().sorted_by_key(|&(_, kind)| kind) {
            classes.iter().for_each(|&class| kinds_of[class].push((kind, 0.0)));
        }
        for (station, &kind) in problem.stations.iter().zip(&kind_of) {
            kinds[kind].speed += 1.0 / station.pace;
            kinds[kind].busy += station.ready_s / station.pace;
        }

        let steps = kinds_of.iter().map(Vec::len).sum::<usize>().max(1);
        let choosiest_first =
            (0..work.len()).sorted_by_key(|&class| kinds_of[class].len()).collect_vec();
        for _ in 0..(SWEEP_STEPS / steps).clamp(2, MOST_SWEEPS) {
            choosiest_first
                .iter()
                .for_each(|&class| pour(work[class], &mut kinds_of[class], &mut kinds));
        }
        let spread = |(shares, work): (&Vec<(usize, f64)>, &f64)| {
            let given = shares.iter().filter(|(_, share)| *share > 0.0);
            given.map(|&(kind, share)| (kind, share / work / kinds[kind].speed)).collect()
        };
        Self {
            bound_s: bound_s(problem, &work, &kinds_of, &kinds, &kind_of),
            spread: kinds_of.iter().zip(&work).map(spread).collect(),
            load_s: kinds.iter().map(|kind| kind.given / kind.speed).collect(),
            kind_of,
        }
    }
}

/// Takes a class's work back, and pours it into its kinds again from the lowest up, like water.
fn pour(work: f64, shares: &mut [(usize, f64)], kinds: &mut [Kind]) {
    shares.iter().for_each(|&(kind, share)| kinds[kind].given -= share);
    shares.sort_unstable_by(|a, b| kinds[a.0].level_s().total_cmp(&kinds[b.0].level_s()));
    let (mut held, mut speed, mut level_s) = (work, 0.0, f64::INFINITY);
    for kind in shares.iter().map(|&(kind, _)| &kinds[kind]) {
        if kind.level_s() < level_s {
            (held, speed) = (held + kind.busy + kind.given, speed + kind.speed);
            level_s = held / speed;
        }
    }
    for (kind, share) in shares {
        *share = ((level_s - kinds[*kind].level_s()) * kinds[*kind].speed).max(0.0);
        kinds[*kind].given += *share;
    }
}

/// Any set of benches must do all the work that can go nowhere else. The fullest kinds make the best sets,
/// and the bound holds whether or not the pouring has settled.
fn bound_s(
    problem: &Problem,
    work: &[f64],
    kinds_of: &[Vec<(usize, f64)>],
    kinds: &[Kind],
    kind_of: &[usize],
) -> f64 {
    let fullest_first =
        (0..kinds.len()).sorted_by(|&a, &b| kinds[b].level_s().total_cmp(&kinds[a].level_s()));
    let mut rank = vec![0; kinds.len()];
    fullest_first.enumerate().for_each(|(place, kind)| rank[kind] = place);
    let mut confined = vec![0.0; kinds.len()];
    for (shares, work) in kinds_of.iter().zip(work) {
        shares.iter().map(|&(kind, _)| rank[kind]).max().inspect(|&last| confined[last] += work);
    }
    // A bench with nothing flashed that any task wants can start no sooner than its flash ends.
    let images: Vec<_> = problem.tasks.iter().map(|task| task.image).unique().collect();
    let starts = problem.stations.iter().zip(kind_of).map(|(station, &kind)| {
        let flash_s = if images.contains(&station.image) { 0.0 } else { station.flash_s };
        (station.ready_s + flash_s, 1.0 / station.pace, rank[kind])
    });
    let starts = starts.sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let (mut work, mut bound_s) = (0.0, 0.0_f64);
    for (last, more) in confined.into_iter().enumerate().filter(|(_, more)| *more > 0.0) {
        work += more;
        let (mut held, mut speeds, mut end_s) = (work, 0.0, f64::INFINITY);
        for &(start_s, speed, _) in starts.iter().filter(|start| start.2 <= last) {
            if start_s < end_s {
                (held, speeds) = (held + start_s * speed, speeds + speed);
                end_s = held / speeds;
            }
        }
        bound_s = bound_s.max(end_s);
    }
    bound_s
}
