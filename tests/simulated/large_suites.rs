//! Suites and orders that do not fit in memory at once, and suites that are restored from their event.

use std::collections::BTreeSet;

use greenflag_events::{Assignment, Build, Decision, LeaseChange, ReasonKind, Rerun, Topic};
use greenflag_machine::ServiceName;
use serde_json::{Value, json};

use crate::lab::{Lab, night};
use crate::rig::{Event, HOUR, ROUGH, Rig, build, result, with};

/// Over half of a project's share of the scheduler's memory, and unschedulable.
fn make_large_build(name: &str, fields: Value) -> Event {
    let case =
        json!({"name": "t".repeat(2000), "duration_s": 1, "repeats": 30_000, "needs": [name]});
    let identity = json!({"build": name, "commit": name.repeat(512), "project": "p".repeat(512)});
    build(with(with(identity, json!({"suite": [case]})), fields))
}

fn list_leased_builds(rig: &mut Rig) -> BTreeSet<String> {
    rig.events::<Assignment>(Topic::Assignments).into_iter().map(|it| it.job.build).collect()
}

#[test]
fn a_suite_that_does_not_fit_waits_and_holds_up_no_other_project() {
    let mut rig = Rig::after(
        ["2", "3", "4"].map(|name| (Topic::Benches, json!({"name": name, "capabilities": [name]}))),
    );
    rig.send([make_large_build("1", json!({}))]);
    rig.wait(6 * 24 * HOUR);
    rig.send([make_large_build("2", json!({"branch": "fix"}))]);
    rig.send([make_large_build("3", json!({"branch": "fix"}))]);
    rig.send([make_large_build("4", json!({"project": "q"}))]);
    assert_eq!(list_leased_builds(&mut rig), ["4".to_owned()].into());
    assert!(rig.verdict("2").reasons.iter().any(|it| it.kind == ReasonKind::Superseded));
    assert_eq!(rig.verdict("3").verdict, Decision::Pending);
    assert!(rig.simulator.state_bytes(ServiceName::Scheduler) < 100_000);
    rig.wait(24 * HOUR);
    assert_eq!(list_leased_builds(&mut rig), ["3".to_owned(), "4".to_owned()].into());
}

#[test]
fn a_budget_holds_through_crashes_and_repeats_of_its_event() {
    let mut rig = Rig::new(0, ROUGH);
    let declaration = Build { budget_s: Some(100.0), ..night("b", 100, 0) };
    Lab::new(|_| None).play(&mut rig, &[declaration.clone(), declaration]);
    let assignments = rig.events::<Assignment>(Topic::Assignments);
    let leases = assignments.iter().filter(|it| it.change == LeaseChange::Leased);
    assert_eq!(leases.count(), 40);
    assert_eq!(rig.outcome().0, Decision::Block);
}

#[test]
fn top_ups_of_a_large_case_are_ordered_as_answers_arrive() {
    let needs: Vec<String> = (0..64).map(|index| format!("{index:0512}")).collect();
    let policy = json!({"bar": 0.99999, "rerun_budget": 100_000});
    let mut rig = Rig::after([
        (
            Topic::Commands,
            json!({"command": "set_policy", "project": "p", "version": 1, "policy": policy}),
        ),
        build(json!({"suite": [{"name": "t", "duration_s": 1, "needs": needs}]})),
        result("1", "t", "pass", json!({})),
    ]);
    let reruns = rig.events::<Rerun>(Topic::Reruns);
    assert!((1000..1100).contains(&reruns.len()), "{}", reruns.len());
    let assignment = format!("{}.1", reruns[0].job.id);
    rig.send([result("2", "t", "pass", json!({"assignment": assignment}))]);
    assert_eq!(rig.events::<Value>(Topic::Reruns).len(), reruns.len() + 1);
}
