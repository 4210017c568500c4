//! Exit codes, and what people see.

use crate::harness::{Workspace, junit, repository};

#[test]
fn the_demo_tells_its_night() {
    let workspace = Workspace::new();
    let run =
        crate::harness::Run::of(workspace.command("demo").env("GREENFLAG_DATA", "real")).exits(0);
    assert!(!workspace.path("real").exists());
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn the_examples_ship_and_block() {
    let workspace = Workspace::new();
    for (report, code) in [("healthy", 0), ("broken", 1)] {
        workspace.write(
            "report.xml",
            std::fs::read(repository(&format!("examples/reports/{report}.xml"))).unwrap(),
        );
        let run = workspace
            .run(&format!("gate report.xml --project rover --build {report} --commit 4f2a9c1"))
            .exits(code);
        insta::assert_snapshot!(report, run.stdout);
    }
    for topic in ["commands", "builds", "logs", "results"] {
        let file = repository(&format!("examples/events/{topic}.jsonl"));
        assert_eq!(
            crate::harness::Run::of(workspace.command("publish --json").arg(topic).arg(file))
                .json()["dead_letters"],
            0
        );
    }
    workspace.run("verdict --project charger --build 212").exits(1).says("2 x ERROR contactor");
}

#[test]
fn no_error_looks_like_an_answer() {
    let workspace = Workspace::new();
    workspace.run("--help").exits(0);
    workspace.run("").exits(3);
    workspace.run("verdict --projcet p").exits(3);
    workspace.run("verdict").exits(3).says("--project is needed");
    workspace.run("publish verdicts -").exits(3);
    workspace.run("verdict --project p --build b").exits(4).says("holds no greenflag data");
    workspace.run("cluster list --project p").exits(4).says("holds no greenflag data");
    workspace.upload("gate absent.xml").exits(3).says("absent.xml: no such file");
    workspace.upload("ingest - --shard 0/4").exits(3).says("from 1 to N");
    assert!(!workspace.path(".greenflag").exists());
}

#[test]
fn a_build_that_is_unknown_or_too_small_is_pending() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(20, &[]));
    workspace.upload("gate report.xml").exits(2).says("53 more clean runs");
    workspace
        .run("verdict --project p --build other --wait --timeout 0")
        .exits(2)
        .says("nothing is known");
}

#[test]
fn a_reports_text_cannot_drive_the_terminal() {
    let workspace = Workspace::new();
    workspace.write("report.xml", "<testsuite><testcase name='a\x1b]0;x\x07'><failure message='fault \x1b[2J\x1bc\x08'/></testcase></testsuite>");
    let run = workspace.upload("gate report.xml").exits(1).says("fault");
    assert!(!run.stdout.contains(|c: char| c.is_control() && c != '\n'), "{run:?}");
}
