//! Races on simulated benches, through crashes.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Assignment, Digest, RaceOutcome, RaceStatus, Topic};
use serde_json::{Value, json};

use crate::lab::{Lab, RELAY};
use crate::rig::{ROUGH, Rig, with};

fn race(
    lab: &Lab<impl Fn(&Assignment) -> Option<&'static str>>,
    name: &str,
    more: Value,
) -> RaceStatus {
    let takes = ["a", "b", "c"].map(|name| json!({"name": name, "commit": name}));
    let plan = with(json!({"case": {"name": "x", "duration_s": 10}, "takes": takes}), more);
    let mut rig = Rig::new(1, ROUGH);
    rig.send([(
        Topic::Commands,
        json!({"command": "edit_race", "project": "p", "race": name, "edit": {"start": plan}}),
    )]);
    lab.play(&mut rig, &[]);
    rig.events(Topic::Races).pop().unwrap()
}

fn fails(assignment: &Assignment, percent: u64) -> Option<&'static str> {
    (Digest::of(assignment.id.to_string()).0 % 100 < percent).then_some(RELAY)
}

#[test]
fn the_fix_wins_and_each_run_is_on_the_bench_of_its_rivals() {
    let benches = RefCell::new(BTreeMap::<u32, BTreeSet<String>>::new());
    let lab = Lab::new(|it: &Assignment| {
        benches.borrow_mut().entry(it.id.job.sequence).or_default().insert(it.bench.clone());
        fails(it, if it.job.commit == "b" { 0 } else { 40 })
    });
    for goal in [json!({"baseline": "main"}), json!({"rules": {"baseline_rate": 0.6}})] {
        benches.take();
        assert_eq!(race(&lab, "r", goal).standings.winner.as_deref(), Some("b"));
        let benches = benches.take();
        assert!(benches.values().all(|benches| benches.len() == 1), "{benches:?}");
        assert!(benches.into_values().flatten().collect::<BTreeSet<_>>().len() > 1);
    }
}

#[test]
fn a_good_bench_picks_no_winner() {
    let lab = Lab::new(|it: &Assignment| fails(it, if it.bench == "0" { 0 } else { 60 }));
    let named = |number: u32| {
        race(&lab, &number.to_string(), json!({"baseline": "main"})).standings.outcome
    };
    let outcomes: Vec<RaceOutcome> = (0..20).map(named).collect();
    assert!(
        outcomes.iter().filter(|&&outcome| outcome == RaceOutcome::NoWinner).count() >= 18,
        "{outcomes:?}"
    );
}

#[test]
fn the_budget_ends_a_race_of_ties() {
    let standings = race(
        &Lab::new(|_: &Assignment| None),
        "r",
        json!({"baseline": "main", "rules": {"max_runs": 60}}),
    )
    .standings;
    assert_eq!(standings.outcome, RaceOutcome::Undecided);
    assert!(
        (60..70).contains(&standings.trials) && standings.takes.iter().all(|take| take.runs >= 8),
        "{standings:?}"
    );
}
