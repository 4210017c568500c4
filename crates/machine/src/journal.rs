//! State that only grows. Each batch appends one chunk, so its cost follows the batch, not the state.

use crate::codec::List;
use crate::{Key, Result, Store};

const TABLE: &str = "journal";

pub struct Journal {
    key: Key,
    chunks: u64,
    /// The entries of the batch in progress.
    pub unsaved: List,
}

impl Journal {
    /// What the key of each journal starts with.
    pub fn key(table: &str) -> Key {
        Key::new(TABLE).name(table)
    }

    pub fn holds(key: &[u8]) -> bool {
        key.starts_with(Key::new(TABLE).as_bytes())
    }

    /// Calls `replay` on each stored chunk, oldest first. A chunk decodes as a `Vec` of entries.
    pub fn open(
        store: &Store,
        key: Key,
        mut replay: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Self> {
        let mut chunks = 0;
        while let Some((_, chunk)) = store.scan(&key.clone().number(chunks), 1)?.next() {
            replay(&chunk)?;
            chunks += 1;
        }
        Ok(Self { key, chunks, unsaved: List::default() })
    }

    pub fn save(&mut self, store: &mut Store) {
        if self.unsaved.bytes() > 0 {
            store.put_encoded(
                self.key.clone().number(self.chunks),
                std::mem::take(&mut self.unsaved).take(&[]),
            );
            self.chunks += 1;
        }
    }
}
