//! A task's state: keyed chunks read on demand, under the writes of the batch in progress.

use std::collections::BTreeMap;

use greenflag_events::Time;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Key, Result, codec};

/// What a batch changed. `None` deletes.
pub type Writes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Committed state, which each backend provides.
pub trait Chunks {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// The first `limit` chunks whose keys start with `prefix` and are not below `start`.
    fn scan(&self, prefix: &[u8], start: &[u8], limit: usize)
    -> Result<BTreeMap<Vec<u8>, Vec<u8>>>;
}

/// Committed state held in memory.
#[derive(Default)]
pub struct ChunkMap(pub BTreeMap<Vec<u8>, Vec<u8>>);

impl ChunkMap {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub fn apply(&mut self, writes: Writes) {
        for (key, value) in writes {
            match value {
                Some(value) => self.0.insert(key, value),
                None => self.0.remove(&key),
            };
        }
    }
}

fn under<'a, V>(
    map: &'a BTreeMap<Vec<u8>, V>,
    prefix: &'a [u8],
    start: &[u8],
) -> impl Iterator<Item = (&'a Vec<u8>, &'a V)> + use<'a, V> {
    map.range(start.to_vec()..).take_while(move |(key, _)| key.starts_with(prefix))
}

impl Chunks for ChunkMap {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.get(key).cloned())
    }

    fn scan(
        &self,
        prefix: &[u8],
        start: &[u8],
        limit: usize,
    ) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        Ok(under(&self.0, prefix, start)
            .take(limit)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect())
    }
}

pub struct Store<'a> {
    committed: &'a dyn Chunks,
    writes: Writes,
    /// The time of the batch, which each timer records.
    pub(crate) now: Option<Time>,
    /// By day.
    pub(crate) expiring: BTreeMap<u64, Vec<serde_bytes::ByteBuf>>,
}

impl<'a> Store<'a> {
    pub fn new(committed: &'a dyn Chunks) -> Self {
        Self { committed, writes: Writes::new(), now: None, expiring: BTreeMap::new() }
    }

    pub fn for_batch(committed: &'a dyn Chunks, now: Time) -> Self {
        Self { now: Some(now), ..Self::new(committed) }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        match self.writes.get(&key.0) {
            Some(written) => written.as_deref().map(codec::decode).transpose(),
            None => self.committed.get(&key.0)?.as_deref().map(codec::decode).transpose(),
        }
    }

    pub fn put(&mut self, key: Key, value: &impl Serialize) {
        self.put_encoded(key, codec::encode(value));
    }

    pub fn put_encoded(&mut self, key: Key, value: Vec<u8>) {
        self.writes.insert(key.0, Some(value));
    }

    pub fn delete(&mut self, key: Key) {
        self.writes.insert(key.0, None);
    }

    /// The first `limit` chunks under `prefix`, still encoded, in the order of their keys.
    pub(crate) fn scan(
        &self,
        prefix: &Key,
        limit: usize,
    ) -> Result<impl Iterator<Item = (Key, Vec<u8>)> + use<>> {
        self.scan_from(prefix, prefix, limit)
    }

    /// As `scan`, without the keys below `start`.
    pub(crate) fn scan_from(
        &self,
        prefix: &Key,
        start: &Key,
        limit: usize,
    ) -> Result<impl Iterator<Item = (Key, Vec<u8>)> + use<>> {
        let written: Writes = under(&self.writes, &prefix.0, &start.0)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let mut chunks = ChunkMap(self.committed.scan(
            &prefix.0,
            &start.0,
            limit.saturating_add(written.len()),
        )?);
        chunks.apply(written);
        Ok(chunks.0.into_iter().take(limit).map(|(key, value)| (Key(key), value)))
    }

    /// Every value under `prefix`, in the order of their keys.
    pub fn all<T: DeserializeOwned>(&self, prefix: &Key) -> Result<Vec<T>> {
        self.scan(prefix, usize::MAX)?.map(|(_, value)| codec::decode(&value)).collect()
    }

    /// The name that follows `prefix` in each key under it, once each.
    pub fn list_names(&self, prefix: &Key) -> Result<Vec<String>> {
        let keys = self.scan(prefix, usize::MAX)?;
        let mut names: Vec<String> = keys.map(|(key, _)| key.get_name_after(prefix)).collect();
        names.dedup();
        Ok(names)
    }

    pub fn delete_all(&mut self, prefix: &Key) -> Result<()> {
        self.scan(prefix, usize::MAX)?.for_each(|(key, _)| self.delete(key));
        Ok(())
    }

    pub fn into_writes(self) -> Writes {
        self.writes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_sees_the_batch_and_stays_inside_its_prefix() {
        let key = |name, number| Key::new("t").name(name).number(number);
        let mut committed = ChunkMap::default();
        let mut store = Store::new(&committed);
        for (name, number) in [("a", 1), ("a", 2), ("a", 300), ("ab", 0)] {
            store.put(key(name, number), &number);
        }
        committed.apply(store.into_writes());

        let mut store = Store::new(&committed);
        store.delete(key("a", 1));
        store.put(key("a", 7), &7);
        let prefix = Key::new("t").name("a");
        assert_eq!(store.all::<u64>(&prefix).unwrap(), [2, 7, 300]);
        assert_eq!(
            store.scan(&prefix, 1).unwrap().map(|(key, _)| key).collect::<Vec<_>>(),
            [key("a", 2)]
        );
    }
}
