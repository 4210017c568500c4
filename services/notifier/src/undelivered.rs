//! Deliveries that were given up. A dead letter quotes only the start of one, so it is stored whole for a replay.

use greenflag_events::{DeadLetter, Digest, Source, Topic, to_json};
use greenflag_machine::{Context, Delivery, Key, Result, Store};

fn make_key(dead_letter: Digest) -> Key {
    Key::new("undelivered").number(dead_letter.0)
}

pub fn save_delivery(delivery: &Delivery, cause: &str, cx: &mut Context) {
    let reason = format!("{} was not sent delivery {}: {cause}", delivery.receiver, delivery.id);
    let payload = to_json(&delivery.alerts.first());
    let letter = DeadLetter::new(Topic::Alerts.name(), Source::default(), &reason, &payload);
    cx.store.put(make_key(letter.event_id), delivery);
    cx.store.expire(make_key(letter.event_id), cx.now, Topic::DeadLetters.retention().days);
    cx.outbox.publish(&letter);
}

pub fn load_delivery(dead_letter: Digest, store: &Store) -> Result<Option<Delivery>> {
    store.get(&make_key(dead_letter))
}

pub fn delete_delivery(dead_letter: Digest, store: &mut Store) {
    store.delete(make_key(dead_letter));
}
