//! The vocabulary of failure, across languages, kernels and RTOSes.

use std::sync::LazyLock;

use regex::Regex;

pub struct Patterns {
    /// Opens a crash, an exception or a failed assertion.
    pub fatal: Regex,
    /// Might be a failure, or might be harmless.
    pub error: Regex,
    /// Either of those, by a few words that are quick to find in any amount of text.
    pub hint: Regex,
    /// Says that nothing went wrong, in the words of failure.
    pub harmless: Regex,
    /// A runner's account that the test failed, which says nothing of why.
    pub verdict: Regex,
    /// What runners say around a test.
    pub routine: Regex,
    pub start: Regex,
    /// Captures the test that a runner says has failed.
    pub failed_test: Regex,
    pub assertion: Regex,
    /// What such a line has in quotes is one run's values, not the expression.
    pub quotes_values: Regex,
    /// The values that an assertion compared.
    pub value: Regex,
    pub frame: Regex,
    /// Frames of test frameworks, runtimes and the machinery of crashing.
    pub foreign_frame: Regex,
    /// All that a failure says, and it tells nothing.
    pub bare: Regex,
    /// Addresses, folders and process ids, which a title is better without.
    pub clutter: Regex,
    pub colour: Regex,
}

fn pattern(alternatives: &[&str]) -> Regex {
    // Logs speak of failure in ASCII, and matching it as such is several times faster.
    Regex::new(&format!("(?-u){}", alternatives.join("|"))).expect("a fixed pattern")
}

