//! One file, shared by a daemon and by commands that come and go.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::thread;

use serde_json::json;

use crate::harness::{Run, Workspace, final_verdicts, junit, wait_until};

#[test]
fn shards_uploaded_at_once_beside_a_daemon_each_count_once() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(500, &[]));
    let waiting = workspace
        .command("verdict --project p --build b --wait --json")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let daemon = workspace.daemon("up");
    thread::scope(|scope| {
        for shard in (1..=6).chain(1..=3) {
            let workspace = &workspace;
            scope.spawn(move || {
                workspace.upload(&format!("ingest report.xml --shard {shard}/6 --final")).exits(0)
            });
        }
    });
    let answer = waiting.wait_with_output().unwrap();
    assert_eq!(answer.status.code(), Some(0));
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&answer.stdout).unwrap()["runs"], 3000);

    daemon.await_ready();
    assert_eq!(daemon.get("/healthz"), (200, "ok\n".into()));
    assert_eq!(
        daemon.metric("greenflag_restores_total"),
        greenflag_machine::ServiceName::ALL.len() as f64
    );
    daemon.terminate();
}

#[test]
fn a_publish_killed_midway_can_simply_be_repeated() {
    let workspace = Workspace::new();
    let result = |id| {
        format!(
            "{}\n",
            json!({"id": format!("{id:0100}"), "project": "p", "build": "b", "test": "t", "outcome": "pass"})
        )
    };
    workspace.write("results.jsonl", (0..120_000).map(result).collect::<String>());
    let mut victim =
        workspace.command("publish results results.jsonl").stdout(Stdio::null()).spawn().unwrap();
    let written =
        || workspace.path(".greenflag/greenflag.db-wal").metadata().map_or(0, |file| file.len());
    wait_until("the first writes", || (written() > 300_000).then_some(()));
    victim.kill().unwrap();
    victim.wait().unwrap();

    workspace.run("publish results results.jsonl").exits(0);
    assert_eq!(final_verdicts(&workspace.tail("verdicts"))["b"]["runs"], 120_000);
    assert_eq!(workspace.tail("dead-letters").len(), 0);
}

#[test]
fn commands_that_race_through_one_backlog_take_each_record_once() {
    let workspace = Workspace::new();
    thread::scope(|scope| {
        for file in ["a", "b", "c"] {
            let result = |id| {
                format!(
                    "{}\n",
                    json!({"id": format!("{file}{id}"), "project": "p", "build": "b", "test": "t", "outcome": "pass"})
                )
            };
            workspace.write(
                file,
                "nonsense\n".to_owned() + &(0..30_000).map(result).collect::<String>(),
            );
        }
        for file in ["a", "b", "c"] {
            let workspace = &workspace;
            scope.spawn(move || workspace.run(&format!("publish results {file}")).exits(0));
        }
    });
    assert_eq!(final_verdicts(&workspace.tail("verdicts"))["b"]["runs"], 90_000);
    // A batch that committed twice would repeat its dead letter.
    assert_eq!(workspace.tail("dead-letters").len(), 3);
}

#[test]
fn tail_follows_what_other_commands_cause() {
    let workspace = Workspace::new();
    let mut tail =
        workspace.command("tail verdicts --follow").stdout(Stdio::piped()).spawn().unwrap();
    workspace.write("report.xml", junit(80, &[]));
    workspace.upload("gate report.xml").exits(0);
    let shipped = BufReader::new(tail.stdout.take().unwrap())
        .lines()
        .any(|line| line.unwrap().contains(r#""verdict":"ship""#));
    tail.kill().unwrap();
    tail.wait().unwrap();
    assert!(shipped);
}

#[test]
fn data_of_a_newer_format_is_refused_untouched() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(80, &[]));
    workspace.upload("gate report.xml").exits(0);
    let path = workspace.path(".greenflag/greenflag.db");
    let mut database = std::fs::read(&path).unwrap();
    // SQLite keeps `user_version` in bytes 60 to 63 of its header.
    database[63] += 1;
    std::fs::write(&path, &database).unwrap();
    workspace.upload("gate report.xml").exits(4).says("upgrade greenflag");
    assert_eq!(std::fs::read(&path).unwrap(), database);
}

#[test]
fn publish_reads_windows_files_and_reports_what_it_could_not_use() {
    let workspace = Workspace::new();
    let result = |id: &str| json!({"id": id, "project": "p", "build": "b", "test": "Prüfung", "outcome": "Pass"});
    let text = format!(
        "\u{feff}{}\r\n\r\nnonsense\r{}\r\n{}",
        result("1"),
        "x".repeat(2_000_000),
        result("2")
    );
    workspace
        .write("in.jsonl", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    let stdin = std::fs::File::open(workspace.path("in.jsonl")).unwrap();
    let run = Run::of(workspace.command("publish results - --json").stdin(stdin))
        .exits(0)
        .says("not a JSON object")
        .says("too large");
    assert_eq!(run.json(), json!({"topic": "results", "published": 4, "dead_letters": 2}));
    assert_eq!(workspace.tail("history")[0]["test"], json!(["Prüfung", "Prüfung"]));
}
