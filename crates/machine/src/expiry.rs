//! Chunks that are written once and only need to go some day. A batch lists them together, which costs far
//! less than a timer each.

use greenflag_events::Time;
use serde_bytes::ByteBuf;

use crate::{Key, Result, Store, codec};

const LISTS_A_BATCH: usize = 256;

impl Store<'_> {
    /// Whatever is under `key` is deleted in the first batch after so many more days have ended.
    pub fn expire(&mut self, key: Key, now: Time, days: u16) {
        self.expiring
            .entry(now.unix_day() as u64 + u64::from(days))
            .or_default()
            .push(ByteBuf::from(key.0));
    }

    /// `batch` is a number that no other batch of the task has.
    pub fn list_expiring(&mut self, batch: u64) {
        for (day, keys) in std::mem::take(&mut self.expiring) {
            self.put(Key::new("expiry").number(day).number(batch), &keys);
        }
    }

    pub fn delete_expired(&mut self, now: Time) -> Result<()> {
        let today = Key::new("expiry").number(now.unix_day() as u64);
        if self.scan(&Key::new("expiry"), 1)?.any(|(list, _)| list < today) {
            for (list, keys) in
                self.scan(&Key::new("expiry"), LISTS_A_BATCH)?.take_while(|(list, _)| *list < today)
            {
                codec::decode::<Vec<ByteBuf>>(&keys)?
                    .into_iter()
                    .map(|key| Key(key.into_vec()))
                    .chain([list])
                    .for_each(|key| self.delete(key));
            }
        }
        Ok(())
    }
}
