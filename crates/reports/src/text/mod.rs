//! Results in a console. Every line goes to each reader, since a console may hold several kinds.

mod ceedling;
mod ceedling_results;
mod console;
mod ctest_log;
mod signatures;
mod tap;
mod unity;

use std::collections::BTreeMap;

use greenflag_events::Outcome;

use crate::case::qualified;
use crate::collector::Collector;
use crate::layout::Layout;
use crate::source::Source;
use crate::{Attempt, Case, Cause, Format};
pub use ceedling_results::{is_ceedling_results, read as read_ceedling_results};
pub use ctest_log::{is_ctest_log, read as read_ctest_log};

pub fn read(source: &mut Source, collector: &mut Collector) -> Result<Format, Cause> {
    let mut tap = tap::Stream::new(source.start());
    let (mut unity, mut ceedling) = (unity::Unity::default(), ceedling::Ceedling::default());
    // `ctest -V` puts a test's number before each of its lines, and those of parallel tests interleave.
    let mut unity_by_test: BTreeMap<u32, unity::Unity> = BTreeMap::new();
    let mut unread_results = None;
    source.for_each_line(|raw_line| {
        let line = console::clean_line(raw_line);
        let unwrapped = console::without_console_prefix(&line);
        if tap.read_line(&line, unwrapped, collector)? {
            return Ok(());
        }
        let text = unwrapped.trim();
        if let Some((number, output)) = split_ctest_prefix(text) {
            let unity = unity_by_test.entry(number).or_default();
            unity.read_line(output, collector)?;
            if unity.is_unused() {
                unity_by_test.remove(&number);
            }
        } else if !ceedling.read_line(text, &unity, collector)? {
            unity.read_line(text, collector)?;
        }
        if !matches!(unread_results, Some(Cause::Unsupported(_))) {
            unread_results = signatures::find_results(text).or(unread_results.take());
        }
        Ok(())
    })?;
    let mut has_unity = unity.finish()?;
    for unity in unity_by_test.into_values() {
        has_unity |= unity.finish()?;
    }
    let formats = [
        tap.finish(collector)?.then_some(Format::Tap),
        ceedling.finish(collector)?.then_some(Format::Ceedling),
        has_unity.then_some(Format::Unity),
    ];
    formats.into_iter().flatten().next().ok_or_else(|| {
        unread_results.unwrap_or_else(|| {
            let expected = "expected XML, JSON, TAP, Unity's or Ceedling's output, \
                or CSV whose header has a test and an outcome column";
            Cause::Unrecognised(expected.into())
        })
    })
}

fn split_ctest_prefix(line: &str) -> Option<(u32, &str)> {
    let (number, output) =
        line.starts_with(|first: char| first.is_ascii_digit()).then(|| line.split_once(": "))??;
    Some((number.parse().ok()?, output.trim()))
}

/// The name of a Unity test: the stem of its source file, and its function.
fn qualify_with_file(path: &str, function: &str) -> String {
    let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    qualified(stem, ".", function)
}

/// Adds the passes that a summary counts and does not name.
fn add_unnamed_passes(count: u64, collector: &mut Collector) -> Result<(), Cause> {
    collector.check_room(count)?;
    for _ in 0..count {
        collector.layout = Some(Layout::UnnamedPasses);
        let name = format!("{} unnamed pass", collector.file_stem());
        collector.add_distinct(Case::new(name, Attempt::new(Outcome::Pass)))?;
    }
    Ok(())
}
