//! A pull request changes nothing of the mainline's, in any service and in any order of its events.

use greenflag_events::ClusterChange::{New, Resolved, Unannounced, Unresolved};
use greenflag_events::{Alert, AlertKind, Assignment, Build, Culprit, Decision, Flakes, Topic};
use serde_json::{Value, json};

use crate::lab::{Lab, RELAY, night};
use crate::rig::{Event, HOUR, ROUGH, Rig, build, log, make_time, passes, result, shuffled, with};

/// Build `number` of branch main: 80 passing tests, and one run of test "x" with `outcome`. The first
/// event is its declaration, with the fields of `overrides`.
fn make_build(number: u32, outcome: &str, overrides: Value) -> Vec<Event> {
    let name = number.to_string();
    let at = make_time(number);
    let fields = json!({"build": name, "commit": name, "branch": "main", "at": at, "results": 81});
    let mut events = vec![build(with(fields, overrides))];
    events.extend(passes(80, &json!({"build": name})));
    events.push(result(&name, "x", outcome, json!({"build": name})));
    if outcome == "fail" {
        events.push(log(&name, RELAY));
    }
    events
}

fn make_late_declaration(number: u32) -> Event {
    build(json!({"build": number.to_string(), "commit": number.to_string(), "pull_request": 12}))
}

/// Each as "kind build", sorted.
fn list_alerts(rig: &mut Rig) -> Vec<String> {
    let describe = |alert: Alert| format!("{:?} {}", alert.kind, alert.build.unwrap_or_default());
    let mut alerts: Vec<String> = rig.events(Topic::Alerts).into_iter().map(describe).collect();
    alerts.sort();
    alerts
}

#[test]
fn a_failure_is_announced_only_when_it_reaches_the_mainline_in_any_order() {
    for seed in 0..8 {
        let mut rig = Rig::new_today(seed, ROUGH);
        rig.send(make_build(1, "pass", json!({})));
        let events = shuffled(&make_build(2, "fail", json!({"pull_request": 12})), seed);
        events.chunks(10).for_each(|chunk| rig.send(chunk.to_vec()));
        rig.wait(HOUR);
        assert_eq!(rig.verdict("2").verdict, Decision::Block);
        assert_eq!(rig.clusters()[0].change, Unannounced, "seed {seed}");
        assert!(list_alerts(&mut rig).is_empty(), "seed {seed}");

        let events = shuffled(&make_build(3, "fail", json!({})), seed);
        events.chunks(10).for_each(|chunk| rig.send(chunk.to_vec()));
        assert_eq!(list_alerts(&mut rig), ["ClusterNew 3", "VerdictChanged 3"], "seed {seed}");
    }
}

#[test]
fn an_undeclared_build_is_announced_after_the_timeout_unless_its_results_name_a_pull_request() {
    for (pull_request, expected) in [(json!(null), New), (json!("12"), Unannounced)] {
        let mut rig = Rig::after_today(make_build(1, "pass", json!({})));
        rig.send([
            log("2", RELAY),
            result("2", "x", "fail", json!({"pull_request": pull_request})),
        ]);
        assert_eq!(rig.clusters()[0].change, Unannounced);
        rig.wait(48 * HOUR);
        assert_eq!(rig.clusters()[0].change, expected);
        assert_eq!(list_alerts(&mut rig).is_empty(), expected == Unannounced);
    }
}

#[test]
fn it_neither_resolves_a_cluster_nor_delays_its_resolution_nor_reopens_it() {
    let mut rig = Rig::after_today(make_build(1, "fail", json!({})));
    rig.send(make_build(2, "pass", json!({"pull_request": 12})));
    assert_eq!(rig.clusters()[0].resolved_in, None);
    rig.send(make_build(9, "fail", json!({"pull_request": 13})));
    rig.send(make_build(3, "pass", json!({})));
    rig.send(make_build(4, "fail", json!({"pull_request": 14})));
    assert_eq!(rig.clusters()[0].resolved_in.as_deref(), Some("3"));
    rig.send(make_build(5, "fail", json!({})));
    let mut alerts = list_alerts(&mut rig);
    alerts.retain(|alert| alert.starts_with("Cluster"));
    assert_eq!(alerts, ["ClusterNew 1", "ClusterReturned 5"]);
}

#[test]
fn a_late_declaration_retracts_history_and_rearms_the_alerts() {
    let mut rig = Rig::after_today(make_build(1, "pass", json!({})));
    rig.send(make_build(2, "fail", json!({})));
    rig.send([make_late_declaration(2)]);
    assert_eq!(rig.events::<Flakes>(Topic::Flakes).pop().unwrap().builds, 1);
    rig.send(make_build(3, "fail", json!({})));
    let expected = ["ClusterNew 2", "ClusterNew 3", "VerdictChanged 2", "VerdictChanged 3"];
    assert_eq!(list_alerts(&mut rig), expected);
}

