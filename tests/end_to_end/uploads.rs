//! How reports from many jobs add up to one build.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use crate::harness::{Run, Workspace, junit, repository};

#[test]
fn a_report_counts_once_unless_it_is_another_run() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(40, &[]));
    workspace.write("copy.xml", junit(40, &[]));
    workspace.upload("ingest report.xml").exits(0);
    assert_eq!(workspace.upload("gate report.xml copy.xml --json").exits(2).json()["runs"], 40);
    assert_eq!(workspace.upload("gate report.xml --run 2 --json").exits(0).json()["runs"], 80);
}

#[test]
fn a_build_waits_for_each_variant_and_the_next_inherits_them() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(80, &[]));
    workspace.upload("gate report.xml --variant x").exits(2).says("--expect-variant");
    workspace
        .upload("gate report.xml --variant x --expect-variant x,y")
        .exits(2)
        .says("variant y is required");
    workspace.upload("gate report.xml --variant y").exits(0);
    workspace
        .run("gate report.xml --variant y --project p --build next --commit d")
        .exits(2)
        .says("variant x is required");
    workspace.run("gate report.xml --variant x --project p --build next --commit d").exits(0);
}

#[test]
fn a_refused_report_holds_its_build_until_it_is_corrected() {
    let workspace = Workspace::new();
    let whole = junit(80, &[]);
    workspace.write("a/report.xml", junit(90, &[]));
    workspace.write("b/report.xml", &whole[..whole.len() - 20]);
    workspace
        .upload("gate a b")
        .exits(4)
        .says("b/report.xml was refused at line 81: the report is cut short");
    assert_eq!(workspace.upload("gate a --json").exits(2).json()["runs"], 90);
    workspace.write("b/report.xml", whole);
    workspace.upload("gate ./b/report.xml").exits(0);

    workspace.write("notes.txt", "not a report");
    workspace.upload("gate notes.txt").exits(4).says("not a test report");
    workspace.upload("gate a").exits(2).says("notes.txt was refused");
    workspace.upload("gate a --replaces notes.txt").exits(0);
}

#[test]
fn a_folder_of_many_reports_travels_in_parts() {
    let workspace = Workspace::new();
    (1..=90).for_each(|number| {
        workspace.write(
            &format!("out/{number}/test.xml"),
            junit(1, &[]).replace("t0", &format!("t{number}")),
        )
    });
    workspace.write("out/build.log", "compiling");
    let answer = workspace.upload("gate out --json").exits(0).json();
    assert_eq!(
        (&answer["runs"], &answer["upload"]["ignored"][0]),
        (&90.into(), &"out/build.log".into())
    );
    assert_eq!(workspace.tail("builds").len(), 3);
}

#[test]
fn a_namesake_in_another_file_hides_no_failure_but_a_later_retry_counts() {
    let workspace = Workspace::new();
    for round in ["1", "2"] {
        workspace.write("unit.xml", junit(300, &["x"]) + &format!("<!-- {round} -->"));
        workspace
            .write("system.xml", junit(1, &[]).replace("t0", "x") + &format!("<!-- {round} -->"));
        workspace.upload("gate unit.xml system.xml").exits(1).says("s.x failed");
    }
    workspace.write("retry.xml", junit(1, &[]).replace("t0", "x"));
    workspace.upload("gate retry.xml").exits(0).says("Quarantined: 1 test");
}

#[test]
fn retries_inside_a_report_are_attempts_of_one_test() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(300, &["x"]).replace("<failure", "<flakyFailure"));
    let answer = workspace.upload("gate report.xml --json").exits(0).json();
    assert_eq!(
        [&answer["upload"]["passed"], &answer["runs"], &answer["reasons"][0]["kind"]],
        [&json!(301), &json!(302), &json!("quarantined")]
    );
    let attempts: Vec<_> = workspace
        .tail("results")
        .into_iter()
        .filter(|result| result["test"] == "s.x")
        .map(|result| result["attempt"].clone())
        .collect();
    assert_eq!(attempts, [1, 2]);
}

#[test]
fn a_dry_run_reads_globs_and_standard_input_and_stores_nothing() {
    let workspace = Workspace::new();
    workspace.write("out/a/one.xml", junit(2, &["x"]));
    workspace.write("out/b/two.xml", junit(3, &[]));
    workspace.write("piped", "1..1\nok 1 # SKIP\n");
    let run = Run::of(
        workspace
            .command("ingest out/**/*.xml - --dry-run --json")
            .stdin(File::open(workspace.path("piped")).unwrap()),
    );
    let counts = run.exits(0).json();
    assert_eq!(
        ["format", "passed", "failed", "skipped"].map(|key| counts[key].to_string()),
        ["\"mixed\"", "5", "1", "1"]
    );
    assert!(!workspace.path(".greenflag").exists());
}

#[test]
fn twisters_folder_counts_once() {
    let workspace = Workspace::new();
    for (name, fixture) in [
        ("twister.json", "twister.json"),
        ("testplan.json", "twister.json"),
        ("twister_report.xml", "twister.xml"),
    ] {
        workspace.write(
            &format!("out/{name}"),
            fs::read(repository(&format!("crates/reports/tests/fixtures/{fixture}"))).unwrap(),
        );
    }
    assert_eq!(
        workspace.run("ingest out --dry-run --json").exits(0).json()["format"],
        "twister-json"
    );
}

#[test]
fn a_projects_own_rules_turn_failures_into_infra() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(100, &["x"]));
    workspace.write("greenflag.toml", "\u{feff}[infra]\r\nmessages = ['^Relay \\w+']\r\n");
    workspace.upload("gate report.xml").exits(2).says("s.x got no answer from its bench");
    workspace.write("greenflag.toml", "[infra]\nmesages = []");
    workspace.upload("gate report.xml").exits(4).says("unknown field `mesages`");
}

