//! Weighs the lines that tell of a failure, and names it.

use greenflag_events::{Digest, text};

use crate::block::{around, gravest_block, last_words};
use crate::line::{Kind, Line, function_of, split_prefix};
use crate::patterns::patterns;
use crate::topic::Topic;
use crate::{Boilerplate, Sketch};

/// A feature this heavy is never optional: a log without it shows another bug.
pub(crate) const CORE: f32 = 1.0;
const TOP_FRAME: f32 = 1.5;
/// Each frame weighs this share of the one that it called.
const CALLER: f32 = 0.55;
const THROWING_CALLER: f32 = 0.1;
pub(crate) const FURTHER_ERROR: f32 = 0.7;
const CONTEXT: f32 = 0.5;
const MOST_FRAMES: usize = 24;
const MOST_LINES: usize = 24;
const EXCERPT_LINES: usize = 12;
const TITLE_BYTES: usize = 140;

/// Masked lines with their weights, sorted by digest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features(pub Vec<(Digest, f32)>);

impl Features {
    /// A line that comes twice keeps its greater weight.
    pub fn new(mut weighted: Vec<(Digest, f32)>) -> Self {
        weighted.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        weighted.dedup_by_key(|(digest, _)| *digest);
        Self(weighted)
    }

    pub fn weight(&self) -> f32 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    pub fn digest(&self) -> Digest {
        self.0.iter().fold(Digest::default(), |digest, (feature, _)| digest.and_number(feature.0))
    }
}

/// All that grouping looks at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fingerprint {
    pub lines: Features,
    pub(crate) topic: Option<Box<Topic>>,
}

impl Fingerprint {
    pub fn digest(&self) -> Digest {
        self.lines.digest().and_number(self.topic.as_ref().map_or(0, |topic| topic.digest().0))
    }
}

/// What a log shows of its failure.
pub struct Evidence<'a> {
    sketch: &'a Sketch,
    /// The lines that count, in order.
    chosen: Vec<usize>,
    headline: usize,
    top_frame: Option<usize>,
    pub fingerprint: Fingerprint,
}

/// Of the `chosen` lines, the one that stands for the failure, and its frames from the innermost out.
fn headline_and_frames(sketch: &Sketch, chosen: &[usize]) -> Option<(usize, Vec<usize>)> {
    let lines = &sketch.lines;
    let of_kind = |kind| chosen.iter().copied().filter(move |&index| lines[index].kind == kind);
    let last_python = of_kind(Kind::FrameOfPython).next_back();
    let is_crash = |index: &usize| lines[*index].kind >= Kind::Fatal;
    // The trace after the last "Caused by" is where it really went wrong.
    let is_cause =
        |index: &usize| is_crash(index) && sketch.text_of(*index).starts_with("Caused by");
    let cause = chosen
        .iter()
        .copied()
        .rfind(is_cause)
        .filter(|&cause| of_kind(Kind::Frame).any(|frame| frame > cause));
    let native = of_kind(Kind::Frame).filter(|&frame| Some(frame) > cause);
    let frames: Vec<usize> =
        of_kind(Kind::FrameOfPython).rev().chain(native).take(MOST_FRAMES).collect();
    let others = || chosen.iter().copied().filter(|&index| !lines[index].kind.is_frame());
    let headline = cause
        .or_else(|| {
            others().filter(is_crash).find(|&index| {
                Some(index) > last_python && !sketch.text_of(index).starts_with("raise ")
            })
        })
        .or_else(|| others().find(is_crash))
        .or_else(|| others().find(|&index| lines[index].kind == Kind::Error))
        .or_else(|| others().next())
        .or(frames.first().copied())?;
    Some((headline, frames))
}

impl<'a> Evidence<'a> {
    /// `None` for a log with no telling text.
    pub fn of(sketch: &'a Sketch, boilerplate: &Boilerplate) -> Option<Self> {
        let lines = &sketch.lines;
        let is_own = |line: &Line| line.kind.is_frame() || !boilerplate.holds(line.masked);
        // Chatter repeats itself within one log.
        let is_context = |line: &Line| {
            line.kind == Kind::Plain
                && is_own(line)
                && lines.iter().filter(|other| other.masked == line.masked).nth(1).is_none()
        };
        let chosen = match gravest_block(sketch, &is_own) {
            Some(block) => around(sketch, block, &is_own, &is_context),
            None => Vec::new(),
        };
        Self::weigh(sketch, chosen)
            .or_else(|| Self::weigh(sketch, last_words(lines, &is_context)))
            .or_else(|| {
                Self::weigh(
                    sketch,
                    around(sketch, gravest_block(sketch, &|_| true)?, &|_| true, &|_| false),
                )
            })
    }

