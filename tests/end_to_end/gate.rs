//! The gate's rules on pass rates, lost tests and stable tests.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{Workspace, junit, repository, wait_until};
use crate::nights::Nights;

fn stable() -> Nights {
    Nights::after(&"P ".repeat(20))
}

fn small(steady_tests: usize) -> Nights {
    let mut nights = Nights::new();
    nights.steady_tests = steady_tests;
    nights
}

#[test]
fn the_bound_decides_and_never_the_raw_rate() {
    let mut nights = small(19);
    assert_eq!(nights.what_if("P"), "pending too_few_runs");
    nights.verdict().exits(2).says("53 more clean runs");
    nights.steady_tests = 71;
    assert_eq!(nights.what_if("P"), "pending too_few_runs");
    assert_eq!(nights.what_if("PP"), "ship");

    // Wilson's bound alone would pass this one, and leak over repeated looks.
    nights.steady_tests = 113;
    assert_eq!(nights.what_if("FP"), "pending too_few_runs quarantined");
    assert!(nights.verdict().json()["lower_bound"].as_f64().unwrap() > 0.95);
    assert_eq!(nights.what_if(&"FP".repeat(30)), "block below_bar quarantined");
}

#[test]
fn empty_skipped_and_unanswered_builds_never_ship() {
    let mut nights = small(0);
    assert_eq!(
        (nights.what_if(""), nights.what_if("S")),
        ("block empty".into(), "block empty".into())
    );

    nights.space.write("greenflag.toml", "[policy]\ndeadline_s = 1");
    nights.run("policy apply").exits(0);
    (nights.steady_tests, nights.declared) =
        (100, json!({"tests": ["t0", "never"], "results": 101}));
    nights.add(&[]);
    nights.queue("results", json!({"id": "i", "project": "p", "build": nights.last(), "test": "dead", "outcome": "infra"}));
    wait_until("the deadline", || {
        (nights.outcome() == "block deadline incomplete no_answer").then_some(())
    });
    nights.verdict().says("never has no result").says("dead got no answer");
}

#[test]
fn lost_and_skipped_tests_block_until_an_operator_accepts_them() {
    let mut nights = Nights::after("P");
    nights.steady_tests = 470;
    assert_eq!(nights.what_if("P"), "ship");
    nights.steady_tests = 400;
    let skipped: Vec<String> = (400..500).map(|number| format!("t{number}")).collect();
    nights.add(&skipped.iter().map(|test| (test.as_str(), "S")).collect::<Vec<_>>());
    assert_eq!(nights.outcome(), "block lost_tests");
    assert_eq!(nights.then("P"), "block lost_tests", "a short build became the baseline");
    nights.verdict().says("100 of the 501 tests").says("such as t400, t401, t402");

    nights.run("accept --build 3").exits(0).says("SHIP");
    assert_eq!(nights.outcome(), "ship");
    nights.run("accept --build 99").exits(4).says("has no build 99");
}

#[test]
fn a_stable_test_must_earn_its_way_back_after_a_failure() {
    let mut nights = stable();
    assert_eq!(nights.what_if("F"), "block failing");
    assert_eq!(nights.what_if("FP"), "pending unconfirmed");
    nights.verdict().says("0 failures in 20 runs, and 7 more clean runs of it");
    assert_eq!(nights.what_if("FPPPPPPP"), "pending unconfirmed");
    assert_eq!(nights.what_if("FPPPPPPPP"), "ship flaky");
    assert_eq!(nights.what_if("FFFFFFP"), "block failing");
    assert_eq!(nights.what_if(&"FP".repeat(12)), "block failing");
}

#[test]
fn a_stable_test_that_now_needs_a_retry_every_night_is_a_regression() {
    let mut nights = stable();
    let outcomes: Vec<String> = (0..14).map(|_| nights.then("FP")).collect();
    assert!(outcomes.iter().all(|outcome| !outcome.starts_with("ship")), "{outcomes:?}");
    assert_eq!(outcomes[13], "block failing");
    assert_eq!(nights.then("P"), "ship fixed");
    assert_eq!(nights.then("P"), "ship");
}

#[test]
fn twenty_passes_and_six_failures_are_a_regression_in_one_build_or_many() {
    assert_eq!(Nights::new().then(&("P".repeat(20) + "FFFFFF")), "block failing");
    let mut nights = stable();
    (0..6).for_each(|_| assert_eq!(nights.then("F"), "block failing"));
    assert_eq!(nights.run("flaky --json").json()["tests"], json!([]));
}

