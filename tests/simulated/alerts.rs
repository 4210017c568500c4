//! What is alerted, and when the notifier sends it.

use std::time::Duration;

use greenflag_events::{Alert, AlertKind, DeadLetter, Topic};
use serde_json::{Value, json};

use crate::rig::{Event, HOUR, Rig, build, passes, result};

const SECOND: Duration = Duration::from_secs(1);

fn with_a_route() -> Rig {
    let routes = json!([{"receiver": "r", "projects": [], "kinds": [], "tests": []}]);
    Rig::after([(
        Topic::Commands,
        json!({"command": "set_routes", "version": 1, "routes": routes}),
    )])
}

fn drain(bench: u32) -> [Vec<Event>; 2] {
    let name = bench.to_string();
    [
        vec![(Topic::Benches, json!({"name": name}))],
        vec![(Topic::Commands, json!({"command": "edit_bench", "bench": name, "action": "drain"}))],
    ]
}

fn answer(rig: &mut Rig, receipt: Value) {
    let delivery = rig.simulator.deliveries.last().unwrap().id;
    rig.send([(
        Topic::Commands,
        json!({"command": "delivered", "receiver": "r", "delivery": delivery, "receipt": receipt}),
    )]);
}

#[test]
fn a_storm_becomes_a_digest() {
    let mut rig = with_a_route();
    (0..300).flat_map(drain).for_each(|events| rig.send(events));
    answer(&mut rig, json!("sent"));
    rig.wait(60 * SECOND);
    assert_eq!(
        Vec::from_iter(rig.simulator.deliveries.iter().map(|it| (it.alerts.len(), it.omitted))),
        [(1, 0), (200, 99)]
    );
}

#[test]
fn retries_back_off_honour_retry_after_and_end_in_a_dead_letter() {
    let mut rig = with_a_route();
    drain(0).into_iter().for_each(|events| rig.send(events));
    for (retry_after_s, waits_s) in [(0, 1), (0, 2), (300, 300), (0, 8)] {
        let tries = rig.simulator.deliveries.len();
        answer(&mut rig, json!({"failed": {"cause": "503", "retry_after_s": retry_after_s}}));
        rig.wait(waits_s * SECOND - SECOND / 10);
        assert_eq!(rig.simulator.deliveries.len(), tries);
        rig.wait(SECOND / 10);
        assert_eq!(rig.simulator.deliveries.len(), tries + 1);
    }
    rig.wait(25 * HOUR);
    answer(&mut rig, json!({"failed": {"cause": "503", "retry_after_s": 0}}));
    assert!(rig.events::<DeadLetter>(Topic::DeadLetters)[0].reason.starts_with("r was not sent"));
}

#[test]
fn only_a_turn_of_the_mainline_alerts() {
    let mut rig = with_a_route();
    let nights = [
        ("1", "main", "pass"),
        ("2", "fix", "fail"),
        ("3", "main", "fail"),
        ("4", "main", "fail"),
        ("5", "main", "pass"),
    ];
    for (name, branch, outcome) in nights {
        let own = json!({"build": name});
        let declaration =
            build(json!({"build": name, "commit": name, "branch": branch, "results": 81}));
        rig.send(
            passes(80, &own)
                .into_iter()
                .chain([result(name, "x", outcome, own.clone()), declaration]),
        );
        rig.wait(HOUR);
    }
    let turns = rig
        .events::<Alert>(Topic::Alerts)
        .into_iter()
        .filter(|alert| alert.kind == AlertKind::VerdictChanged);
    assert_eq!(Vec::from_iter(turns.filter_map(|alert| alert.build)), ["3", "5"]);
}
