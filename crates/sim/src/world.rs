//! What is true in the simulation: benches, a suite, commits, and the bugs planted in them.

use std::time::Duration;

use greenflag_events::{
    Assignment, Bench, Build, Case, Command, Commit, Digest, Entrant, Outcome, RaceEdit, RacePlan,
    RaceRules, Time,
};
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Ground, Run, console};

pub const PROJECT: &str = "rover";
const VARIANTS: [&str; 2] = ["rev_b", "rev_c"];
/// Each area of the suite, and the rig that it needs.
const AREAS: [(&str, Option<&str>); 6] = [
    ("brake", Some("brake_rig")),
    ("radar", Some("radar_chamber")),
    ("ota", None),
    ("boot", None),
    ("lane", None),
    ("can", None),
];
const SCENES: [&str; 5] = ["cold", "soak", "ramp", "dropout", "wet"];
const CHORES: [&str; 6] = [
    "tidy the logging",
    "rename a constant",
    "update a comment",
    "add a metric",
    "split a file",
    "bump a timeout",
];
/// How often a bench fails to flash, whatever the test.
const INFRA_RATE: f64 = 0.005;
const FIRST_NIGHT: Time = Time::from_unix_ms(1_796_083_200_000);
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy)]
pub struct Scale {
    pub cases_per_area: usize,
    /// Between the two nights. At least three.
    pub commits: usize,
}

impl Default for Scale {
    fn default() -> Self {
        Self { cases_per_area: 50, commits: 64 }
    }
}

pub struct Bug {
    pub name: &'static str,
    area: &'static str,
    variant: Option<&'static str>,
    /// Of the tests that it reaches.
    pass_rate: f64,
    /// The index of the commit that brought it. `None` for a flake that was always there.
    pub culprit: Option<usize>,
    pub(crate) output: &'static [&'static str],
}

pub struct World {
    seed: u64,
    pub benches: Vec<Bench>,
    pub commits: Vec<Commit>,
    /// Last night's, which is healthy, and tonight's.
    pub builds: [Build; 2],
    pub bugs: Vec<Bug>,
    /// How often a bench hangs on the first try of a job.
    pub hang_rate: f64,
}

impl World {
    pub fn new(seed: u64, scale: Scale) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let culprits = index::sample(&mut rng, scale.commits, 3);
        let planted = |number| Some(culprits.index(number) + 1);
        let bugs = vec![
            Bug {
                name: "radar-oops",
                area: "radar",
                variant: None,
                pass_rate: 0.0,
                culprit: planted(0),
                output: console::RADAR_OOPS,
            },
            Bug {
                name: "brake-late",
                area: "brake",
                variant: None,
                pass_rate: 0.3,
                culprit: planted(1),
                output: console::BRAKE_LATE,
            },
            Bug {
                name: "ota-slot",
                area: "ota",
                variant: Some("rev_c"),
                pass_rate: 0.0,
                culprit: planted(2),
                output: console::OTA_SLOT,
            },
            Bug {
                name: "can-flake",
                area: "can",
                variant: None,
                pass_rate: 0.96,
                culprit: None,
                output: console::CAN_FLAKE,
            },
        ];
        let commits = commits(&mut rng, scale.commits, &bugs);
        let suite = suite(&mut rng, scale.cases_per_area);
        let builds =
            [(1, &commits[0]), (2, &commits[scale.commits])].map(|(night, commit)| Build {
                project: PROJECT.into(),
                build: format!("nightly-{night}"),
                commit: commit.commit.clone(),
                branch: Some("main".into()),
                at: Some(FIRST_NIGHT + DAY * (night - 1)),
                variants: VARIANTS.map(String::from).into(),
                suite: Some(suite.clone()),
                ..Build::default()
            });
        Self { seed, benches: benches(&mut rng), commits, builds, bugs, hang_rate: 0.0 }
    }
}

impl World {
    /// Starts a race of three takes at the brake bug, of which only the one from before it is a fix.
    pub fn race(&self) -> Command {
        let (culprit, last) = (self.bugs[1].culprit.unwrap_or(1), self.commits.len() - 1);
        let take = |(name, index): (&str, usize)| Entrant {
            name: name.into(),
            commit: self.commits[index].commit.clone(),
        };
        let plan = RacePlan {
            case: self.builds[1].suite.iter().flatten().next().cloned().unwrap_or_default(),
            variant: VARIANTS[0].into(),
            takes: [("longer-timeout", last), ("revert", culprit - 1), ("retry", culprit)]
                .map(take)
                .into(),
            baseline: Some(self.commits[last].commit.clone()),
            rules: RaceRules::default(),
        };
        Command::EditRace {
            project: PROJECT.into(),
            race: "late-brake".into(),
            edit: RaceEdit::Start(Box::new(plan)),
        }
    }
}

