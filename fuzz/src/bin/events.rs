//! Whatever decodes must encode to something that decodes again, and masking must leave a log valid.
#![no_main]

use greenflag_events::{
    Bench, Build, Command, Commit, Log, TestResult, Topic, decode, secrets, to_json,
};

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    macro_rules! round_trip {
        ($($event:ty),*) => {$(
            if let Ok(event) = decode::<$event>(record) {
                decode::<$event>(&to_json(&event)).expect("its own encoding");
            }
        )*};
    }
    round_trip!(Bench, Build, Command, Commit, Log, TestResult);
    let text = String::from_utf8_lossy(record).into_owned().into();
    let log =
        to_json(&Log { result: "r".into(), project: "p".into(), test: None, text, url: None });
    let masked = secrets::mask_record(Topic::Logs, &log, secrets::NameKey::default());
    decode::<Log>(&masked).expect("a masked log");
});
