//! What a project's operators have said: policy, waivers and quarantines.

use std::collections::BTreeMap;
use std::time::Duration;

use greenflag_events::{Digest, Policy, QuarantineOrder, Time, Waiver};
use greenflag_machine::commands::{Effect, resolve_version};
use greenflag_machine::{Key, Result, Store, codec};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Of each, the oldest are forgotten first.
const MOST_ORDERS: usize = 10_000;
const MOST_MERGES: usize = 20_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Rules {
    pub policy: Policy,
    pub waivers: Vec<Waiver>,
    pub version: Option<u64>,
    /// Oldest first.
    pub orders: Vec<QuarantineOrder>,
    /// By the index of a waiver: the unconfirmed time that the clock had gone back from when it was added.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ignored_times: BTreeMap<usize, Time>,
}

impl Rules {
    pub fn key(project: &str) -> Key {
        Key::new("rules").name(project)
    }

    pub fn list_projects(store: &Store) -> Result<Vec<String>> {
        store.list_names(&Key::new("rules"))
    }

    /// Of two policies with one version, neither wins by coming last.
    pub fn set_policy(
        &mut self,
        version: Option<u64>,
        policy: Policy,
        waivers: Vec<Waiver>,
        now: Time,
        unconfirmed_time: Option<Time>,
    ) -> Effect {
        let current = codec::encode(&(&self.policy, &self.waivers));
        let ordering = codec::encode(&(&policy, &waivers)).cmp(&current);
        match resolve_version("the policy", version, self.version, ordering, now) {
            Ok(version) => {
                self.ignored_times = self.assign_ignored_times(&waivers, unconfirmed_time);
                (self.version, self.policy, self.waivers) = (Some(version), policy, waivers);
                Effect::APPLIED.with_version(self.version)
            }
            Err(unchanged) => unchanged.with_version(self.version),
        }
    }

    /// A waiver that stays keeps its entry, and a new one gets `unconfirmed_time`.
    fn assign_ignored_times(
        &self,
        waivers: &[Waiver],
        unconfirmed_time: Option<Time>,
    ) -> BTreeMap<usize, Time> {
        let get_time = |waiver| match self.waivers.iter().position(|known| known == waiver) {
            Some(index) => self.ignored_times.get(&index).copied(),
            None => unconfirmed_time,
        };
        let indexed = waivers.iter().enumerate();
        indexed.filter_map(|(index, waiver)| Some((index, get_time(waiver)?))).collect()
    }

    pub fn add_order(&mut self, order: QuarantineOrder, now: Time) -> Effect {
        if order.at.is_none() {
            self.add_latest_order(order, now);
        } else if self.orders.contains(&order) {
            return Effect::unchanged("this quarantine order was given before");
        } else {
            let rank = |order: &QuarantineOrder| (order.at, codec::encode(order));
            let index = self.orders.partition_point(|other| rank(other) < rank(&order));
            self.orders.insert(index, order);
        }
        self.orders.drain(..self.orders.len().saturating_sub(MOST_ORDERS));
        Effect::APPLIED
    }

    /// Dates `order` at `at`. It replaces the orders for its test that are dated later.
    fn add_latest_order(&mut self, order: QuarantineOrder, at: Time) {
        let at = Some(at);
        let is_same_test =
            |other: &QuarantineOrder| other.test == order.test && other.variant == order.variant;
        self.orders.retain(|other| other.at <= at || !is_same_test(other));
        let index = self.orders.partition_point(|other| other.at <= at);
        self.orders.insert(index, QuarantineOrder { at, ..order });
    }

    /// Dates the orders between `now` and `previous_now` again. Returns whether there were any.
    pub fn rewind_clock(&mut self, previous_now: Time, now: Time) -> bool {
        let is_misdated =
            |order: &mut QuarantineOrder| Some(now) < order.at && order.at <= Some(previous_now);
        let misdated_orders = self.orders.extract_if(.., is_misdated).collect_vec();
        let has_changed = !misdated_orders.is_empty();
        for order in misdated_orders {
            // Misdated builds move to `now` as well, and a quarantine must not reach back to them.
            let delay = Duration::from_millis(order.covers.is_some().into());
            self.add_latest_order(order, now + delay);
        }
        has_changed
    }

    /// The indexes of the orders that apply to a build that began at `at`.
    pub fn orders_for(&self, build: &str, at: Time) -> Vec<usize> {
        let applies =
            |order: &QuarantineOrder| order.at <= Some(at) || order.build.as_deref() == Some(build);
        self.orders.iter().positions(applies).collect()
    }
}

/// Where merged clusters went. Waivers and history name clusters by ids that may since have been merged away.
#[derive(Default, Serialize, Deserialize)]
pub struct Merges {
    /// With the turn of each merge.
    heirs: BTreeMap<Digest, (Digest, u64)>,
    pub count: u64,
}

impl Merges {
    pub fn key(project: &str) -> Key {
        Key::new("merges").name(project)
    }

    pub fn load(project: &str, store: &Store) -> Result<Self> {
        Ok(store.get(&Self::key(project))?.unwrap_or_default())
    }

    pub fn add(&mut self, gone: Digest, kept: Digest) {
        // A cluster that was emptied can take failures again.
        self.heirs.remove(&kept);
        self.count += 1;
        self.heirs.insert(gone, (kept, self.count));
        if self.heirs.len() > MOST_MERGES {
            self.heirs.retain(|_, (_, turn)| self.count - *turn < MOST_MERGES as u64 / 2);
        }
    }

    pub fn current(&self, cluster: Digest) -> Digest {
        let heirs = std::iter::successors(Some(cluster), |gone| Some(self.heirs.get(gone)?.0));
        heirs.take(MOST_MERGES).last().unwrap_or(cluster)
    }
}
