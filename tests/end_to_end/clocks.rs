//! Commands and events from machines whose clocks are wrong, on both backends.

use greenflag_runtime::wall_clock;
use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Run, Workspace, junit};

/// One project on a backend that `flags` select.
struct Project<'a> {
    workspace: &'a Workspace,
    name: &'a str,
    flags: &'a str,
}

impl Project<'_> {
    /// Runs a command with the wall clock `offset` away, in faketime's notation.
    fn run_at(&self, offset: &str, arguments: &str) -> Run {
        let arguments = format!("{arguments} --project {} {}", self.name, self.flags);
        let wrapper = ["faketime", "--exclude-monotonic", "-f", offset];
        Run::of(&mut self.workspace.wrap_command(&wrapper, &arguments))
    }

    fn run(&self, arguments: &str) -> Run {
        self.workspace.run(&format!("{arguments} --project {} {}", self.name, self.flags))
    }

    fn make_gate_arguments(&self, build: &str, passes: usize, failing: &[&str]) -> String {
        self.workspace.write("report.xml", junit(passes, failing));
        format!("gate report.xml --build {build} --commit {build}")
    }

    fn publish(&self, topic: &str, events: &[Value]) {
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        self.workspace.write("events.jsonl", lines);
        self.workspace.run(&format!("publish {topic} events.jsonl {}", self.flags)).exits(0);
    }
}

fn assert_misdated_builds_are_held_to_their_history(project: &Project) {
    project.run(&project.make_gate_arguments("full", 1000, &[])).exits(0);
    let name = project.name;
    let make_result = |number| json!({"id": format!("r{number}"), "project": name, "build": "short", "test": format!("s.t{number}"), "outcome": "pass"});
    let mut results: Vec<Value> = (0..100).map(make_result).collect();
    results[7]["at"] = json!("1970-01-01T00:00:09Z");
    project.publish("results", &results);
    project.publish(
        "builds",
        &[json!({"project": name, "build": "short", "commit": "short", "results": 100})],
    );
    project.run("verdict --build short").exits(1).says("900 of the 1000 tests");

    let arguments = project.make_gate_arguments("slow", 100, &[]);
    project.run_at("-30d", &arguments).exits(1).says("900 of the 1000 tests");
}

fn assert_a_future_build_silences_no_alert(project: &Project) {
    let arguments = project.make_gate_arguments("future", 80, &[]);
    project.run(&format!("{arguments} --at 2099-01-01T00:00:00Z")).exits(0);
    project.run(&project.make_gate_arguments("broken", 80, &["relay"])).exits(1);
    let alerts = project.workspace.tail(&format!("alerts {}", project.flags));
    assert!(
        alerts.iter().any(|alert| alert["kind"] == "verdict_changed" && alert["build"] == "broken")
    );
}

fn assert_a_policy_from_a_fast_clock_can_be_replaced(project: &Project) {
    project.workspace.write("greenflag.toml", "[policy]\nbar = 0.5\n");
    project.run_at("+1d", "policy apply").exits(0).says("Applied");
    project.workspace.write("greenflag.toml", "[policy]\nbar = 0.99\n");
    project.run("policy apply").exits(0).says("Applied");
    project.run(&project.make_gate_arguments("b", 80, &[])).exits(2);
    project.run("policy apply").exits(0).says("nothing changed").says("Already in force");
}

fn assert_an_earlier_upload_from_a_fast_clock_replaces_no_refusal(project: &Project) {
    project.run(&project.make_gate_arguments("a", 80, &[])).exits(0);
    let arguments = project.make_gate_arguments("b", 80, &[]);
    project.run_at("+1h", &arguments).exits(0);
    project.workspace.write("report.xml", &junit(80, &[])[..500]);
    project.run(&arguments).exits(4);
    project.run("verdict --build b").exits(2).says("was refused");
}

fn assert_a_refusal_from_a_slow_clock_stays_open(project: &Project) {
    project.run(&project.make_gate_arguments("a", 80, &[])).exits(0);
    let arguments = project.make_gate_arguments("b", 80, &[]);
    project.run(&arguments).exits(0);
    project.workspace.write("report.xml", &junit(80, &[])[..500]);
    project.run_at("-1h", &arguments).exits(4);
    project.run("verdict --build b").exits(2).says("was refused");
    project.run(&project.make_gate_arguments("b", 80, &[])).exits(0);
}

