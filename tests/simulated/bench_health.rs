//! Bad benches, bad commits and tests that depend on their order, through all the services.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use greenflag_events::{Alert, AlertKind, Assignment, Build, Decision, Digest, Topic};

use crate::lab::{Lab, RELAY, night};
use crate::rig::{HOUR, ROUGH, Rig};

fn lab(fails: impl Fn(&Assignment) -> bool) -> Lab<impl Fn(&Assignment) -> Option<&'static str>> {
    Lab::new(move |assignment: &Assignment| fails(assignment).then_some(RELAY))
}

fn play(lab: &Lab<impl Fn(&Assignment) -> Option<&'static str>>, builds: &[Build]) -> Rig {
    let mut rig = Rig::new(1, ROUGH);
    lab.play(&mut rig, builds);
    rig
}

fn alerts(rig: &mut Rig) -> Vec<(AlertKind, String)> {
    rig.events(Topic::Alerts)
        .into_iter()
        .filter_map(|alert: Alert| Some((alert.kind, alert.bench?)))
        .collect()
}

fn by_chance(assignment: &Assignment) -> bool {
    Digest::of(assignment.id.to_string()).0.is_multiple_of(2)
}

#[test]
fn a_bad_bench_is_drained_its_results_are_redone_and_it_returns_once_mended() {
    let is_bad = Cell::new(true);
    let lab = lab(|it: &Assignment| is_bad.get() && it.bench == "2" && by_chance(it));
    let mut rig = play(&lab, &[night("b", 200, 0)]);
    assert_eq!(alerts(&mut rig), [(AlertKind::BenchDrained, "2".into())]);
    let verdict = rig.verdict("b");
    assert_eq!((verdict.verdict, verdict.passes, verdict.runs), (Decision::Ship, 200, 200));

    is_bad.set(false);

    let later =
        Build { at: Some(greenflag_events::Time::default() + 24 * HOUR), ..night("later", 200, 0) };
    lab.play(&mut rig, &[later]);
    assert_eq!(alerts(&mut rig)[1..], [(AlertKind::BenchRestored, "2".into())]);
}

#[test]
fn a_bad_commit_drains_nothing() {
    let lab = lab(|it: &Assignment| it.job.commit == "b" && by_chance(it));
    let mut rig = play(&lab, &[night("good", 100, 0), night("b", 100, 0)]);
    assert_eq!((alerts(&mut rig), rig.outcome().0), (Vec::new(), Decision::Block));
}

#[test]
fn the_only_bench_with_a_capability_is_flagged_and_excuses_nothing() {
    let mut rig = play(&lab(|it: &Assignment| it.bench == "0"), &[night("b", 200, 20)]);
    assert_eq!(
        (alerts(&mut rig), rig.outcome().0),
        (vec![(AlertKind::BenchFlagged, "0".into())], Decision::Block)
    );
}

#[test]
fn a_test_that_fails_only_after_another_is_reported() {
    let last = RefCell::new(BTreeMap::new());
    let mut lab = lab(|it: &Assignment| {
        let before = last.borrow_mut().insert(it.bench.clone(), it.job.case.name.clone());
        it.job.case.name == "t1" && before.as_deref() == Some("t0")
    });
    lab.0.truncate(1);
    let mut build = night("b", 80, 0);
    (0..)
        .zip(build.suite.iter_mut().flatten())
        .for_each(|(priority, case)| case.priority = priority);
    let proposed = Build { pull_request: Some("12".into()), ..build.clone() };
    assert!(play(&lab, &[proposed]).events::<Alert>(Topic::Alerts).is_empty());
    let mut found: Vec<Alert> = play(&lab, &[build]).events(Topic::Alerts);
    found.retain(|alert| alert.bench.is_some());
    assert_eq!(found.len(), 1);
    assert_eq!(
        (found[0].kind, found[0].tests.first().map(String::as_str), found[0].after.as_deref()),
        (AlertKind::OrderDependent, Some("t1"), Some("t0"))
    );
}
