//! `triage`, `cluster` and `experiment triage`.

use serde_json::{Value, json};

use crate::harness::{Run, Workspace, junit, repository};

fn members(run: &Run) -> Vec<Value> {
    run.json()["clusters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|cluster| cluster["members"].clone())
        .collect()
}

#[test]
fn logs_reports_and_lines_are_grouped_together() {
    let workspace = Workspace::new();
    workspace.write("night/a.log", b"boot\r\n\xff\xfe\x1b[31mrelay stuck\x1b[0m\r\n");
    workspace.write("night/empty.log", "");
    workspace.write("night/report.xml", junit(5, &["x"]));
    let lines = [
        ("1", "relay stuck"),
        ("2", "ERROR valve 3 lost"),
        ("3", "ERROR valve 9 lost"),
        ("3", "a repeat"),
    ];
    workspace.write(
        "night/logs.jsonl",
        lines.map(|(id, text)| format!("{}\n", json!({"result": id, "text": text}))).concat(),
    );
    let mut groups = members(&workspace.run("triage night --json").exits(0));
    groups[0].as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(
        groups,
        [
            json!(["1", "night/a.log", "night/report.xml: s.x"]),
            json!(["2", "3"]),
            json!(["night/empty.log"])
        ]
    );

    workspace
        .write("night/logs.jsonl", "{\"result\": \"1\", \"text\": \"x\"}\n{\"result\": \"2\"}");
    workspace.run("triage night").exits(4).says("night/logs.jsonl: record 2: missing field `text`");
    workspace.run("triage night --mask (").exits(3);
}

#[test]
fn the_summary_is_ranked() {
    let workspace = Workspace::with_example_report("broken.xml");
    insta::assert_snapshot!(workspace.run("triage broken.xml").exits(0).stdout);
}

#[test]
fn a_log_too_large_for_a_record_is_cut_and_its_failure_kept() {
    let workspace = Workspace::new();
    let failure = "KeyError: 'spare'";
    let texts = [
        format!("{}{failure}\n{}", "polling\n".repeat(300_000), "0 1\n".repeat(300_000)),
        format!("{} {failure}", "x".repeat(3_000_000)),
    ];
    let lines = ["many-lines", "one-line"]
        .into_iter()
        .zip(texts)
        .map(|(id, text)| format!("{}\n", json!({"result": id, "project": "p", "text": text})));
    workspace.write("logs.jsonl", lines.collect::<String>());
    assert_eq!(
        members(&workspace.run("triage logs.jsonl --json").exits(0))[0].as_array().unwrap().len(),
        2
    );

    assert_eq!(workspace.run("publish logs logs.jsonl --json").exits(0).json()["dead_letters"], 0);
    let sent = workspace.tail("logs");
    assert!(
        sent.len() == 2
            && sent.iter().all(|log| [failure, "[greenflag cut "]
                .iter()
                .all(|part| log["text"].as_str().unwrap().contains(part)))
    );
}

#[test]
fn an_operator_edits_clusters_by_the_start_of_their_ids() {
    let workspace = Workspace::with_example_report("broken.xml");
    workspace.upload("gate broken.xml").exits(1);
    let cluster = |arguments: &str| workspace.run(&format!("cluster {arguments} --project p"));
    let listed = cluster("list --json").exits(0).json();
    let [brakes, console] =
        [0, 1].map(|index| listed[index]["id"].as_str().unwrap()[..8].to_owned());

    cluster(&format!("merge {console} {brakes}")).exits(0).says("15 failures");
    cluster(&format!("rename {brakes} wiring")).exits(0);
    cluster(&format!("link {brakes} HW-7")).exits(0);
    cluster(&format!("mute {brakes}")).exits(0).says("muted");
    cluster(&format!("split {brakes} --test absent")).exits(4).says("would take 0 of 15");
    cluster(&format!("show {console}")).exits(0).says("wiring");
    cluster("show xyz").exits(4).says("fits 0 clusters");
    cluster("masks (").exits(4).says("unclosed group");
    cluster("list").exits(0).says("wiring [HW-7]");
    workspace.run("verdict --project p --build b").exits(1).says("15 x wiring");
}

#[test]
fn the_docs_quote_what_the_experiment_prints() {
    let printed = Workspace::new().run("experiment triage").exits(0).stdout;
    let docs = std::fs::read_to_string(repository("docs/performance.md")).unwrap();
    assert!(
        printed.lines().count() > 20 && docs.contains(printed.trim()),
        "docs/performance.md should hold:\n{printed}"
    );
}
