//! Small records that expand to much work, under a 1 GB limit on data size.

use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Run, Workspace};

/// `arguments` are the topic and any flags.
fn publish(workspace: &Workspace, arguments: &str, records: &[Value]) -> Run {
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    workspace.write("records.jsonl", lines);
    let arguments = format!("publish {arguments} records.jsonl");
    Run::of(&mut workspace.wrap_command(&["prlimit", "--data=1000000000", "--core=0"], &arguments))
        .exits(0)
}

fn make_names(count: usize, width: usize) -> Vec<String> {
    (0..count).map(|index| format!("{index:0width$}")).collect()
}

fn make_build(build: &str, suite: Value) -> Value {
    json!({"project": "p", "build": build, "commit": "c", "suite": suite})
}

fn make_matrix_case(name: &str, rows: usize, needs: &[String]) -> Value {
    let matrix = json!({"x": make_names(rows, 1), "y": make_names(500, 1)});
    json!({"name": name, "duration_s": 1, "matrix": matrix, "needs": needs})
}

#[test]
fn a_matrix_with_long_needs_is_scheduled_after_a_restart() {
    let workspace = Workspace::new();
    let needs = make_names(64, 512);
    publish(&workspace, "builds", &[make_build("b", json!([make_matrix_case("t", 60, &needs)]))]);
    workspace.run("verdict --project p --build b").says("29980 more declared tests");
    publish(&workspace, "benches", &[json!({"name": "hil", "capabilities": needs})]);
    let case = &workspace.tail("assignments")[0]["job"]["case"];
    assert_eq!(case["needs"], json!(needs));
    assert_eq!(case["parameters"], json!({"x": "0", "y": "0"}));
}

#[test]
fn many_runs_after_many_cases_are_planned_on_kafka() {
    let workspace = Workspace::new();
    let broker = Broker::new("large");
    let flags = broker.flags();
    // The stacks of librdkafka's threads would count against a limit on data size.
    let server = broker.serve(&workspace, "all");
    server.await_ready();
    let earlier = make_names(250, 200);
    let mut suite =
        vec![json!({"name": "t", "duration_s": 1, "repeats": 10_000, "after": earlier})];
    suite.extend(earlier.iter().map(|name| json!({"name": name, "duration_s": 1})));
    publish(&workspace, &format!("benches {flags}"), &[json!({"name": "hil"})]);
    publish(&workspace, &format!("builds {flags}"), &[make_build("b", json!(suite))]);
    let assignments = workspace.tail(&format!("assignments {flags}"));
    assert_eq!(assignments[0]["job"]["case"]["name"], earlier[0]);
    assert!(server.get_peak_memory_kb() < 1_000_000);
}

#[test]
fn tests_times_variants_are_counted_without_listing_them() {
    let workspace = Workspace::new();
    let mut build = make_build("b", Value::Null);
    build["tests"] = json!(make_names(100_000, 1));
    build["variants"] = json!(make_names(4096, 1));
    publish(&workspace, "builds", &[build]);
    let verdict = workspace.tail("verdicts").pop().unwrap().to_string();
    assert!(verdict.contains("no result for 409599980 more declared tests"));
}

#[test]
fn an_oversized_suite_gets_one_message_from_intake_plan_and_submit() {
    const MESSAGE: &str =
        "with this case the suite's expanded size is over the limit of 64000000 bytes";
    let workspace = Workspace::new();
    let case = json!({"name": "t".repeat(2000), "duration_s": 1, "repeats": 32_001});
    workspace.write("suite.toml", toml::to_string(&json!({"case": [case]})).unwrap());
    workspace.write("fleet.toml", "[[bench]]\nname = 'hil'");
    workspace.run("plan suite.toml --fleet fleet.toml").exits(3).says(MESSAGE);
    workspace.upload("submit suite.toml").exits(3).says(MESSAGE);
    publish(&workspace, "builds", &[make_build("b", json!([case]))]).says(MESSAGE);
}

#[test]
fn each_way_to_multiply_a_suite_is_refused() {
    let workspace = Workspace::new();
    let exclusions: Vec<Value> = make_names(249, 1).iter().map(|x| json!({"x": x})).collect();
    let make_excluded_case = |name: &String| {
        let matrix = json!({"x": make_names(250, 1), "y": make_names(800, 1)});
        json!({"name": name, "duration_s": 1, "matrix": matrix, "exclude": exclusions})
    };
    let fractions = json!({"name": "t", "duration_s": 1, "matrix": {"x": vec![0.5; 120_000]}});
    let suites = [
        (
            "declared twice",
            vec![json!({"name": "t", "duration_s": 1, "after": vec!["t"; 10]}); 5000],
        ),
        (
            "over the limit of 64000:",
            vec![json!({"name": "t", "duration_s": 1, "peers": vec![make_names(64, 512); 2]})],
        ),
        ("before exclusions", make_names(6, 1).iter().map(make_excluded_case).collect()),
        ("in MessagePack", vec![fractions]),
    ];
    for (message, suite) in suites {
        publish(&workspace, "builds", &[make_build("b", json!(suite))]).says(message);
    }
}

#[test]
fn the_parts_of_a_build_cannot_multiply_its_matrices() {
    let workspace = Workspace::new();
    let make_part = |name: &String| {
        let mut part = make_build("b", json!([make_matrix_case(name, 400, &[])]));
        part["backfill"] = json!(true);
        part
    };
    publish(&workspace, "builds", &Vec::from_iter(make_names(6, 1).iter().map(make_part)));
    let verdict = workspace.run("verdict --project p --build b").exits(1);
    verdict.says("over the limit of 1000000 combinations");
}

#[test]
fn masks_that_are_slow_to_compile_are_refused() {
    let masks = [r"(?i)[\s\S]"; 33].as_slice();
    let command = json!({"command": "set_masks", "project": "p", "version": 1, "masks": masks});
    publish(&Workspace::new(), "commands", &[command]).says("33 character classes");
}

#[test]
fn a_large_case_is_leased_to_part_of_a_large_fleet() {
    let workspace = Workspace::new();
    let benches = Vec::from_iter(make_names(1100, 1).iter().map(|name| json!({"name": name})));
    publish(&workspace, "benches", &benches);
    let case =
        json!({"name": "t", "duration_s": 1, "repeats": 1100, "after": make_names(32, 1990)});
    publish(&workspace, "builds", &[make_build("b", json!([case]))]);
    let lease_count = workspace.run("tail assignments").exits(0).stdout.lines().count();
    assert!((990..=1001).contains(&lease_count), "{lease_count}");
}
