//! Cuts a log of any size down to the parts that matter, in bounded memory: its start, its end, and
//! the lines around its last signs of failure.

use std::borrow::Cow;
use std::ops::Range;

use greenflag_events::text;

use crate::patterns::patterns;

const FIRST_LINES: usize = 10;
const LAST_LINES: usize = 60;
/// How many of the last crashes are kept, and the lines before and after each.
const CRASHES: (usize, usize, usize) = (5, 8, 40);
/// The same for lesser errors.
const ERRORS: (usize, usize, usize) = (20, 1, 3);
/// Of a longer line, only a piece of this size at each end is kept.
const PIECE_BYTES: usize = 400;
/// A log up to this size stays whole. Escaped as JSON, it still fits in one record.
const WHOLE_BYTES: usize = 128 * 1024;
const BUFFER_BYTES: usize = 1 << 20;
const CUT_MARKER: &str = "[greenflag cut lines here]\n";

/// A log that arrives piece by piece.
#[derive(Clone, Default)]
pub struct Excerpt(String);

impl Excerpt {
    pub fn of(log: &str) -> String {
        let mut excerpt = Self::default();
        excerpt.push(log);
        excerpt.finish()
    }

    pub fn push(&mut self, mut more: &str) {
        while !more.is_empty() {
            let piece = text::head(more, BUFFER_BYTES);
            self.0.push_str(piece);
            more = &more[piece.len()..];
            if self.0.len() > BUFFER_BYTES {
                self.0 = telling_parts(&self.0, 0).into_owned();
            }
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.end_line();
        self.push(line);
    }

    pub fn end_line(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with('\n') {
            self.0.push('\n');
        }
    }

    pub fn finish(self) -> String {
        if self.0.len() <= WHOLE_BYTES {
            self.0
        } else {
            text::tail(&telling_parts(&self.0, 0), WHOLE_BYTES).to_owned()
        }
    }
}

/// The span from `before` lines before the one at `at` to `after` lines after it.
fn lines_around(log: &[u8], at: usize, before: usize, after: usize) -> Range<usize> {
    let start = memchr::memrchr_iter(b'\n', &log[..at]).nth(before).map_or(0, |end| end + 1);
    start..memchr::memchr_iter(b'\n', &log[at..]).nth(after).map_or(log.len(), |end| at + end + 1)
}

/// A log of up to `whole_lines` short lines is returned as it is. The result's last line is unended
/// if the log's was, so that more can be appended.
pub(crate) fn telling_parts(log: &str, whole_lines: usize) -> Cow<'_, str> {
    let bytes = log.as_bytes();
    if log.len() <= whole_lines * PIECE_BYTES
        && memchr::memchr_iter(b'\n', bytes).nth(whole_lines).is_none()
    {
        return if log.len() > 2 * PIECE_BYTES
            && log.lines().any(|line| line.len() > 2 * PIECE_BYTES)
        {
            Cow::Owned(join(log, vec![lines_around(bytes, 0, 0, whole_lines)]))
        } else {
            Cow::Borrowed(log)
        };
    }
    let mut hinted = Vec::new();
    while let Some(hint) =
        patterns().hint.find_at(log, hinted.last().map_or(0, |line: &Range<usize>| line.end))
    {
        hinted.push(lines_around(bytes, hint.start(), 0, 0));
    }
    let crashes = hinted
        .iter()
        .rev()
        .filter(|line| patterns().fatal.is_match(log[(*line).clone()].trim_end()));
    let mut spans = vec![
        lines_around(bytes, 0, 0, FIRST_LINES - 1),
        lines_around(bytes, log.len(), LAST_LINES, 0),
    ];
    for crash in crashes.take(CRASHES.0) {
        // A long message may stand between an exception and its trace.
        let trace = memchr::memmem::find(&bytes[crash.end..], b"\tat ")
            .map(|at| lines_around(bytes, crash.end + at, 0, CRASHES.2));
        spans.extend(trace.into_iter().chain([lines_around(
            bytes,
            crash.start,
            CRASHES.1,
            CRASHES.2,
        )]));
    }
    spans.extend(
        hinted
            .iter()
            .rev()
            .take(ERRORS.0)
            .map(|line| lines_around(bytes, line.start, ERRORS.1, ERRORS.2)),
    );
    Cow::Owned(join(log, spans))
}

fn join(log: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_by_key(|span| span.start);
    let (mut kept, mut end) = (String::new(), 0);
    for span in spans {
        if span.start > end && !kept.ends_with(CUT_MARKER) {
            kept.push_str(CUT_MARKER);
        }
        for line in log[span.start.max(end)..span.end.max(end)].split_inclusive('\n') {
            if line.len() <= 2 * PIECE_BYTES {
                kept.push_str(line)
            } else {
                shorten(line, &mut kept)
            }
        }
        end = end.max(span.end);
    }
    kept
}

/// Keeps a long line's start and end, and its last sign of failure on a line of its own.
fn shorten(line: &str, kept: &mut String) {
    let head = text::head(line, PIECE_BYTES);
    let rest = &line[head.len()..];
    kept.extend([head, "\n", CUT_MARKER]);
    let mut tail = text::tail(rest, PIECE_BYTES);
    if let Some(last) = patterns().hint.find_iter(rest).last() {
        let nearby = rest.ceil_char_boundary(last.start().saturating_sub(PIECE_BYTES / 4));
        let first =
            patterns().hint.find_at(rest, nearby).map_or(last.start(), |first| first.start());
        let word = rest[nearby..first]
            .rfind(|c: char| !c.is_ascii_alphabetic())
            .map_or(first, |gap| rest.ceil_char_boundary(nearby + gap + 1));
        if rest.len() - word <= 2 * PIECE_BYTES {
            tail = &rest[word..];
        } else {
            kept.extend([text::head(&rest[word..], PIECE_BYTES), "\n", CUT_MARKER]);
        }
    }
    kept.push_str(tail);
}

pub(crate) fn is_cut_marker(line: &str) -> bool {
    line == CUT_MARKER.trim_end()
}
