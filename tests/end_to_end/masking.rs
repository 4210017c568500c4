//! No credential reaches a topic, and masked names still identify their tests.

use greenflag_events::Topic;
use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Workspace, junit, wait_until};

const PASSING_TEST: &str = "fetch[https://lab:hunter2a@host/]";
const FAILING_TEST: &str = "fetch[https://lab:hunter2b@host/]";

/// Build "b" has a failure that no pass may excuse, and build "waived" has the same under a waiver.
fn list_events() -> Vec<(&'static str, Value)> {
    let policy = json!({"bar": 0});
    let waiver = json!({"test": FAILING_TEST, "variant": "waived", "ticket": "T-1", "who": "lab", "expires": "2999-01-01"});
    let mut events = vec![(
        "commands",
        json!({"command": "set_policy", "project": "p", "version": 1, "policy": policy, "waivers": [waiver]}),
    )];
    for build in ["b", "waived"] {
        let tests = [PASSING_TEST, FAILING_TEST];
        events.push(("builds", json!({"project": "p", "build": build, "commit": build, "branch": build, "variants": [build], "tests": tests})));
        for (test, outcome, attempt) in [(FAILING_TEST, "fail", 1), (PASSING_TEST, "pass", 2)] {
            let id = format!("{build} {test}");
            events.push(("results", json!({"id": id, "project": "p", "build": build, "variant": build, "test": test, "outcome": outcome, "attempt": attempt})));
            let text =
                "error: \x1b[1mpassword=\x1b[31mhunter2\x1b[0m in sshpass -p hunter2 ssh dut";
            events
                .push(("logs", json!({"result": id, "project": "p", "test": test, "text": text})));
        }
    }
    events
}

fn assert_verdicts_tell_the_tests_apart(workspace: &Workspace, flags: &str) {
    let get_verdict = |build: &str| {
        workspace.run(&format!("verdict --project p --build {build} --wait --timeout 100 {flags}"))
    };
    get_verdict("b").exits(1).says("fetch[https://lab:[masked-");
    get_verdict("waived").exits(0).says("T-1");
}

fn assert_no_credential_in(
    topics: impl Iterator<Item = Topic>,
    read: impl Fn(Topic) -> Vec<Value>,
) {
    for topic in topics {
        let text = Value::from(read(topic)).to_string();
        assert!(!text.contains("hunter2"), "{topic}: {text}");
    }
}

#[test]
fn credentials_are_masked_before_sqlite_stores_them() {
    let workspace = Workspace::new();
    for (topic, event) in list_events() {
        workspace.write("event.jsonl", event.to_string());
        workspace.run(&format!("publish {topic} event.jsonl")).exits(0);
    }
    assert_no_credential_in(Topic::ALL.iter().copied(), |topic| workspace.tail(topic.name()));
    assert_verdicts_tell_the_tests_apart(&workspace, "");
}

#[test]
fn credentials_that_producers_write_to_kafka_reach_no_output() {
    let (workspace, broker) = (Workspace::new(), Broker::new("masking"));
    let server = broker.serve(&workspace, "all");
    server.await_ready();
    // A URL that the quote cuts before its @, a field of its own, and a raw ESC in malformed JSON.
    let padding = "x".repeat(985);
    let refused = [
        format!(r#"{{"a": "{padding} https://lab:hunter2{padding}@host"}}"#),
        r#"{"password": "hunter2"}"#.to_owned(),
        "{\"a\": \"secret=\x1b[1mhunter2\"}".to_owned(),
    ];
    broker.produce("results", &refused.join("\n"));
    for (topic, event) in list_events() {
        broker.produce(topic, &event.to_string());
        // `publish` returns once all earlier events are processed.
        workspace.run(&format!("publish {topic} /dev/null {}", broker.flags())).exits(0);
    }
    assert_eq!(broker.committed("dead-letters").len(), refused.len());
    let outputs = Topic::ALL.iter().copied().filter(|topic| !topic.is_input());
    assert_no_credential_in(outputs, |topic| broker.committed(topic.name()));
    assert_verdicts_tell_the_tests_apart(&workspace, &broker.flags());
}

#[test]
fn a_suite_with_a_masked_name_completes() {
    let workspace = Workspace::new();
    let server = workspace.daemon("up");
    let _agent = crate::agents::agent(&workspace, &server.address(), "hil", "", "true");
    wait_until("the bench", || workspace.tail("fleet").pop());
    workspace.write("greenflag.toml", "[policy]\nbar = 0.0\n");
    workspace.run("policy apply --project p").exits(0);
    let urls = "['ftp://lab:hunter2a@host', 'ftp://lab:hunter2b@host']";
    workspace.write(
        "suite.toml",
        format!("[[case]]\nname = 'fetch'\nduration_s = 1\nmatrix = {{ url = {urls} }}\n"),
    );
    workspace
        .upload("submit suite.toml --wait --timeout 100")
        .exits(0)
        .says("holds a credential")
        .says("2 of 2");
    assert_no_credential_in(Topic::ALL.iter().copied(), |topic| workspace.tail(topic.name()));
}

#[test]
fn a_corrected_report_with_masked_names_replaces_the_refused_one() {
    let workspace = Workspace::new();
    let report = junit(80, &[]).replace("name='t", "name='ftp://lab:hunter2@host/");
    workspace.write("report.xml", &report[..report.len() / 2]);
    workspace.upload("gate report.xml").exits(4);
    workspace.write("report.xml", &report);
    workspace.upload("gate report.xml").exits(0);
    assert_no_credential_in(Topic::ALL.iter().copied(), |topic| workspace.tail(topic.name()));
}

#[test]
fn a_masked_name_differs_between_installations_and_survives_a_backup() {
    let workspace = Workspace::new();
    let result =
        json!({"id": "1", "project": "p", "build": "b", "test": FAILING_TEST, "outcome": "pass"});
    workspace.write("result.jsonl", result.to_string());
    let mask_name = |flags: &str| {
        workspace.run(&format!("publish results result.jsonl {flags}")).exits(0);
        workspace.tail(&format!("results {flags}")).pop().unwrap()["test"].clone()
    };
    let first_name = mask_name("");
    assert_ne!(mask_name("--data other"), first_name);
    workspace.run("backup copy.db").exits(0);
    workspace.run("restore copy.db --data restored").exits(0);
    assert_eq!(mask_name("--data restored"), first_name);

    let kafka_names = ["name-key-a", "name-key-b"].map(|prefix| {
        let broker = Broker::new(prefix);
        let daemon = broker.serve(&workspace, "all --partitions 1");
        daemon.await_ready();
        // Intake masks this one, and the command masks the next.
        broker.produce("results", &result.to_string());
        let name = mask_name(&broker.flags());
        assert_eq!(broker.committed("history")[0]["test"][0], name);
        name
    });
    assert_ne!(kafka_names[0], kafka_names[1]);
}
