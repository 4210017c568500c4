//! What the gate makes of a complete build.

use greenflag_events::Decision::{self, Block, Pending, Ship};
use greenflag_events::ReasonKind::{
    self, BarCleared, BelowBar, ConflictingCommits, Empty, Failing, NoAnswer, Omitted, Quarantined,
    TooFewRuns,
};
use greenflag_events::{Topic, limits, to_json};
use serde_json::{Value, json};

use crate::rig::{Event, Rig, build, passes, result, substance};

fn complete(events: Vec<Event>) -> Rig {
    Rig::after([vec![build(json!({"results": events.len()}))], events].concat())
}

fn outcome_of(clean: usize, others: &[(&str, &str, &str)]) -> (Decision, Vec<ReasonKind>) {
    let others = (0..).zip(others).map(|(id, (test, variant, outcome))| {
        result(&format!("o{id}"), test, outcome, json!({"variant": variant}))
    });
    complete(passes(clean, &json!({})).into_iter().chain(others).collect()).outcome()
}

#[test]
fn a_clean_streak_ships_at_73() {
    assert_eq!(outcome_of(73, &[]), (Ship, vec![BarCleared]));
    assert!(
        complete(passes(20, &json!({}))).verdict("b").reasons[0]
            .message
            .contains("53 more clean runs")
    );
}

#[test]
fn no_pass_rate_excuses_a_test_that_never_passed() {
    assert_eq!(outcome_of(2000, &[("x", "", "fail")]), (Block, vec![Failing, BarCleared]));
    assert_eq!(outcome_of(2000, &[("x", "", "fail"), ("x", "", "skip")]).0, Block);
    assert_eq!(
        outcome_of(2000, &[("x", "", "fail"), ("x", "", "pass")]),
        (Ship, vec![Quarantined, BarCleared])
    );
}

#[test]
fn a_pass_on_another_variant_is_no_retry() {
    assert_eq!(
        outcome_of(2000, &[("x", "", "fail"), ("x", "other", "pass")]),
        (Block, vec![Failing])
    );
}

#[test]
fn the_weakest_variant_decides() {
    let flaky_board = [("x", "weak", "fail"), ("x", "weak", "pass")].repeat(10);
    assert_eq!(outcome_of(2000, &flaky_board), (Block, vec![BelowBar, Quarantined]));
    assert_eq!(outcome_of(2000, &[("x", "new", "pass")]), (Pending, vec![TooFewRuns]));
}

#[test]
fn silence_is_not_a_pass() {
    assert_eq!(outcome_of(0, &[]), (Block, vec![Empty]));
    assert_eq!(outcome_of(0, &[("x", "", "skip")]), (Block, vec![Empty]));
    assert_eq!(outcome_of(100, &[("x", "", "infra")]), (Pending, vec![NoAnswer, BarCleared]));
    assert_eq!(outcome_of(100, &[("x", "", "infra"), ("x", "", "pass")]), (Ship, vec![BarCleared]));
}

#[test]
fn a_repeat_that_contradicts_itself_counts_once_as_the_worse() {
    let accounts = [result("id", "x", "pass", json!({})), result("id", "x", "fail", json!({}))];
    let verdicts = [[0, 1], [1, 0]].map(|order| {
        let mut rig =
            Rig::after([passes(99, &json!({})), vec![build(json!({"results": 100}))]].concat());
        order.into_iter().for_each(|index| rig.send([accounts[index].clone()]));
        substance(rig.verdict("b"))
    });
    assert_eq!((verdicts[0].verdict, verdicts[0].passes, verdicts[0].runs), (Block, 99, 100));
    assert_eq!(verdicts[0], verdicts[1]);
}

#[test]
fn one_build_has_one_commit() {
    let mut rig = complete(passes(100, &json!({})));
    rig.send([build(json!({"commit": "another"}))]);
    assert_eq!(rig.outcome(), (Block, vec![ConflictingCommits, BarCleared]));
}

#[test]
fn the_highest_policy_version_holds() {
    let policy = |version, bar| {
        (
            Topic::Commands,
            json!({"command": "set_policy", "project": "p", "version": version, "policy": {"bar": bar}}),
        )
    };
    let mut rig = complete(passes(20, &json!({})));
    rig.send([policy(2, 0.8)]);
    rig.send([policy(1, 0.99)]);
    assert_eq!((rig.outcome().0, rig.verdict("b").policy.bar), (Ship, 0.8));
}

#[test]
fn a_repeat_gives_no_new_revision_and_no_history() {
    let mut rig = complete(passes(100, &json!({})));
    let before = rig.verdict("b");
    rig.send([passes(100, &json!({})), vec![build(json!({"results": 100}))]].concat());
    assert_eq!(rig.verdict("b"), before);
    let history: Vec<Value> = rig.events(Topic::History);
    assert_eq!(
        history.iter().map(|batch| batch["id"].as_array().unwrap().len()).sum::<usize>(),
        100
    );
}

#[test]
fn outputs_fit_in_a_record_whatever_the_names() {
    let awkward = "\u{1}".repeat(limits::LONG_NAME_BYTES - 8);
    let failures = (0..150).map(|number| {
        result(
            &number.to_string(),
            &format!("{awkward}{number}"),
            "fail",
            json!({"message": awkward}),
        )
    });
    let mut rig = complete(failures.collect());
    assert_eq!(rig.outcome(), (Block, vec![BelowBar, Failing, Omitted]));
    for topic in [Topic::Verdicts, Topic::History, Topic::Clusters] {
        assert!(
            rig.events::<Value>(topic)
                .iter()
                .all(|event| to_json(event).len() < limits::RECORD_BYTES),
            "{topic}"
        );
    }
}
