//! A task's state, as the numbered pieces that its changelog holds. Journals are nearly all of its bytes and
//! are seldom read, so theirs lie in unnamed temporary files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use greenflag_machine::{Chunks, Journal, StateError};
use itertools::Itertools;

/// A file is freed with its last piece, and journals expire in about the order they were written.
const FILE_BYTES: u64 = 32 << 20;

enum Piece {
    Held(Box<[u8]>),
    Filed { file: Rc<File>, start: u64, bytes: usize },
}

#[derive(Default)]
pub struct State {
    pieces: BTreeMap<(Vec<u8>, u32), Piece>,
    /// The file being filled, and its length.
    filling: Option<(Rc<File>, u64)>,
}

fn unavailable(error: io::Error) -> StateError {
    let folder = std::env::temp_dir();
    StateError::Unavailable(format!("a temporary file in {}: {error}", folder.display()).into())
}

fn join<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Result<Vec<u8>, StateError> {
    let mut chunk = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Held(bytes) => chunk.extend_from_slice(bytes),
            Piece::Filed { file, start, bytes } => {
                let end = chunk.len();
                chunk.resize(end + bytes, 0);
                file.read_exact_at(&mut chunk[end..], *start).map_err(unavailable)?;
            }
        }
    }
    Ok(chunk)
}

impl State {
    pub fn bytes(&self) -> usize {
        let size = |piece: &Piece| match piece {
            Piece::Held(bytes) => bytes.len(),
            Piece::Filed { bytes, .. } => *bytes,
        };
        self.pieces.iter().map(|((key, _), piece)| key.len() + size(piece)).sum()
    }

    fn pieces_of(&self, key: &[u8]) -> impl Iterator<Item = &Piece> {
        self.pieces.range((key.to_vec(), 0)..=(key.to_vec(), u32::MAX)).map(|(_, piece)| piece)
    }

    pub fn list_keys(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.pieces.keys().map(|(key, _)| key)
    }

    pub fn count_pieces(&self, key: &[u8]) -> usize {
        self.pieces_of(key).count()
    }

    /// `None` deletes.
    pub fn set(&mut self, key: &[u8], number: u32, bytes: Option<&[u8]>) -> Result<(), StateError> {
        let piece = match bytes {
            Some(bytes) if Journal::holds(key) => self.file(bytes).map_err(unavailable)?,
            Some(bytes) => Piece::Held(bytes.into()),
            None => {
                self.pieces.remove(&(key.to_vec(), number));
                return Ok(());
            }
        };
        self.pieces.insert((key.to_vec(), number), piece);
        Ok(())
    }

    fn file(&mut self, bytes: &[u8]) -> io::Result<Piece> {
        let (file, start) = match self.filling.take().filter(|(_, length)| *length < FILE_BYTES) {
            Some(filling) => filling,
            None => (Rc::new(tempfile::tempfile()?), 0),
        };
        file.write_all_at(bytes, start)?;
        self.filling = Some((file.clone(), start + bytes.len() as u64));
        Ok(Piece::Filed { file, start, bytes: bytes.len() })
    }
}

impl Chunks for State {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StateError> {
        let mut pieces = self.pieces_of(key).peekable();
        pieces.peek().is_some().then(|| join(pieces)).transpose()
    }

    fn scan(
        &self,
        prefix: &[u8],
        start: &[u8],
        limit: usize,
    ) -> Result<BTreeMap<Vec<u8>, Vec<u8>>, StateError> {
        let from_prefix = self.pieces.range((start.to_vec(), 0)..);
        let chunks = from_prefix
            .take_while(|((key, _), _)| key.starts_with(prefix))
            .chunk_by(|((key, _), _)| key);
        chunks
            .into_iter()
            .take(limit)
            .map(|(key, pieces)| Ok((key.clone(), join(pieces.map(|(_, piece)| piece))?)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use greenflag_machine::Key;

    use super::*;

    #[test]
    fn pieces_join_in_order_whether_held_or_filed() {
        for table in [Key::new("status"), Journal::key("facts")] {
            let [first, second] =
                [1, 2].map(|number| table.clone().number(number).as_bytes().to_vec());
            let mut state = State::default();
            for (key, number, bytes) in
                [(&second, 0, "z"), (&first, 1, "cd"), (&first, 0, "ab"), (&first, 2, "e")]
            {
                state.set(key, number, Some(bytes.as_bytes())).unwrap();
            }
            state.set(&first, 2, None).unwrap();
            assert_eq!(state.filling.is_some(), table == Journal::key("facts"));
            assert_eq!(state.get(&second).unwrap(), Some(b"z".to_vec()));
            assert_eq!(state.get(table.as_bytes()).unwrap(), None);
            assert_eq!(
                state.scan(table.as_bytes(), table.as_bytes(), 1).unwrap(),
                [(first, b"abcd".to_vec())].into()
            );
        }
    }
}
