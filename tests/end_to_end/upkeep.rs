//! Stored data over time: old formats, backups, retention, a full disk and dead letters.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::process::Command;
use std::time::Duration;

use greenflag_events::{Time, Topic};
use greenflag_runtime::{Client, ClientExt, Cursor};
use greenflag_sqlite::Sqlite;
use serde_json::{Value, json};

use crate::harness::{Run, Workspace, final_verdicts, junit, play_night, repository};

const DAY: Duration = Duration::from_secs(24 * 3600);

fn open(workspace: &Workspace, now: Time) -> Sqlite {
    Sqlite::open(&workspace.path(".greenflag"), greenflag::services).unwrap().on_virtual_clock(now)
}

fn read(sqlite: &mut Sqlite, topic: Topic) -> Vec<Value> {
    sqlite.read_events(topic, &mut Cursor::new()).unwrap()
}

/// With STORE_FORMAT set, it first stores the sample of the present format, if there is none.
#[test]
fn the_sample_of_every_format_opens_whole() {
    let current = repository(&format!("tests/formats/{}.db.gz", greenflag_machine::FORMAT_VERSION));
    if std::env::var_os("STORE_FORMAT").is_some() && !current.exists() {
        let workspace = Workspace::new();
        let mut sqlite = open(&workspace, Time::default());
        let world = play_night(&mut sqlite).0;
        sqlite
            .publish(Topic::Commands, None, &greenflag_events::to_json(&world.race()))
            .and_then(|()| sqlite.settle())
            .unwrap();
        sqlite.back_up(&workspace.path("sample")).unwrap();
        fs::write(
            &current,
            Command::new("gzip").arg("-9nc").arg(workspace.path("sample")).output().unwrap().stdout,
        )
        .unwrap();
    }
    assert!(current.exists());
    for sample in repository("tests/formats").read_dir().unwrap() {
        let (workspace, mut database) = (Workspace::new(), Vec::new());
        flate2::read::GzDecoder::new(fs::File::open(sample.unwrap().path()).unwrap())
            .read_to_end(&mut database)
            .unwrap();
        workspace.write("sample", database);
        workspace.run("restore sample").exits(0);
        let mut sqlite = open(&workspace, Time::default());
        let before = [Topic::Verdicts, Topic::Clusters, Topic::Culprits]
            .map(|topic| read(&mut sqlite, topic));
        assert_eq!(final_verdicts(&before[0])["nightly-2"]["verdict"], "block");

        // Each service must read its state to know these for repeats, and then judges again from that state.
        for topic in Topic::INPUTS {
            let lines = read(&mut sqlite, topic)
                .iter()
                .map(|event| format!("{event}\n"))
                .collect::<String>();
            sqlite.publish(topic, None, lines.as_bytes()).and_then(|()| sqlite.settle()).unwrap();
        }
        assert_eq!(final_verdicts(&read(&mut sqlite, Topic::Verdicts)), final_verdicts(&before[0]));
        assert_eq!(read(&mut sqlite, Topic::Clusters), before[1]);
        // A later release may weigh the same runs a little differently.
        let answers = |events: &[Value]| {
            BTreeMap::from_iter(events.iter().map(|it| {
                (
                    it["search"].to_string(),
                    ["outcome", "commit", "probes"].map(|field| it[field].clone()),
                )
            }))
        };
        let culprits = read(&mut sqlite, Topic::Culprits);
        assert!(culprits.starts_with(&before[2]));
        assert_eq!(answers(&culprits), answers(&before[2]));
        assert_eq!(read(&mut sqlite, Topic::DeadLetters), [Value::Null; 0]);
    }
}

