//! Random suites and fleets, and what is really true of their durations.

use std::collections::BTreeMap;

use greenflag_events::{Assignment, Bench, Build, Case, Job, Outcome};
use greenflag_planner::{Estimate, Problem, Standing, Wish};
use greenflag_sim::{Ground, Run};
use itertools::Itertools;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const RIGS: [&str; 3] = ["brake", "radar", "camera"];
/// Three typical cases.
const FLASH_S: f64 = 120.0;

#[derive(Clone, Copy)]
pub struct Shape {
    pub cases: usize,
    pub benches: usize,
    /// From 0.5 to 2.
    pub has_speeds: bool,
    /// Each bench has each of three rigs by a coin's toss, and half of the cases need one.
    pub has_rigs: bool,
    /// With more than one, the cases are spread over them and flashing takes time.
    pub commits: usize,
}

pub struct Instance {
    pub benches: Vec<Bench>,
    pub builds: Vec<Build>,
    pub jobs: Vec<Job>,
    /// By case: within 30% of what it declares.
    true_s: BTreeMap<String, f64>,
}

impl Instance {
    pub fn new(shape: Shape, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let bench = |number: usize| Bench {
            capabilities: (0..RIGS.len())
                .filter(|&rig| shape.has_rigs && (rig == number || rng.random()))
                .map(|rig| RIGS[rig].into())
                .collect(),
            speed: if shape.has_speeds { rng.random_range(0.5..=2.0) } else { 1.0 },
            flash_s: if shape.commits > 1 { FLASH_S } else { 0.0 },
            ..Bench::named(format!("hil-{number}"))
        };
        let benches = (0..shape.benches).map(bench).collect();
        let case = |number| Case {
            name: format!("case-{number}"),
            needs: RIGS
                .get(rng.random_range(0..2 * RIGS.len()))
                .filter(|_| shape.has_rigs)
                .map(|&rig| rig.into())
                .into_iter()
                .collect(),
            duration_s: rng.random_range(5.0..=80.0),
            priority: rng.random_range(0..3),
            ..Case::default()
        };
        let cases = (0..shape.cases).map(case).collect_vec();
        let true_s = cases
            .iter()
            .map(|case| (case.name.clone(), case.duration_s * rng.random_range(0.7..=1.3)))
            .collect();
        let build = |(number, suite): (usize, &[Case])| Build {
            project: "lab".into(),
            build: number.to_string(),
            commit: number.to_string(),
            suite: Some(suite.to_vec()),
            ..Build::default()
        };
        let builds =
            cases.chunks(shape.cases.div_ceil(shape.commits)).enumerate().map(build).collect_vec();
        Self { jobs: builds.iter().flat_map(Job::all_of).collect(), benches, builds, true_s }
    }

    fn problem(&self, duration_s: impl Fn(&Job) -> f64) -> Problem {
        let benches = self.benches.iter().map(|bench| (bench, Standing::default())).collect_vec();
        Problem::new(
            &benches,
            self.jobs.iter().map(|job| Wish {
                duration_s: duration_s(job),
                ..Estimate::default().wish(job, &[])
            }),
        )
    }

    pub fn as_declared(&self) -> Problem {
        self.problem(|job| job.case.duration_s)
    }

    pub fn in_hindsight(&self) -> Problem {
        self.problem(|job| self.true_s[&job.case.name])
    }

    pub fn takes_s(&self, job: &Job, bench: &Bench) -> f64 {
        self.true_s[&job.case.name] / bench.speed
    }

    /// The shortest makespan as declared, over every way to give the jobs from `next` on to benches.
    pub fn optimum_s(&self, next: usize, loads_s: &mut [f64]) -> f64 {
        let Some(job) = self.jobs.get(next) else {
            return loads_s.iter().copied().fold(0.0, f64::max);
        };
        let able =
            self.benches.iter().enumerate().filter(|(_, bench)| bench.meets("", &job.case.needs));
        let tried = able.map(|(index, bench)| {
            let before_s = loads_s[index];
            loads_s[index] += job.case.duration_s / bench.speed;
            let best_s = self.optimum_s(next + 1, loads_s);
            loads_s[index] = before_s;
            best_s
        });
        tried.fold(f64::INFINITY, f64::min)
    }
}

impl Ground for Instance {
    fn benches(&self) -> &[Bench] {
        &self.benches
    }

    fn run(&self, assignment: &Assignment) -> Run {
        let bench = self.benches.iter().find(|bench| bench.name == assignment.bench);
        Run {
            outcome: Outcome::Pass,
            duration_s: bench.map_or(0.0, |bench| self.takes_s(&assignment.job, bench)),
            bug: None,
        }
    }
}
