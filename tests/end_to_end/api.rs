//! The HTTP API: who gets in, and that commands work through it.

use serde_json::{Value, json};

use crate::harness::{Daemon, Workspace, from_windows, junit};

/// Each token's secret is its name, twenty times.
pub fn with_tokens(workspace: &Workspace, command: &str) -> Daemon {
    let token = |(name, more): (&str, &str)| {
        format!("[[token]]\nname = '{name}'\nsecret = '{}'\n{more}\n", name.repeat(20))
    };
    let tokens = [
        ("reader", "roles = ['read']"),
        ("ci", "roles = ['submit']\nprojects = ['p']"),
        ("other", "roles = ['submit', 'operate']\nprojects = ['q']"),
        ("bench", "roles = ['agent']"),
        ("admin", "roles = ['submit', 'operate']"),
    ];
    workspace.write("tokens.toml", from_windows(&tokens.map(token).concat()));
    workspace.daemon(&format!("{command} --tokens tokens.toml"))
}

pub fn bearer(name: &str) -> String {
    format!("Authorization: Bearer {}", name.repeat(20))
}

/// The same for every backend.
pub fn assert_commands_work_through(workspace: &Workspace, server: &Daemon) {
    let flags = format!("--server http://{} --token {}", server.address(), "admin".repeat(20));
    let run = |command: &str| workspace.run(&format!("{command} {flags}"));
    workspace.write("report.xml", junit(900, &["t900"]));
    workspace.upload(&format!("gate report.xml {flags}")).exits(1).says("1 x relay stuck");
    run("cluster list --project p").exits(0).says("relay stuck");
    run("waive --project p --from-build b --ticket T-1 --who lab --expires 2999-01-01").exits(0);
    run("policy apply --project p").exits(0);
    run("verdict --project p --build b").exits(0).says("T-1");
    run("flaky --project p").exits(0);
    workspace.write("benches.jsonl", "{\"name\": \"hil\"}\nnonsense\n");
    run("publish benches benches.jsonl").exits(0).says("1 went to dead-letters");
    run("bench drain hil --reason smoke").exits(0).says("smoke");
    run("bench drain ghost").exits(4).says("no bench is called ghost");
    run("tail alerts").exits(0).says("bench_drained");

    let upload = "POST /v1/reports?project=p&build=curl&commit=d&file=r.xml&final=true";
    assert_eq!(server.ask(upload, &[&bearer("ci")], &junit(901, &[])).0, 200);
    let get = |path: &str| {
        serde_json::from_str::<Value>(
            &server.ask(&format!("GET {path}"), &[&bearer("reader")], "").1,
        )
        .unwrap()
    };
    assert_eq!(get("/v1/verdict?project=p&build=curl&wait_s=30")["verdict"], "ship");
    let first = get("/v1/current/verdicts?limit=1");
    let second =
        get(&format!("/v1/current/verdicts?limit=1&after={}", first["next"].as_str().unwrap()));
    assert_eq!(
        [&first["items"][0]["build"], &second["items"][0]["build"], &second["next"]],
        [&json!("b"), &json!("curl"), &Value::Null]
    );
}

#[test]
fn commands_work_through_a_server() {
    let workspace = Workspace::new();
    assert_commands_work_through(&workspace, &with_tokens(&workspace, "up --data elsewhere"));
    assert!(!workspace.path(".greenflag").exists());
}

#[test]
fn each_route_refuses_a_missing_or_wrong_token() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    let document: Value =
        serde_json::from_str(&server.ask("GET /v1/openapi.json", &[&bearer("reader")], "").1)
            .unwrap();
    let mut routes = vec!["GET /v1/openapi.json".to_owned(), "GET /metrics".to_owned()];
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace("{topic}", "results");
        routes.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    assert!(routes.len() >= 11, "{routes:?}");
    for route in routes {
        assert_eq!(server.ask(&route, &[], "").0, 401, "{route}");
        assert_eq!(server.ask(&route, &[&bearer("wrong")], "").0, 401, "{route}");
    }
}

#[test]
fn a_token_keeps_to_its_roles_and_projects() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    let ask = |who: &str, request: &str, body: &str| server.ask(request, &[&bearer(who)], body);
    let result =
        json!({"id": "1", "project": "p", "build": "b", "test": "secret-test", "outcome": "fail"})
            .to_string();
    let senders = ["reader", "other", "bench", "ci"]
        .map(|who| ask(who, "POST /v1/topics/results", &result).0);
    assert_eq!(senders, [403, 403, 403, 200]);
    assert_eq!(ask("ci", "POST /v1/settle", "").0, 204);
    for path in ["topics/results", "topics/history", "current/clusters"] {
        let sees = |who| ask(who, &format!("GET /v1/{path}"), "").1.contains("secret-test");
        assert_eq!(["ci", "other", "bench"].map(sees), [true, false, false], "{path}");
    }
    assert_eq!(ask("other", "GET /v1/verdict?project=p&build=b", "").0, 403);
    let drain = json!({"command": "edit_bench", "bench": "x", "action": "drain"}).to_string();
    assert_eq!(
        ["ci", "other", "admin"].map(|who| ask(who, "POST /v1/commands", &drain).0),
        [403, 403, 422]
    );
    assert_eq!(ask("admin", "GET /v1/assignment?bench=x", "").0, 403);
}

#[test]
fn without_tokens_only_this_machines_programs_get_in() {
    let workspace = Workspace::new();
    workspace.run("up --listen 0.0.0.0:0").exits(3).says("give --tokens");
    let server = workspace.daemon("up");
    let status = |header| server.ask("POST /v1/settle", &[header], "").0;
    assert_eq!(
        ["Host: localhost:1", "Host: example.test", "Origin: http://example.test"].map(status),
        [204, 403, 403]
    );
}

#[test]
fn large_requests_are_refused() {
    let workspace = Workspace::new();
    let server = workspace.daemon("up");
    assert_eq!(server.ask("POST /v1/commands", &[], &" ".repeat(900_001)).0, 413);
    assert_eq!(server.ask("POST /sign-in", &[], &" ".repeat(20_000)).0, 413);
}
