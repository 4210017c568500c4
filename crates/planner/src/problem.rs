//! Jobs and benches, reduced to the numbers that planning needs.

use std::sync::Arc;

use greenflag_events::{Bench, Digest, Job, NameList};
use rustc_hash::FxHashMap;

use crate::matching::fill_roles;

/// Where a bench stands when the plan begins.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub ready_s: f64,
    /// See [`Job::image`].
    pub image: Option<Digest>,
    /// The digest of its setup's name.
    pub setup: Option<Digest>,
}

/// A job, with what is known of it beyond its declaration.
pub struct Wish<'a> {
    pub job: &'a Job,
    pub priority: i32,
    /// On a bench of speed 1.
    pub duration_s: f64,
    /// The chance that it shows a failure.
    pub value: f64,
    /// Benches that it goes to only if no other can run it.
    pub avoid: &'a [String],
}

/// An image or a setup, numbered in order of appearance. Zero is none.
pub(crate) type Label = u32;

#[derive(Clone, Copy)]
pub(crate) struct Station {
    pub pace: f64,
    pub flash_s: f64,
    pub ready_s: f64,
    pub image: Label,
    pub setup: Label,
}

pub(crate) struct Task {
    pub duration_s: f64,
    pub priority: i32,
    pub value: f64,
    /// Indexes the sets of benches.
    pub class: usize,
    pub peers: Arc<[usize]>,
    pub image: Label,
    pub setup: Label,
    pub setup_s: f64,
    pub group: usize,
    /// Indexes [`Problem::dependencies`].
    pub after: usize,
}

impl Station {
    pub fn changeover_s(&self, task: &Task) -> f64 {
        let is_flashed = self.image == task.image;
        let flash_s = if is_flashed { 0.0 } else { self.flash_s };
        flash_s
            + if is_flashed && self.setup == task.setup { 0.0 } else { task.setup_s * self.pace }
    }

    /// A flash undoes the setup, and a case without one leaves it in place.
    pub fn take(&mut self, task: &Task, end_s: f64) {
        if self.image != task.image || task.setup != 0 {
            self.setup = task.setup;
        }
        (self.image, self.ready_s) = (task.image, end_s);
    }
}

pub struct Problem {
    pub(crate) stations: Vec<Station>,
    pub(crate) tasks: Vec<Task>,
    /// The benches that can run each class of task, in order.
    pub(crate) classes: Vec<Vec<usize>>,
    /// Some of `classes` may list only a sample of their benches.
    pub(crate) is_sampled: bool,
    pub(crate) groups: usize,
    /// The lists of groups that tasks wait for. All runs of a case on a variant share one.
    pub(crate) dependencies: Vec<Vec<usize>>,
    /// The index of each task's wish.
    pub wishes: Vec<usize>,
    /// The wishes that these benches cannot run.
    pub unschedulable: Vec<usize>,
}

/// Numbers things in order of appearance.
#[derive(Default)]
struct Numbers(FxHashMap<Digest, usize>);

impl Numbers {
    fn of(&mut self, thing: Digest) -> usize {
        let next = self.0.len();
        *self.0.entry(thing).or_insert(next)
    }

    fn label(&mut self, thing: Option<Digest>) -> Label {
        thing.map_or(0, |thing| self.of(thing) as Label + 1)
    }
}

/// Past this many pairs of a class and a bench, each further class gets only a sample of its benches.
const MAX_CLASS_BENCH_PAIRS: usize = 4_000_000;
/// A case has at most this many roles, so a sample never makes it unschedulable.
const SAMPLED_BENCHES: usize = 16;

/// Gives each distinct requirement the benches that meet it, once.
struct Classifier<'a> {
    benches: &'a [(&'a Bench, Standing)],
    numbers: Numbers,
    classes: Vec<Vec<usize>>,
    pair_count: usize,
    /// By the digest of a leader's class and its peers' needs. `None` if the benches cannot fill the roles.
    peer_classes: FxHashMap<Digest, Option<Arc<[usize]>>>,
}

impl Classifier<'_> {
    fn get_class(&mut self, variant: &str, needs: &NameList, avoid: &[String]) -> usize {
        let requirement = Digest::of(variant).and_number(needs.digest().0);
        let class = self.numbers.of(avoid.iter().fold(requirement, Digest::and));
        if class == self.classes.len() {
            let benches = self.benches;
            let able = (0..benches.len()).filter(|&bench| benches[bench].0.meets(variant, needs));
            let (avoided, others): (Vec<_>, Vec<_>) =
                able.partition(|&bench| avoid.contains(&benches[bench].0.name));
            let mut members = if others.is_empty() { avoided } else { others };
            self.pair_count += members.len();
            if self.pair_count > MAX_CLASS_BENCH_PAIRS && members.len() > SAMPLED_BENCHES {
                let start = class * SAMPLED_BENCHES % members.len();
                members.rotate_left(start);
                members = members[..SAMPLED_BENCHES].to_vec();
                members.sort_unstable();
            }
            self.classes.push(members);
        }
        class
    }

    /// The classes of the job's own bench and of its peers, or `None` if it is unschedulable.
    fn classify_job(&mut self, job: &Job, avoid: &[String]) -> Option<(usize, Arc<[usize]>)> {
        let case = &job.case;
        let peers: Vec<usize> =
            case.peers.iter().map(|needs| self.get_class("", needs, &[])).collect();
        let avoid = if peers.is_empty() { avoid } else { &[] };
        let class = self.get_class(&job.variant, &case.needs, avoid);
        if peers.is_empty() {
            return (!self.classes[class].is_empty()).then(|| (class, Arc::default()));
        }
        let roles = || [&class].into_iter().chain(&peers);
        let key = roles().fold(Digest::default(), |key, &role| key.and_number(role as u64));
        let peer_classes = self.peer_classes.entry(key).or_insert_with(|| {
            let candidates: Vec<_> = roles().map(|&role| self.classes[role].clone()).collect();
            fill_roles(&candidates).map(|_| peers.as_slice().into())
        });
        Some((class, peer_classes.clone()?))
    }
}

