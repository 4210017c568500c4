//! A suite is refused, or expands within the limit.
#![no_main]

use greenflag_events::{expand_suite, limits};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, text).expect("room for it");
    if let Ok(suite) = greenflag_config::Suite::read(file.path()) {
        assert!((1..=limits::SUITE_JOBS).contains(&expand_suite(&suite.cases).count()));
    }
});
