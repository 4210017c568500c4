//! State and topics that disappear. The services stop or say so, and never start afresh in silence.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Daemon, Run, Workspace, junit, wait_until};

const GATE_FULL: &str = "gate full.xml --project p --build full --commit a";
/// It has lost 900 tests.
const GATE_SHORT: &str = "gate short.xml --project p --build short --commit b";

fn make_workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("full.xml", junit(1000, &[]));
    workspace.write("short.xml", junit(100, &[]));
    workspace
}

fn delete_topic(broker: &Broker, name: &str) {
    broker.tool("TopicCommand", &format!("--delete --topic {}", broker.topic(name)));
}

fn create_topic(broker: &Broker, name: &str, flags: &str) {
    broker.tool(
        "TopicCommand",
        &format!("--create --partitions 1 --topic {} {flags}", broker.topic(name)),
    );
}

fn make_passes(build: &str, count: usize) -> String {
    let make_line = |number| {
        let result = json!({"id": format!("{build}{number}"), "project": "p", "build": build, "test": format!("t{number}"), "outcome": "pass"});
        format!("{result}\n")
    };
    (0..count).map(make_line).collect()
}

fn wait_for_runs(broker: &Broker, build: &str, run_count: usize) {
    let has_runs = |verdict: &Value| verdict["build"] == build && verdict["runs"] == run_count;
    wait_until("every result to count", || broker.committed("verdicts").into_iter().find(has_runs));
}

/// Returns once the daemon has judged `run_count` results of build "first".
fn start_with_results(
    broker: &Broker,
    workspace: &Workspace,
    services: &str,
    run_count: usize,
) -> Daemon {
    let daemon = broker.serve(workspace, &format!("{services} --partitions 1"));
    daemon.await_ready();
    broker.produce("results", &make_passes("first", run_count));
    wait_for_runs(broker, "first", run_count);
    daemon
}

fn assert_short_build_is_held_until_a_backfill(workspace: &Workspace, flags: &str) {
    let run = |arguments: &str| workspace.run(&format!("{arguments} {flags}"));
    run(GATE_SHORT).exits(2).says("state was lost");
    run("ingest full.xml --backfill --final --project p --build full --commit a").exits(0);
    run("verdict --project p --build short").exits(1).says("900 of the 1000 tests");
}

#[test]
fn a_restored_database_is_protected_before_its_first_use() {
    let workspace = make_workspace();
    workspace.run(GATE_FULL).exits(0);
    workspace.run("backup copy.db").exits(0);
    workspace.run("restore copy.db --data restored").exits(0);
    fs::remove_file(workspace.path("restored/greenflag.db")).unwrap();
    workspace.run(&format!("{GATE_SHORT} --data restored")).exits(4).says("data was lost");
}

#[test]
fn an_emptied_database_stops_every_command_until_it_is_reset_or_restored() {
    let run_sql = |statements: &str| {
        format!(
            "python3 -c \"import sqlite3; sqlite3.connect('greenflag.db').executescript('{statements}')\""
        )
    };
    for damage in [
        ": > greenflag.db".to_owned(),
        "rm greenflag.db".to_owned(),
        "truncate --size 20000 greenflag.db".to_owned(),
        run_sql("DELETE FROM chunks"),
        run_sql("DELETE FROM chunks; DELETE FROM records; DELETE FROM streams"),
    ] {
        let workspace = make_workspace();
        workspace.run(GATE_FULL).exits(0);
        workspace.run("backup copy.db").exits(0);
        let directory = workspace.path(".greenflag");
        Run::of(Command::new("sh").args(["-c", &damage]).current_dir(&directory)).exits(0);
        for _ in 0..2 {
            workspace.run(GATE_SHORT).exits(4).says("data was lost");
        }
        workspace.run("reset-state").exits(0).says("is reset");
        workspace.run("reset-state").exits(0).says("nothing changed");
        assert_short_build_is_held_until_a_backfill(&workspace, "");
        fs::rename(directory, workspace.path("damaged")).unwrap();
        workspace.run("restore copy.db").exits(0);
        workspace.run(GATE_SHORT).exits(1);
    }
}

#[test]
fn a_daemon_stops_when_its_database_is_deleted() {
    let workspace = make_workspace();
    let mut daemon = workspace.daemon("up");
    daemon.await_ready();
    fs::remove_file(workspace.path(".greenflag/greenflag.db")).unwrap();
    assert_eq!(daemon.exit_code(), 4);
    assert!(daemon.log().contains("data was lost"));
}