#[test]
fn old_events_go_and_the_latest_verdict_stays() {
    let workspace = Workspace::new();
    let mut sqlite = open(&workspace, Time::default());
    let at = play_night(&mut sqlite).0.builds[1].at.unwrap();
    let verdicts = final_verdicts(&read(&mut sqlite, Topic::Verdicts));
    for days in (5..=40).step_by(5) {
        sqlite.advance_clock(at + days * DAY);
        sqlite.settle().unwrap();
    }
    assert_eq!(
        [Topic::Results, Topic::Logs, Topic::History, Topic::Verdicts].map(|topic| read(
            &mut sqlite,
            topic
        )
        .len()),
        [0, 0, 0, 2]
    );
    assert_eq!(final_verdicts(&read(&mut sqlite, Topic::Verdicts)), verdicts);
}

#[test]
fn a_backup_restores_and_replaces_nothing() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(80, &[]));
    workspace.upload("gate report.xml").exits(0);
    let daemon = workspace.daemon("up");
    daemon.await_ready();
    workspace.run("backup copy.db").exits(0);
    workspace.run("backup copy.db").exits(4).says("there already");
    workspace.run("restore copy.db").exits(4).says("there already");
    workspace.run("restore report.xml --data new").exits(4).says("not a database");
    workspace.run("restore copy.db --data new").exits(0);
    workspace.run("verdict --project p --build b --data new").exits(0);
    workspace.run("gate report.xml --project p --build next --commit d --data new").exits(0);
}

#[test]
fn a_full_disk_is_an_error_and_loses_nothing_acknowledged() {
    let workspace = Workspace::new();
    workspace.write("small.xml", junit(80, &[]));
    workspace.write("large.xml", junit(30_000, &[]));
    workspace.upload("gate small.xml").exits(0);
    let large = "gate large.xml --project p --build large --commit d";
    let limited =
        format!("trap '' XFSZ; ulimit -f 4000; exec {} {large}", env!("CARGO_BIN_EXE_greenflag"));
    Run::of(Command::new("sh").args(["-c", &limited]).current_dir(workspace.path("")).env_clear())
        .exits(4)
        .says("disk");
    workspace.run("verdict --project p --build b").exits(0);
    assert_eq!(workspace.run(&format!("{large} --json")).exits(0).json()["runs"], 30_000);
}

/// `flags` say where the data is.
pub fn assert_dead_letters_can_be_mended_and_replayed(workspace: &Workspace, flags: &str) {
    let run = |command: &str| workspace.run(&format!("{command} {flags}"));
    let (long, drain) = (
        json!({"name": "x".repeat(2000)}),
        json!({"command": "edit_bench", "bench": "late", "action": "drain"}),
    );
    for (topic, event) in [
        ("benches", format!("{}\n{long}\n{}", json!({"name": "a"}), json!({"name": "b"}))),
        ("commands", drain.to_string()),
        ("benches", json!({"name": "late"}).to_string()),
    ] {
        workspace.write("event.jsonl", event);
        run(&format!("publish {topic} event.jsonl")).exits(0);
    }
    let letters = run("dead-letters list --json").exits(0).json();
    let id = |cause: &str| {
        letters
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["reason"].as_str().unwrap().contains(cause))
            .unwrap()["event_id"]
            .as_str()
            .unwrap()
    };
    assert_eq!(run(&format!("dead-letters export {}", id("over the limit"))).exits(0).json(), long);
    assert_eq!(
        run(&format!("dead-letters replay --json {}", id("called late"))).exits(0).json(),
        json!({"replayed": 1, "dead_letters": 0})
    );
    run("bench list").says("an operator drained it");
    run("bench drain late").exits(0).says("nothing changed: bench late is already drained");
    // Each replay adds a letter for every record that is refused again, and the next must not send it twice.
    let records = letters.as_array().unwrap().iter().filter(|it| it["topic"] != "commands").count();
    for _ in 0..2 {
        let replayed = run("dead-letters replay --json").exits(0).says("give its id");
        assert_eq!(replayed.json(), json!({"replayed": records, "dead_letters": records}));
    }
}

#[test]
fn dead_letters_can_be_mended_and_replayed() {
    assert_dead_letters_can_be_mended_and_replayed(&Workspace::new(), "");
}