#[test]
fn a_late_declaration_retracts_a_resolution_and_a_return() {
    let mut rig = Rig::after_today(make_build(1, "fail", json!({})));
    rig.send(make_build(2, "pass", json!({})));
    rig.send([make_late_declaration(2)]);
    let cluster = rig.clusters().remove(0);
    assert_eq!((cluster.change, cluster.resolved_in), (Unresolved, None));

    rig.send(make_build(3, "pass", json!({})));
    rig.send(make_build(4, "fail", json!({})));
    rig.send([make_late_declaration(4)]);
    let cluster = rig.clusters().remove(0);
    assert_eq!((cluster.change, cluster.resolved_in.as_deref()), (Resolved, Some("3")));
}

#[test]
fn a_waiting_alert_survives_a_merge_into_an_unannounced_cluster() {
    let routes = json!([{"receiver": "r", "projects": [], "kinds": [], "tests": []}]);
    let set_routes = json!({"command": "set_routes", "version": 1, "routes": routes});
    let mut rig = Rig::after_today([(Topic::Commands, set_routes)]);
    rig.send([
        log("1", RELAY),
        result("1", "x", "fail", json!({"build": "1", "pull_request": 12})),
    ]);
    let kept = rig.clusters()[0].id;
    rig.send([log("2", "KeyError: 'spare' in select_slot"), result("2", "y", "fail", json!({}))]);
    let merged = rig.clusters().iter().find(|cluster| cluster.id != kept).unwrap().id;
    let edit = json!({"command": "edit_cluster", "project": "p", "version": 1, "cluster": merged, "edit": {"merge_into": kept}});
    rig.send([(Topic::Commands, edit)]);
    assert_eq!(rig.clusters().len(), 1);
    rig.wait(HOUR / 120);
    assert_eq!(rig.simulator.deliveries[0].alerts[0].kind, AlertKind::ClusterNew);
}

#[test]
fn rebuilds_of_one_commit_hand_failures_to_a_pull_request_and_never_from_one() {
    let pull_request = json!({"commit": "c", "pull_request": 12});
    let branch = json!({"commit": "c", "branch": "topic"});
    let mainline = json!({"commit": "c"});
    for (first, second, inherits) in [
        (&pull_request, &mainline, false),
        (&pull_request, &pull_request, true),
        (&branch, &pull_request, true),
        (&mainline, &pull_request, true),
    ] {
        for seed in 0..3 {
            let mut rig = Rig::new_today(seed, ROUGH);
            let events =
                [make_build(1, "fail", first.clone()), make_build(2, "pass", second.clone())];
            shuffled(&events.concat(), seed).chunks(40).for_each(|chunk| rig.send(chunk.to_vec()));
            let reasons = rig.verdict("2").reasons;
            let names_test = reasons.iter().any(|reason| reason.test.as_deref() == Some("x"));
            assert_eq!(names_test, inherits, "{first} then {second}, seed {seed}: {reasons:?}");
        }
    }
}

#[test]
fn only_a_newer_build_of_the_same_pull_request_supersedes_one() {
    let make_suite = |name: &str, pull_request: Value| {
        let suite = json!([{"name": name, "duration_s": 10}]);
        build(
            json!({"build": name, "commit": name, "branch": "main", "pull_request": pull_request, "suite": suite}),
        )
    };
    let mut rig = Rig::after_today([make_suite("mainline", json!(null))]);
    rig.send([make_suite("first", json!(12))]);
    rig.send([make_suite("other", json!(13))]);
    // This one's pull request is in an event of its own.
    rig.send([build(json!({"build": "second", "commit": "second", "pull_request": "12"}))]);
    rig.send([make_suite("second", json!(null))]);
    let verdicts = ["mainline", "first", "other", "second"].map(|name| rig.verdict(name).verdict);
    assert_eq!(
        verdicts,
        [Decision::Pending, Decision::Block, Decision::Pending, Decision::Pending]
    );
}

#[test]
fn its_culprit_is_found_and_is_alerted_only_for_the_mainline() {
    let lab = Lab::new(|assignment: &Assignment| {
        let is_broken = assignment.job.commit.parse::<u32>().unwrap() >= 3;
        (is_broken && assignment.job.case.name == "t1").then_some(RELAY)
    });
    let mut rig = Rig::after_today((1..=4).map(|number| {
        let parents = [(number - 1).to_string()];
        (Topic::Commits, json!({"project": "p", "commit": number.to_string(), "parents": parents}))
    }));
    let proposed =
        Build { build: "pr".into(), pull_request: Some("12".into()), ..night("4", 80, 0) };
    lab.play(&mut rig, &[night("1", 80, 0), proposed]);
    let search = rig.events::<Culprit>(Topic::Culprits).pop().unwrap();
    assert_eq!(search.report.commit.as_deref(), Some("3"));
    assert!(list_alerts(&mut rig).is_empty());

    lab.play(&mut rig, &[night("4", 80, 0)]);
    assert_eq!(list_alerts(&mut rig), ["ClusterNew 4", "CulpritFound ", "VerdictChanged 4"]);
}