impl Problem {
    pub fn new<'a>(benches: &[(&Bench, Standing)], wishes: impl Iterator<Item = Wish<'a>>) -> Self {
        let (mut labels, mut groups) = (Numbers::default(), Numbers::default());
        let mut classifier = Classifier {
            benches,
            numbers: Numbers::default(),
            classes: Vec::new(),
            pair_count: 0,
            peer_classes: FxHashMap::default(),
        };
        let mut dependency_numbers = Numbers::default();
        // For each list of dependencies, one job that has it.
        let mut dependent_jobs = Vec::new();
        let (mut tasks, mut wished, mut unschedulable) = (Vec::new(), Vec::new(), Vec::new());
        for (index, Wish { job, priority, duration_s, value, avoid }) in wishes.enumerate() {
            let Some((class, peers)) = classifier.classify_job(job, avoid) else {
                unschedulable.push(index);
                continue;
            };
            let case = &job.case;
            let dependency_digest =
                if case.after.is_empty() { Digest::default() } else { job.get_dependency_digest() };
            let after = dependency_numbers.of(dependency_digest);
            if after == dependent_jobs.len() {
                dependent_jobs.push(job);
            }
            wished.push(index);
            tasks.push(Task {
                duration_s,
                priority,
                value,
                class,
                peers,
                image: labels.label(Some(job.image())),
                setup: labels.label(case.setup.as_ref().map(|setup| Digest::of(&setup.name))),
                setup_s: case.setup.as_ref().map_or(0.0, |setup| setup.duration_s),
                group: groups.of(job.group(case.base_name())),
                after,
            });
        }
        // A group with no task here has ended, or never runs.
        let list_groups = |job: &Job| {
            let names = job.case.after.iter();
            names.filter_map(|name| groups.0.get(&job.group(name)).copied()).collect()
        };
        let dependencies = dependent_jobs.into_iter().map(list_groups).collect();
        let station = |&(bench, Standing { ready_s, image, setup }): &(&Bench, Standing)| Station {
            pace: 1.0 / bench.speed,
            flash_s: bench.flash_s,
            ready_s,
            image: labels.label(image),
            setup: labels.label(setup),
        };
        let stations = benches.iter().map(station).collect();
        Self {
            stations,
            tasks,
            classes: classifier.classes,
            is_sampled: classifier.pair_count > MAX_CLASS_BENCH_PAIRS,
            groups: groups.0.len(),
            dependencies,
            wishes: wished,
            unschedulable,
        }
    }

    /// The groups that `task` waits for.
    pub(crate) fn get_dependencies(&self, task: &Task) -> &[usize] {
        &self.dependencies[task.after]
    }

    pub(crate) fn has_dependencies(&self) -> bool {
        self.dependencies.iter().any(|groups| !groups.is_empty())
    }

    /// Whether the order of tasks on a bench can change its time.
    pub(crate) fn has_changeovers(&self) -> bool {
        let has_flashes = self.stations.iter().any(|station| station.flash_s > 0.0);
        self.tasks
            .iter()
            .any(|task| task.setup_s > 0.0 || has_flashes && task.image != self.tasks[0].image)
    }
}

#[cfg(test)]
mod tests {
    use greenflag_events::{Build, Case};

    use super::*;
    use crate::{Estimate, Policy};

    #[test]
    fn many_classes_on_many_benches_are_sampled_and_still_spread() {
        let fleet: Vec<Bench> = (0..3000).map(|index| Bench::named(index.to_string())).collect();
        let benches: Vec<_> = fleet.iter().map(|bench| (bench, Standing::default())).collect();
        let case = Case { duration_s: 1.0, repeats: Some(3000), ..Case::default() };
        let build = Build { suite: Some(vec![case]), ..Build::default() };
        let jobs: Vec<Job> = Job::all_of(&build).collect();
        // Each job avoids another bench, and so has a class of its own.
        let wishes = jobs
            .iter()
            .zip(&fleet)
            .map(|(job, bench)| Estimate::default().wish(job, std::slice::from_ref(&bench.name)));
        let problem = Problem::new(&benches, wishes);
        assert!(problem.size() < 4_100_000);
        let plan = problem.plan(Policy::Longest, 0);
        assert_eq!((plan.slots.len(), plan.lower_bound_s), (3000, 0.0));
        assert!(plan.makespan_s <= 3.0, "{}", plan.makespan_s);
    }
}