#[test]
fn benches_rerun_a_failure_first_and_their_runs_never_count_towards_the_bound() {
    let mut nights = stable().with_benches();
    assert_eq!(nights.then("F"), "pending rerunning");
    let bound = nights.verdict().json()["lower_bound"].clone();
    assert_eq!(nights.work(|_| true).len(), 8);
    assert_eq!(
        (nights.outcome(), &nights.verdict().json()["lower_bound"]),
        ("ship flaky".into(), &bound)
    );

    nights.add(&[("x", "F")]);
    nights.work(|_| false);
    assert_eq!(nights.outcome(), "block failing");

    // A lucky pass of the same regression is no fix.
    assert_eq!(nights.then("P"), "pending rerunning");
    let mut turn = 0;
    nights.work(|_| (turn += 1, turn % 2 == 0).1);
    assert_eq!(nights.outcome(), "block failing");
    nights.add(&[("x", "P")]);
    nights.work(|_| true);
    assert_eq!(nights.outcome(), "ship fixed");
}

#[test]
fn a_lucky_pass_resolves_no_cluster_and_one_that_reruns_bear_out_does() {
    let mut nights = stable().with_benches();
    let mut night = |runs, is_fixed| {
        nights.add(&[("x", runs)]);
        nights.work(|_| is_fixed);
        let clusters = nights.space.tail("clusters");
        (nights.outcome(), clusters.iter().any(|it| it["change"] == "resolved"))
    };
    assert_eq!(night("F", false), ("block failing".into(), false));
    assert_eq!(night("P", false), ("block failing".into(), false));
    assert_eq!(night("P", true), ("ship fixed".into(), true));
}

#[test]
fn a_waiver_for_one_cluster_lets_no_rebuild_forget_another() {
    let mut nights = stable();
    assert_eq!(nights.then("F"), "block failing");
    nights.run(&format!("waive --from-build {} --ticket T --who lab", nights.last())).exits(0);
    nights.run("policy apply").exits(0);
    nights.declared = json!({"commit": "same"});
    assert_eq!((nights.then("F"), nights.then("P")), ("ship waived".into(), "ship waived".into()));
    assert_eq!(nights.then("G"), "block failing");
    for runs in ["S", "F", "P"] {
        assert!(!nights.what_if(runs).starts_with("ship"), "{runs}");
    }
}

#[test]
fn an_order_to_quarantine_erases_no_failed_rerun() {
    let mut nights = stable().with_benches();
    for runs in ["F", "P"] {
        nights.add(&[("x", runs)]);
        nights.work(|_| false);
    }
    nights.run(&format!("quarantine add x --from-build {}", nights.last())).exits(0);
    nights.work(|_| false);
    assert_eq!(nights.outcome(), "block failing");
}

#[test]
fn reruns_in_a_rebuild_must_outweigh_the_earlier_failures_too() {
    let reruns_to_clear = |earlier: &str| {
        let mut nights = stable().with_benches();
        nights.declared["commit"] = json!("same");
        nights.add(&[("x", earlier)]);
        nights.add(&[("x", "F")]);
        nights.work(|_| true).len()
    };
    assert!(reruns_to_clear("FFF") > reruns_to_clear("P"));
}

#[test]
fn top_ups_are_drawn_evenly_from_tests_outside_quarantine_within_the_budget() {
    let mut nights = small(10);
    nights.add(&[("x", "FP")]);
    let mut nights = nights.with_benches();
    assert_eq!(nights.then("P"), "pending too_few_runs");
    let jobs = nights.work(|_| true);
    let drawn: BTreeSet<&str> =
        jobs.iter().map(|job| job["case"]["name"].as_str().unwrap()).collect();
    assert_eq!((jobs.len(), drawn.len(), drawn.contains("x")), (63, 10, false));
    assert_eq!(
        (nights.outcome(), nights.verdict().json()["runs"].clone()),
        ("ship".into(), json!(11))
    );

    nights.add(&[("x", "P")]);
    nights.work(|test| test != "t3");
    assert!(nights.outcome().starts_with("block"));
    nights.verdict().says("t3 failed");

    nights.space.write("greenflag.toml", "[policy]\nrerun_budget = 40");
    nights.run("policy apply").exits(0);
    nights.add(&[("x", "P")]);
    assert_eq!(nights.work(|_| true).len(), 40);
    nights.verdict().exits(2).says("budget is spent");
}

