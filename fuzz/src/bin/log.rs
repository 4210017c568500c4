//! Any text can be cut, masked and titled.
#![no_main]

use greenflag_triage::{Boilerplate, Evidence, Excerpt, Masks, Origin, Sketch};

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    let log = Excerpt::of(&String::from_utf8_lossy(log));
    let sketch = Sketch::of(&log, Origin { test: "brake/abs", bench: "hil-01" }, &Masks::default());
    if let Some(evidence) = Evidence::of(&sketch, &Boilerplate::default()) {
        drop((evidence.title(), evidence.excerpt()));
    }
});
