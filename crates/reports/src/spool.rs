//! A list that is written once and then read in order. It moves to a temporary file as it grows.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

pub const MAX_MEMORY_BYTES: usize = 8 << 20;

pub struct Spool<T> {
    writer: BufWriter<SpooledTempFile>,
    item_count: u64,
    item_type: PhantomData<T>,
}

impl<T> Default for Spool<T> {
    fn default() -> Self {
        let writer = BufWriter::new(SpooledTempFile::new(MAX_MEMORY_BYTES));
        Self { writer, item_count: 0, item_type: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    /// Must not follow `read_items`, which moves the file's position.
    pub fn push(&mut self, item: &T) -> io::Result<()> {
        self.item_count += 1;
        rmp_serde::encode::write(&mut self.writer, item).map_err(io::Error::other)
    }

    pub fn read_items(&mut self) -> io::Result<impl Iterator<Item = io::Result<T>>> {
        self.writer.rewind()?;
        Ok(decode_items(self.writer.get_mut(), self.item_count))
    }

    /// Appends the encoded items to `output`, for [`decode_items`], and returns their count.
    pub fn copy_to(mut self, output: &mut impl Write) -> io::Result<u64> {
        self.writer.rewind()?;
        io::copy(self.writer.get_mut(), output)?;
        Ok(self.item_count)
    }
}

pub fn decode_items<T: DeserializeOwned>(
    input: impl Read,
    item_count: u64,
) -> impl Iterator<Item = io::Result<T>> {
    let mut decoder = rmp_serde::Deserializer::new(BufReader::new(input));
    (0..item_count).map(move |_| T::deserialize(&mut decoder).map_err(io::Error::other))
}
