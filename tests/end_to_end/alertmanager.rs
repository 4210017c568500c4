//! Conditions, as a real Alertmanager on loopback shows them.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::alerts::Receiver;
use crate::broker::Broker;
use crate::harness::{Daemon, Workspace, junit, wait_until};

const CONFIG: &str = "
global: {resolve_timeout: 2s}
route: {receiver: none}
receivers: [{name: none}]
";
const MAINLINE: &str = "greenflag_verdict_changed";
const CLUSTER: &str = "greenflag_cluster_new";
const BENCH: &str = "greenflag_bench_drained";

struct Alertmanager {
    address: String,
    client: ureq::Agent,
    process: Option<Daemon>,
}

impl Alertmanager {
    /// Also writes notify.toml, with `settings` added to its receiver.
    fn start(workspace: &Workspace, settings: &str) -> Self {
        // No other test binds this address, so the port stays free during a restart.
        let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap().to_string();
        let client = ureq::Agent::config_builder().proxy(None).build().into();
        let mut alertmanager = Self { address, client, process: None };
        let url = alertmanager.get_url();
        let receiver = format!("[[receiver]]\nname = 'am'\nkind = 'alertmanager'\nurl = '{url}'\n");
        workspace.write("notify.toml", receiver + settings);
        workspace.write("alertmanager.yml", CONFIG);
        alertmanager.restart(workspace);
        alertmanager
    }

    fn restart(&mut self, workspace: &Workspace) {
        self.process = None;
        let mut command = Command::new("prometheus-alertmanager");
        command.args(["--config.file=alertmanager.yml", "--storage.path=alertmanager"]);
        command.arg("--cluster.listen-address=");
        command.arg(format!("--web.listen-address={}", self.address));
        self.process = Some(workspace.spawn(&mut command));
        wait_until("Alertmanager to start", || self.list_firing_names());
    }

    fn get_url(&self) -> String {
        format!("http://{}/api/v2/alerts", self.address)
    }

    fn list_firing_names(&self) -> Option<Vec<String>> {
        let body = self.client.get(self.get_url()).call().ok()?.body_mut().read_to_string().ok()?;
        let alerts: Vec<Value> = serde_json::from_str(&body).unwrap();
        let get_name = |alert: &Value| alert["labels"]["alertname"].as_str().unwrap().to_owned();
        let mut names: Vec<String> = alerts.iter().map(get_name).collect();
        names.sort();
        Some(names)
    }

    fn wait_for_alerts(&self, expected: &[&str]) {
        wait_until(&format!("exactly {expected:?} to be firing"), || {
            self.list_firing_names().filter(|names| names == expected)
        });
    }

    /// Posts an alert with no `endsAt`, and waits until it has expired.
    fn wait_for_resolve_timeout(&self) {
        let body = json!([{"labels": {"alertname": "marker"}}]).to_string();
        self.client.post(self.get_url()).content_type("application/json").send(body).unwrap();
        wait_until("the marker to expire", || {
            self.list_firing_names().filter(|names| !names.contains(&"marker".to_owned()))
        });
    }
}

/// Test "x" passes or fails in build `number` of the mainline.
fn gate_build(workspace: &Workspace, number: u32, passes: bool, flags: &str) {
    let report = junit(100, &["x"]);
    let failure = "<failure message='relay stuck'/>";
    workspace.write("report.xml", if passes { report.replace(failure, "") } else { report });
    let identity = format!("--project p --build {number} --commit c{number}");
    let time = format!("--at 2026-12-0{number}T00:00:00Z");
    workspace.run(&format!("gate report.xml {identity} {time} {flags}")).exits(i32::from(!passes));
}

