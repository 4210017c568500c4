//! No build ships while anything that it declared is outstanding.

use greenflag_events::Decision::{Block, Pending, Ship};
use greenflag_events::ReasonKind::{BarCleared, Deadline, Incomplete, RefusedReport};
use greenflag_events::{DeadLetter, Topic};
use greenflag_machine::ServiceName;
use serde_json::{Value, json};

use crate::rig::{Event, HOUR, Rig, assert_ships_only_when_whole, build, passes, result, with};

fn names(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("t{number}")).collect()
}

/// The events of one `ingest` of 80 passes.
fn upload(id: u8, manifest: Value, more: Value) -> Vec<Event> {
    let id = format!("{id:016x}");
    let files = json!([{"file": "report.xml", "status": {"accepted": {"id": id, "results": 80}}}]);
    let results = passes(
        80,
        &json!({"upload": id, "variant": manifest["variant"], "build": more.get("build").unwrap_or(&json!("b"))}),
    );
    let manifest = with(json!({"uploaded_at": "2026-12-01T01:00:00Z", "files": files}), manifest);
    [results, vec![build(with(json!({"manifest": manifest}), more))]].concat()
}

#[test]
fn a_count_of_results() {
    assert_ships_only_when_whole(
        &[passes(90, &json!({})), vec![build(json!({"results": 90}))]].concat(),
    );
}

#[test]
fn tests_on_every_declared_variant() {
    let declaration = build(json!({"tests": names(0..80), "variants": ["x", "y"]}));
    assert_ships_only_when_whole(
        &[
            passes(80, &json!({"variant": "x"})),
            passes(80, &json!({"variant": "y"})),
            vec![declaration],
        ]
        .concat(),
    );
}

#[test]
fn a_declaration_in_parts() {
    let parts = vec![
        build(json!({"tests": names(0..80), "part": "1/2"})),
        build(json!({"tests": names(80..90), "part": "2/2"})),
    ];
    assert_ships_only_when_whole(&[passes(90, &json!({})), parts].concat());
}

#[test]
fn every_shard_of_every_variant() {
    let scopes = [("x", "1/2"), ("x", "2/2"), ("y", "1/1")];
    let uploads = (1..).zip(scopes).map(|(id, (variant, shard))| {
        upload(
            id,
            json!({"variant": variant, "shard": shard, "final": true}),
            json!({"variants": ["x", "y"]}),
        )
    });
    assert_ships_only_when_whole(&uploads.flatten().collect::<Vec<_>>());
}

#[test]
fn strangers_do_not_stand_in_for_an_uploads_results() {
    let mut rig = Rig::after(
        upload(1, json!({"final": true}), json!({}))
            .into_iter()
            .skip(1)
            .chain(passes(5, &json!({}))),
    );
    assert_eq!(rig.outcome(), (Pending, vec![Incomplete]));
}

#[test]
fn one_variants_final_ends_nothing_while_no_variants_are_known() {
    let mut rig = Rig::after(upload(1, json!({"variant": "x", "final": true}), json!({})));
    assert_eq!(rig.outcome(), (Pending, vec![Incomplete]));
}

#[test]
fn variants_are_inherited_from_the_mainline_whenever_its_history_arrives() {
    let earlier = |branch: &str| {
        let declared = json!({"build": "a", "commit": "parent", "branch": branch, "variants": ["x", "y"], "results": 2});
        let results = ["x", "y"]
            .map(|variant| result(variant, "t", "pass", json!({"build": "a", "variant": variant})));
        [
            vec![build(declared)],
            results.into(),
            vec![(Topic::Commits, json!({"project": "p", "commit": "c", "parents": ["parent"]}))],
        ]
        .concat()
    };
    let tonight = [
        upload(1, json!({"variant": "x", "final": true}), json!({})),
        upload(2, json!({"variant": "y", "final": true}), json!({})),
    ];
    for (branch, decision) in [("main", Ship), ("experiment", Pending)] {
        let mut rig = Rig::after(tonight.concat());
        earlier(branch).into_iter().for_each(|event| rig.send([event]));
        assert_eq!(rig.outcome().0, decision, "after {branch}");
    }
    let mut rig = Rig::after(
        [earlier("main"), upload(1, json!({"variant": "x", "final": true}), json!({}))].concat(),
    );
    assert!(
        rig.verdict("b").reasons[0]
            .message
            .starts_with("variant y is required and has not reported")
    );
}

#[test]
fn only_a_later_upload_replaces_a_refused_one() {
    let refused_at = |time: &str| {
        let files = json!([{"file": "report.xml", "status": {"refused": {"reason": "cut short"}}}]);
        vec![build(json!({"manifest": {"uploaded_at": time, "files": files}}))]
    };
    let accepted = upload(1, json!({"final": true}), json!({}));
    assert_eq!(
        Rig::after_today([accepted.clone(), refused_at("2026-12-01T00:00:00Z")].concat()).outcome(),
        (Ship, vec![BarCleared])
    );
    assert_eq!(
        Rig::after([refused_at("2026-12-01T02:00:00Z"), accepted].concat()).outcome(),
        (Pending, vec![RefusedReport])
    );
}

#[test]
fn the_deadline_blocks_and_names_what_is_missing_until_it_comes() {
    let mut rig =
        Rig::after([passes(80, &json!({})), vec![build(json!({"tests": names(0..81)}))]].concat());
    rig.wait(47 * HOUR);
    assert_eq!(rig.outcome().0, Pending);
    rig.wait(HOUR);
    assert_eq!(rig.outcome(), (Block, vec![Deadline, Incomplete]));
    assert_eq!(rig.verdict("b").reasons[1].test.as_deref(), Some("t80"));
    rig.send([result("late", "t80", "pass", json!({}))]);
    assert_eq!(rig.outcome().0, Ship);
}

#[test]
fn past_its_retention_a_build_frees_its_state_and_refuses_results() {
    let mut rig = Rig::after(
        (0..40)
            .flat_map(|attempt| passes(50, &json!({"attempt": attempt})))
            .chain([build(json!({"results": 2000}))]),
    );
    let (shipped, bytes) = (rig.verdict("b"), rig.simulator.state_bytes(ServiceName::Gate));
    (0..15).for_each(|_| rig.wait(24 * HOUR));
    assert!(rig.simulator.state_bytes(ServiceName::Gate) < bytes / 10);

    rig.send([result("late", "t0", "fail", json!({}))]);
    assert_eq!(rig.verdict("b"), shipped);
    assert!(rig.events::<DeadLetter>(Topic::DeadLetters)[0].reason.contains("past its retention"));
}