#[test]
fn markdown_lists_failures_apart_and_keeps_names_inert() {
    let space = Workspace::new();
    space.write("report.xml", junit(300, &["a`b &lt;img src=x&gt; @team [x](y)"]));
    insta::assert_snapshot!(space.upload("gate report.xml --markdown").exits(1).stdout);
}

#[test]
fn metrics_count_verdicts_bounds_and_quarantine() {
    let mut nights = Nights::after("FP");
    nights.send();
    let daemon = nights.space.daemon("up");
    daemon.await_ready();
    nights.add(&[("y", "PF"), ("x", "G")]);
    // A process counts only its own work, and a command without a server would do some of it.
    nights.send_with(&format!("--server http://{}", daemon.address()));
    wait_until("a block", || {
        (daemon.metric(r#"greenflag_verdicts_total{project="p",verdict="block"}"#) == 1.0)
            .then_some(())
    });
    wait_until("the gauge", || (daemon.metric("greenflag_quarantined_tests") == 2.0).then_some(()));
    assert_eq!(daemon.metric("greenflag_time_to_verdict_seconds_count"), 1.0);
    assert!((0.95..1.0).contains(&daemon.metric("greenflag_lower_bound_ratio")));
}

#[test]
fn the_experiment_runs_and_the_docs_quote_its_exact_chances() {
    let printed = Workspace::new().run("experiment gate --trials 8").exits(0).stdout;
    let (nights, chances) = printed.split_at(printed.find("The chance of an answer").unwrap());
    let ours = nights.lines().find(|line| line.starts_with("| greenflag")).unwrap();
    let figures: Vec<f64> = ours.split('|').filter_map(|cell| cell.trim().parse().ok()).collect();
    assert!(matches!(figures[..], [1.0, ..300.0, 0.0]), "{ours}");
    assert!(
        std::fs::read_to_string(repository("docs/performance.md"))
            .unwrap()
            .contains(chances.trim()),
        "{chances}"
    );
}

#[test]
fn rebuilding_a_commit_is_one_more_retry() {
    let mut nights = stable();
    nights.declared = json!({"commit": "same"});
    assert_eq!(nights.then("F"), "block failing");
    assert_eq!(
        (nights.then("P"), nights.then("PPP")),
        ("pending unconfirmed".into(), "pending unconfirmed".into())
    );
    assert_eq!((nights.then("PPPP"), nights.then("P")), ("ship flaky".into(), "ship".into()));
}

#[test]
fn no_branch_skip_or_unfinished_build_lets_a_rebuild_start_afresh() {
    let mut nights = stable();
    nights.declared = json!({"commit": "on a branch"});
    assert_eq!(nights.what_if("F"), "block failing");
    assert_eq!(nights.what_if("S"), "block failing");
    nights.verdict().says("was skipped, and failed 1 of 1 run in earlier builds");
    assert_eq!(nights.what_if("P"), "pending unconfirmed");
    assert_eq!(nights.then("PPP"), "pending unconfirmed");
    assert_eq!((nights.then("PPPP"), nights.then("P")), ("ship flaky".into(), "ship".into()));

    nights.declared = json!({"commit": "cut short", "results": 1000});
    assert_eq!(nights.then("F"), "pending incomplete failing");
    nights.declared = json!({"commit": "cut short"});
    assert_eq!(nights.then(""), "ship");
    assert_eq!(nights.then("P"), "pending unconfirmed");
}

#[test]
fn tests_cannot_be_lost_a_few_at_a_time() {
    let mut nights = Nights::after("P");
    let outcomes = [470, 440].map(|tests| {
        nights.steady_tests = tests;
        nights.then("P")
    });
    assert_eq!(outcomes, ["ship", "block lost_tests"]);
}

#[test]
fn a_branch_with_no_mainline_says_so_and_undated_old_history_is_no_baseline() {
    let space = Workspace::new();
    space.write("report.xml", junit(100, &[]));
    space.write("old.xml", junit(80, &[]));
    let gate = |build: &str, more: &str| {
        space.run(&format!("gate --project p --build {build} --commit {build} {more}"))
    };
    gate("1", "report.xml --branch develop").exits(0).says("If this branch is the mainline");
    gate("2", "report.xml").exits(0);
    gate("old", "old.xml --backfill").exits(0);
    gate("3", "old.xml").exits(1).says("20 of the 100 tests");
}
