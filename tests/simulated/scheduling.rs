//! Leases: who gets what, and what happens when a bench fails or falls silent.

use greenflag_events::{Assignment, Decision, LeaseChange, ReasonKind, Topic};
use serde_json::{Value, json};

use crate::rig::{Event, HOUR, Rig, build, result};

fn bench(name: &str, capabilities: &[&str]) -> Event {
    (Topic::Benches, json!({"name": name, "capabilities": capabilities}))
}

fn suite(cases: Value) -> Event {
    build(json!({"suite": cases}))
}

fn leases(rig: &mut Rig) -> Vec<String> {
    let describe =
        |lease: Assignment| format!("{} {} {:?}", lease.bench, lease.job.case.name, lease.change);
    let is_news = |lease: &Assignment| lease.change != LeaseChange::Finished;
    rig.events(Topic::Assignments).into_iter().filter(is_news).map(describe).collect()
}

fn answer_last(rig: &mut Rig, outcome: &str) {
    let lease = rig
        .events::<Assignment>(Topic::Assignments)
        .into_iter()
        .rfind(|lease| lease.change == LeaseChange::Leased)
        .unwrap();
    rig.send([result(
        &lease.id.to_string(),
        &lease.job.case.name,
        outcome,
        json!({"assignment": lease.id, "project": lease.job.project}),
    )]);
}

#[test]
fn priority_comes_first_then_length_and_never_without_the_capability() {
    let cases = suite(json!([
        {"name": "short", "duration_s": 1, "priority": 1},
        {"name": "long", "duration_s": 9, "priority": 1},
        {"name": "urgent", "duration_s": 1},
        {"name": "rigged", "duration_s": 99, "needs": ["rig"]},
    ]));
    let mut rig = Rig::after([bench("plain", &[]), cases.clone()]);
    (0..3).for_each(|_| answer_last(&mut rig, "pass"));
    rig.send([cases]);
    assert_eq!(
        leases(&mut rig),
        ["plain urgent Leased", "plain long Leased", "plain short Leased"]
    );
    assert_eq!(rig.outcome().0, Decision::Block);
    assert_eq!(rig.verdict("b").reasons[0].message, "rigged needs rig, which no bench has");
}

#[test]
fn a_silent_benchs_job_goes_to_another() {
    let mut rig = Rig::after([
        bench("a", &[]),
        bench("b", &[]),
        suite(json!([{"name": "x", "duration_s": 60}])),
    ]);
    rig.wait(HOUR);
    assert_eq!(leases(&mut rig), ["a x Leased", "a x Expired", "b x Leased"]);
}

#[test]
fn an_outage_expires_no_lease_whose_answer_is_in_the_backlog() {
    let mut rig = Rig::after([bench("a", &[]), suite(json!([{"name": "x", "duration_s": 60}]))]);
    greenflag_runtime::Client::advance_clock(
        &mut rig.simulator,
        greenflag_events::Time::default() + HOUR,
    );
    answer_last(&mut rig, "skip");
    assert_eq!(leases(&mut rig), ["a x Leased"]);
}

#[test]
fn infra_is_tried_three_times_and_then_holds_the_build() {
    let mut rig = Rig::after([bench("a", &[]), suite(json!([{"name": "x", "duration_s": 60}]))]);
    (0..3).for_each(|_| answer_last(&mut rig, "infra"));
    assert_eq!(leases(&mut rig).len(), 3);
    assert_eq!(rig.outcome().1, [ReasonKind::NoAnswer, ReasonKind::TooFewRuns]);
}

#[test]
fn a_backfilled_suite_is_neither_run_nor_rerun() {
    let declaration = build(json!({"suite": [{"name": "x", "duration_s": 60}], "backfill": true}));
    let mut rig = Rig::after([
        bench("a", &[]),
        declaration,
        result("1", "x", "fail", json!({"backfill": true})),
    ]);
    assert_eq!((leases(&mut rig).len(), rig.outcome().1), (0, vec![ReasonKind::Failing]));
}

