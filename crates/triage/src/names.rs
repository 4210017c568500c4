//! Finds and masks the names of a log's test and bench.

use std::borrow::Cow;

use greenflag_events::text;

use crate::Origin;
use crate::line::NAME;
use crate::patterns::patterns;

/// A runner's line about a test is no longer than this.
const LINE_BYTES: usize = 200;
/// Shorter names would match inside other words.
const SHORTEST_NAME: usize = 3;

/// The test that the end of the log says has failed.
pub fn failed_test(log: &str) -> Option<&str> {
    let end = text::tail(log, 2 * LINE_BYTES);
    Some(
        patterns().failed_test.captures_iter(end).last()?.iter().skip(1).flatten().next()?.as_str(),
    )
}

pub struct Names<'a> {
    pub test: &'a str,
    /// Of the test's name, longest first.
    pub spellings: Vec<&'a str>,
    bench: &'a str,
}

impl<'a> Names<'a> {
    pub fn of(Origin { test, bench }: Origin<'a>) -> Self {
        let without_parameters = test.split('[').next().unwrap_or(test);
        let function = without_parameters.rsplit([':', '.']).next().unwrap_or(test);
        // Alone, a function's name must look like one: a test "radar.timeout" must not mask the word.
        let looks_like_code = function.contains(['_', '/'])
            || function.contains(char::is_uppercase)
            || function.starts_with("test");
        let mut spellings =
            vec![test, without_parameters, if looks_like_code { function } else { "" }];
        spellings.dedup();
        spellings.retain(|name| {
            name.len() >= SHORTEST_NAME && !name.bytes().all(|byte| byte.is_ascii_lowercase())
        });
        Self { test, spellings, bench: if bench.len() >= SHORTEST_NAME { bench } else { "" } }
    }

    /// Where the line ends that announces the test.
    pub fn start_in(&self, log: &str) -> Option<usize> {
        let bytes = log.as_bytes();
        self.spellings.iter().find_map(|name| {
            let at = memchr::memmem::find(bytes, name.as_bytes())?;
            let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1);
            let end = at + memchr::memchr(b'\n', &bytes[at..])?;
            (at - start < LINE_BYTES
                && patterns().start.is_match(&log[start..at])
                && !patterns().hint.is_match(&log[start..at]))
            .then_some(end)
        })
    }

    /// Also returns whether the line names the test.
    pub fn mask<'l>(&self, line: &'l str) -> (Cow<'l, str>, bool) {
        let (mut line, mut names_test) = (Cow::Borrowed(line), false);
        for name in self.spellings.iter().chain([&self.bench]).filter(|name| !name.is_empty()) {
            if line.contains(name) {
                names_test |= *name != self.bench;
                line = line.replace(name, NAME).into();
            }
        }
        (line, names_test)
    }
}