fn drain_bench(workspace: &Workspace, flags: &str) {
    workspace.write("bench.jsonl", r#"{"name": "hil"}"#);
    workspace.run(&format!("publish benches bench.jsonl {flags}")).exits(0);
    workspace.run(&format!("bench drain hil {flags}")).exits(0);
}

fn wait_for_routes(workspace: &Workspace, server: &Daemon, flags: &str) {
    server.await_ready();
    wait_until("the routes", || workspace.tail(&format!("commands {flags}")).pop());
}

#[test]
fn a_blocked_mainline_fires_past_the_resolve_timeout_until_it_ships() {
    let workspace = Workspace::new();
    let alertmanager = Alertmanager::start(&workspace, "alerts = ['verdict_changed']");
    let server = workspace.daemon("up --notify notify.toml");
    wait_for_routes(&workspace, &server, "");
    gate_build(&workspace, 1, false, "");
    alertmanager.wait_for_alerts(&[MAINLINE]);
    alertmanager.wait_for_resolve_timeout();
    assert_eq!(alertmanager.list_firing_names().unwrap(), [MAINLINE]);
    gate_build(&workspace, 2, true, "");
    alertmanager.wait_for_alerts(&[]);
}

fn assert_conditions_survive_restarts(workspace: &Workspace, serve: &str, flags: &str) {
    let mut alertmanager = Alertmanager::start(workspace, "repeat_s = 1");
    let start_server = || workspace.daemon(&format!("{serve} {flags} --notify notify.toml"));
    let server = start_server();
    wait_for_routes(workspace, &server, flags);
    gate_build(workspace, 1, false, flags);
    drain_bench(workspace, flags);
    alertmanager.wait_for_alerts(&[BENCH, CLUSTER, MAINLINE]);

    server.terminate();
    let server = start_server();
    server.await_ready();
    alertmanager.restart(workspace);
    alertmanager.wait_for_alerts(&[BENCH, CLUSTER, MAINLINE]);

    gate_build(workspace, 2, true, flags);
    alertmanager.wait_for_alerts(&[BENCH]);
    workspace.run(&format!("bench forget hil {flags}")).exits(0);
    alertmanager.wait_for_alerts(&[]);
}

#[test]
fn conditions_survive_restarts_of_both_sides_on_sqlite() {
    assert_conditions_survive_restarts(&Workspace::new(), "up", "");
}

#[test]
fn conditions_survive_restarts_of_both_sides_on_kafka() {
    let serve = "serve all --kafka-option session.timeout.ms=3000";
    assert_conditions_survive_restarts(
        &Workspace::new(),
        serve,
        &Broker::new("conditions").flags(),
    );
}

#[test]
fn undelivered_alerts_are_replayed_to_their_receiver_unless_stale() {
    let workspace = Workspace::new();
    let failing = Receiver::answering(400);
    let working = Receiver::answering(200);
    let configure = |name: &str, receiver: &Receiver| {
        format!(
            "[[receiver]]\nname = '{name}'\nkind = 'webhook'\nsecret = 's'\nurl = '{}'\n\
             alerts = ['verdict_changed', 'bench_drained']\n",
            receiver.url
        )
    };
    workspace
        .write("notify.toml", configure("failing", &failing) + &configure("working", &working));
    let server = workspace.daemon("up --notify notify.toml");
    wait_for_routes(&workspace, &server, "");
    gate_build(&workspace, 1, false, "");
    gate_build(&workspace, 2, true, "");
    drain_bench(&workspace, "");
    wait_until("three dead letters", || (workspace.tail("dead-letters").len() == 3).then_some(()));
    wait_until("the other receiver's alerts", || (working.bodies(200).len() == 3).then_some(()));

    failing.set_status(200);
    workspace
        .run("dead-letters replay")
        .exits(0)
        .says("replayed 2 records")
        .says("nothing changed");
    let bodies = wait_until("the replayed alerts", || {
        Some(failing.bodies(200)).filter(|bodies| bodies.len() >= 2)
    });
    let messages: Vec<&Value> = bodies.iter().map(|body| &body["alerts"][0]["message"]).collect();
    let expected = [
        "build 2 ships, and the mainline is no longer blocked",
        "hil is drained: an operator drained it",
    ];
    assert_eq!(messages, expected);
    assert_eq!(working.bodies(200).len(), 3);
}
