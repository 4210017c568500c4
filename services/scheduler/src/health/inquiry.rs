//! Tries a suspect bench's failures on other benches. If they fail there too, the tests or the commit are
//! at fault.

use greenflag_events::{Job, Time};
use greenflag_stats::{Finding, Runs, Sprt};
use serde::{Deserialize, Serialize};

pub const MOST_EXHIBITS: usize = 12;
const RUNS_A_ROUND: usize = 18;
const MOST_ROUNDS: u32 = 6;
/// The tests are sound if they fail elsewhere as seldom as other tests, and not if they fail this much more.
const USUAL_RATE: f64 = 0.05;
const UNSOUND_BY: f64 = 0.25;
const ERROR_RATE: f64 = 0.005;

/// One of the suspect's failures.
#[derive(Serialize, Deserialize)]
pub struct Exhibit {
    pub serial: u32,
    pub job: Job,
    pub elsewhere: Runs,
}

impl Exhibit {
    fn is_broken(&self) -> bool {
        self.elsewhere.passes == 0 && self.elsewhere.failures >= 2
    }
}

#[derive(Serialize, Deserialize)]
pub struct Inquiry {
    pub reason: String,
    pub exhibits: Vec<Exhibit>,
    pub expected: f64,
    pub rounds: u32,
    pub outstanding: usize,
    /// It is dropped if the other benches have not answered by then.
    pub until: Time,
}

impl Inquiry {
    /// The serials of the failures that any bench would have had.
    pub fn excused(&self) -> Vec<u32> {
        self.exhibits
            .iter()
            .filter(|exhibit| exhibit.is_broken())
            .map(|exhibit| exhibit.serial)
            .collect()
    }

    pub fn sound(&self) -> impl Iterator<Item = (usize, &Exhibit)> + Clone {
        self.exhibits.iter().enumerate().filter(|(_, exhibit)| !exhibit.is_broken())
    }

    pub fn elsewhere(&self) -> Runs {
        self.sound().map(|(_, exhibit)| exhibit.elsewhere).sum::<Runs>()
    }

    /// Of the tests.
    pub fn finding(&self) -> Finding {
        let healthy = 1.0 - self.expected.clamp(USUAL_RATE, 0.5);
        Sprt::new(healthy, healthy - UNSOUND_BY, ERROR_RATE).finding(self.elsewhere())
    }

    pub fn can_go_on(&self) -> bool {
        self.rounds < MOST_ROUNDS && self.sound().next().is_some()
    }

    /// Each sound exhibit's index and job, at least twice.
    pub fn next_round(&mut self) -> Vec<(usize, Job)> {
        let runs = RUNS_A_ROUND.max(2 * self.sound().count());
        let round: Vec<_> = self
            .sound()
            .cycle()
            .take(runs)
            .map(|(index, exhibit)| (index, exhibit.job.clone()))
            .collect();
        (self.rounds, self.outstanding) = (self.rounds + 1, round.len());
        round
    }
}
