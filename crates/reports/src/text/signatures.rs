//! Lines that show that a text file holds results, though no reader understands it.

use std::sync::LazyLock;

use greenflag_events::text::head;
use regex::Regex;

use crate::{Cause, compile_pattern};

const QUOTED_BYTES: usize = 120;

/// The start of a report, after other output.
const EMBEDDED_REPORTS: [&str; 2] = [
    r"(<\?xml[^>]*>\s*)?<(testsuites?|robot|TestRun|test-run|assemblies|testng-results)[ >]",
    r#"\{"Time":"[^"]*","Action":""#,
];
/// What Surefire's dumps and Gradle's binary results say of a JVM that died. Their XML does not show it.
const JVM_CRASHES: [&str; 4] = [
    r"Killing self fork JVM\.",
    r"Thread dump for process \(\S+\):$",
    r"The forked VM terminated without properly saying goodbye",
    r"Process 'Gradle Test Executor \d+' finished with non-zero exit value \d+",
];
/// The failures and crashes of pytest, unittest, Go, GoogleTest, cargo, Surefire, Jest, Vitest, CTest,
/// ztest and Catch2.
const CONSOLE_FAILURES: [&str; 14] = [
    r".*Fatal Python error: ",
    r"!+ (KeyboardInterrupt|Interrupted:).*!$",
    r"Test Suites: +[1-9]\d* failed, ",
    r"Vitest caught [1-9]\d* unhandled errors? during the test run",
    r"(=+ )?(\d+ \w+, )*[1-9]\d* (failed|errors?)(, \d+ \w+)* in \d[\d.]*s",
    r"FAILED \((failures|errors)=\d+",
    r"--- FAIL: \S+ \(\d",
    r"\[  FAILED  \] \S",
    r"test result: FAILED\.",
    r"(\[\w+\] )?Tests run: \d+, Failures: ([1-9]|0, Errors: [1-9])",
    r"Tests: +[1-9]\d* failed, ",
    r"\d+% tests passed, [1-9]\d* tests? failed out of",
    r"PROJECT EXECUTION FAILED",
    r"test cases: +\d+ \|.*[1-9]\d* failed$",
];

static REPORT_LINE: LazyLock<Regex> = LazyLock::new(|| compile_anchored(&EMBEDDED_REPORTS));
static JVM_CRASH: LazyLock<Regex> = LazyLock::new(|| compile_pattern(&JVM_CRASHES.join("|")));
static FAILURE_LINE: LazyLock<Regex> = LazyLock::new(|| compile_anchored(&CONSOLE_FAILURES));

fn compile_anchored(patterns: &[&str]) -> Regex {
    compile_pattern(&format!("^(?:{})", patterns.join("|")))
}

pub fn find_results(line: &str) -> Option<Cause> {
    let quoted = head(line, QUOTED_BYTES);
    if REPORT_LINE.is_match(line) {
        Some(Cause::Unsupported(format!("it has a report after other text: {quoted:?}")))
    } else if let Some(crash) = JVM_CRASH.find(line) {
        Some(Cause::Unsupported(format!(
            "it shows that a test process died or timed out: {:?}",
            crash.as_str()
        )))
    } else {
        FAILURE_LINE.is_match(line).then(|| Cause::ConsoleFailure(quoted.to_owned()))
    }
}
