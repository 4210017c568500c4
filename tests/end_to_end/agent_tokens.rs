//! What a token with the role `agent` may send: answers to the leases that were issued, as its own benches.

use serde_json::{Value, json};

use crate::api::{bearer, with_tokens};
use crate::broker::Broker;
use crate::harness::{Daemon, Workspace, json_lines, junit, wait_until};

/// Returns the status code and the body.
fn send_as(token_name: &str, server: &Daemon, topic: &str, record: &Value) -> (u16, String) {
    server.ask(&format!("POST /v1/topics/{topic}"), &[&bearer(token_name)], &record.to_string())
}

fn read_topic(server: &Daemon, topic: &str) -> Vec<Value> {
    json_lines(&server.ask(&format!("GET /v1/topics/{topic}"), &[&bearer("admin")], "").1)
}

fn merge_fields(record: &Value, fields: Value) -> Value {
    let mut merged = record.clone();
    merged.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    merged
}

fn submit_case(server: &Daemon, build: &str) {
    let suite = json!([{"name": "brake", "duration_s": 60}]);
    let declaration = json!({"project": "p", "build": build, "commit": build, "branch": "topic", "variants": ["rev_a"], "suite": suite});
    assert_eq!(send_as("admin", server, "builds", &declaration).0, 200);
}

/// Returns the passing result that answers the lease.
fn wait_for_lease(server: &Daemon, bench: &str, build: &str) -> Value {
    let lease = wait_until("the lease", || {
        let mut assignments = read_topic(server, "assignments").into_iter();
        assignments.find(|it| it["bench"] == bench && it["job"]["build"] == build)
    });
    json!({
        "id": lease["id"], "assignment": lease["id"], "project": "p", "build": build, "commit": build,
        "test": "brake", "variant": "rev_a", "bench": bench, "outcome": "pass",
    })
}

fn assert_results_are_held_to_leases(workspace: &Workspace, command: &str) {
    let server = with_tokens(workspace, command);
    server.await_ready();
    let bench = json!({"name": "hil", "variant": "rev_a"});
    assert_eq!(send_as("bench", &server, "benches", &bench).0, 200);
    submit_case(&server, "old");
    let result = wait_for_lease(&server, "hil", "old");
    submit_case(&server, "new");
    wait_for_lease(&server, "hil", "new");
    // The first lease is superseded, and this process has never served it.
    server.terminate();
    let server = with_tokens(workspace, command);
    server.await_ready();

    let invented_id = "own.0123456789abcdef.0.1";
    for (fields, expected_cause) in [
        (json!({"assignment": invented_id}), "no lease"),
        (json!({"project": "q"}), "project:"),
        (json!({"build": "new"}), "build:"),
        (json!({"test": "steer"}), "test:"),
        (json!({"test": "brake/abs"}), "test:"),
        (json!({"test": "steer/abs", "detail": true}), "test:"),
        (json!({"variant": null}), "variant:"),
        (json!({"commit": "other"}), "commit:"),
        (json!({"bench": "other"}), "bench:"),
        (json!({"upload": "0123456789abcdef"}), "upload:"),
        (json!({"pull_request": 12}), "pull_request:"),
        (json!({"backfill": true}), "backfill:"),
        (json!({"container": true}), "container:"),
    ] {
        let (status, body) = send_as("bench", &server, "results", &merge_fields(&result, fields));
        assert!(status == 403 && body.contains(expected_cause), "{expected_cause} {status} {body}");
    }
    let log = json!({"result": result["id"], "project": "p", "text": "ok"});
    for fields in
        [json!({"result": invented_id}), json!({"project": "q"}), json!({"test": "steer"})]
    {
        assert_eq!(send_as("bench", &server, "logs", &merge_fields(&log, fields)).0, 403);
    }
    assert!(read_topic(&server, "results").is_empty());

    assert_eq!(send_as("bench", &server, "logs", &log).0, 200);
    for id in ["first", "second"] {
        let repeat = merge_fields(&result, json!({"id": id}));
        assert_eq!(send_as("bench", &server, "results", &repeat).0, 200);
    }
    let unleased = merge_fields(&result, json!({"assignment": invented_id, "build": "replay"}));
    assert_eq!(send_as("ci", &server, "results", &unleased).0, 200);
    wait_until("the services", || {
        (server.ask("POST /v1/settle", &[&bearer("ci")], "").0 == 204).then_some(())
    });
    let (_, verdict) = server.ask("GET /v1/verdict?project=p&build=old", &[&bearer("ci")], "");
    assert_eq!(json_lines(&verdict)[0]["runs"], 1);
}

