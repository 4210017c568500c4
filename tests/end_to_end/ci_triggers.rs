//! Runs the binary under each CI system's variables, in a real git repository. Checks the build's
//! identity, and its effect on the mainline's history, quarantine and alerts.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use greenflag_events::{Alert, AlertKind, Build, Flakes, Topic};
use greenflag_runtime::{ClientExt, Cursor};
use greenflag_sqlite::Sqlite;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::harness::{Run, Workspace, junit, repository};

/// A file in `ci_triggers/`. In it, `<old>`, `<main>`, `<change>` and `<merge>` stand for hashes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    /// `KEY=VALUE` pairs for every row.
    variables: String,
    row: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    trigger: String,
    /// These override the table's.
    #[serde(default)]
    variables: String,
    /// The content of the file at `GITHUB_EVENT_PATH`, which is missing without it.
    payload: Option<String>,
    /// What is checked out. The default is `<main>`, detached.
    checkout: Option<String>,
    #[serde(default)]
    arguments: String,
    /// The project, build, commit, branch and pull request, with "-" for none.
    expected: String,
    kind: BuildKind,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BuildKind {
    Mainline,
    /// Old history of the mainline.
    Backfill,
    Branch,
    PullRequest,
}

#[derive(Debug, PartialEq)]
struct MainlineState {
    history_build_count: usize,
    quarantined_count: usize,
    has_verdict_alert: bool,
    has_cluster_alert: bool,
}

/// Creates `main` (old, main) and `topic` (old, change, merge), and a tag `main` on change. Returns
/// `table_text` with their hashes.
fn create_repository(workspace: &Workspace, table_text: &str) -> String {
    let mut text = table_text.to_owned();
    run_git(workspace, "init --initial-branch=main");
    for (name, commands) in [
        ("<old>", &["commit --allow-empty --message=old"][..]),
        ("<main>", &["commit --allow-empty --message=main"]),
        ("<change>", &["checkout -b topic HEAD~1", "commit --allow-empty --message=change"]),
        ("<merge>", &["merge --message=merge main", "tag main HEAD~1"]),
    ] {
        for command in commands {
            run_git(workspace, command);
        }
        text = text.replace(name, run_git(workspace, "rev-parse HEAD").trim());
    }
    text
}

fn run_git(workspace: &Workspace, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=ci", "-c", "user.email=ci@example.com"])
        .args(arguments.split(' '))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .current_dir(workspace.path(""));
    Run::of(&mut git).exits(0).stdout
}

fn read_topic<E: DeserializeOwned>(database: &mut Sqlite, topic: Topic) -> Vec<E> {
    database.read_events(topic, &mut Cursor::new()).unwrap()
}

fn read_mainline_state(database: &mut Sqlite) -> MainlineState {
    let flakes: Flakes = read_topic(database, Topic::Flakes).pop().unwrap();
    let alerts: Vec<Alert> = read_topic(database, Topic::Alerts);
    MainlineState {
        history_build_count: flakes.builds,
        quarantined_count: flakes.quarantined,
        has_verdict_alert: alerts.iter().any(|alert| alert.kind == AlertKind::VerdictChanged),
        has_cluster_alert: alerts.iter().any(|alert| alert.kind != AlertKind::VerdictChanged),
    }
}

/// After one passing mainline build, and then `failing.xml` in a build of `kind`.
fn get_expected_state(kind: BuildKind) -> MainlineState {
    let is_history = matches!(kind, BuildKind::Mainline | BuildKind::Backfill);
    MainlineState {
        history_build_count: 1 + usize::from(is_history),
        quarantined_count: usize::from(is_history),
        has_verdict_alert: kind == BuildKind::Mainline,
        has_cluster_alert: matches!(kind, BuildKind::Mainline | BuildKind::Branch),
    }
}