impl Ground for World {
    fn benches(&self) -> &[Bench] {
        &self.benches
    }

    fn commits(&self) -> &[Commit] {
        &self.commits
    }

    fn serves(&self, project: &str) -> bool {
        project == PROJECT
    }

    fn hangs_on(&self, assignment: &Assignment) -> bool {
        let seed = Digest(self.seed).and("hang").and(assignment.id.to_string());
        assignment.id.try_number == 1
            && ChaCha8Rng::seed_from_u64(seed.0).random_bool(self.hang_rate)
    }

    /// The outcome depends on the seed and the assignment's id alone, so every backend sees the same night.
    fn run(&self, assignment: &Assignment) -> Run {
        let job = &assignment.job;
        let mut rng = ChaCha8Rng::seed_from_u64(Digest(self.seed).and(assignment.id.to_string()).0);
        let speed = self
            .benches
            .iter()
            .find(|bench| bench.name == assignment.bench)
            .map_or(1.0, |bench| bench.speed);
        let duration_s = (job.case.duration_s / speed * rng.random_range(0.8..1.2)).round();
        if rng.random_bool(INFRA_RATE) {
            return Run { outcome: Outcome::Infra, bug: None, duration_s };
        }
        let position = self.commits.iter().position(|commit| commit.commit == job.commit);
        let bug = self.bugs.iter().find(|bug| {
            let reaches = job.case.name.starts_with(bug.area)
                && bug.variant.is_none_or(|variant| variant == job.variant);
            reaches && bug.culprit <= position && !rng.random_bool(bug.pass_rate)
        });
        let bug = bug.map(|bug| {
            (bug.name, console::write(bug.output, &job.case.name, &assignment.bench, &mut rng))
        });
        Run { outcome: if bug.is_some() { Outcome::Fail } else { Outcome::Pass }, bug, duration_s }
    }
}

fn benches(rng: &mut ChaCha8Rng) -> Vec<Bench> {
    let rigs: [&[&str]; 4] =
        [&["brake_rig", "radar_chamber"], &["brake_rig"], &["radar_chamber"], &[]];
    let layouts = VARIANTS.iter().flat_map(|variant| rigs.map(|rigs| (variant, rigs)));
    (1..)
        .zip(layouts)
        .map(|(number, (&variant, rigs))| Bench {
            capabilities: rigs.iter().map(|&rig| rig.into()).collect(),
            variant: Some(variant.into()),
            speed: f64::from(rng.random_range(8..=13)) / 10.0,
            ..Bench::named(format!("hil-{number:02}"))
        })
        .collect()
}

fn suite(rng: &mut ChaCha8Rng, cases_per_area: usize) -> Vec<Case> {
    let places =
        AREAS.iter().flat_map(|area| (0..cases_per_area).map(move |number| (area, number)));
    places
        .map(|(&(area, rig), number)| Case {
            name: format!("{area}/{}_{}", SCENES[number % SCENES.len()], number / SCENES.len()),
            needs: rig.into_iter().map(String::from).collect(),
            duration_s: rng.random_range(20..=180).into(),
            priority: i32::from(area != "boot"),
            ..Case::default()
        })
        .collect()
}

fn commits(rng: &mut ChaCha8Rng, count: usize, bugs: &[Bug]) -> Vec<Commit> {
    let mut commits: Vec<Commit> = Vec::new();
    for index in 0..=count {
        let area = match bugs.iter().find(|bug| bug.culprit == Some(index)) {
            Some(bug) => bug.area,
            None => AREAS[rng.random_range(0..AREAS.len())].0,
        };
        commits.push(Commit {
            project: PROJECT.into(),
            commit: format!("{:032x}{:08x}", rng.random::<u128>(), rng.random::<u32>()),
            parents: commits.last().map(|parent| parent.commit.clone()).into_iter().collect(),
            author: Some(format!("{area} team")),
            subject: CHORES.choose(rng).map(|chore| format!("{area}: {chore}")),
            at: Some(FIRST_NIGHT + DAY * index as u32 / (count as u32 + 1)),
        });
    }
    commits
}
