//! Whoever sent a record that the services refuse is told, even with a token for only one project.

use greenflag_events::Topic;
use greenflag_runtime::{Client, wall_clock};
use greenflag_sqlite::Sqlite;
use serde_json::json;

use crate::api::{bearer, with_tokens};
use crate::broker::Broker;
use crate::harness::{Daemon, Workspace, junit};

fn format_flags(server: &Daemon, token_name: &str) -> String {
    format!("--server http://{} --token {}", server.address(), token_name.repeat(20))
}

fn assert_a_long_refused_record_reaches_only_its_project(workspace: &Workspace, command: &str) {
    let server = with_tokens(workspace, command);
    server.await_ready();
    let long_name = "t".repeat(3000);
    let record = format!(
        r#"{{"id": "1", "test": "{long_name}", "outcome": "pass", "build": "b", "project": "p"}}"#
    );
    workspace.write("results.jsonl", record);
    let publish = format!("publish results results.jsonl {}", format_flags(&server, "ci"));
    workspace.run(&publish).exits(0).says("1 went to dead-letters").says("over the limit of 2048");
    let count_letters =
        |name| workspace.tail(&format!("dead-letters {}", format_flags(&server, name))).len();
    assert_eq!(["ci", "other"].map(count_letters), [1, 0]);
}

#[test]
fn a_long_refused_record_reaches_only_its_project_on_sqlite() {
    assert_a_long_refused_record_reaches_only_its_project(&Workspace::new(), "up");
}

#[test]
fn a_long_refused_record_reaches_only_its_project_on_kafka() {
    let command = format!("serve all {}", Broker::new("refused").flags());
    assert_a_long_refused_record_reaches_only_its_project(&Workspace::new(), &command);
}

#[test]
fn an_upload_to_an_expired_build_fails() {
    let workspace = Workspace::new();
    let sqlite = Sqlite::open(&workspace.path(".greenflag"), greenflag::services).unwrap();
    let mut sqlite = sqlite.on_virtual_clock(wall_clock().days_before(20));
    let declaration = json!({"project": "p", "build": "b", "commit": "c", "results": 0});
    sqlite.publish(Topic::Builds, None, declaration.to_string().as_bytes()).unwrap();
    sqlite.settle().unwrap();
    // One large step of the clock would expire nothing.
    for days in [15, 10, 5, 0] {
        sqlite.advance_clock(wall_clock().days_before(days));
        sqlite.settle().unwrap();
    }
    drop(sqlite);

    let server = with_tokens(&workspace, "up");
    let flags = format_flags(&server, "ci");
    let report = junit(1, &["relay"]);
    workspace.write("report.xml", &report);
    workspace.write("suite.toml", "[[case]]\nname = 'x'\nduration_s = 1\n");
    for command in ["ingest report.xml", "gate report.xml", "submit suite.toml"] {
        workspace.upload(&format!("{command} {flags}")).exits(4).says("past its retention");
    }
    let request = "POST /v1/reports?project=p&build=b&commit=c&file=report.xml";
    let (status, body) = server.ask(request, &[&bearer("ci")], &report);
    assert!(status == 422 && body.contains("3 records went to dead-letters"), "{status} {body}");
    workspace
        .run(&format!("ingest report.xml --project p --build next --commit c {flags}"))
        .exits(0);
}
