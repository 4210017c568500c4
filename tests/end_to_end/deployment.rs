//! The chart, the compose file, the rules and the pipeline examples, against real services.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Daemon, Run, Workspace, junit, repository, wait_until};
use crate::tls::{create_certificates, get_url, run_curl};

const TOKEN: &str = "a-token-for-the-tests";

fn strings(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it.as_str().unwrap().to_owned()).collect()
}

/// Only what differs outside a container is replaced: the port, and the paths of `mounts`.
fn start(
    workspace: &Workspace,
    arguments: Vec<String>,
    variables: BTreeMap<String, String>,
    mounts: &[(String, String)],
) -> Daemon {
    assert_eq!(variables["GREENFLAG_LISTEN"], "0.0.0.0:8470");
    let outside = |word: String| {
        mounts.iter().fold(word, |word, (inside, outside)| word.replace(inside, outside))
    };
    let mut command = workspace.command("");
    command
        .args(arguments.into_iter().map(outside))
        .envs(variables.into_iter().map(|(name, value)| (name, outside(value))))
        .env("GREENFLAG_LISTEN", "0.0.0.0:0")
        .env("GREENFLAG_JSON", "1");
    workspace.spawn(&mut command)
}

/// Expects the web service to serve HTTPS with the workspace's tls/tls.crt.
fn assert_a_pipeline_gets_its_verdict(
    workspace: &Workspace,
    daemons: &BTreeMap<String, Daemon>,
    broker: &Broker,
) {
    assert_eq!(daemons.len(), greenflag_machine::ServiceName::ALL.len() + 1);
    for (name, daemon) in daemons {
        let url = get_url(if name == "web" { "https" } else { "http" }, daemon);
        wait_until(name, || {
            (run_curl(workspace, &format!("{url}/readyz")).code == 0).then_some(())
        });
    }
    let server = get_url("https", &daemons["web"]);
    for (build, failing, code) in [("good", &[][..], 0), ("bad", &["t99"], 1)] {
        workspace.write("report.xml", junit(100 - failing.len(), failing));
        workspace.run(&format!("ingest report.xml --final --project p --build {build} --commit {build} --server {server} --token {TOKEN} --ca-file tls/ca.crt")).exits(0);
        let mut wait = Command::new(repository("examples/pipelines/wait-for-verdict"));
        wait.env("GREENFLAG_CA_FILE", workspace.path("tls/ca.crt"));
        Run::of(wait.args(["p", build]).envs([
            ("GREENFLAG_SERVER", &*server),
            ("GREENFLAG_TOKEN", TOKEN),
            ("no_proxy", "*"),
        ]))
        .exits(code);
    }
    let shipped = Run::of(Command::new(repository("examples/pipelines/subscriber")).args([
        &broker.address,
        &broker.topic("verdicts"),
        "-e",
    ]))
    .exits(0);
    assert_eq!(shipped.json()["build"], "good");
}

fn run_helm_template(flags: &[&str]) -> Run {
    Run::of(Command::new("helm").arg("template").arg(repository("helm")).args(flags))
}

fn render_chart(flags: &[&str]) -> Vec<Value> {
    let rendered = run_helm_template(flags).exits(0).stdout;
    serde_yaml_ng::Deserializer::from_str(&rendered)
        .map(|document| Value::deserialize(document).unwrap())
        .collect()
}

fn render_web_workload(flags: &[&str]) -> Value {
    let is_web = |it: &Value| it["spec"]["template"]["spec"]["containers"][0]["name"] == "web";
    render_chart(flags).into_iter().find(is_web).unwrap()
}

