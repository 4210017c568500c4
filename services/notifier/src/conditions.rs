//! The conditions that hold, and those that ended within a receiver's time to live.

use std::collections::BTreeMap;

use greenflag_events::{Alert, Digest, Time};
use greenflag_machine::{Condition, Context, Key, Result, Store, timers};
use serde::{Deserialize, Serialize};

use crate::mailbox::get_settled_time;

/// One period during which a condition held.
#[derive(Serialize, Deserialize)]
pub struct Episode {
    pub condition: Condition,
    /// The revision of its last change. `None` until its alert has settled.
    pub revision: Option<u64>,
}

pub struct Conditions {
    /// By the `event_id` of the alert that began each.
    episodes: BTreeMap<Digest, Episode>,
    /// The key in `episodes`, by [`Alert::get_condition_id`].
    firing: BTreeMap<Digest, Digest>,
    revision: u64,
}

const EPISODE_TABLE: &str = "episode";
const REVISION_TABLE: &str = "revision";

fn make_key(event_id: Digest) -> Key {
    Key::new(EPISODE_TABLE).number(event_id.0)
}

impl Conditions {
    pub fn load(store: &Store) -> Result<Self> {
        let revision = store.get(&Key::new(REVISION_TABLE))?.unwrap_or(0);
        let mut conditions = Self { episodes: BTreeMap::new(), firing: BTreeMap::new(), revision };
        for episode in store.all::<Episode>(&Key::new(EPISODE_TABLE))? {
            conditions.insert(episode);
        }
        Ok(conditions)
    }

    fn insert(&mut self, episode: Episode) {
        let Condition { alert, resolved_at } = &episode.condition;
        if let (Some(condition_id), None) = (alert.get_condition_id(), resolved_at) {
            self.firing.insert(condition_id, alert.event_id);
        }
        self.episodes.insert(alert.event_id, episode);
    }

    pub fn list_episodes(&self) -> impl Iterator<Item = &Episode> {
        self.episodes.values()
    }

    /// The alert that is firing for the condition of `alert`.
    pub fn get_firing_alert(&self, alert: &Alert) -> Option<&Alert> {
        let event_id = self.firing.get(&alert.get_condition_id()?)?;
        Some(&self.episodes.get(event_id)?.condition.alert)
    }

    /// Whether `alert` says the opposite of its condition's present status.
    pub fn contradicts(&self, alert: &Alert) -> bool {
        alert.status.is_some() && alert.is_resolution() == self.get_firing_alert(alert).is_some()
    }

    /// Ends the condition's episode, and begins another if `alert` is firing.
    pub fn apply_alert(&mut self, alert: &Alert, cx: &mut Context) {
        let Some(condition_id) = alert.get_condition_id() else { return };
        if let Some(event_id) = self.firing.remove(&condition_id) {
            self.resolve_episode(event_id, cx);
        }
        if !alert.is_resolution() {
            let condition = Condition { alert: alert.clone(), resolved_at: None };
            let episode = Episode { condition, revision: None };
            cx.store.put(make_key(alert.event_id), &episode);
            self.insert(episode);
        }
    }

    fn resolve_episode(&mut self, event_id: Digest, cx: &mut Context) {
        let Some(episode) = self.episodes.get_mut(&event_id) else { return };
        if episode.revision.is_none() {
            // No receiver has been sent it.
            self.episodes.remove(&event_id);
            cx.store.delete(make_key(event_id));
            return;
        }
        episode.condition.resolved_at = Some(cx.now);
        save_revision(episode, &mut self.revision, &mut cx.store);
    }

    pub fn rewind_clock(&mut self, cx: &mut Context) {
        for (&event_id, episode) in &mut self.episodes {
            let Condition { alert, resolved_at } = &mut episode.condition;
            alert.at = alert.at.min(cx.now);
            *resolved_at = resolved_at.map(|resolved_at| resolved_at.min(cx.now));
            cx.store.put(make_key(event_id), episode);
        }
    }

    /// Releases the episodes that have settled, and deletes those that receivers have expired by themselves.
    pub fn advance_time(&mut self, cx: &mut Context) {
        for episode in self.episodes.values_mut().filter(|episode| episode.revision.is_none()) {
            let settled_at = get_settled_time(&episode.condition.alert);
            if settled_at <= cx.now {
                save_revision(episode, &mut self.revision, &mut cx.store);
            } else {
                timers::set(&mut cx.store, settled_at, "", "");
            }
        }
        let now = cx.now;
        let is_expired = |resolved_at: Time| now.since(resolved_at) > Condition::TIME_TO_LIVE;
        let expired = self
            .episodes
            .extract_if(.., |_, episode| episode.condition.resolved_at.is_some_and(is_expired));
        expired.for_each(|(event_id, _)| cx.store.delete(make_key(event_id)));
    }
}

fn save_revision(episode: &mut Episode, revision: &mut u64, store: &mut Store) {
    *revision += 1;
    episode.revision = Some(*revision);
    store.put(Key::new(REVISION_TABLE), revision);
    store.put(make_key(episode.condition.alert.event_id), episode);
}
