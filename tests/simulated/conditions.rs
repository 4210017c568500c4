//! When a condition fires and resolves, and what reaches receivers through storms and outages.

use std::time::Duration;

use greenflag_events::{Alert, AlertKind, CommandResult, DeadLetter, Topic};
use greenflag_machine::Delivery;
use serde_json::{Value, json};

use crate::rig::{Event, HOUR, Rig, build, log, passes, result, with};

const MINUTE: Duration = Duration::from_secs(60);

fn start_rig(settings: Value) -> Rig {
    let route = with(json!({"receiver": "r", "projects": [], "kinds": [], "tests": []}), settings);
    Rig::after([(
        Topic::Commands,
        json!({"command": "set_routes", "version": 1, "routes": [route]}),
    )])
}

fn get_last_delivery(rig: &Rig) -> Delivery {
    rig.simulator.deliveries.last().unwrap().clone()
}

fn send_receipt(rig: &mut Rig, receipt: Value) {
    let delivery = get_last_delivery(rig).id;
    let command =
        json!({"command": "delivered", "receiver": "r", "delivery": delivery, "receipt": receipt});
    rig.send([(Topic::Commands, command)]);
}

/// The kinds in the next repeat that are not resolved.
fn list_firing_kinds(rig: &mut Rig) -> Vec<AlertKind> {
    rig.wait(MINUTE);
    let conditions = get_last_delivery(rig).conditions.into_iter();
    conditions.filter(|it| it.resolved_at.is_none()).map(|it| it.alert.kind).collect()
}

fn edit_bench(name: usize, action: &str) -> Event {
    (Topic::Commands, json!({"command": "edit_bench", "bench": name.to_string(), "action": action}))
}

fn drain_benches(rig: &mut Rig, count: usize) {
    rig.send((0..count).map(|name| (Topic::Benches, json!({"name": name.to_string()}))));
    (0..count).for_each(|name| rig.send([edit_bench(name, "drain")]));
}

/// Test "x" has `outcome` in build `number` of the mainline.
fn send_build(rig: &mut Rig, number: u32, outcome: &str) {
    let name = number.to_string();
    let at = format!("1970-01-01T00:00:0{number}Z");
    let mut events = passes(80, &json!({"build": name}));
    events.push(result(&name, "x", outcome, json!({"build": name})));
    events.push(log(&name, "ERROR relay K3 is stuck open"));
    events.push(build(json!({"build": name, "commit": name, "results": 81, "at": at})));
    rig.send(events);
    rig.wait(MINUTE);
}

#[test]
fn a_cluster_fires_unless_it_is_muted_resolved_or_merged() {
    let mut rig = start_rig(json!({"repeat_s": 60, "kinds": ["cluster_new", "cluster_returned"]}));
    send_build(&mut rig, 1, "fail");
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::ClusterNew]);
    let cluster = rig.clusters()[0].id;
    let edit_cluster = |version: u32, edit: Value| {
        let command = json!({"command": "edit_cluster", "project": "p", "cluster": cluster});
        (Topic::Commands, with(command, json!({"version": version, "edit": edit})))
    };
    rig.send([edit_cluster(1, json!({"mute": true}))]);
    assert_eq!(list_firing_kinds(&mut rig), []);
    rig.send([edit_cluster(2, json!({"mute": false}))]);
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::ClusterNew]);
    send_build(&mut rig, 2, "pass");
    assert_eq!(list_firing_kinds(&mut rig), []);
    send_build(&mut rig, 3, "fail");
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::ClusterReturned]);

    rig.send([
        result("y", "y", "fail", json!({"build": "3"})),
        log("y", "TimeoutError: no trigger"),
    ]);
    assert_eq!(list_firing_kinds(&mut rig).len(), 2);
    let other = rig.clusters()[1].id;
    rig.send([edit_cluster(3, json!({"merge_into": other}))]);
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::ClusterNew]);
}

#[test]
fn the_mainline_follows_builds_that_are_later_declared_pull_requests() {
    let mut rig = start_rig(json!({"repeat_s": 60, "kinds": ["verdict_changed"]}));
    let declare_pull_request =
        |name: &str| build(json!({"build": name, "commit": name, "pull_request": 7}));
    send_build(&mut rig, 1, "fail");
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::VerdictChanged]);
    rig.send([declare_pull_request("1")]);
    assert_eq!(list_firing_kinds(&mut rig), []);
    send_build(&mut rig, 2, "fail");
    send_build(&mut rig, 3, "pass");
    assert_eq!(list_firing_kinds(&mut rig), []);
    rig.send([declare_pull_request("3")]);
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::VerdictChanged]);
}

#[test]
fn resolutions_are_repeated_until_they_are_acknowledged() {
    let mut rig = start_rig(json!({"repeat_s": 60}));
    drain_benches(&mut rig, 300);
    assert_eq!(list_firing_kinds(&mut rig).len(), 300);
    rig.send((1..300).map(|name| edit_bench(name, "restore")));
    send_receipt(&mut rig, json!({"failed": {"cause": "503", "retry_after_s": 0}}));
    rig.wait(HOUR);
    assert_eq!(list_firing_kinds(&mut rig), [AlertKind::BenchDrained]);
    assert_eq!(get_last_delivery(&rig).conditions.len(), 300);
    send_receipt(&mut rig, json!("sent"));
    rig.wait(MINUTE);
    let repeat = get_last_delivery(&rig);
    assert_eq!((repeat.conditions.len(), repeat.is_repeat), (1, true));
}

#[test]
fn an_owner_is_told_that_the_mainline_is_no_longer_blocked() {
    let mut rig = start_rig(json!({"tests": ["x"], "kinds": ["verdict_changed"]}));
    send_build(&mut rig, 1, "fail");
    send_receipt(&mut rig, json!("sent"));
    send_build(&mut rig, 2, "pass");
    assert!(get_last_delivery(&rig).alerts[0].is_resolution());
}

#[test]
fn a_full_digest_keeps_a_resolution_and_is_replayed_whole_and_once() {
    let mut rig = start_rig(json!({}));
    drain_benches(&mut rig, 300);
    rig.send([edit_bench(0, "restore")]);
    send_receipt(&mut rig, json!("sent"));
    rig.wait(MINUTE);
    let digest = get_last_delivery(&rig);
    assert_eq!((digest.alerts.len(), digest.omitted), (201, 99));
    assert!(digest.alerts.last().is_some_and(Alert::is_resolution));

    send_receipt(&mut rig, json!({"refused": {"cause": "400"}}));
    rig.wait(48 * HOUR);
    let delivery_count = rig.simulator.deliveries.len();
    let letter = rig.events::<DeadLetter>(Topic::DeadLetters).remove(0);
    let replay =
        (Topic::Commands, json!({"command": "replay_alerts", "dead_letter": letter.event_id}));
    rig.send([replay.clone(), replay]);
    let replayed = &rig.simulator.deliveries[delivery_count];
    assert_eq!((&replayed.alerts, replayed.omitted), (&digest.alerts, digest.omitted));
    let last_result = rig.events::<CommandResult>(Topic::CommandResults).pop().unwrap();
    assert!(last_result.message.contains("were replayed"));
}
