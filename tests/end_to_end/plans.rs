//! `plan`, and the files that it reads.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Workspace, from_windows, repository};

const PLAN: &str = "plan suite.toml --fleet fleet.toml";

fn with_examples(saved: fn(&str) -> Vec<u8>) -> Workspace {
    let workspace = Workspace::new();
    for name in ["suite.toml", "fleet.toml"] {
        workspace.write(
            name,
            saved(&fs::read_to_string(repository("examples/benches").join(name)).unwrap()),
        );
    }
    workspace
}

#[test]
fn the_example_is_planned_the_same_from_windows() {
    let clean = with_examples(|text| text.into());
    insta::assert_snapshot!(clean.run(PLAN).exits(0).stdout);
    let plan = |workspace: Workspace| workspace.run(&format!("{PLAN} --json")).exits(0).json();
    let expected = plan(clean);
    assert_eq!(plan(with_examples(from_windows)), expected);
    assert_eq!(
        plan(with_examples(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into())),
        expected
    );
}

#[test]
fn every_policy_keeps_order_and_gives_a_bench_one_case_at_a_time() {
    let workspace = with_examples(|text| text.into());
    for policy in ["search", "priority", "longest"] {
        let plan = workspace.run(&format!("{PLAN} --json --policy {policy}")).exits(0).json();
        let slots = plan["assignments"].as_array().unwrap();
        let time = |slot: &Value, field: &str| slot[field].as_f64().unwrap();
        let of = |case: &str| slots.iter().find(|slot| slot["case"] == case).unwrap();
        assert_eq!(slots.len(), 18);
        assert!(time(&plan, "lower_bound_s") <= time(&plan, "makespan_s"));
        assert!(time(of("ota/install"), "end_s") <= time(of("ota/rollback"), "start_s"));
        for (index, a) in slots.iter().enumerate() {
            let overlaps = |b: &Value| {
                a["bench"] == b["bench"]
                    && time(a, "start_s") < time(b, "end_s")
                    && time(b, "start_s") < time(a, "end_s")
            };
            assert!(!slots[..index].iter().any(overlaps), "{policy}: {a}");
        }
    }
}

#[test]
fn every_problem_is_named_with_its_line() {
    let workspace = with_examples(|text| text.into());
    let cases = [
        "name = 'a'\nduration_s = 1\nprioritty = 1",
        "name = 'a'\nduration_s = 1",
        "name = 'b'\nduration_s = 1\nafter = ['c']",
        "name = 'c'\nduration_s = 1\nafter = ['b']",
        "name = 'd'\nduration_s = 1\nmatrix = { x = [] }",
        "name = 'e'\nduration_s = 'long'",
    ];
    workspace.write("suite.toml", cases.map(|case| format!("[[case]]\n{case}\n")).concat());
    insta::assert_snapshot!(workspace.run(PLAN).exits(3).stderr);
}

#[test]
fn an_unschedulable_case_fails_the_plan_and_names_stay_text() {
    let workspace = with_examples(|text| text.into());
    workspace.write("suite.toml", "[[case]]\nname = 'a'\nduration_s = 1\nneeds = ['brake_rigg']\n[[case]]\nname = '<script>'\nduration_s = 1\n");
    workspace.run(&format!("{PLAN} --svg plan.svg")).exits(1).says("did you mean \"brake_rig\"");
    assert_eq!(workspace.run(&format!("{PLAN} --json")).json()["unschedulable"], json!(["a"]));
    assert!(
        workspace.read("plan.svg").contains("script")
            && !workspace.read("plan.svg").contains("<script")
    );
}

#[test]
fn a_budget_reports_what_it_leaves_out() {
    let plan = with_examples(|text| text.into()).run(&format!("{PLAN} --budget 300 --json")).json();
    let count = |field: &str| plan[field].as_array().unwrap().len();
    assert!(plan["makespan_s"].as_f64().unwrap() <= 300.0 && count("not_run") > 0);
    assert_eq!(count("assignments") + count("not_run"), 18);
}
