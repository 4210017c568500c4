//! A log reduced to the lines that could matter, each classified and masked. It depends on no other
//! log, so it can be kept and judged again when more is known of the project.

use std::borrow::Cow;

use greenflag_events::{Digest, text};
use serde::{Deserialize, Serialize};

use crate::excerpt::{is_cut_marker, telling_parts};
use crate::line::{self, Kind, Line};
use crate::names::{Names, failed_test};
use crate::patterns::patterns;
use crate::topic::Topic;
use crate::{Boilerplate, Evidence, Masks};

/// A test that prints no more lines than this is read whole.
const WHOLE_LINES: usize = 250;
const MESSAGE_LINES: usize = 3;
const SHOWN_BYTES: usize = 200;
/// Where a log comes from. Both names are masked in it.
#[derive(Clone, Copy, Default)]
pub struct Origin<'a> {
    pub test: &'a str,
    pub bench: &'a str,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    pub(crate) lines: Box<[Line]>,
    /// What each line said, a line apart. Empty for those that are never shown.
    pub(crate) text: Box<str>,
    /// The lines are those after the log's own announcement of the test.
    pub(crate) is_test_only: bool,
    /// Only for an assertion that shows no expression.
    pub(crate) topic: Option<Box<Topic>>,
}

impl Sketch {
    pub fn of(log: &str, origin: Origin, masks: &Masks) -> Self {
        let mut names = Names::of(origin);
        let mut start = names.start_in(log);
        if start.is_none()
            && let Some(test) = failed_test(log).filter(|test| !origin.test.contains(test))
        {
            names.spellings.push(test);
            start = names.start_in(log);
        }
        let after_start = start.map(|start| Self::read(&log[start..], true, &names, masks));
        // A test that said nothing may have died of what came before it.
        after_start
            .filter(|sketch| sketch.lines.iter().any(|line| line.kind >= Kind::Plain))
            .unwrap_or_else(|| Self::read(log, false, &names, masks))
    }

    /// Of the log, or of the message where the log tells nothing.
    pub fn of_failure(log: &str, message: &str, origin: Origin, masks: &Masks) -> Self {
        let sketch = Self::of(log, origin, masks);
        if message.is_empty() || sketch.lines.iter().any(|line| line.kind.is_signal()) {
            return sketch;
        }
        let of_message = Self::of(message, origin, masks);
        let is_empty = !sketch.lines.iter().any(|line| line.kind == Kind::Plain);
        if is_empty || Evidence::of(&of_message, &Boilerplate::default()).is_some() {
            of_message
        } else {
            sketch
        }
    }

    fn read(log: &str, is_test_only: bool, names: &Names, masks: &Masks) -> Self {
        let (mut lines, mut text) = (Vec::<Line>::new(), String::new());
        let mut scratch = Vec::with_capacity(128);
        let log =
            if log.contains('\n') { Cow::Borrowed(log) } else { log.replace('\r', "\n").into() };
        let (log, mut is_thrown_by_test) = (telling_parts(&log, WHOLE_LINES), false);
        for raw in log.lines() {
            let clean = cleaned(raw);
            let shown = clean.trim();
            if shown.is_empty() {
                continue;
            }
            let masked = masks.apply(shown);
            let (masked, names_test) = names.mask(&masked);
            let mut line = line::read(&masked, names_test, &mut scratch);
            if masks.is_off {
                (line.masked, line.skeleton) = (Digest::of(shown), Digest::of(shown));
            }
            if line.kind == Kind::Frame && shown.starts_with("at ") {
                is_thrown_by_test |=
                    names_test || shown.contains(".test.") || shown.contains(".spec.");
            }
            if is_cut_marker(shown) {
                line.kind = Kind::Cut;
            } else if line.kind <= Kind::Error
                && lines.last().is_some_and(|last| {
                    last.kind == line.kind
                        && (last.masked == line.masked || line.kind == Kind::ForeignFrame)
                })
            {
                continue;
            }
            lines.push(line);
            let is_shown = line.kind >= Kind::Plain && line.kind != Kind::ForeignFrame;
            text.extend([if is_shown { text::head(shown, SHOWN_BYTES) } else { "" }, "\n"]);
        }
        // Copied, since an allocator may keep the room that a shrunken buffer had.
        let mut sketch =
            Self { lines: lines[..].into(), text: text.as_str().into(), is_test_only, topic: None };
        let mut said = sketch
            .lines
            .iter()
            .zip(sketch.text.lines())
            .skip_while(|(line, _)| line.kind < Kind::Fatal)
            .peekable();
        if is_thrown_by_test
            && !names.test.is_empty()
            && said.peek().is_some_and(|(line, _)| line.kind == Kind::Assertion)
        {
            let message: Vec<&str> = said
                .take_while(|(line, _)| !line.kind.is_frame())
                .take(MESSAGE_LINES)
                .map(|(_, text)| text)
                .collect();
            sketch.topic = Some(Box::new(Topic::of(
                names.test,
                message.join(" ").split_once(':').unwrap_or_default().1,
            )));
        }
        sketch
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// False if it has evidence whatever turns out to be boilerplate.
    pub fn may_lack_evidence(&self) -> bool {
        let mut signals = self
            .lines
            .iter()
            .zip(self.text.lines())
            .filter(|(line, _)| line.kind.is_signal())
            .peekable();
        signals.peek().is_none()
            || signals.any(|(line, text)| {
                line.kind == Kind::ForeignFrame
                    || patterns().bare.is_match(line::split_prefix(text).1)
            })
    }

    /// Equal for two logs that differ only in what is masked.
    pub fn digest(&self) -> Digest {
        self.lines.iter().fold(
            self.topic
                .as_deref()
                .map(Topic::digest)
                .unwrap_or_default()
                .and([self.is_test_only.into()]),
            |digest, line| digest.and_number(line.masked.0 ^ line.kind as u64),
        )
    }
}

pub fn without_colour(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') {
        patterns().colour.replace_all(text, "")
    } else {
        Cow::Borrowed(text)
    }
}

/// Without colour codes, control bytes and the bytes that a serial line garbled.
fn cleaned(line: &str) -> Cow<'_, str> {
    let is_noise = |c: char| c.is_control() && c != '\t' || c == char::REPLACEMENT_CHARACTER;
    let is_printable_ascii =
        line.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte));
    if is_printable_ascii || !line.contains(is_noise) {
        line.into()
    } else {
        without_colour(line).replace(is_noise, "").into()
    }
}