const CHECKS: [fn(&Project); 5] = [
    assert_a_refusal_from_a_slow_clock_stays_open,
    assert_an_earlier_upload_from_a_fast_clock_replaces_no_refusal,
    assert_misdated_builds_are_held_to_their_history,
    assert_a_future_build_silences_no_alert,
    assert_a_policy_from_a_fast_clock_can_be_replaced,
];

fn check_on_sqlite(check: fn(&Project)) {
    check(&Project { workspace: &Workspace::new(), name: "p", flags: "" });
}

#[test]
fn misdated_builds_are_held_to_their_history() {
    check_on_sqlite(assert_misdated_builds_are_held_to_their_history);
}

#[test]
fn a_future_build_silences_no_alert() {
    check_on_sqlite(assert_a_future_build_silences_no_alert);
}

#[test]
fn a_policy_from_a_fast_clock_can_be_replaced() {
    check_on_sqlite(assert_a_policy_from_a_fast_clock_can_be_replaced);
}

#[test]
fn an_earlier_upload_from_a_fast_clock_replaces_no_refusal() {
    check_on_sqlite(assert_an_earlier_upload_from_a_fast_clock_replaces_no_refusal);
}

#[test]
fn a_refusal_from_a_slow_clock_stays_open() {
    check_on_sqlite(assert_a_refusal_from_a_slow_clock_stays_open);
}

#[test]
fn wrong_clocks_change_nothing_on_kafka() {
    let workspace = Workspace::new();
    let broker = Broker::new("clocks");
    let daemon = broker.serve(&workspace, "all");
    daemon.await_ready();
    // librdkafka's timed waits bypass faketime, so the commands go through the server.
    let flags = format!("--server http://{}", daemon.address());
    for (index, check) in CHECKS.into_iter().enumerate() {
        check(&Project { workspace: &workspace, name: &format!("p{index}"), flags: &flags });
    }
}

#[test]
fn one_command_on_a_fast_clock_erases_nothing_and_breaks_no_waiver_or_deadline() {
    let workspace = Workspace::new();
    let project = Project { workspace: &workspace, name: "p", flags: "" };
    project.run(&project.make_gate_arguments("good", 80, &[])).exits(0);
    project.run("ingest report.xml --build early --commit early").exits(0);
    project.run_at("+400d", "ingest report.xml --build during --commit during").exits(0);
    project.run("verdict --build good").exits(0);
    project.run("verdict --build early").exits(2);

    let expires = (wall_clock() + std::time::Duration::from_secs(7 * 24 * 3600)).day();
    let waiver = format!(
        "[[waiver]]\ntest = '*relay'\nticket = 'T-1'\nwho = 'firmware'\nexpires = {expires}\n"
    );
    workspace.write("waivers.toml", waiver);
    project.run("policy apply").exits(0);
    project.run(&project.make_gate_arguments("waived", 80, &["relay"])).exits(0);
    for build in ["early", "during"] {
        project.run_at("+3d", &format!("verdict --build {build}")).exits(1).says("deadline");
    }
}

#[test]
fn a_week_of_nights_in_the_wrong_year_erases_nothing() {
    let workspace = Workspace::new();
    let project = Project { workspace: &workspace, name: "p", flags: "" };
    project.run(&project.make_gate_arguments("good", 80, &[])).exits(0);
    project.run("ingest report.xml --build open --commit open").exits(0);
    for days in 400..407 {
        project.run_at(&format!("+{days}d"), "verdict --build good").exits(0);
    }
    project.run("gate report.xml --build open --commit open").exits(0);
    assert_eq!(workspace.tail("history").len(), 2);
}

#[test]
fn the_fault_simulation_expires_leases_jumps_the_clock_and_passes() {
    let tables = Workspace::new().run("experiment faults --trials 4 --json").exits(0).json();
    let counts: Vec<f64> = serde_json::from_value(tables[0]["rows"][0][1].clone()).unwrap();
    let (exercised, failures) = counts.split_at(2);
    assert!(exercised.iter().all(|&count| count > 0.0), "{counts:?}");
    assert_eq!(failures, [0.0; 5]);
}
