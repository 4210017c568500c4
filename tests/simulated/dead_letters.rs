//! Bad input is data: it is set aside with its reason, and the stream goes on.

use greenflag_events::{DeadLetter, Topic, limits};
use greenflag_machine::{ServiceName, Stream};
use serde_json::json;

use crate::rig::{Rig, build, result};

#[test]
fn each_bad_record_is_refused_with_its_cause_and_the_next_is_counted() {
    let bad_result = |more| result("id", "t", "pass", more).1.to_string().into_bytes();
    let cases: [(Topic, Vec<u8>, &str); 13] = [
        (Topic::Results, b"".into(), "empty"),
        (Topic::Results, b"{\"id\": ".into(), "malformed JSON"),
        (Topic::Results, b"[\"id\", \"p\", \"b\", \"t\", \"pass\"]".into(), "not a JSON object"),
        (Topic::Results, b"{\"id\": \"\xff\"}".into(), "not UTF-8"),
        (Topic::Results, b"{}".into(), "missing field `id`"),
        (
            Topic::Results,
            bad_result(json!({"outcome": "great"})),
            "outcome: unknown variant `great`",
        ),
        (
            Topic::Results,
            bad_result(json!({"at": "01/02/2026"})),
            "at: \"01/02/2026\" is not an RFC 3339 time",
        ),
        (Topic::Results, bad_result(json!({"project": ""})), "project: must not be empty"),
        (
            Topic::Results,
            bad_result(json!({"message": "x".repeat(limits::RECORD_BYTES)})),
            "too large",
        ),
        (Topic::Logs, [b"{\"a\":".as_slice(), &b"[".repeat(100_000)].concat(), "malformed JSON"),
        (
            Topic::Builds,
            build(json!({"results": -1})).1.to_string().into(),
            "results: invalid value",
        ),
        (Topic::Benches, br#"{"name": "a", "speed": 0}"#.into(), "speed"),
        (
            Topic::Commands,
            br#"{"command": "set_policy", "project": "p", "version": 1, "policy": {"barr": 1}}"#
                .into(),
            "`barr`",
        ),
    ];
    let mut rig = Rig::after([]);
    for (count, (topic, record, cause)) in (1..).zip(cases) {
        rig.simulator.append(Stream::Public(topic), &record);
        rig.send([result(
            &count.to_string(),
            "t",
            "PASS",
            json!({"colour": "ignored", "variant": null}),
        )]);
        let letters: Vec<DeadLetter> = rig.events(Topic::DeadLetters);
        let letter = letters.last().unwrap();
        assert!(letter.reason.contains(cause), "{:?} does not say {cause:?}", letter.reason);
        assert_eq!(
            (letters.len() as u64, letter.topic.as_str(), rig.verdict("b").runs),
            (count, topic.name(), count)
        );
    }
}

#[test]
fn a_strangers_record_in_an_inbox_stops_nothing() {
    let mut rig = Rig::after([]);
    rig.simulator.append(Stream::Inbox(ServiceName::Gate), b"{}");
    rig.send([result("id", "t", "pass", json!({}))]);
    assert_eq!(rig.events::<DeadLetter>(Topic::DeadLetters)[0].topic, "inbox.gate");
    assert_eq!(rig.verdict("b").runs, 1);
}
