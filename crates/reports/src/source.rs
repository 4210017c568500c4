//! A report's bytes as UTF-8 text, with its digest, the current line, and the limits on its size.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};
use std::rc::Rc;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use greenflag_events::Digest;
use greenflag_triage::Excerpt;
use regex::bytes::Regex;
use xxhash_rust::xxh3::Xxh3;

use crate::Cause;

const MOST_BYTES: u64 = 4 << 30;
/// A line, an XML text or tag, or a JSON case: what a reader must hold at once.
const MOST_ITEM_BYTES: u64 = 256 << 20;
const BUFFER_BYTES: usize = 64 * 1024;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

static DECLARED_ENCODING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)^\s*<\?xml[^>]*\sencoding\s*=\s*["']([^"']*)"#).expect("a fixed pattern")
});

type Peeked<R> = Chain<Cursor<Vec<u8>>, R>;

/// Reads the start of `input` and puts it back.
fn peek<R: Read>(mut input: R, bytes: usize) -> io::Result<Peeked<R>> {
    let mut start = Vec::new();
    input.by_ref().take(bytes as u64).read_to_end(&mut start)?;
    Ok(Cursor::new(start).chain(input))
}

fn start_of<R>(peeked: &Peeked<R>) -> &[u8] {
    peeked.get_ref().0.get_ref()
}

fn gunzip<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let input = peek(input, GZIP_MAGIC.len())?;
    Ok(if start_of(&input) == GZIP_MAGIC {
        Box::new(MultiGzDecoder::new(input))
    } else {
        Box::new(input)
    })
}

/// A BOM overrides `encoding`.
fn decode(input: impl Read, encoding: Option<&'static Encoding>) -> impl Read {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(encoding).bom_override(true).strip_bom(true);
    builder.build_with_buffer(input, vec![0; BUFFER_BYTES]).expect("the buffer holds a character")
}

/// A text file that is not a report: unzipped, decoded as its BOM says, and otherwise untouched.
pub fn decode_text<'a>(input: impl Read + 'a) -> io::Result<impl BufRead + 'a> {
    Ok(BufReader::with_capacity(BUFFER_BYTES, decode(gunzip(input)?, None)))
}

/// Lets a reader say that it has let go of what it read so far, while its parser holds the source.
#[derive(Clone, Default)]
pub struct ItemMarker(Rc<Cell<bool>>);

impl ItemMarker {
    pub fn next_item(&self) {
        self.0.set(true);
    }
}

/// A log of any size and in any state, as text that is cut down to what matters.
pub fn read_excerpt(log: impl Read) -> io::Result<String> {
    let (mut log, mut excerpt) = (BufReader::with_capacity(BUFFER_BYTES, log), Excerpt::default());
    let (mut decoder, mut text) = (UTF_8.new_decoder(), String::with_capacity(BUFFER_BYTES));
    while let bytes @ [_, ..] = log.fill_buf()? {
        let (_, read, _) = decoder.decode_to_string(bytes, &mut text, false);
        log.consume(read);
        excerpt.push(&text);
        text.clear();
    }
    Ok(excerpt.finish())
}

struct Meter<'a> {
    text: Peeked<Box<dyn Read + 'a>>,
    hasher: Xxh3,
    bytes: u64,
    marker: ItemMarker,
    item_start: u64,
    line_ends: u64,
}

impl Read for Meter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.marker.0.take() {
            self.item_start = self.bytes;
        }
        if self.bytes > MOST_BYTES {
            return Err(io::Error::other(Cause::Limit(format!(
                "{} GiB in a report",
                MOST_BYTES >> 30
            ))));
        } else if self.bytes - self.item_start > MOST_ITEM_BYTES {
            return Err(io::Error::other(Cause::Limit(format!(
                "{} MiB in one line or element",
                MOST_ITEM_BYTES >> 20
            ))));
        }
        let length = self.text.read(buffer)?;
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', &buffer[..length]).chain([length]) {
            self.hasher.update(&buffer[std::mem::replace(&mut start, end + 1)..end]);
        }
        self.bytes += length as u64;
        self.line_ends += line_ends(&buffer[..length]);
        Ok(length)
    }
}

fn line_ends(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

pub struct Source<'a>(BufReader<Meter<'a>>);

impl<'a> Source<'a> {
    /// Bytes that are invalid in the encoding, as serial lines give, are replaced.
    pub fn open(input: impl Read + 'a) -> Result<Self, Cause> {
        let bytes = peek(gunzip(input)?, 256)?;
        let encoding = match DECLARED_ENCODING.captures(start_of(&bytes)) {
            // A declaration that reads as ASCII is not in UTF-16, whatever it says.
            Some(declared) => Encoding::for_label_no_replacement(&declared[1])
                .map(Encoding::output_encoding)
                .ok_or_else(|| {
                    Cause::Malformed(format!(
                        "unknown encoding {:?}",
                        String::from_utf8_lossy(&declared[1])
                    ))
                })?,
            None => UTF_8,
        };
        let text: Box<dyn Read> = Box::new(decode(bytes, Some(encoding)));
        let meter = Meter {
            text: peek(text, BUFFER_BYTES)?,
            hasher: Xxh3::new(),
            bytes: 0,
            marker: ItemMarker::default(),
            item_start: 0,
            line_ends: 0,
        };
        Ok(Self(BufReader::with_capacity(BUFFER_BYTES, meter)))
    }

    /// The first 64 KiB, however much has been read since.
    pub fn start(&self) -> &str {
        start_of(&self.0.get_ref().text).utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub fn item_marker(&self) -> ItemMarker {
        self.0.get_ref().marker.clone()
    }

    /// Hands `each` every line that is not empty, whichever way lines end.
    pub fn for_each_line(
        &mut self,
        mut each: impl FnMut(&str) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let (mut text, marker, mut number) = (String::new(), self.item_marker(), 0);
        while self.read_line(&mut text)? > 0 {
            number += 1;
            let mut lines = text.split(['\n', '\r']).filter(|line| !line.is_empty());
            lines
                .try_for_each(&mut each)
                .map_err(|cause| Cause::AtLine(number, Box::new(cause)))?;
            text.clear();
            marker.next_item();
        }
        Ok(())
    }

    pub fn line(&self) -> u64 {
        1 + self.0.get_ref().line_ends - line_ends(self.0.buffer())
    }

    pub fn digest(&mut self) -> io::Result<Digest> {
        io::copy(self, &mut io::sink())?;
        Ok(Digest(self.0.get_ref().hasher.digest()))
    }
}

impl Read for Source<'_> {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl BufRead for Source<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        self.0.consume(amount);
    }
}