    fn weigh(sketch: &'a Sketch, chosen: Vec<usize>) -> Option<Self> {
        let (lines, (headline, frames)) = (&sketch.lines, headline_and_frames(sketch, &chosen)?);
        let others = chosen.iter().copied().filter(|&index| !lines[index].kind.is_frame());
        let last_python =
            chosen.iter().copied().rfind(|&index| lines[index].kind == Kind::FrameOfPython);
        if chosen.len() == 1 && patterns().bare.is_match(split_prefix(sketch.text_of(headline)).1) {
            return None;
        }
        let top_frame = frames.first().copied();
        // The message of an exception holds one run's values, and its callers are one test's.
        let is_thrown = top_frame.is_some_and(|frame| sketch.text_of(frame).starts_with("at "));
        let mut weighted = Vec::new();
        for index in others
            .take(MOST_LINES)
            .chain([headline])
            .filter(|_| sketch.topic.is_none() || frames.is_empty())
        {
            let Line { kind, masked, skeleton, .. } = lines[index];
            let is_outer_source = index > 0
                && lines[index - 1].kind == Kind::FrameOfPython
                && Some(index - 1) != last_python;
            let weight = match kind {
                _ if index == headline => CORE,
                Kind::Fatal | Kind::Assertion => FURTHER_ERROR,
                _ if is_thrown || is_outer_source => continue,
                Kind::Plain => CONTEXT,
                _ => FURTHER_ERROR,
            };
            weighted.push((if is_thrown { skeleton } else { masked }, weight));
        }
        let decay = if sketch.topic.is_some() {
            0.0
        } else if is_thrown {
            THROWING_CALLER
        } else {
            CALLER
        };
        let weights = std::iter::successors(Some(TOP_FRAME), |weight| {
            Some(weight * decay).filter(|&weight| weight > 0.0)
        });
        weighted.extend(frames.iter().map(|&frame| lines[frame].masked).zip(weights));
        let fingerprint =
            Fingerprint { lines: Features::new(weighted), topic: sketch.topic.clone() };
        Some(Self { sketch, headline, top_frame, chosen, fingerprint })
    }

    /// The masked line that stands for the failure.
    pub(crate) fn headline(&self) -> Digest {
        self.sketch.lines[self.headline].masked
    }

    pub fn title(&self) -> String {
        let said = |index| split_prefix(self.sketch.text_of(index)).1;
        let mut title =
            text::head(said(self.headline).trim_start_matches("E  ").trim(), TITLE_BYTES)
                .to_owned();
        let next = self
            .chosen
            .iter()
            .copied()
            .find(|&index| index > self.headline && !said(index).is_empty());
        // "abs_test.cc:212: Failure" says little without the line after it.
        let only_introduces = title.ends_with(':') || title.ends_with("Failure");
        if let Some(next) =
            next.filter(|&next| only_introduces && !self.sketch.lines[next].kind.is_frame())
        {
            title =
                format!("{}: {}", title.trim_end_matches(':'), text::head(said(next), TITLE_BYTES));
        }
        let function = self
            .top_frame
            .filter(|&frame| frame != self.headline)
            .and_then(|frame| function_of(said(frame)));
        if let Some(name) = function.as_deref().and_then(|function| function.rsplit(' ').next()) {
            let short = name.rmatch_indices('.').nth(1).map_or(name, |(dot, _)| &name[dot + 1..]);
            title = format!("{title} in {short}");
        }
        patterns().clutter.replace_all(&title, "${1}").trim().to_owned()
    }

    /// The telling lines, as the log has them.
    pub fn excerpt(&self) -> String {
        let last = self.headline.max(self.top_frame.unwrap_or(0));
        let shown: Vec<usize> = self
            .chosen
            .iter()
            .copied()
            .filter(|&index| !self.sketch.text_of(index).is_empty())
            .collect();
        let start = shown
            .iter()
            .position(|&index| index == last)
            .unwrap_or(0)
            .saturating_sub(EXCERPT_LINES - 1);
        let start = start.min(shown.iter().position(|&index| index == self.headline).unwrap_or(0));
        shown[start..]
            .iter()
            .take(EXCERPT_LINES)
            .map(|&index| self.sketch.text_of(index))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Sketch {
    fn text_of(&self, index: usize) -> &str {
        self.text.split('\n').nth(index).unwrap_or_default()
    }
}
