//! A job may be leased several times: a bench fails to flash, falls silent and answers late, or turns out
//! to be bad. However many of its tries are answered, one of them counts.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Digest, JobId, LeaseId, Outcome};

pub struct Tries<T> {
    /// By the digest of the result's id.
    answers: BTreeMap<JobId, BTreeMap<Digest, (u32, Outcome, T)>>,
    withdrawn: BTreeSet<LeaseId>,
}

impl<T> Default for Tries<T> {
    fn default() -> Self {
        Self { answers: BTreeMap::new(), withdrawn: BTreeSet::new() }
    }
}

impl<T> Tries<T> {
    pub fn get(&self, job: JobId, id: Digest) -> Option<&T> {
        self.answers.get(&job)?.get(&id).map(|(.., result)| result)
    }

    pub fn insert(&mut self, lease: LeaseId, id: Digest, outcome: Outcome, result: T) {
        self.answers.entry(lease.job).or_default().insert(id, (lease.try_number, outcome, result));
    }

    /// Returns whether it is news.
    pub fn withdraw(&mut self, lease: LeaseId) -> bool {
        self.withdrawn.insert(lease)
    }

    /// Each result of the job, and whether it counts. The try that does is the first with the gravest answer.
    pub fn of(&self, job: JobId) -> impl Iterator<Item = (Digest, &T, bool)> {
        let answers = self.answers.get(&job).into_iter().flatten();
        let gravity = |outcome| {
            [Outcome::Fail, Outcome::Pass, Outcome::Skip]
                .iter()
                .position(|&it| it == outcome)
                .unwrap_or(3)
        };
        let standing =
            answers.clone().map(|(_, &(try_number, outcome, _))| (gravity(outcome), try_number));
        let counted = standing
            .filter(|&(_, try_number)| !self.withdrawn.contains(&LeaseId { job, try_number }))
            .min();
        answers.map(move |(&id, (try_number, _, result))| {
            (id, result, counted.is_some_and(|(_, it)| it == *try_number))
        })
    }
}
