//! The dashboard's index outlasts the topics that it was filled from.

use serde_json::json;

use crate::broker::Broker;
use crate::harness::{Daemon, Workspace, junit, wait_until};

/// Returns the page once the index has caught up.
fn get_grid(server: &Daemon) -> String {
    wait_until("the index", || {
        let (status, page) = server.get("/grid?project=p&build=b&all=true");
        (status == 200 && !page.contains("on their way")).then_some(page)
    })
}

#[test]
fn by_default_results_survive_a_restart_after_they_left_the_topics() {
    let (workspace, broker) = (Workspace::new(), Broker::new("index"));
    let server = broker.serve(&workspace, "all");
    server.await_ready();
    workspace.write("report.xml", junit(1, &["relay"]));
    workspace.upload(&format!("ingest report.xml {}", broker.flags())).exits(0);
    wait_until("the result", || get_grid(&server).contains("s.relay").then_some(()));
    server.terminate();

    let partitions = [0, 1].map(
        |partition| json!({"topic": broker.topic("history"), "partition": partition, "offset": -1}),
    );
    workspace.write("offsets.json", json!({"version": 1, "partitions": partitions}).to_string());
    let offsets_path = workspace.path("offsets.json");
    broker.tool("DeleteRecordsCommand", &format!("--offset-json-file {}", offsets_path.display()));
    assert!(broker.committed("history").is_empty());
    assert!(get_grid(&broker.serve(&workspace, "web")).contains("s.relay"));
}
