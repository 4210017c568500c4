//! Benches on which a test says what fails.

use greenflag_events::{Assignment, Bench, Build, Case, Outcome};
use greenflag_sim::{Fleet, Ground, Run};

use crate::rig::Rig;

pub const RELAY: &str = "error: the relay did not close";
/// In place of a log.
pub const UNBUILDABLE: &str = "";

/// The function gives a failure's log.
pub struct Lab<F>(pub Vec<Bench>, F);

impl<F: Fn(&Assignment) -> Option<&'static str>> Ground for Lab<F> {
    fn benches(&self) -> &[Bench] {
        &self.0
    }

    fn run(&self, assignment: &Assignment) -> Run {
        let (outcome, bug) = match self.1(assignment) {
            None => (Outcome::Pass, None),
            Some(UNBUILDABLE) => (Outcome::Infra, None),
            Some(log) => (Outcome::Fail, Some((log, log.to_owned()))),
        };
        Run { outcome, duration_s: 10.0, bug }
    }
}

impl<F: Fn(&Assignment) -> Option<&'static str>> Lab<F> {
    /// Four benches, of which only "0" has a rig.
    pub fn new(fails: F) -> Self {
        let bench = |number: usize| Bench {
            capabilities: Vec::from_iter((number == 0).then(|| "rig".into())),
            ..Bench::named(number.to_string())
        };
        Self((0..4).map(bench).collect(), fails)
    }

    /// One build after another, and whatever else is asked for.
    pub fn play(&self, rig: &mut Rig, builds: &[Build]) {
        let mut fleet = Fleet::new(self, &mut rig.simulator, true).unwrap();
        [&[][..]]
            .into_iter()
            .chain(builds.chunks(1))
            .for_each(|build| drop(fleet.work_on(build, &|| {}).unwrap()));
    }
}

/// Of the commit that has its name. The first `rigged` of its cases need the rig.
pub fn night(name: &str, cases: usize, rigged: usize) -> Build {
    let case = |number| Case {
        name: format!("t{number}"),
        duration_s: 10.0,
        needs: (number < rigged).then(|| "rig".into()).into_iter().collect(),
        ..Case::default()
    };
    Build {
        project: "p".into(),
        build: name.into(),
        commit: name.into(),
        suite: Some((0..cases).map(case).collect()),
        ..Build::default()
    }
}
