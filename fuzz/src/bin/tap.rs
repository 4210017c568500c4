//! Any text after a TAP header is refused, or gives cases that can be read back.
#![no_main]

use greenflag_reports::{Options, Rules};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let options =
        Options { file_stem: "report", variant: None, rules: &Rules::default(), keep_cases: true };
    if let Ok(mut report) =
        greenflag_reports::read(&[b"TAP version 14\n", text].concat()[..], &options)
    {
        assert!(report.cases().expect("its cases").all(|case| case.is_ok()));
    }
});
