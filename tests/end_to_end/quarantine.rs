//! Quarantine excuses known flakes, and nothing else.

use serde_json::json;

use crate::nights::Nights;

/// Test "x" fails a tenth of its runs.
fn flaky() -> Nights {
    Nights::after(&"FP PPPPPPPP ".repeat(6))
}

#[test]
fn both_outcomes_with_no_history_quarantine_a_test_from_the_next_build_on() {
    let mut nights = Nights::new();
    assert_eq!(nights.what_if("PF"), "ship quarantined");
    assert_eq!(nights.then("FP"), "ship quarantined");
    let counted_against = nights.verdict().json()["lower_bound"].as_f64().unwrap();
    assert_eq!(nights.then("F"), "ship quarantined");
    let verdict = nights.verdict().json();
    assert!(verdict["lower_bound"].as_f64().unwrap() > counted_against);
    assert_eq!(
        (&verdict["passes"], &verdict["runs"], &verdict["failures"]["quarantined"]),
        (&json!(500), &json!(501), &json!(1))
    );
}

#[test]
fn a_rebuild_of_the_commit_shows_the_other_outcome() {
    let mut nights = Nights::new();
    nights.declared = json!({"commit": "same"});
    assert_eq!(
        (nights.then("F"), nights.then("P")),
        ("block failing".into(), "ship quarantined".into())
    );
    nights.declared = json!({});
    assert_eq!(nights.then("F"), "ship quarantined");
}

#[test]
fn quarantine_covers_only_the_known_cluster_at_the_known_rate() {
    let mut nights = flaky();
    assert_eq!(nights.what_if("FFP"), "ship quarantined");
    assert_eq!(nights.what_if("FFFFFF"), "block failing");
    assert_eq!(nights.what_if(&"FFP".repeat(7)), "block failing");
    assert_eq!(nights.what_if("G"), "block failing");
    assert_eq!(nights.what_if("FGP"), "block failing");
    nights.verdict().says("not for failing in this way");
}

#[test]
fn a_known_failure_in_a_rebuild_does_not_hide_a_new_one() {
    let mut nights = flaky();
    nights.declared = json!({"commit": "same"});
    assert_eq!(
        (nights.then("G"), nights.then("F")),
        ("block failing".into(), "block failing".into())
    );
}

#[test]
fn a_failure_is_not_excused_before_its_log_is_read() {
    let mut nights = flaky();
    assert_eq!(nights.then("L"), "pending awaiting_log");
    let (result, text) =
        (format!("{}-x-1", nights.last()), "error: timed out waiting for the link to come up");
    nights.queue("logs", json!({"project": "p", "result": result, "text": text}));
    assert_eq!(nights.outcome(), "ship quarantined");
}

#[test]
fn a_rate_that_rises_across_builds_blocks_and_teaches_nothing() {
    let mut nights = flaky();
    let outcomes: Vec<String> = (0..12).map(|_| nights.then("F")).collect();
    assert_eq!(outcomes[0], "ship quarantined");
    assert!(outcomes[4..].iter().all(|outcome| outcome == "block failing"), "{outcomes:?}");
    assert_eq!(nights.run("flaky --json").json()["tests"][0]["state"], "regressed");

    assert_eq!(nights.then("PPPPPPPP"), "ship fixed");
    assert_eq!(nights.what_if("F"), "ship quarantined");
    assert_eq!(nights.what_if("FFFFFF"), "block failing");
}

#[test]
fn a_certified_test_leaves_quarantine() {
    let mut nights = Nights::after(&format!("FP {}", "P".repeat(72)));
    assert_eq!(nights.run("quarantine list --json").json()[0]["runs_to_leave"], 1);
    assert_eq!(nights.what_if("F"), "ship quarantined");
    assert_eq!((nights.then("P"), nights.then("F")), ("ship".into(), "block failing".into()));
}

#[test]
fn a_stable_test_is_quarantined_by_its_second_cleared_flake() {
    let flake = format!("F{}", "P".repeat(12));
    let mut nights = Nights::after(&format!("{} {flake}", "P".repeat(30)));
    assert_eq!(nights.what_if("F"), "block failing");
    assert_eq!(
        (nights.then(&flake), nights.then("F")),
        ("ship flaky".into(), "ship quarantined".into())
    );
}

#[test]
fn flips_without_retries_are_proposed_and_an_operator_decides() {
    let mut nights = Nights::after("P P F P P P P F P P P F P P P");
    assert_eq!(nights.then("F"), "block failing");
    nights.verdict().says("failed and recovered 3 times");
    insta::assert_snapshot!(nights.run("flaky").exits(0).stdout);

    nights.run("quarantine add x").exits(0).says("quarantined");
    assert_eq!(
        (nights.outcome(), nights.what_if("G")),
        ("ship quarantined".into(), "block failing".into())
    );
    nights.run("quarantine remove x").exits(0).says("No test is in quarantine");
    assert_eq!(nights.what_if("F"), "block failing");
    nights.run("quarantine add t1").exits(4).says("--from-build");
}

#[test]
fn other_branches_excuse_nothing_on_the_mainline() {
    let mut nights = Nights::after(&"P ".repeat(12));
    (0..3).for_each(|_| assert_eq!(nights.what_if(&format!("F{}", "P".repeat(12))), "ship flaky"));
    assert_eq!(nights.then("F"), "block failing");

    let mut nights = Nights::new();
    assert_eq!(
        (nights.what_if("FP"), nights.then("F")),
        ("ship quarantined".into(), "block failing".into())
    );
}

#[test]
fn quarantine_follows_a_merge_of_its_cluster() {
    let mut nights = flaky();
    assert_eq!(nights.then("G"), "block failing");
    let clusters = nights.run("cluster list --json").json();
    let [known, new] = [0, 1].map(|index| clusters[index]["id"].as_str().unwrap());
    nights.run(&format!("cluster merge {known} {new}")).exits(0);
    assert_eq!(nights.outcome(), "ship quarantined");
}

#[test]
fn no_quarantine_covers_a_streak_a_new_cluster_or_a_test_that_hardly_passes() {
    let turned = "P".repeat(20) + "FFFFFF";
    for mut nights in [Nights::new(), Nights::after("FP"), Nights::after(&"P ".repeat(12)), flaky()]
    {
        assert_eq!(nights.what_if(&turned), "block failing");
        assert_eq!(nights.what_if(&(turned.clone() + "P")), "block failing");
    }
    assert_eq!(Nights::after("FP F F F F F").then("F"), "block failing");
    assert_eq!(Nights::after("P P P").then(&("F".repeat(20) + "P")), "block failing");
    let mut flipping = Nights::after("P P F P P P P F P P P F P P P");
    assert_eq!(
        (flipping.what_if("FP"), flipping.what_if("GP")),
        ("ship quarantined".into(), "pending unconfirmed".into())
    );
}

#[test]
fn an_order_changes_no_earlier_verdict_but_the_one_that_it_names() {
    let mut nights = Nights::after("PPPPPPPPPPPP F P F");
    nights.run("quarantine add x").exits(0);
    nights.run("quarantine remove x").exits(0);
    nights.run("verdict --build 2").exits(1);
    nights.run("verdict --build 4").exits(0);
}

#[test]
fn a_flake_at_the_edge_of_the_window_quarantines_nothing() {
    let mut nights = Nights::after(&format!("{} FP {}", "P ".repeat(12), "P ".repeat(17)));
    nights.space.write("greenflag.toml", "[policy]\nhistory_builds = 20");
    nights.run("policy apply").exits(0);
    assert_eq!(nights.then("F"), "block failing");
}
