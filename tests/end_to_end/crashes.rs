//! A record that kills a service for lack of memory, at every restart.

use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Run, Workspace, wait_until};

/// Enough for everything here but the scheduling of the large suite. Threads' stacks count as data.
const MEMORY_LIMIT: [&str; 4] = ["prlimit", "--core=0", "--stack=2097152", "--data=200000000"];
const MAX_CRASHES: usize = 9;

fn write_input(workspace: &Workspace) {
    let make_build = |project: &str, case: Value| json!({"project": project, "build": "b", "commit": "c", "suite": [case]});
    let large =
        make_build("large", json!({"name": "t".repeat(300), "duration_s": 1, "repeats": 200_000}));
    let small = make_build("small", json!({"name": "t", "duration_s": 1}));
    workspace.write("builds.jsonl", format!("{large}\n{small}\n"));
    workspace.write("benches.jsonl", json!({"name": "hil"}).to_string());
}

fn assert_only_the_large_build_is_held(workspace: &Workspace, flags: &str) {
    let letters = workspace.tail(&format!("dead-letters {flags}"));
    let describe = |letter: &Value| json!([letter["topic"], letter["project"]]);
    assert_eq!(letters.iter().map(describe).collect::<Vec<_>>(), [json!(["builds", "large"])]);
    workspace
        .run(&format!("verdict --project large --build b {flags}"))
        .exits(2)
        .says("crashed service");
    assert_eq!(workspace.tail(&format!("assignments {flags}"))[0]["job"]["project"], "small");
}

#[test]
fn a_record_that_exhausts_memory_is_set_aside_on_sqlite() {
    let workspace = Workspace::new();
    write_input(&workspace);
    workspace.run("publish benches benches.jsonl").exits(0);
    let run_limited = |arguments| Run::of(&mut workspace.wrap_command(&MEMORY_LIMIT, arguments));
    run_limited("publish builds builds.jsonl").exits(-1);
    assert!((0..MAX_CRASHES).any(|_| run_limited("bench list").code == 0));
    assert_only_the_large_build_is_held(&workspace, "");
}

#[test]
fn a_record_that_exhausts_memory_is_set_aside_on_kafka() {
    let workspace = Workspace::new();
    let broker = Broker::new("crashes");
    let flags = broker.flags();
    write_input(&workspace);
    let others = broker.serve(&workspace, "intake clusterer gate bisector racer --partitions 1");
    others.await_ready();
    for topic in ["benches", "builds"] {
        broker.produce(topic, &workspace.read(&format!("{topic}.jsonl")));
    }
    let arguments = format!(
        "serve scheduler {flags} --kafka-option session.timeout.ms=2000 --listen 127.0.0.1:0"
    );
    let has_lease = || !broker.committed("assignments").is_empty();
    let _scheduler = (0..MAX_CRASHES).find_map(|_| {
        let mut scheduler = workspace.spawn(&mut workspace.wrap_command(&MEMORY_LIMIT, &arguments));
        wait_until("a lease or a crash", || (scheduler.has_exited() || has_lease()).then_some(()));
        (!scheduler.has_exited()).then_some(scheduler)
    });
    workspace.run(&format!("publish benches benches.jsonl {flags}")).exits(0);
    assert_only_the_large_build_is_held(&workspace, &flags);
}