#[test]
fn the_chart_gives_the_web_service_tls_and_a_volume_unless_told_otherwise() {
    let workload = render_web_workload(&[]);
    let container = &workload["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(workload["kind"], "StatefulSet");
    let claim_name = &workload["spec"]["volumeClaimTemplates"][0]["metadata"]["name"];
    let mounts = container["volumeMounts"].as_array().unwrap();
    let mount = mounts.iter().find(|mount| mount["name"] == *claim_name).unwrap();
    let index_flag = format!("--index={}", mount["mountPath"].as_str().unwrap());
    assert!(strings(&container["args"]).contains(&index_flag));
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(container[probe]["httpGet"]["scheme"], "HTTPS");
    }

    let workload = render_web_workload(&["--set", "allowPlainHttp=true,index.persistent=false"]);
    let pod = &workload["spec"]["template"]["spec"];
    let volume_names: Vec<_> =
        pod["volumes"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(workload["kind"], "Deployment");
    assert_eq!(volume_names, ["tmp", "index", "tokens"]);
    assert!(strings(&pod["containers"][0]["args"]).contains(&"--allow-plain-http".into()));
    assert_eq!(pod["containers"][0]["readinessProbe"]["httpGet"]["scheme"], "HTTP");
}

#[test]
fn the_services_run_as_the_chart_renders_them() {
    let (workspace, broker) = (Workspace::new(), Broker::new("chart"));
    let kafka = json!({"brokers": broker.address, "prefix": broker.topic(""), "options": {"linger.ms": 2}, "topicConfig": {"retention.ms": 86_400_000}});
    let values = json!({"kafka": kafka, "notifySecret": "n", "ingress": {"enabled": true, "host": "lab"}, "serviceMonitor": {"enabled": true}, "alertRules": {"enabled": true}});
    workspace.write("values.json", values.to_string());
    workspace.write(
        "tokens/tokens.toml",
        format!("[[token]]\nname = 'ci'\nsecret = '{TOKEN}'\nroles = ['submit']\n"),
    );
    workspace.write("notify/notify.toml", "");
    create_certificates(&workspace, "tls");
    run_helm_template(&["--set", "kafka.broker=typo"]).exits(1).says("broker");
    let objects = render_chart(&["--values", workspace.path("values.json").to_str().unwrap()]);
    assert_eq!(
        objects.iter().filter_map(|it| it["kind"].as_str()).collect::<BTreeSet<_>>().len(),
        7
    );
    let run = |deployment: &Value| {
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let text = |it: &Value, field: &str| it[field].as_str().unwrap().to_owned();
        let variables = container["env"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (text(it, "name"), text(it, "value")))
            .collect();
        let volumes =
            container["volumeMounts"].as_array().unwrap().iter().filter(|it| it["name"] != "tmp");
        let mounts: Vec<_> = volumes.map(|it| (text(it, "mountPath"), text(it, "name"))).collect();
        (
            text(container, "name"),
            start(&workspace, strings(&container["args"]), variables, &mounts),
        )
    };
    assert_a_pipeline_gets_its_verdict(
        &workspace,
        &objects.iter().filter(|it| it["spec"]["template"].is_object()).map(run).collect(),
        &broker,
    );
}

#[test]
fn the_services_run_as_compose_renders_them_and_prometheus_finds_every_metric_in_use() {
    let (workspace, broker) = (Workspace::new(), Broker::new("compose"));
    create_certificates(&workspace, "tls");
    let mut compose = Command::new("docker-compose");
    let config = Run::of(
        compose
            .args(["config", "--format", "json"])
            .current_dir(repository(""))
            .envs([("GREENFLAG_TOKEN", TOKEN), ("GREENFLAG_TLS", "1")]),
    )
    .exits(0)
    .json();
    let services = config["services"].as_object().unwrap();
    assert!(
        services
            .values()
            .filter_map(|it| it["ports"].as_array())
            .flatten()
            .all(|port| port["host_ip"] == "127.0.0.1")
    );
    let run = |(name, service): (&String, &Value)| {
        let mut variables =
            BTreeMap::<String, String>::deserialize(&service["environment"]).unwrap();
        variables.extend([
            ("GREENFLAG_KAFKA".into(), broker.address.clone()),
            ("GREENFLAG_PREFIX".into(), broker.topic("")),
        ]);
        let mount = |it: &Value| {
            ["target", "source"].map(|field| it[field].as_str().unwrap().to_owned()).into()
        };
        let mut mounts = vec![("/etc/greenflag/tls".to_owned(), "tls".to_owned())];
        mounts.extend(service["volumes"].as_array().into_iter().flatten().map(mount));
        (name.clone(), start(&workspace, strings(&service["command"]), variables, &mounts))
    };
    let daemons: BTreeMap<_, _> =
        services.iter().filter(|(_, it)| it["command"][0] == "serve").map(run).collect();
    assert_a_pipeline_gets_its_verdict(&workspace, &daemons, &broker);

    // A receiver's series appear with its first alert, and the scheduler's with the first bench.
    let routes = json!({"command": "set_routes", "version": u64::MAX, "routes": [{"receiver": "r", "projects": [], "kinds": [], "tests": []}]});
    let events = [
        ("commands", routes),
        ("benches", json!({"name": "hil"})),
        ("commands", json!({"command": "edit_bench", "bench": "hil", "action": "drain"})),
    ];
    for (topic, event) in events {
        workspace.write("event.jsonl", event.to_string());
        workspace.run(&format!("publish {topic} event.jsonl {}", broker.flags())).exits(0);
    }
    let read = |path: &str| fs::read_to_string(repository(path)).unwrap();
    let scraping = daemons.iter().fold(read("deploy/prometheus.yml"), |text, (name, daemon)| {
        text.replace(&format!("{name}:8470"), &daemon.address().replace("0.0.0.0", "127.0.0.1"))
    });
    workspace.write("prometheus.yml", scraping.replace("15s", "1s"));
    workspace.write("rules.yml", read("helm/files/rules.yml"));
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let _prometheus = workspace.spawn(Command::new("prometheus").args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        &format!("--web.listen-address={address}"),
    ]));
    let url = format!("http://{address}/api/v1/query");
    let query = |query: &str| {
        let mut answer = greenflag_http::agent_for(&url, Duration::from_secs(60))?
            .get(&url)
            .query("query", query)
            .call()
            .ok()?;
        serde_json::from_slice::<Value>(&answer.body_mut().read_to_vec().ok()?).ok()
    };
    let (rules, panels) =
        (read("helm/files/rules.yml"), read("deploy/grafana/dashboards/greenflag.json"));
    let names = regex::Regex::new(r"greenflag_\w+").unwrap();
    for name in
        names.find_iter(&(rules + &panels)).map(|name| name.as_str()).chain(["sum(up) == 7"])
    {
        wait_until(name, || query(name)?["data"]["result"].as_array()?.first().map(drop));
    }
    for panel in serde_json::from_str::<Value>(&panels).unwrap()["panels"].as_array().unwrap() {
        assert_eq!(
            query(panel["targets"][0]["expr"].as_str().unwrap()).unwrap()["status"],
            "success"
        );
    }
}
