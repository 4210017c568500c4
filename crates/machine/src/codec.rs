//! MessagePack for state and inboxes. Fields are stored by name, so adding one needs no migration.

use serde::{Deserialize, Serialize};

use crate::Result;

const INFALLIBLE: &str = "writing to memory cannot fail";

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect(INFALLIBLE)
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    Ok(rmp_serde::from_slice(bytes)?)
}

/// A list that is encoded as it grows, so its items may borrow from records that are soon gone.
/// It decodes as a `Vec`.
#[derive(Default)]
pub struct List {
    count: u32,
    items: Vec<u8>,
}

impl List {
    pub fn push(&mut self, item: &impl Serialize) {
        self.count += 1;
        rmp_serde::encode::write_named(&mut self.items, item).expect(INFALLIBLE);
    }

    /// Stores fields by position, for items that come by the million. Their type may gain fields
    /// only at its end, and must skip none.
    pub fn push_compact(&mut self, item: &impl Serialize) {
        self.count += 1;
        rmp_serde::encode::write(&mut self.items, item).expect(INFALLIBLE);
    }

    pub fn bytes(&self) -> usize {
        self.items.len()
    }

    /// Empties the list and returns its encoding, after `header`.
    pub fn take(&mut self, header: &[u8]) -> Vec<u8> {
        const ARRAY_32: [u8; 1] = [0xdd];
        let encoded = [header, &ARRAY_32, &self.count.to_be_bytes(), &self.items].concat();
        self.count = 0;
        self.items.clear();
        encoded
    }
}
