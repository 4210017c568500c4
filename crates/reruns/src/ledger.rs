//! The series of a service that chooses each run after the last. They are stored by job subject, apart from
//! whatever asked for them, so an answer may come first.

use std::collections::BTreeMap;
use std::time::Duration;

use greenflag_events::{Digest, LeaseId, Outcome, Purpose};
use greenflag_machine::{Context, Key, Message, Result, Store, timers};

use crate::Series;

/// A series is forgotten this long after it began. The timer's name is its subject.
const LIFETIME: Duration = Duration::from_secs(15 * 24 * 3600);

/// One project's series, for the length of a batch.
pub struct Ledger {
    project: String,
    series: BTreeMap<Digest, Series>,
    changed: Vec<Digest>,
    /// The answers of this batch that are whole, whose benches are waiting to hear what follows.
    pub answered: Vec<LeaseId>,
}

fn key(project: &str) -> Key {
    Key::new("series").name(project)
}

impl Ledger {
    pub fn load(project: &str, store: &Store) -> Result<Self> {
        let series = store.all::<(Digest, Series)>(&key(project))?.into_iter().collect();
        Ok(Self { project: project.to_owned(), series, changed: Vec::new(), answered: Vec::new() })
    }

    pub fn get(&self, subject: Digest) -> Option<&Series> {
        self.series.get(&subject)
    }

    pub fn all(&self) -> impl Iterator<Item = (Digest, &Series)> {
        self.series.iter().map(|(&subject, series)| (subject, series))
    }

    /// To change it.
    pub fn open(&mut self, subject: Digest, cx: &mut Context) -> &mut Series {
        self.changed.push(subject);
        self.series.entry(subject).or_insert_with(|| {
            timers::set(&mut cx.store, cx.now + LIFETIME, &self.project, &subject.to_string());
            Series::default()
        })
    }

    pub fn hear(&mut self, message: &Message, cx: &mut Context) {
        let Some(lease) = message.lease() else { return };
        self.open(lease.job.subject, cx).hear(message);
        self.answered.extend(match message {
            Message::Answer { outcome: Outcome::Fail, .. }
                if lease.job.purpose == Purpose::Search =>
            {
                None
            }
            Message::Answer { .. } | Message::Attribution { .. } => Some(lease),
            _ => None,
        });
    }

    pub fn forget(&mut self, subject: Digest, store: &mut Store) {
        if self.series.remove(&subject).is_some() {
            store.delete(key(&self.project).number(subject.0));
        }
    }

    /// Call it once the next runs have been ordered.
    pub fn save(&mut self, cx: &mut Context) {
        self.answered
            .drain(..)
            .for_each(|lease| cx.outbox.send(&self.project, &Message::Release(lease)));
        self.changed.sort_unstable();
        self.changed.dedup();
        for subject in self.changed.drain(..) {
            self.series.get(&subject).inspect(|series| {
                cx.store.put(key(&self.project).number(subject.0), &(subject, series))
            });
        }
    }
}
