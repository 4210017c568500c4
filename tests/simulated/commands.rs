//! Each command has a result that says what it did.

use greenflag_events::CommandOutcome::{Applied, Refused, Unchanged};
use greenflag_events::{CommandResult, Topic};
use serde_json::{Value, json};

use crate::rig::{HOUR, Rig, TODAY, log, result, with};

fn send_command(rig: &mut Rig, command: Value) -> CommandResult {
    let result_count = rig.events::<CommandResult>(Topic::CommandResults).len();
    rig.send([(Topic::Commands, with(json!({"project": "p"}), command))]);
    let mut results: Vec<CommandResult> = rig.events(Topic::CommandResults);
    assert_eq!(results.len(), result_count + 1);
    results.pop().unwrap()
}

fn make_policy(bar: f64, fields: Value) -> Value {
    with(json!({"command": "set_policy", "policy": {"bar": bar}}), fields)
}

#[test]
fn a_command_that_is_given_twice_is_applied_and_then_unchanged() {
    let mut rig = Rig::after_today([
        (Topic::Benches, json!({"name": "a"})),
        log("1", "error: the relay did not close"),
        result("1", "x", "fail", json!({})),
    ]);
    let cluster = rig.clusters()[0].id;
    let covers = json!({"clusters": [cluster], "failure_rate": 0.1});
    let plan = json!({"case": {"name": "x", "duration_s": 1}, "takes": [{"name": "a", "commit": "c"}], "baseline": "d"});
    for command in [
        make_policy(0.9, json!({})),
        json!({"command": "accept_baseline", "build": "b"}),
        json!({"command": "quarantine", "order": {"test": "x", "at": TODAY, "covers": covers}}),
        json!({"command": "quarantine", "order": {"test": "x"}}),
        json!({"command": "edit_bench", "bench": "a", "action": "drain"}),
        json!({"command": "edit_bench", "bench": "a", "action": "restore"}),
        json!({"command": "set_masks", "masks": ["serial \\w+"]}),
        json!({"command": "edit_cluster", "cluster": cluster, "edit": {"mute": true}}),
        json!({"command": "edit_race", "race": "r", "edit": {"start": plan}}),
        json!({"command": "edit_race", "race": "r", "edit": "stop"}),
    ] {
        let [first, second] = [(); 2].map(|()| send_command(&mut rig, command.clone()));
        assert_eq!([first.outcome, second.outcome], [Applied, Unchanged], "{command}: {first:?}");
        assert!(!second.message.is_empty());
    }
}

#[test]
fn a_repeated_id_gets_the_first_result_and_undoes_no_later_command() {
    let mut rig = Rig::after_today([result("1", "x", "pass", json!({}))]);
    let first = send_command(&mut rig, make_policy(0.5, json!({"id": "first"})));
    send_command(&mut rig, make_policy(0.99, json!({"id": "second"})));
    let repeat = send_command(&mut rig, make_policy(0.5, json!({"id": "first"})));
    assert_eq!((repeat.id, repeat.outcome, repeat.version), (first.id, Applied, first.version));
    assert_eq!(rig.verdict("b").policy.bar, 0.99);
}

#[test]
fn a_command_without_a_version_overrides_one_from_a_fast_clock() {
    let mut rig = Rig::after_today([result("1", "x", "pass", json!({}))]);
    let fast_version = (TODAY + 24 * HOUR).unix_ms();
    send_command(&mut rig, make_policy(0.5, json!({"version": fast_version})));
    let stale = send_command(&mut rig, make_policy(0.6, json!({"version": TODAY.unix_ms()})));
    assert_eq!(stale.outcome, Unchanged);
    assert!(stale.message.contains(&format!("is not above version {fast_version}")));
    assert_eq!(send_command(&mut rig, make_policy(0.99, json!({}))).outcome, Applied);
    assert_eq!(rig.verdict("b").policy.bar, 0.99);
}

#[test]
fn an_invalid_or_impossible_command_is_refused_under_its_id() {
    let mut rig = Rig::after([]);
    for command in [
        make_policy(7.0, json!({"id": "mine"})),
        json!({"id": "mine", "command": "edit_bench", "bench": "absent", "action": "drain"}),
    ] {
        let result = send_command(&mut rig, command);
        assert_eq!((result.id.as_deref(), result.outcome), (Some("mine"), Refused));
    }
    assert_eq!(rig.events::<Value>(Topic::DeadLetters).len(), 2);
}