#[test]
fn results_are_held_to_leases_on_sqlite() {
    assert_results_are_held_to_leases(&Workspace::new(), "up");
}

#[test]
fn results_are_held_to_leases_on_kafka() {
    let flags = Broker::new("leases").flags();
    let command = format!("serve all {flags} --kafka-option session.timeout.ms=3000");
    assert_results_are_held_to_leases(&Workspace::new(), &command);
}

#[test]
fn a_token_acts_only_as_its_benches() {
    let workspace = Workspace::new();
    let format_token = |name: &str, settings: &str| {
        format!("[[token]]\nname = '{name}'\nsecret = '{}'\n{settings}\n", name.repeat(20))
    };
    let tokens = [
        format_token("admin", "roles = ['submit']"),
        format_token("east", "roles = ['agent']\nbenches = ['east-*']"),
        format_token("west", "roles = ['agent']\nbenches = ['west-1', 'west-2']"),
    ];
    workspace.write("tokens.toml", tokens.concat());
    let server = workspace.daemon("up --tokens tokens.toml");
    let send_as_each = |topic: &str, record: Value| {
        ["west", "east"].map(|token_name| send_as(token_name, &server, topic, &record).0)
    };
    assert_eq!(send_as_each("benches", json!({"name": "east-1", "variant": "rev_a"})), [403, 200]);
    submit_case(&server, "b");
    let result = wait_for_lease(&server, "east-1", "b");
    let poll = |name| server.ask("GET /v1/assignment?bench=east-1", &[&bearer(name)], "").0;
    assert_eq!(["west", "east"].map(poll), [403, 200]);
    let log = json!({"result": result["id"], "project": "p", "text": ""});
    assert_eq!(send_as_each("logs", log), [403, 200]);
    assert_eq!(send_as_each("results", merge_fields(&result, json!({"bench": null}))), [403, 200]);

    workspace.write("wide.toml", format_token("x", "roles = ['agent', 'submit']\nbenches = ['a']"));
    workspace.run("up --tokens wide.toml").exits(3).says("neither submit nor operate");
}

#[test]
fn an_agent_sets_a_refused_record_aside_and_sends_the_rest() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    let bench = json!({"name": "other", "variant": "rev_a"});
    assert_eq!(send_as("bench", &server, "benches", &bench).0, 200);
    submit_case(&server, "b");
    let spooled_result = wait_for_lease(&server, "other", "b");
    let bad_result = merge_fields(&spooled_result, json!({"build": "elsewhere"}));
    let log = json!({"result": spooled_result["id"], "project": "p", "text": "spooled"});
    workspace.write("state/old.jsonl", format!("{log}\n{bad_result}\n{spooled_result}"));

    workspace.write("report.xml", junit(2, &[]));
    workspace.write(
        "agent.toml",
        "state = 'state'\n[bench]\nname = 'hil'\n[[run]]\ncommand = 'cp report.xml $GREENFLAG_REPORTS'",
    );
    let flags =
        |name: &str| format!("--server http://{} --token {}", server.address(), name.repeat(20));
    let agent = workspace.background(&format!("agent --config agent.toml {}", flags("bench")));
    wait_until("the spool", || (!workspace.path("state/old.jsonl").exists()).then_some(()));
    assert!(agent.log().contains("the server refused 1 record"), "{}", agent.log());
    assert_eq!(json_lines(&workspace.read("state/old.refused")), [bad_result]);
    assert_eq!(read_topic(&server, "results"), [spooled_result]);

    // What the agent itself makes of a case, details and log included, passes the same checks.
    let drain = format!("bench drain other {}", flags("admin"));
    workspace.run(&drain).exits(0);
    workspace.write("suite.toml", "[[case]]\nname = 'steer'\nduration_s = 1\n");
    workspace
        .run(&format!("submit suite.toml --project q --build b --commit c {}", flags("admin")))
        .exits(0);
    for (topic, test) in [("logs", "steer"), ("results", "steer/s.t1"), ("results", "steer")] {
        wait_until(test, || read_topic(&server, topic).into_iter().find(|it| it["test"] == test));
    }
}
