//! Plays the fleet's side of a night against the services, on any backend.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use greenflag_events::{
    Assignment, Bench, Build, Commit, Digest, LeaseChange, Log, Outcome, Purpose, TestResult, Time,
    Topic, to_json,
};
use greenflag_runtime::{Client, ClientExt, Cursor, Result};

/// How far the clock advances while the only work left is on hung benches.
const IDLE_STEP: Duration = Duration::from_secs(600);

/// What is true of a simulated fleet.
pub trait Ground {
    fn benches(&self) -> &[Bench];

    fn commits(&self) -> &[Commit] {
        &[]
    }

    /// A backend that is shared may assign other projects' work.
    fn serves(&self, _project: &str) -> bool {
        true
    }

    /// Whether the bench hangs on `assignment`, and registers again once its lease has expired.
    fn hangs_on(&self, _assignment: &Assignment) -> bool {
        false
    }

    fn run(&self, assignment: &Assignment) -> Run;
}

/// What a bench made of an assignment.
pub struct Run {
    pub outcome: Outcome,
    /// Without flashing.
    pub duration_s: f64,
    /// The bug behind a failure, and what it printed.
    pub bug: Option<(&'static str, String)>,
}

/// What the benches did for some builds.
#[derive(Default)]
pub struct Night {
    pub runs: BTreeMap<Purpose, u64>,
    pub infra: u64,
    pub expired_leases: u64,
    /// From the declaration to the last of the builds' own results, on the benches' clock.
    pub makespan: Duration,
    /// The bug behind each of their own failures, by test and variant.
    pub causes: BTreeMap<(String, String), &'static str>,
}

pub struct Fleet<'a> {
    ground: &'a dyn Ground,
    pub client: &'a mut dyn Client,
    /// Finishes every run in flight at once. A backend that is slow to answer needs the fewer rounds.
    in_lockstep: bool,
    assignments: Cursor,
    images: BTreeMap<String, Digest>,
    now: Time,
    /// Every event published so far, in order.
    pub recording: Vec<(Topic, Vec<u8>)>,
    published: usize,
}

impl<'a> Fleet<'a> {
    pub fn new(
        ground: &'a dyn Ground,
        client: &'a mut dyn Client,
        in_lockstep: bool,
    ) -> Result<Self> {
        let assignments = client.end(Topic::Assignments)?;
        let benches = ground.benches().iter().map(|bench| (Topic::Benches, to_json(bench)));
        let commits = ground.commits().iter().map(|commit| (Topic::Commits, to_json(commit)));
        let (images, now, recording) =
            (BTreeMap::new(), Time::default(), benches.chain(commits).collect());
        Ok(Self { ground, client, in_lockstep, assignments, images, now, recording, published: 0 })
    }

    /// Declares `builds`, and works until the services want nothing more. Calls `on_run` for each run.
    pub fn work_on(&mut self, builds: &[Build], on_run: &dyn Fn()) -> Result<Night> {
        self.now = builds.iter().filter_map(|build| build.at).fold(self.now, Time::max);
        let (started_at, mut night) = (self.now, Night::default());
        let mut in_flight: BTreeMap<(Time, String), (Assignment, Run)> = BTreeMap::new();
        let mut hung_benches = BTreeSet::new();
        self.recording.extend(builds.iter().map(|build| (Topic::Builds, to_json(build))));
        loop {
            self.client.advance_clock(self.now);
            self.publish()?;
            for assignment in
                self.client.read_events::<Assignment>(Topic::Assignments, &mut self.assignments)?
            {
                in_flight.retain(|(_, bench), _| *bench != assignment.bench);
                hung_benches.remove(&assignment.bench);
                if !self.ground.serves(&assignment.job.project) {
                    continue;
                }
                if assignment.change == LeaseChange::Expired {
                    night.expired_leases += 1;
                    self.register_again(&assignment.bench);
                } else if assignment.change != LeaseChange::Leased {
                    continue;
                } else if self.ground.hangs_on(&assignment) {
                    hung_benches.insert(assignment.bench);
                } else {
                    let run = self.ground.run(&assignment);
                    let ends_at = self.now
                        + Duration::from_secs_f64(self.flash_s(&assignment) + run.duration_s);
                    in_flight.insert((ends_at, assignment.bench.clone()), (assignment, run));
                }
            }
            let Some(&(next_end, _)) = in_flight.keys().next() else {
                if self.published == self.recording.len() {
                    if hung_benches.is_empty() {
                        return Ok(night);
                    }
                    self.now = self.now + IDLE_STEP;
                }
                continue;
            };
            if let Some(deadline) =
                self.client.next_deadline().filter(|&at| at < next_end && !self.in_lockstep)
            {
                self.now = self.now.max(deadline);
                continue;
            }
            while let Some(((ended_at, _), (assignment, run))) = in_flight.pop_first() {
                self.now = ended_at;
                if assignment.id.job.purpose == Purpose::Own {
                    night.makespan = ended_at.since(started_at);
                }
                self.report(&assignment, &run, &mut night);
                on_run();
                if !self.in_lockstep {
                    break;
                }
            }
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    fn register_again(&mut self, name: &str) {
        let bench = self.ground.benches().iter().find(|bench| bench.name == name);
        self.recording.extend(bench.map(|bench| (Topic::Benches, to_json(bench))));
    }

    fn flash_s(&mut self, Assignment { bench, job, .. }: &Assignment) -> f64 {
        let is_flashed = self.images.insert(bench.clone(), job.image()) == Some(job.image());
        self.ground
            .benches()
            .iter()
            .find(|it| it.name == *bench && !is_flashed)
            .map_or(0.0, |bench| bench.flash_s)
    }

    fn report(&mut self, assignment: &Assignment, run: &Run, night: &mut Night) {
        let (job, id) = (&assignment.job, assignment.id.to_string());
        *night.runs.entry(job.id.purpose).or_default() += 1;
        night.infra += u64::from(run.outcome == Outcome::Infra);
        if let Some((bug, console)) = &run.bug {
            if job.id.purpose == Purpose::Own {
                night.causes.insert((job.case.name.clone(), job.variant.clone()), bug);
            }
            let (result, project, test) = (
                id.as_str().into(),
                job.project.as_str().into(),
                Some(job.case.name.as_str().into()),
            );
            self.recording.push((
                Topic::Logs,
                to_json(&Log { result, project, test, text: console.as_str().into(), url: None }),
            ));
        }
        let result = TestResult {
            variant: Some(job.variant.as_str().into()),
            commit: Some(job.commit.as_str().into()),
            bench: Some(assignment.bench.as_str().into()),
            message: (run.outcome == Outcome::Infra).then(|| "Flash error".into()),
            duration_s: Some(run.duration_s),
            at: Some(self.now),
            assignment: Some(id.as_str().into()),
            ..TestResult::new(
                id.as_str().into(),
                &job.project,
                &job.build,
                &job.case.name,
                run.outcome,
            )
        };
        self.recording.push((Topic::Results, to_json(&result)));
    }

    fn publish(&mut self) -> Result<()> {
        let unsent = &self.recording[self.published..];
        for topic in Topic::INPUTS {
            let lines: Vec<&[u8]> =
                unsent.iter().filter(|(of, _)| *of == topic).map(|(_, line)| &line[..]).collect();
            if !lines.is_empty() {
                self.client.publish(topic, None, &lines.join(&b'\n'))?;
            }
        }
        self.published = self.recording.len();
        self.client.settle()
    }
}
