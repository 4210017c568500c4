//! What one line of a log is, and what remains of it once masked.

use std::borrow::Cow;

use greenflag_events::Digest;
use serde::{Deserialize, Serialize};

use crate::mask::{Style, mask};
use crate::patterns::patterns;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "u8", from = "u8")]
pub enum Kind {
    /// Routine, harmless or a mere verdict. It only keeps its neighbours apart.
    Filler,
    /// Lines were left out here.
    Cut,
    Plain,
    /// A frame of a framework or a runtime.
    ForeignFrame,
    Frame,
    /// Python lists its frames outermost first.
    FrameOfPython,
    Error,
    Fatal,
    Assertion,
}

impl From<Kind> for u8 {
    fn from(kind: Kind) -> u8 {
        kind as u8
    }
}

impl From<u8> for Kind {
    fn from(number: u8) -> Kind {
        use Kind::*;
        let kinds =
            [Filler, Cut, Plain, ForeignFrame, Frame, FrameOfPython, Error, Fatal, Assertion];
        kinds.get(usize::from(number)).copied().unwrap_or(Filler)
    }
}

impl Kind {
    pub fn is_frame(self) -> bool {
        matches!(self, Kind::ForeignFrame | Kind::Frame | Kind::FrameOfPython)
    }

    /// It is a sign of failure by itself.
    pub fn is_signal(self) -> bool {
        self > Kind::Plain
    }
}

/// Stored by position.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(Kind, Digest, Digest, u8)", into = "(Kind, Digest, Digest, u8)")]
pub struct Line {
    pub kind: Kind,
    pub masked: Digest,
    /// Masked further, of what is quoted.
    pub skeleton: Digest,
    /// Tells the kernel, the runner and other loggers apart.
    pub speaker: u8,
}

impl From<(Kind, Digest, Digest, u8)> for Line {
    fn from((kind, masked, skeleton, speaker): (Kind, Digest, Digest, u8)) -> Self {
        Self { kind, masked, skeleton, speaker }
    }
}

impl From<Line> for (Kind, Digest, Digest, u8) {
    fn from(line: Line) -> Self {
        (line.kind, line.masked, line.skeleton, line.speaker)
    }
}

/// Splits off the time and the tags that a logger puts first. The first part identifies the speaker.
pub fn split_prefix(line: &str) -> (&str, &str) {
    let mut rest = line;
    loop {
        let length = match rest.as_bytes() {
            [b'[', ..] => rest
                .find(']')
                .filter(|&end| end < 40 && !rest[..end].contains("  FAILED"))
                .map(|end| end + 1),
            [b'<', digit, b'>', ..] if digit.is_ascii_digit() => Some(3),
            [a, b, b':', ..] | [a, b, _, _, b'-' | b'/', ..]
                if a.is_ascii_digit() && b.is_ascii_digit() =>
            {
                rest.find(' ').filter(|&end| {
                    end >= 8
                        && rest[..end]
                            .bytes()
                            .all(|byte| byte.is_ascii_digit() || b":-/.,+TZ".contains(&byte))
                })
            }
            _ => None,
        };
        match length {
            Some(length) => rest = rest[length..].trim_start(),
            None => return line.split_at(line.len() - rest.len()),
        }
    }
}

/// What names a frame: its function, and for some languages its file. `None` for any other line.
pub fn function_of(line: &str) -> Option<Cow<'_, str>> {
    // Java's traces are long, and simple enough to spare them the patterns.
    if let Some((function, _)) = line
        .strip_prefix("at ")
        .and_then(|rest| rest.split_once('('))
        .filter(|(name, _)| !name.contains(' '))
    {
        return function.rsplit('/').next().map(Cow::Borrowed);
    }
    let found = patterns().frame.is_match(line).then(|| patterns().frame.captures(line))??;
    Some(
        found
            .iter()
            .skip(1)
            .flatten()
            .map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join(" ")
            .into(),
    )
}

/// A stand-in for the test's and the bench's name, which masking then removes.
pub const NAME: &str = "0";

/// `line` is trimmed, and has `NAME` for the test's name if `names_test`.
pub fn read(line: &str, names_test: bool, scratch: &mut Vec<u8>) -> Line {
    let (patterns, (prefix, body)) = (patterns(), split_prefix(line));
    let mut digest = |text: &str, style| {
        mask(text, style, scratch);
        (
            Digest::of(&*scratch),
            scratch.split(|&byte| byte == b' ').filter(|word| word.len() > 1).count(),
        )
    };
    let speaker = prefix
        .bytes()
        .filter(|byte| byte.is_ascii_lowercase() || *byte == b'[')
        .fold(u8::from(!prefix.is_empty()), |sum, byte| sum.wrapping_mul(31).wrapping_add(byte));

    let is_fatal = !body.starts_with("at ") && patterns.fatal.is_match(body);
    if !is_fatal && let Some(function) = function_of(body) {
        let kind = if patterns.foreign_frame.is_match(&function)
            || body.starts_with("? ")
            || body.contains("node_modules")
        {
            Kind::ForeignFrame
        } else if function.contains(".py ") {
            Kind::FrameOfPython
        } else {
            Kind::Frame
        };
        let (hash, _) = digest(&function, Style::default());
        return Line { kind, masked: hash, skeleton: hash, speaker };
    }

    let compares = patterns.assertion.is_match(body);
    let style = Style {
        masks_quoted: compares && patterns.quotes_values.is_match(body),
        keeps_operators: compares,
    };
    let (hash, words) = digest(line, style);
    let is_error = is_fatal || patterns.error.is_match(line);
    let kind = if is_fatal {
        if compares { Kind::Assertion } else { Kind::Fatal }
    } else if words == 0 || patterns.value.is_match(body) {
        Kind::Filler
    } else if is_error {
        let only_says_it_failed =
            patterns.verdict.is_match(body) || names_test && is_verdict(scratch);
        if only_says_it_failed || patterns.harmless.is_match(line) {
            Kind::Filler
        } else {
            Kind::Error
        }
    } else if names_test || patterns.routine.is_match(body) {
        Kind::Filler
    } else {
        Kind::Plain
    };
    let skeleton = if is_fatal && !compares {
        mask(line, Style { masks_quoted: true, keeps_operators: false }, scratch);
        Digest::of(&*scratch)
    } else {
        hash
    };
    Line { kind, masked: hash, skeleton, speaker }
}

/// Whether a masked line that names the test says "failed" and little else.
fn is_verdict(masked: &[u8]) -> bool {
    const EXPECTED: [&str; 20] = [
        "fail", "failed", "failure", "error", "test", "case", "result", "on", "in", "after",
        "with", "exit", "code", "status", "ms", "seconds", "bench", "has", "not", "ok",
    ];
    let words = masked.split(|&byte| byte == b' ').filter(|word| word.len() > 1);
    // One word is allowed for the speaker's tag.
    words
        .filter(|word| !EXPECTED.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes())))
        .count()
        <= 1
}
