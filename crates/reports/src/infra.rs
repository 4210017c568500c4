//! Failure messages that mean the bench gave no answer, rather than that the test failed.

use std::sync::LazyLock;

use greenflag_events::{InfraPatterns, Outcome};
use regex::{Regex, RegexSet, RegexSetBuilder};

/// Anchored, so that a test of a flash driver can still fail with a message about flash.
const FAILURE_PATTERNS: [&str; 11] = [
    r"^\W*(flash(ing)? (error|failure|failed|timeout)|timeout during flashing)\W*($|\(|:| - )",
    r"^\W*(failed|unable) to flash\b|^\W*could not flash\b",
    r"^\W*(device issue|(serial )?device error)\b",
    r"^\W*(no device|device not) found\W*$",
    // labgrid's coordinator, places and resources.
    r"^could not connect to coordinator\b",
    r"^place \S+ is (not|already) acquired\b|^place pattern \S+ matches nothing",
    r"^(not all resources are|static resources are not) available\b|\bexporter (\S+ )?disconnect",
    // labgrid's serial and SSH connections.
    r"^could not open (serial )?port\b",
    r"^failed to connect (\(timeout\) )?to \S+ with (args|\S*ssh)\b|^no control socket to\b",
    r"^timeout while waiting for ssh connection$",
    r"^subprocess timed out \[\S+\] while executing \['\S*ssh'|^keepalive no longer running$",
];
/// Twister and CTest write these as skips. Any other skip is deliberate.
const SKIP_OR_FAILURE_PATTERNS: [&str; 2] = [
    r"\bno results captured\b",
    r"^(unable to find executable|required files missing|fixture dependency failed)$",
];
/// What a runner writes for a test that it interrupted or never started. No setting makes it a failure.
const INTERRUPTION_PATTERNS: [&str; 5] = [
    r"^process aborted with signal 2 \(SIGINT\)$",
    r"^execution cancelled$",
    r"^execution terminated by signal$",
    r"^test execution stopped due to a fatal error\.$",
    r"^(failure|error) occurred and exit-on-(failure|error) mode is in use\.$",
];
/// What frameworks put before the message that a test or a fixture raised.
const WRAPPER_PATTERNS: [&str; 9] = [
    r#"failed on (setup|teardown) with ""#,
    r"(Parent suite s|Suite s|S)etup failed:|(Parent suite t|Suite t|T)eardown failed:",
    r"the suite's teardown did not pass:",
    r"(\S+ )+?method \S+ threw exception[.:]",
    r#"(unknown file\s+)?C\+\+ exception with description ""#,
    r"thread '[^']*' (\(\d+\) )?panicked at \S+:",
    // An exception's type, or NUnit's "OneTimeSetUp".
    r"([\w$]+\.)*[A-Z][\w$]* ?:",
    r"\[Errno -?\d+\]",
    // A source location, which GoogleTest follows with a line of its own.
    r"\S+\.\w+:\d+:?(\s+Failed\n)?",
];
const MAX_WRAPPER_DEPTH: usize = 8;

static FAILURES: LazyLock<RegexSet> = LazyLock::new(|| compile_builtin(&FAILURE_PATTERNS));
static SKIPS_OR_FAILURES: LazyLock<RegexSet> =
    LazyLock::new(|| compile_builtin(&SKIP_OR_FAILURE_PATTERNS));
static INTERRUPTIONS: LazyLock<RegexSet> =
    LazyLock::new(|| compile_builtin(&INTERRUPTION_PATTERNS));
static WRAPPER: LazyLock<Regex> =
    LazyLock::new(|| crate::compile_pattern(&format!(r"^(?:{})\s*", WRAPPER_PATTERNS.join("|"))));

fn compile_set(patterns: &[impl AsRef<str>]) -> Result<RegexSet, regex::Error> {
    RegexSetBuilder::new(patterns).case_insensitive(true).build()
}

fn compile_builtin(patterns: &[&str]) -> RegexSet {
    compile_set(patterns).expect("the built-in infra patterns are valid")
}

/// `message`, and then the first line of what remains as each wrapper is removed.
fn unwrap_message(message: &str) -> impl Iterator<Item = &str> {
    let remainders = std::iter::successors(Some(message), |text| {
        WRAPPER.find(text).map(|wrapper| &text[wrapper.end()..])
    });
    let first_lines = remainders
        .take(MAX_WRAPPER_DEPTH)
        .map(|text| text.lines().next().unwrap_or_default().trim_end_matches(['"', ' ']));
    std::iter::once(message).chain(first_lines.filter(move |line| line.len() < message.len()))
}

pub struct InfraRules {
    project_patterns: RegexSet,
    use_defaults: bool,
}

impl Default for InfraRules {
    fn default() -> Self {
        Self { project_patterns: RegexSet::empty(), use_defaults: true }
    }
}

impl InfraRules {
    pub fn compile(patterns: &InfraPatterns) -> Result<Self, regex::Error> {
        Ok(Self {
            project_patterns: compile_set(&patterns.messages)?,
            use_defaults: patterns.defaults,
        })
    }

    pub fn matches(&self, outcome: Outcome, message: &str) -> bool {
        match outcome {
            Outcome::Pass | Outcome::Infra => false,
            // Robot's --skiponfailure puts the original failure last.
            Outcome::Skip => {
                let original = message.rsplit_once("Original failure:\n").map(|(_, text)| text);
                self.matches_skip(message) || original.is_some_and(|it| INTERRUPTIONS.is_match(it))
            }
            Outcome::Fail => unwrap_message(message).any(|text| self.matches_failure(text)),
        }
    }

    fn matches_skip(&self, text: &str) -> bool {
        self.project_patterns.is_match(text)
            || INTERRUPTIONS.is_match(text)
            || self.use_defaults && SKIPS_OR_FAILURES.is_match(text)
    }

    fn matches_failure(&self, text: &str) -> bool {
        self.matches_skip(text) || self.use_defaults && FAILURES.is_match(text)
    }
}
