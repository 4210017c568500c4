//! Finds the lines of a sketch that tell of the failure.

use std::ops::Range;

use crate::Sketch;
use crate::line::{Kind, Line};

/// How many other lines may lie between two signs of one failure, inside a test's own output or not.
const GAP_IN_TEST: usize = 6;
const GAP: usize = 3;
/// A panic follows its oops after a dump of registers, and a harness trips over a device that crashed.
const GAP_IN_CRASH: usize = 40;
const LINES_AFTER: usize = 3;
const LINES_BEFORE: usize = 2;

/// The span of the gravest run of signs of failure, and the last of those that are as grave.
pub fn gravest_block(sketch: &Sketch, counts: &impl Fn(&Line) -> bool) -> Option<Range<usize>> {
    let gap = if sketch.is_test_only { GAP_IN_TEST } else { GAP };
    let mut blocks: Vec<(Range<usize>, bool)> = Vec::new();
    let mut is_cut = false;
    for (index, line) in sketch.lines.iter().enumerate() {
        is_cut |= line.kind == Kind::Cut;
        if line.kind.is_signal() && counts(line) {
            let is_crash = line.kind != Kind::Error;
            let reach = if is_crash { GAP_IN_CRASH } else { 0 };
            // A message of any length may stand between an exception and its trace.
            let continues_crash = |(block, has_crash): &(Range<usize>, bool)| {
                *has_crash && (line.kind.is_frame() || index - block.end <= reach && !is_cut)
            };
            let continued = blocks
                .iter()
                .rposition(|(_, has_crash)| *has_crash)
                .filter(|&last| continues_crash(&blocks[last]));
            blocks.truncate(continued.map_or(blocks.len(), |last| last + 1));
            match blocks.last_mut() {
                Some((block, has_crash))
                    if continued.is_some() || index - block.end <= gap && !is_cut =>
                {
                    (block.end, *has_crash) = (index + 1, *has_crash || is_crash);
                }
                _ => blocks.push((index..index + 1, is_crash)),
            }
            is_cut = false;
        }
    }
    blocks.into_iter().max_by_key(|(_, has_crash)| *has_crash).map(|(block, _)| block)
}

/// Who speaks last, if all they say there is routine or a verdict.
fn runner(lines: &[Line]) -> Option<u8> {
    lines.last().filter(|line| line.kind == Kind::Filler).map(|line| line.speaker)
}

/// The block's own lines, and a few beside it.
pub fn around(
    sketch: &Sketch,
    block: Range<usize>,
    is_own: &impl Fn(&Line) -> bool,
    is_context: &impl Fn(&Line) -> bool,
) -> Vec<usize> {
    let lines = &sketch.lines;
    // What a test said before failing matters only if it said next to nothing else.
    let start = if sketch.is_test_only && block.start <= LINES_BEFORE { 0 } else { block.start };
    // What the runner says next is its teardown, unless the failure is in its own words.
    let (speaker, runner) =
        (lines[block.end - 1].speaker, runner(lines).filter(|_| sketch.is_test_only));
    let goes_on = |line: &&Line| {
        line.kind >= Kind::Plain
            && (line.speaker == speaker || runner.is_some_and(|runner| line.speaker != runner))
    };
    let after = lines[block.end..].iter().take(LINES_AFTER).take_while(goes_on).count();
    let is_near_signal = |index: usize| {
        index < block.start
            || lines[index.saturating_sub(LINES_AFTER)..index]
                .iter()
                .any(|line| line.kind.is_signal())
    };
    let counts = |&index: &usize| {
        lines[index].kind.is_signal() && is_own(&lines[index])
            || is_near_signal(index) && is_context(&lines[index])
    };
    (start..block.end + after).filter(counts).collect()
}

/// For a failure in words that no pattern knows: the last that the device said, rather than its runner.
pub fn last_words(lines: &[Line], is_context: &impl Fn(&Line) -> bool) -> Vec<usize> {
    let runner = runner(lines);
    let candidates = || (0..lines.len()).rev().filter(|&index| is_context(&lines[index]));
    let mut chosen: Vec<usize> = candidates()
        .filter(|&index| Some(lines[index].speaker) != runner)
        .take(LINES_AFTER + 1)
        .collect();
    if chosen.is_empty() {
        chosen.extend(candidates().take(LINES_AFTER + 1));
    }
    chosen.reverse();
    chosen
}
