//! Reads JSON Lines in bounded memory, whichever way lines end.

use std::io::{self, BufRead, Read};

use anyhow::Result;
use greenflag_events::limits::RECORD_BYTES;
use greenflag_events::to_json;
use serde_json::{Map, Value};
use struson::reader::{JsonReader, JsonStreamReader, ValueType};

/// The rest of the current line.
struct RestOfLine<'a, R>(&'a mut R);

fn line_end(buffer: &[u8]) -> Option<usize> {
    memchr::memchr2(b'\n', b'\r', buffer)
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let buffer = self.0.fill_buf()?;
        let buffer = &buffer[..buffer.len().min(into.len())];
        let length = line_end(buffer).unwrap_or(buffer.len());
        into[..length].copy_from_slice(&buffer[..length]);
        self.0.consume(length);
        Ok(length)
    }
}

/// Reads the next line that is not blank, and returns whether there was one. A log that is too large
/// for a record is cut down to what matters. Of any other such line, enough is kept to be refused.
pub fn read_line(
    input: &mut impl BufRead,
    holds_logs: bool,
    line: &mut Vec<u8>,
) -> io::Result<bool> {
    line.clear();
    while line.len() <= RECORD_BYTES {
        let buffer = input.fill_buf()?;
        let (end, is_last) = (line_end(buffer), buffer.is_empty());
        let piece = &buffer[..end.unwrap_or(buffer.len())];
        let length = piece.len();
        line.extend_from_slice(if line.is_empty() { piece.trim_ascii_start() } else { piece });
        input.consume(length + usize::from(end.is_some() && line.is_empty()));
        if (is_last || end.is_some() && !line.is_empty()) && line.len() <= RECORD_BYTES {
            return Ok(!line.is_empty());
        }
    }
    match holds_logs.then(|| cut_log(line.chain(RestOfLine(input)))) {
        Some(Ok(log)) => *line = to_json(&log),
        _ => drop(line.splice(RECORD_BYTES.., *b"...")),
    }
    io::copy(&mut RestOfLine(input), &mut io::sink())?;
    Ok(true)
}

fn cut_log(line: impl Read) -> Result<Map<String, Value>> {
    let (mut json, mut log) = (JsonStreamReader::new(line), Map::new());
    json.begin_object()?;
    while json.has_next()? {
        let name = json.next_name_owned()?;
        if json.peek()? == ValueType::String {
            log.insert(name, greenflag_reports::read_excerpt(json.next_string_reader()?)?.into());
        } else {
            json.skip_value()?;
        }
    }
    json.end_object()?;
    json.consume_trailing_whitespace()?;
    Ok(log)
}
