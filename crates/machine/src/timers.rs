//! Deadlines, stored with the state and sorted by time.

use greenflag_events::Time;
use serde::{Deserialize, Serialize};

use crate::{Key, Result, Store, codec};

/// Names what to look at when the time comes. The service chooses the meaning of the fields.
#[derive(Debug, Serialize, Deserialize)]
pub struct Timer {
    pub at: Time,
    pub scope: String,
    pub name: String,
    #[serde(default)]
    set_at: Option<Time>,
}

fn make_time_key(at: Time) -> Key {
    Key::new("timer").number(at.unix_ms().try_into().unwrap_or(0))
}

fn key(at: Time, scope: &str, name: &str) -> Key {
    make_time_key(at).name(scope).name(name)
}

/// Setting the same timer twice sets it once.
pub fn set(store: &mut Store, at: Time, scope: &str, name: &str) {
    let timer = Timer { at, scope: scope.to_owned(), name: name.to_owned(), set_at: store.now };
    store.put(key(at, scope, name), &timer);
}

pub fn cancel(store: &mut Store, at: Time, scope: &str, name: &str) {
    store.delete(key(at, scope, name));
}

/// The first `limit` timers from `start` on, soonest first.
pub fn list_from(store: &Store, start: Time, limit: usize) -> Result<Vec<Timer>> {
    let chunks = store.scan_from(&Key::new("timer"), &make_time_key(start), limit)?;
    chunks.map(|(_, timer)| codec::decode(&timer)).collect()
}

/// Sets each timer that was set after `now` again, with the same duration.
pub fn rewind(store: &mut Store, now: Time) -> Result<()> {
    for Timer { at, scope, name, set_at } in list_from(store, now, usize::MAX)? {
        if let Some(set_at) = set_at.filter(|&set_at| set_at > now) {
            cancel(store, at, &scope, &name);
            set(store, now + at.since(set_at), &scope, &name);
        }
    }
    Ok(())
}