#[test]
fn backfill_takes_its_time_from_the_report_and_announces_nothing() {
    let workspace = Workspace::new();
    workspace.write(
        "old.xml",
        junit(100, &["x"]).replace("name='s'", "name='s' timestamp='2025-03-01T02:00:00'"),
    );
    workspace
        .run("ingest old.xml --backfill --project p")
        .exits(3)
        .says("needs --build and --commit");
    workspace.upload("ingest old.xml --backfill --final").exits(0);
    assert_eq!(workspace.tail("builds")[0]["at"], "2025-03-01T02:00:00Z");
    assert!(workspace.tail("verdicts").iter().all(|verdict| verdict["backfill"] == true));
    workspace.run("gate old.xml --project p --build live --commit d").exits(1);
    let changes: Vec<_> =
        workspace.tail("clusters").into_iter().map(|cluster| cluster["change"].clone()).collect();
    assert_eq!(changes, ["backfilled", "grew"]);
}

#[test]
fn names_come_from_each_ci_or_from_git() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(1, &[]));
    let declared = |variables: &str| {
        Run::of(
            workspace
                .command("ingest report.xml")
                .envs(variables.split(' ').filter_map(|pair| pair.split_once('='))),
        )
        .exits(0);
        let build = workspace.tail("builds").pop().unwrap();
        ["project", "build", "commit", "branch"].map(|key| build[key].as_str().unwrap().to_owned())
    };
    for variables in [
        "GITHUB_ACTIONS=true GITHUB_REPOSITORY=p GITHUB_RUN_ID=7 GITHUB_SHA=c GITHUB_REF_NAME=fix",
        "GITLAB_CI=true CI_PROJECT_PATH=p CI_PIPELINE_ID=7 CI_COMMIT_SHA=c CI_COMMIT_REF_NAME=fix",
        "BUILDKITE=true BUILDKITE_PIPELINE_SLUG=p BUILDKITE_BUILD_NUMBER=7 BUILDKITE_COMMIT=c BUILDKITE_BRANCH=fix",
        "JENKINS_URL=x JOB_NAME=other GREENFLAG_PROJECT=p BUILD_NUMBER=7 GIT_COMMIT=c GIT_BRANCH=origin/fix",
    ] {
        assert_eq!(declared(variables), ["p", "7", "c", "fix"], "{variables}");
    }
    let git = |arguments: &str| {
        Run::of(Command::new("git").args(arguments.split(' ')).current_dir(workspace.path("")))
            .exits(0)
            .stdout
    };
    git("init --initial-branch=trunk");
    git(
        "-c user.name=ci -c user.email=ci@example.com -c commit.gpgsign=false commit --allow-empty --message=start",
    );
    let head = git("rev-parse HEAD");
    assert_eq!(declared("")[1..], [head.trim(), head.trim(), "trunk"]);
    assert_eq!(declared(&format!("GREENFLAG_COMMIT={}", &head[..7]))[2..], [head.trim(), "trunk"]);
    assert_eq!(declared("GREENFLAG_COMMIT=HEAD")[2..], [head.trim(), "trunk"]);
    git("tag v1");
    assert_eq!(declared("GREENFLAG_COMMIT=v1")[2..], ["v1", "trunk"]);
}

#[test]
fn a_hash_and_its_start_are_one_commit_in_either_order() {
    let hash = "4f2a9c1".repeat(6);
    for (commits, code) in
        [([&hash[..7], &hash], 0), ([&hash, &hash[..7]], 0), ([&hash, &hash[1..8]], 1)]
    {
        let workspace = Workspace::new();
        workspace.write("report.xml", junit(100, &[]));
        let gate = |commit| {
            workspace
                .run(&format!("gate report.xml --project p --build b --commit {commit} --json"))
        };
        gate(commits[0]).exits(0);
        assert_eq!(gate(commits[1]).exits(code).json()["commit"], hash);
    }
}

#[test]
fn an_earlier_pass_is_of_the_same_test_only_in_the_same_file() {
    for (file, code) in [("report.xml", 0), ("other.xml", 1)] {
        let workspace = Workspace::new();
        workspace.write("report.xml", junit(300, &[]));
        workspace.upload("gate report.xml").exits(0);
        workspace.write(file, junit(299, &["t299"]));
        workspace.upload(&format!("gate {file}")).exits(code);
    }
}

#[test]
fn a_clean_retry_of_a_file_clears_its_bail_out() {
    let workspace = Workspace::new();
    workspace.write("suite.tap", "1..300\nBail out! no board");
    workspace.upload("gate suite.tap").exits(1);
    workspace.write("other.xml", junit(300, &[]));
    workspace.upload("gate other.xml").exits(1);
    workspace.write("suite.tap", "1..300\n".to_owned() + &"ok\n".repeat(300));
    workspace.upload("gate suite.tap").exits(0);
}

#[test]
fn a_windows_copy_counts_once_but_tests_named_after_their_files_do_not() {
    let workspace = Workspace::new();
    workspace.write("a.xml", junit(10, &[]));
    workspace.write("b.xml", junit(10, &[]).replace('\n', "\r\n"));
    ["c.tap", "d.tap"].iter().for_each(|name| workspace.write(name, "1..1\nok 1\n"));
    let mut command = workspace.command("gate . --project p --build b --commit c");
    assert_eq!(
        Run::of(command.env("GREENFLAG_JSON", "1").env("GREENFLAG_VARIANT", "")).exits(2).json()["runs"],
        12
    );
}
