//! Sends events written as JSON, and reads back what the services made of them.

use std::collections::BTreeMap;
use std::time::Duration;

use greenflag::services;
use greenflag_events::{Cluster, Decision, Digest, ReasonKind, Time, Topic, Verdict};
use greenflag_machine::Stream;
use greenflag_runtime::{Client, ClientExt, Cursor, Faults, Simulator};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub type Event = (Topic, Value);

pub const ROUGH: Faults =
    Faults { crash_rate: 0.15, jitter_records: Some(40), clock_jump_rate: 0.0 };
pub const HOUR: Duration = Duration::from_secs(3600);

/// 2027-01-01. Builds that are dated before it are plausible, unlike those near the default time.
pub const TODAY: Time = Time::from_unix_ms(1_798_761_600_000);

pub struct Rig {
    pub simulator: Simulator,
    now: Time,
}

pub fn with(mut event: Value, more: Value) -> Value {
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

/// Build "b" of project "p", unless `more` says otherwise.
pub fn build(more: Value) -> Event {
    (Topic::Builds, with(json!({"project": "p", "build": "b", "commit": "c"}), more))
}

pub fn result(id: &str, test: &str, outcome: &str, more: Value) -> Event {
    (
        Topic::Results,
        with(
            json!({"id": id, "project": "p", "build": "b", "test": test, "outcome": outcome}),
            more,
        ),
    )
}

/// A time on the day before [`TODAY`].
pub fn make_time(minutes: u32) -> Time {
    TODAY.days_before(1) + HOUR / 60 * minutes
}

/// Of tests t0, t1 and so on. The ids differ whenever `more` does.
pub fn passes(count: usize, more: &Value) -> Vec<Event> {
    (0..count)
        .map(|number| {
            result(&format!("{more}{number}"), &format!("t{number}"), "pass", more.clone())
        })
        .collect()
}

pub fn log(result: &str, text: &str) -> Event {
    (Topic::Logs, json!({"project": "p", "result": result, "text": text}))
}

impl Rig {
    pub fn new(seed: u64, faults: Faults) -> Self {
        Self { simulator: Simulator::new(services, seed, faults), now: Time::default() }
    }

    /// With the clock at [`TODAY`].
    pub fn new_today(seed: u64, faults: Faults) -> Self {
        let mut rig = Self::new(seed, faults);
        rig.wait(TODAY.since(Time::default()));
        rig
    }

    pub fn after_today(events: impl IntoIterator<Item = Event>) -> Self {
        let mut rig = Self::new_today(0, Faults::default());
        rig.send(events);
        rig
    }

    pub fn after(events: impl IntoIterator<Item = Event>) -> Self {
        let mut rig = Self::new(0, Faults::default());
        rig.send(events);
        rig
    }

    pub fn send(&mut self, events: impl IntoIterator<Item = Event>) {
        for (topic, event) in events {
            self.simulator.append(Stream::Public(topic), event.to_string().as_bytes());
        }
        self.simulator.settle().unwrap();
    }

    pub fn wait(&mut self, span: Duration) {
        self.now = self.now + span;
        self.simulator.advance_clock(self.now);
        self.simulator.settle().unwrap();
    }

    pub fn events<E: DeserializeOwned>(&mut self, topic: Topic) -> Vec<E> {
        self.simulator.read_events(topic, &mut Cursor::new()).unwrap()
    }

    pub fn verdict(&mut self, build: &str) -> Verdict {
        self.events::<Verdict>(Topic::Verdicts)
            .into_iter()
            .rfind(|verdict| verdict.build == build)
            .unwrap()
    }

    /// The decision on build "b", and the kinds of its reasons.
    pub fn outcome(&mut self) -> (Decision, Vec<ReasonKind>) {
        let verdict = self.verdict("b");
        let mut kinds: Vec<_> = verdict.reasons.iter().map(|reason| reason.kind).collect();
        kinds.dedup();
        (verdict.verdict, kinds)
    }

    /// The latest event of each cluster that holds failures, largest first.
    pub fn clusters(&mut self) -> Vec<Cluster> {
        let latest: BTreeMap<_, _> = self
            .events::<Cluster>(Topic::Clusters)
            .into_iter()
            .map(|event| (event.id, event))
            .collect();
        let mut clusters: Vec<_> =
            latest.into_values().filter(|cluster| cluster.size > 0).collect();
        clusters.sort_by_key(|cluster| std::cmp::Reverse(cluster.size));
        clusters
    }
}

/// What a verdict says, apart from how many revisions it took and which ids its clusters drew.
pub fn substance(mut verdict: Verdict) -> Verdict {
    let mut numbers = BTreeMap::new();
    for cluster in verdict.reasons.iter_mut().filter_map(|reason| reason.cluster.as_mut()) {
        let next = Digest(numbers.len() as u64);
        *cluster = *numbers.entry(*cluster).or_insert(next);
    }
    Verdict { event_id: Digest::default(), revision: 0, ..verdict }
}

pub fn shuffled<T: Clone>(items: &[T], seed: u64) -> Vec<T> {
    let mut items = items.to_vec();
    items.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    items
}

/// Build "b" must ship on all of `events` and on no fewer, in any order and through crashes.
pub fn assert_ships_only_when_whole(events: &[Event]) {
    for seed in 0..6 {
        let mut rig = Rig::new(seed, ROUGH);
        let events = shuffled(events, seed);
        let (last, others) = events.split_last().unwrap();
        others.chunks(25).for_each(|chunk| rig.send([chunk, chunk].concat()));
        assert!(
            rig.events::<Verdict>(Topic::Verdicts)
                .iter()
                .all(|verdict| verdict.verdict == Decision::Pending),
            "without {last:?}"
        );
        rig.send([last.clone()]);
        assert_eq!(rig.outcome(), (Decision::Ship, vec![ReasonKind::BarCleared]));
    }
    for (index, (_, held_back)) in
        events.iter().enumerate().filter(|(_, (topic, _))| *topic == Topic::Builds)
    {
        let mut rig = Rig::after([&events[..index], &events[index + 1..]].concat());
        assert_eq!(rig.outcome().0, Decision::Pending, "without {held_back}");
    }
}
