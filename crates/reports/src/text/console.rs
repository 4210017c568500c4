//! Removes what a console wraps around a line of output.

use std::borrow::Cow;
use std::sync::LazyLock;

use greenflag_triage::without_colour;
use regex::Regex;

use crate::compile_pattern;

/// A kernel's level, time and caller, a terminal server's or CI's time, or syslog's preamble.
static CONSOLE_PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(
        r"^(?:<\d+>|\[[^\]]*\d[^\]]*\] ?|(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d\S* |\w{3} [ \d]\d [\d:.]+ |(?:\S+ )?kernel: )+",
    )
});

const NO_BREAK_SPACE: char = '\u{a0}';

/// The line without colour codes and stray control bytes.
pub fn clean_line(raw: &str) -> Cow<'_, str> {
    let is_noise = |c: char| c.is_control() && c != '\t';
    if raw.contains(|c| is_noise(c) || c == NO_BREAK_SPACE) {
        without_colour(raw).replace(is_noise, "").replace(NO_BREAK_SPACE, " ").into()
    } else {
        raw.into()
    }
}

pub fn without_console_prefix(line: &str) -> &str {
    let is_plain_tap = ["ok ", "not ok ", " ", "#"].iter().any(|start| line.starts_with(start));
    if is_plain_tap {
        line
    } else {
        &line[CONSOLE_PREFIX.find(line).map_or(0, |prefix| prefix.end())..]
    }
}