#[test]
fn an_offline_bench_only_delays_its_cases() {
    let away = (Topic::Benches, json!({"name": "a", "capabilities": ["rig"], "offline": true}));
    let mut rig = Rig::after([
        away,
        bench("b", &[]),
        suite(json!([{"name": "x", "duration_s": 1, "needs": ["rig"]}])),
    ]);
    rig.wait(HOUR);
    assert_eq!(rig.outcome().0, Decision::Pending);
    rig.send([bench("a", &["rig"])]);
    assert_eq!(leases(&mut rig), ["a x Leased"]);
}

#[test]
fn a_case_waits_for_every_repeat_of_what_it_comes_after() {
    let cases = suite(
        json!([{"name": "last", "duration_s": 99, "after": ["first"]}, {"name": "first", "duration_s": 1, "priority": 5, "repeats": 2}]),
    );
    let mut rig = Rig::after([bench("a", &[]), cases]);
    (0..2).for_each(|_| answer_last(&mut rig, "pass"));
    assert_eq!(leases(&mut rig), ["a first Leased", "a first Leased", "a last Leased"]);
}

#[test]
fn peers_are_readied_and_held() {
    let cases = suite(
        json!([{"name": "pair", "duration_s": 9, "needs": ["tx"], "peers": [["rx"]]}, {"name": "small", "duration_s": 1, "priority": 1, "needs": ["rx"]}]),
    );
    let mut rig = Rig::after([bench("a", &["tx"]), bench("b", &["rx"]), cases]);
    answer_last(&mut rig, "pass");
    assert_eq!(leases(&mut rig), ["b pair Leased", "a pair Leased"]);
    answer_last(&mut rig, "pass");
    assert_eq!(leases(&mut rig)[2], "b small Leased");
}

#[test]
fn a_late_answer_to_a_lost_lease_counts_once() {
    let mut rig = Rig::after([
        bench("a", &[]),
        bench("b", &[]),
        suite(json!([{"name": "x", "duration_s": 60}])),
    ]);
    let first = rig.events::<Assignment>(Topic::Assignments)[0].id;
    rig.wait(HOUR);
    answer_last(&mut rig, "pass");
    rig.send([result(&first.to_string(), "x", "pass", json!({"assignment": first}))]);
    assert_eq!(rig.verdict("b").runs, 1);
}

#[test]
fn a_large_project_does_not_starve_a_small_one() {
    let of = |project, repeats| {
        build(
            json!({"project": project, "suite": [{"name": project, "duration_s": 10, "repeats": repeats}]}),
        )
    };
    let mut rig = Rig::after([bench("a", &[]), of("p", 500)]);
    rig.send([of("q", 5)]);
    (0..10).for_each(|_| answer_last(&mut rig, "pass"));
    assert_eq!(leases(&mut rig).iter().filter(|lease| *lease == "a q Leased").count(), 5);
}

#[test]
fn a_newer_build_of_a_branch_takes_the_benches() {
    let of = |name| {
        build(
            json!({"build": name, "commit": name, "branch": "fix", "suite": [{"name": name, "duration_s": 10}]}),
        )
    };
    let mut rig = Rig::after([bench("a", &[]), of("b")]);
    rig.send([of("newer")]);
    assert_eq!(leases(&mut rig), ["a b Leased", "a b Cancelled", "a newer Leased"]);
    assert!(
        matches!(rig.outcome(), (Decision::Block, kinds) if kinds.contains(&ReasonKind::Superseded))
    );
}

#[test]
fn a_case_that_the_budget_leaves_out_blocks_the_build() {
    let cases = json!([{"name": "quick", "duration_s": 10}, {"name": "slow", "duration_s": 100}]);
    let mut rig = Rig::after([bench("a", &[]), build(json!({"suite": cases, "budget_s": 50}))]);
    answer_last(&mut rig, "pass");
    assert_eq!(leases(&mut rig), ["a quick Leased"]);
    assert!(
        matches!(rig.outcome(), (Decision::Block, kinds) if kinds.contains(&ReasonKind::NotRun))
    );
}