#[test]
fn a_deleted_state_topic_stops_the_gate_and_a_reset_holds_builds_until_a_backfill() {
    let workspace = make_workspace();
    let broker = Broker::new("lost-state");
    let run = |arguments: &str| workspace.run(&format!("{arguments} {}", broker.flags()));
    let daemon = broker.serve(&workspace, "all --partitions 1");
    daemon.await_ready();
    run(GATE_FULL).exits(0);
    run("reset-state gate").exits(0).says("nothing changed");
    daemon.terminate();

    // Without the inbox, only the `tasks` topic shows that there was state.
    delete_topic(&broker, "(state|inbox).gate");
    for _ in 0..2 {
        let mut daemon = broker.serve(&workspace, "all --partitions 1");
        assert_eq!(daemon.exit_code(), 4);
        assert!(daemon.log().contains("the state of service gate is lost"));
    }
    run("reset-state gate").exits(0);
    let daemon = broker.serve(&workspace, "all");
    daemon.await_ready();
    assert_short_build_is_held_until_a_backfill(&workspace, &broker.flags());
}

#[test]
fn a_state_topic_that_is_recreated_under_a_running_gate_stops_it() {
    let workspace = Workspace::new();
    let broker = Broker::new("live-state");
    let mut daemon = start_with_results(&broker, &workspace, "intake gate", 5);
    daemon.signal("STOP");
    delete_topic(&broker, "state.gate");
    create_topic(&broker, "state.gate", "--config cleanup.policy=compact");
    broker.produce("results", &make_passes("second", 5));
    daemon.signal("CONT");
    assert_eq!(daemon.exit_code(), 4);
    assert!(daemon.log().contains("the state of service gate is lost"));
}

#[test]
fn a_recreated_input_topic_is_read_from_its_start() {
    let workspace = Workspace::new();
    let broker = Broker::new("recreated");
    let mut daemon = start_with_results(&broker, &workspace, "intake gate", 10);
    for (build, result_count) in [("longer", 30), ("shorter", 5)] {
        daemon.terminate();
        delete_topic(&broker, "results");
        create_topic(&broker, "results", "");
        broker.produce("results", &make_passes(build, result_count));
        daemon = broker.serve(&workspace, "intake gate");
        wait_for_runs(&broker, build, result_count);
    }
    let letters = broker.committed("dead-letters");
    assert_eq!(letters.len(), 2);
    assert!(letters.iter().all(|letter| letter["reason"].as_str().unwrap().contains("recreated")));
}

#[test]
fn a_daemon_is_not_ready_while_a_topic_is_missing() {
    let workspace = Workspace::new();
    let broker = Broker::new("missing");
    let daemon = start_with_results(&broker, &workspace, "intake gate", 10);
    for topic in ["flakes", "results"] {
        delete_topic(&broker, topic);
        let cause = format!("{} does not exist", broker.topic(topic));
        wait_until("the missing topic to be reported", || {
            let (status, body) = daemon.get("/readyz");
            (status == 503 && body.contains(&cause)).then_some(())
        });
        create_topic(&broker, topic, "");
    }
    broker.produce("results", &make_passes("second", 30));
    wait_for_runs(&broker, "second", 30);
    daemon.await_ready();
}

#[test]
fn a_server_reads_a_recreated_verdicts_topic_from_its_start() {
    let workspace = Workspace::new();
    let broker = Broker::new("recreated-verdicts");
    let daemon = start_with_results(&broker, &workspace, "intake gate", 10);
    let server = broker.serve(&workspace, "web");
    server.await_ready();
    let flags = format!("--project p --build first --json --server http://{}", server.address());
    let get_run_count = || workspace.run(&format!("verdict {flags}")).json()["runs"].clone();
    assert_eq!(get_run_count(), 10);

    // The server must not see the new topic while it is shorter than the old one.
    daemon.terminate();
    server.signal("STOP");
    delete_topic(&broker, "verdicts");
    create_topic(&broker, "verdicts", "");
    broker.produce("results", &make_passes("first", 11));
    let _daemon = broker.serve(&workspace, "intake gate");
    wait_for_runs(&broker, "first", 11);
    let other_builds: String = (0..30).map(|it| make_passes(&format!("b{it}-"), 1)).collect();
    broker.produce("results", &other_builds);
    wait_until("the topic to grow", || (broker.committed("verdicts").len() > 30).then_some(()));
    server.signal("CONT");
    assert_eq!(get_run_count(), 11);
}