fn compile() -> Patterns {
    Patterns {
        fatal: pattern(&[
            r"(?:^|[ :.])[A-Z]\w*(?:Error|Exception|Failure|Fault|Interrupt)(?::|$)",
            r"^(?:Caused by: )?(?:[a-z]\w*\.){2,}[A-Z][\w$]*(?::|$)",
            r"Traceback \(most|panicked at|\bpanic:|\bPANIC\b|Kernel panic|\bOops\b|\bBUG\b|Unable to handle|Sanitizer|runtime error:",
            r":\d+: (?:Failure|FAILED|fatal error|error:)|\(\d+\): error|:FAIL:|Guru Meditation|terminate called|\bFATAL\b|^fatal error:",
            r"(?i:assert(?:ion)?\b(?u:.)*\bfail|check failed|expectation failed|segmentation fault|segfault|stack overflow|core dumped)",
            r"(?i:(?:hard|bus|usage|mpu|memmanage|page|protection|access|secure) ?fault|unhandled (?:exception|fault))|^E +assert\b",
        ]),
        error: pattern(&[
            r"(?i:error|\berr\b|fail|fatal|panic|\bfault|abort|crash|exception|timed? ?out\b|unable to|cannot|can't|could not|couldn't)",
            r"(?i:mismatch|unexpected|invalid|illegal|corrupt|denied|refused|\blost\b|overflow|underflow|overrun|underrun|deadlock|\bhung\b)",
            r"(?i:\bstall|\bstuck\b|not found|no such|not respond|no response|out of (?:memory|range|bounds)|exceed|violat|\bkilled\b|\bcrit)",
            r"(?i:undefined reference|\bexpected\b|did not|blocked for)|(?:^|[ \]])E(?::| \()|^WARNING: CPU|\] WARNING: CPU",
        ]),
        hint: pattern(&[
            r"rror|RROR|[Ff]ail|FAIL|anic|PANIC|ssert|SSERT|xception|[Ff]ault|FAULT|FATAL|Oops|BUG|Traceback|Unable|imeout|timed out|<err>",
        ]),
        harmless: pattern(&[
            r"(?i:\b(?:0|no|zero|without) (?:errors?|failures?|failed)\b|(?:errors?|failures?|failed) ?[:=] ?(?:0|no|none)\b)",
            r"(?i:, continuing|\bignor(?:ed|ing)\b|non-fatal|\bharmless\b)|(?:^|[ \[<])(?:WARN|wrn|DEBUG|dbg)\b",
        ]),
        verdict: pattern(&[
            r"^\[ +FAILED +\]|^(?:--- )?FAIL(?:ED|URES)?:?(?:[ \t-]+[!-~]+)?(?:\s+\(?[\d.]+ ?m?s\)?| in [\d.]+ seconds)?$",
            r"^(?:test )?[!-~]*[/._:][!-~]* (?:\.\.\. )?FAILED$|^make(?:\[\d+\])?: \*\*\* \[|^not ok\b|^failures:$|^test result:",
            r"(?i:(?:^[ -/:-@]*|, )\d+ fail(?:ed|ures?)\b|\d tests? failed|^(?:project )?(?:tests?|testsuite|testcase|execution|run|job|build|step) failed\.?$)",
            r"(?i:^[ -/:-@]*(?:unknown error|unknown|error|failure|failed|fail)[ -/:-@]*$|^exit(?:ed with)? (?:status|(?:error )?code) [12]$)",
        ]),
        routine: pattern(&[
            r"(?i:\b(?:collecting|uploading|saving|saved|archiving|tear(?:ing )?down|clean(?:ing|ed)? ?up|power(?:ing|ed)? off|releasing)\b)",
            r"^note: run with|^[ -/:-@]*Captured \w+[ -/:-@]*$|^\[greenflag cut |^running \d+ tests?$|^stack backtrace:|^\.\.\. \d+ more",
        ]),
        start: pattern(&[
            r"(?i:\b(?:start(?:ing|ed)?|run(?:ning)?|begin(?:ning)?|executing|launching)\b)",
        ]),
        failed_test: pattern(&[
            r"FAIL(?:ED)?(?:\x1b\[[0-9;]*m|[ :\]-])+(\w+[/._:][\w/.:-]*\w)|(\w+[/._:][\w/.:-]*\w) (?:\.\.\. )?FAILED",
        ]),
        assertion: pattern(&[
            r"(?i:assert|\bexpect|comparison|\bwanted\b|\bshould\b)|\b(?:REQUIRE|CHECK)",
        ]),
        quotes_values: pattern(&[
            r"(?i:\b(?:expected|actual|wanted|but was)\b)|^E +assert|^(?:E +)?AssertionError",
        ]),
        value: pattern(&[
            r"^(?:E +|# +)?(?:(?i:left|right|actual|got|received|result|which is|but was|want|but) *:|\+ +(?:where|and) )",
        ]),
        frame: pattern(&[
            // JavaScript, whose functions are mostly anonymous
            r"^at (?:(?:new |async )?([\w$.<>]+) \()?(?:[!-~]*[/\\])?([\w.-]+\.[cm]?[jt]sx?):\d",
            // Python and pytest
            r#"^File "(?:(?u:[^"])*[/\\])?([\w<> .-]+)", line \d+, in ([!-~]+)"#,
            r"^(?:[!-~]*/)?([\w.-]+\.py):\d+: in ([!-~]+)",
            // gdb and the sanitizers
            r"^#\d+ +(?:0x[0-9a-f]+ +)?(?:in )?([A-Za-z_~][\w:~<>.]*)",
            // Linux
            r"(?:^|[ :])([A-Za-z_]\w*)(?:\.[\w.]+)?\+0x[0-9a-f]+/0x[0-9a-f]+",
            // Rust
            r"^\d+: +(?:0x[0-9a-f]+ - )?(<?\w+::[!-~ ]+|rust_begin_unwind)$",
            // Go
            r"^(?:[\w.-]+/)*(\w+\.(?:\(\*?\w+\)\.)?[\w.]+)\((?:[0-9a-fx{}?, .]*)\)$",
            // ESP-IDF
            r"^0x[0-9a-f]+: (\w+) at ",
        ]),
        foreign_frame: pattern(&[
            r"^(?:java|javax|jdk|sun|junit|kotlin|scala|com\.google\.common|org\.(?:junit|testng|hamcrest|assertj|opentest4j|gradle|apache\.(?:tools|maven)))\.",
            r"^<?(?:std|core|alloc|test|testing|__gnu_cxx)::|^(?:runtime|testing|reflect)\.|^rust_begin_unwind",
            r"^_*(?:GI_|libc_|pthread_|asan|tsan|ubsan|sanitizer|interceptor_|kasan_|assert|cxa_)",
            r"^_*(?:raise|abort|panic|die|dump_stack\w*|dump_backtrace|show_stack|print_report|mem(?:cpy|move|set|cmp)|strlen|malloc|free)$",
        ]),
        bare: pattern(&[
            r"(?i:^[ -/:-@]*(?:(?:test|job) )?(?:timeout|timed out|aborted|crashed|exception|[\w.]*assertion ?(?:failed)?(?:error)?)[ -/:-@]*$)",
            r"(?i:^(?:[\w.]*(?:error|exception|fail|failed|failure):? )?(?:an )?(?:unknown|unspecified) (?:error|failure)(?: occurred)?\.?$)",
            r"(?i:^(?:test|job|command|process) (?:failed|exited) with (?:exit )?(?:code|status) 1\.?$)",
        ]),
        clutter: pattern(&[
            r"(?: (?:at|on))?(?: virtual)?(?: (?:address|pc|bp|sp))? (?:0x)?[0-9a-f]{8,16}\b|^==\d+==|(^|[ (=])/(?:[\w.-]+/)+|^(?:[a-z]\w*\.){2,}",
        ]),
        colour: pattern(&[r"\x1b\[[0-?]*[ -/]*[@-~]"]),
    }
}

static SHARED: LazyLock<Patterns> = LazyLock::new(compile);

pub fn patterns() -> &'static Patterns {
    &SHARED
}
