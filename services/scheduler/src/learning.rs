//! What the scheduler remembers of each test: how long it takes, and whether it fails only after another.

use greenflag_events::text::test_on_variant;
use greenflag_events::{Alert, AlertKind, Assignment, Digest, Job, Outcome, Purpose};
use greenflag_machine::{Context, Key, Result, Store, case_digest};
use greenflag_planner::Estimate;
use serde::{Deserialize, Serialize};

use crate::fleet::Fleet;
use crate::health::{Errand, alert};

/// A test that fails a fifth of the time meets both by chance once in 2,000 failures.
const FAILURES_AFTER: u32 = 5;
const PASSES_OTHERWISE: u32 = 5;
/// Then it is learnt afresh, which forgets the tests that are gone.
const KEPT_DAYS: u16 = 180;

#[derive(Default, Serialize, Deserialize)]
pub struct Learnt {
    pub estimate: Estimate,
    /// The build and the bench of its last failure in a suite.
    pub failed_on: Option<(String, String)>,
    suspicion: Option<Suspicion>,
}

/// The test has failed every time that it came after this one, and never otherwise.
#[derive(Serialize, Deserialize)]
struct Suspicion {
    after: Job,
    failures: u32,
    passes_otherwise: u32,
    /// The count of failures at which the pair was last sent to a bench, or reported.
    handled: u32,
}

fn key(job: &Job) -> Key {
    Key::new("learnt").name(&job.project).number(case_digest(&job.case.name, &job.variant).0)
}

pub fn load(job: &Job, store: &Store) -> Result<Learnt> {
    Ok(store.get(&key(job))?.unwrap_or_default())
}

impl Fleet {
    /// `before` is what its bench ran just before, on the same image.
    pub fn learn(
        &mut self,
        held: &Assignment,
        outcome: Outcome,
        duration_s: Option<f64>,
        before: Option<Job>,
        cx: &mut Context,
    ) -> Result<()> {
        let (job, has_failed) = (&held.job, outcome == Outcome::Fail);
        let mut learnt = match cx.store.get(&key(job))? {
            Some(learnt) => learnt,
            None => (cx.store.expire(key(job), cx.now, KEPT_DAYS), Learnt::default()).1,
        };
        if matches!(job.id.purpose, Purpose::Own | Purpose::TopUp) {
            let speed = self.stations.get(&held.bench).map_or(1.0, |station| station.bench.speed);
            learnt.estimate.learn(outcome, duration_s, speed);
            learnt.failed_on =
                has_failed.then(|| (job.build.clone(), held.bench.clone())).or(learnt.failed_on);
        }
        // A pull request's order dependence is not the project's, and must not use up its alert.
        if self.builds.is_pull_request(job) {
            cx.store.put(key(job), &learnt);
            return Ok(());
        }
        let before = before
            .filter(|before| before.case.name != job.case.name && before.case.peers.is_empty());
        learnt.suspicion = match learnt.suspicion {
            Some(mut it)
                if before.as_ref().is_some_and(|before| before.case.name == it.after.case.name) =>
            {
                it.failures += 1;
                has_failed.then_some(it)
            }
            Some(it) if !has_failed => {
                Some(Suspicion { passes_otherwise: it.passes_otherwise + 1, ..it })
            }
            _ => before
                .filter(|_| {
                    has_failed && job.id.purpose == Purpose::Own && job.case.peers.is_empty()
                })
                .map(|after| Suspicion { after, failures: 1, passes_otherwise: 0, handled: 0 }),
        };
        if let Some(it) = learnt
            .suspicion
            .as_mut()
            .filter(|it| it.passes_otherwise >= PASSES_OTHERWISE && it.handled < it.failures)
        {
            self.follow_up(held, it, cx)?;
        }
        cx.store.put(key(job), &learnt);
        Ok(())
    }

    /// Runs the pair again, here, where the test has been seen to pass or has just failed after the other.
    fn follow_up(
        &mut self,
        Assignment { job, bench, .. }: &Assignment,
        suspicion: &mut Suspicion,
        cx: &mut Context,
    ) -> Result<()> {
        let (after, test) = (&suspicion.after, &job.case.name);
        if suspicion.failures >= FAILURES_AFTER {
            let message = format!(
                "{} depends on the order of tests: it failed all {} runs that came right after {} on a bench, and passed the other {}",
                test_on_variant(test, &job.variant),
                suspicion.failures,
                after.case.name,
                suspicion.passes_otherwise
            );
            let found = alert(
                AlertKind::OrderDependent,
                bench,
                Digest::of(after.id.to_string()).and(test),
                message,
                cx.now,
            );
            let (project, tests, after) =
                (Some(job.project.clone()), vec![test.clone()], Some(after.case.name.clone()));
            cx.outbox.alert(Alert { project, tests, after, ..found });
            suspicion.handled = u32::MAX;
        } else if self
            .stations
            .get(bench)
            .is_some_and(|station| station.is_in_service() && station.can_run(after))
        {
            let first =
                Job { build: job.build.clone(), commit: job.commit.clone(), ..after.clone() };
            for job in [first, job.clone()] {
                self.probe(bench, job, Errand::Order(bench.clone()), cx)?;
            }
            suspicion.handled = suspicion.failures;
        }
        Ok(())
    }
}