fn check_row(workspace: &Workspace, table: &Table, row_index: usize) {
    let row = &table.row[row_index];
    let trigger = &row.trigger;
    let data_directory = format!("data-{row_index}");
    let payload_file = format!("payload-{row_index}.json");
    if let Some(payload) = &row.payload {
        workspace.write(&payload_file, payload);
    }
    let checkout = row.checkout.as_deref().unwrap_or("--detach refs/heads/main");
    run_git(workspace, &format!("checkout {checkout}"));
    let project = row.expected.split(' ').next().unwrap();
    let run_on_mainline = |report: &str, build: &str| {
        let names = format!("--project {project} --build {build} --commit {build} --branch main");
        workspace.run(&format!("gate {report} {names} --json --data {data_directory}"))
    };
    let run_in_ci = |arguments: &str| {
        let pairs = table.variables.split(' ').chain(row.variables.split_whitespace());
        let mut command = workspace.command(&format!("{arguments} --json --data {data_directory}"));
        command.envs(pairs.map(|pair| pair.split_once('=').unwrap()));
        Run::of(command.env("GITHUB_EVENT_PATH", workspace.path(&payload_file)))
    };

    run_on_mainline("passing.xml", "before").exits(0);
    let arguments = row.arguments.replace("<now>", &greenflag_runtime::wall_clock().to_string());
    let verdict = run_in_ci(&format!("gate failing.xml {arguments}")).exits(1).json();

    let mut database = Sqlite::open(&workspace.path(&data_directory), greenflag::services).unwrap();
    let build: Build = read_topic(&mut database, Topic::Builds).pop().unwrap();
    let [branch, pull_request] =
        [&build.branch, &build.pull_request].map(|name| name.as_deref().unwrap_or("-"));
    let identity = [&build.project, &build.build, &build.commit, branch, pull_request].join(" ");
    assert_eq!(identity, row.expected, "{trigger}");
    assert_eq!(verdict["pull_request"].as_str(), build.pull_request.as_deref(), "{trigger}");
    assert_eq!(read_mainline_state(&mut database), get_expected_state(row.kind), "{trigger}");
    if row.kind == BuildKind::Backfill {
        return;
    }
    assert_eq!(run_in_ci("verdict").exits(1).json()["event_id"], verdict["event_id"], "{trigger}");

    if row.kind == BuildKind::PullRequest {
        let reasons = verdict["reasons"].to_string();
        assert!(!reasons.contains("no_history"), "{trigger}: {reasons}");
        // The same failures still alert when they reach the mainline.
        run_on_mainline("failing.xml", "after").exits(1);
        let expected = get_expected_state(BuildKind::Mainline);
        assert_eq!(read_mainline_state(&mut database), expected, "{trigger}");
    }
}

fn check_table(name: &str) {
    let workspace = Workspace::new();
    let path = repository(&format!("tests/end_to_end/ci_triggers/{name}.toml"));
    let text = create_repository(&workspace, &fs::read_to_string(path).unwrap());
    let table: Table = toml::from_str(&text).unwrap();
    let triggers: BTreeSet<&str> = table.row.iter().map(|row| row.trigger.as_str()).collect();
    assert_eq!(triggers.len(), table.row.len(), "two rows have the same trigger");

    workspace.write("passing.xml", junit(80, &[]));
    // On the mainline, "broken" blocks the build and "flaky" enters quarantine.
    let flaky_case = "<testcase name='flaky'><flakyFailure message='bus timeout'/></testcase>";
    let report =
        junit(80, &["broken"]).replace("</testsuite>", &format!("{flaky_case}</testsuite>"));
    workspace.write("failing.xml", report);
    for row_index in 0..table.row.len() {
        check_row(&workspace, &table, row_index);
    }
}

#[test]
fn identifies_github_actions_builds() {
    check_table("github");
}

#[test]
fn identifies_gitlab_builds() {
    check_table("gitlab");
}

#[test]
fn identifies_buildkite_builds() {
    check_table("buildkite");
}

#[test]
fn identifies_jenkins_builds() {
    check_table("jenkins");
}

#[test]
fn identifies_circleci_builds() {
    check_table("circleci");
}

#[test]
fn identifies_azure_pipelines_builds() {
    check_table("azure");
}

#[test]
fn identifies_builds_outside_ci() {
    check_table("git");
}
