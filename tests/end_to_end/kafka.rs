//! Services on a real broker: crashes, replicas, and topics that are not as they should be.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Topic, limits};
use greenflag_machine::ServiceName;
use serde_json::{Value, json};

use crate::broker::Broker;
use crate::harness::{Daemon, Workspace, final_verdicts, junit, play_night, wait_until};
use greenflag_runtime::{Faults, Simulator};

const READ: &str = "greenflag_records_read_total";

fn passes(project: &str, numbers: std::ops::Range<usize>) -> String {
    let result = |number: usize| json!({"id": number.to_string(), "project": project, "build": project, "test": format!("t{number}"), "outcome": "pass"});
    numbers.map(|number| format!("{}\n", result(number))).collect()
}

fn await_runs(broker: &Broker, build: &str, runs: usize) {
    wait_until("the results to be counted", || {
        final_verdicts(&broker.committed("verdicts"))
            .get(build)
            .filter(|verdict| verdict["runs"] == runs)
            .map(drop)
    });
}

fn cluster_sizes(events: &[Value]) -> Vec<u64> {
    let latest: BTreeMap<_, _> = events
        .iter()
        .map(|event| (event["id"].to_string(), event["size"].as_u64().unwrap()))
        .collect();
    let mut sizes: Vec<u64> = latest.into_values().filter(|&size| size > 0).collect();
    sizes.sort_unstable();
    sizes
}

pub fn partitions_owned(daemon: &Daemon) -> usize {
    let log = daemon.log();
    let entries = log
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .map(|entry| entry["fields"].clone());
    let last_news: BTreeMap<_, _> =
        entries.map(|fields| (fields["task"].to_string(), fields["message"].clone())).collect();
    last_news.values().filter(|message| **message == "took a partition").count()
}

pub fn assert_each_output_once(broker: &Broker) {
    for topic in Topic::ALL.iter().filter(|topic| !topic.is_input()) {
        let events = broker.committed(topic.name());
        let ids: BTreeSet<_> =
            events.iter().map(|event| event["event_id"].as_str().unwrap()).collect();
        assert_eq!(ids.len(), events.len(), "{topic} repeats an event");
    }
}

#[test]
fn processes_that_are_each_killed_agree_with_sqlite() {
    let (workspace, broker) = (Workspace::new(), Broker::new("night"));
    let (_, events) = play_night(&mut Simulator::new(greenflag::services, 0, Faults::default()));
    for topic in Topic::INPUTS {
        let lines = events
            .iter()
            .filter(|(of, _)| *of == topic)
            .flat_map(|(_, event)| event.iter().chain(b"\n"));
        workspace.write(&format!("night/{topic}.jsonl"), lines.copied().collect::<Vec<u8>>());
    }
    let topics = ["benches", "commits", "builds", "logs", "results"];
    topics.iter().for_each(|topic| {
        drop(workspace.run(&format!("publish {topic} night/{topic}.jsonl")).exits(0))
    });
    let expected = final_verdicts(&workspace.tail("verdicts"));
    assert_eq!(
        (&expected["nightly-1"]["verdict"], &expected["nightly-2"]["verdict"]),
        (&json!("ship"), &json!("block"))
    );

    let victims = &ServiceName::ALL[..=ServiceName::Scheduler as usize];
    let mut daemons: Vec<_> =
        victims.iter().map(|service| broker.serve(&workspace, service.name())).collect();
    daemons.iter().for_each(Daemon::await_ready);
    for (round, service) in victims.iter().enumerate() {
        let read_before = daemons[round].metric(READ);
        for topic in topics {
            let file = workspace.read(&format!("night/{topic}.jsonl"));
            let fifth: String =
                file.split_inclusive('\n').skip(round).step_by(victims.len()).collect();
            broker.produce(topic, &fifth);
        }
        wait_until("the victim to be at work", || {
            (daemons[round].metric(READ) > read_before).then_some(())
        });
        daemons[round].signal("KILL");
        daemons[round] = broker.serve(&workspace, service.name());
    }

    wait_until("the same verdicts", || {
        (final_verdicts(&broker.committed("verdicts")) == expected).then_some(())
    });
    let sizes = cluster_sizes(&workspace.tail("clusters"));
    wait_until("the same clusters", || {
        (cluster_sizes(&broker.committed("clusters")) == sizes).then_some(())
    });
    daemons.into_iter().for_each(|daemon| daemon.terminate());
    assert_each_output_once(&broker);
    assert_eq!(final_verdicts(&broker.committed("verdicts")), expected);
}

#[test]
fn replicas_share_partitions_and_a_frozen_owner_is_fenced() {
    let (workspace, broker) = (Workspace::new(), Broker::new("replicas"));
    let replicas = [(); 2].map(|()| broker.serve(&workspace, "intake gate"));
    wait_until("an even split", || {
        replicas.iter().all(|replica| partitions_owned(replica) == 2).then_some(())
    });

    // Enough results that a batch's chunk of state spans several records.
    let projects = ["a", "b", "c", "d"];
    projects.iter().for_each(|project| broker.produce("results", &passes(project, 0..20_000)));
    replicas[0].signal("STOP");
    projects.iter().for_each(|project| broker.produce("results", &passes(project, 15_000..25_000)));
    projects.iter().for_each(|project| await_runs(&broker, project, 25_000));
    replicas[0].signal("CONT");
    projects.iter().for_each(|project| broker.produce("results", &passes(project, 24_000..26_000)));
    projects.iter().for_each(|project| await_runs(&broker, project, 26_000));

    replicas.into_iter().for_each(|replica| replica.terminate());
    assert_each_output_once(&broker);
    let accepted: usize =
        broker.committed("history").iter().map(|batch| batch["id"].as_array().unwrap().len()).sum();
    assert_eq!(accepted, 4 * 26_000);
}

#[test]
fn commands_work_on_kafka_and_state_outlives_its_process() {
    let (workspace, broker) = (Workspace::new(), Broker::new("commands"));
    let flags = broker.flags();
    workspace.run(&format!("tail verdicts {flags}")).exits(4).says("does not exist");
    let daemon = broker.serve(&workspace, "all");
    daemon.await_ready();

    // The declaration alone is a chunk of more than one piece.
    let tests: Vec<String> = (0..100).map(|number| format!("s.t{number}")).collect();
    let long: Vec<String> = (0..350).map(|number| format!("{number:02000}")).collect();
    let builds = [("b", tests), ("long", long)].map(
        |(build, tests)| json!({"project": "p", "build": build, "commit": "c", "tests": tests}),
    );
    workspace.write("builds.jsonl", format!("{}\n{}\nnonsense\n", builds[0], builds[1]));
    assert_eq!(
        workspace.run(&format!("publish builds builds.jsonl --json {flags}")).exits(0).json()["dead_letters"],
        1
    );
    daemon.terminate();

    let _daemon = broker.serve(&workspace, "all");
    workspace.write("report.xml", junit(99, &["t99"]));
    workspace.upload(&format!("gate report.xml {flags}")).exits(1).says("1 x relay stuck");
    workspace
        .run(&format!("ingest report.xml --project p --build long --commit c {flags}"))
        .exits(0);
    workspace
        .run(&format!("verdict --project p --build long {flags}"))
        .exits(2)
        .says("330 more declared tests");
    assert_eq!(
        workspace.tail(&format!("verdicts {flags}")).len(),
        broker.committed("verdicts").len()
    );
}

#[test]
fn malformed_empty_and_oversized_records_become_dead_letters() {
    let (workspace, broker) = (Workspace::new(), Broker::new("bad"));
    let daemon = broker.serve(&workspace, "intake gate");
    daemon.await_ready();
    broker.produce_tombstone("results");
    broker.produce(
        "results",
        &format!("{{\"id\n{}\n{}", "x".repeat(limits::RECORD_BYTES + 1), passes("p", 0..9)),
    );
    await_runs(&broker, "p", 9);
    let letters = wait_until("three dead letters", || {
        Some(broker.committed("dead-letters")).filter(|letters| letters.len() == 3)
    });
    for cause in ["empty", "malformed", "too large"] {
        assert!(
            letters.iter().any(|letter| letter["reason"].as_str().unwrap().contains(cause)),
            "{cause}"
        );
    }
    let counted = || {
        daemon.metric("greenflag_records_written_total{service=\"intake\",topic=\"dead-letters\"}")
    };
    wait_until("the metric", || (counted() == 3.0).then_some(()));
}

#[test]
fn input_that_expired_unread_is_reported() {
    let (workspace, broker) = (Workspace::new(), Broker::new("gap"));
    let daemon = broker.serve(&workspace, "intake gate --partitions 1");
    daemon.await_ready();
    broker.produce("results", &passes("p", 0..2));
    await_runs(&broker, "p", 2);
    daemon.terminate();

    broker.produce("results", &passes("p", 2..10));
    let cut = json!({"version": 1, "partitions": [{"topic": broker.topic("results"), "partition": 0, "offset": 7}]});
    workspace.write("cut.json", cut.to_string());
    broker.tool(
        "DeleteRecordsCommand",
        &format!("--offset-json-file {}", workspace.path("cut.json").display()),
    );
    let _daemon = broker.serve(&workspace, "intake gate");
    await_runs(&broker, "p", 5);
    assert_eq!(
        broker.committed("dead-letters")[0]["reason"],
        "offsets 2 to 6 were deleted before they were read"
    );
}

#[test]
fn topics_that_would_lose_state_are_refused() {
    let workspace = Workspace::new();
    let broker = Broker::new("uncompacted");
    broker.tool(
        "TopicCommand",
        &format!("--create --partitions 2 --topic {}", broker.topic("state.gate")),
    );
    let mut daemon = broker.serve(&workspace, "gate");
    assert_eq!(daemon.exit_code(), 4);
    assert!(daemon.log().contains("cleanup.policy=delete"));

    let broker = Broker::new("grown");
    let daemon = broker.serve(&workspace, "gate");
    daemon.await_ready();
    daemon.terminate();
    broker.tool(
        "TopicCommand",
        &format!("--alter --partitions 3 --topic {}", broker.topic("inbox.gate")),
    );
    let mut daemon = broker.serve(&workspace, "gate");
    assert_eq!(daemon.exit_code(), 4);
    assert!(daemon.log().contains("must both have 2 partitions"));
}

#[test]
fn with_a_silent_broker_a_daemon_is_alive_but_not_ready() {
    let (workspace, silent) =
        (Workspace::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let daemon = workspace.daemon(&format!("serve gate --kafka {}", silent.local_addr().unwrap()));
    assert_eq!((daemon.get("/healthz").0, daemon.get("/readyz").0), (200, 503));
    daemon.terminate();
}

#[test]
fn commands_work_through_a_server_on_kafka() {
    let (workspace, broker) = (Workspace::new(), Broker::new("api"));
    let server = crate::api::with_tokens(&workspace, &format!("serve all {}", broker.flags()));
    server.await_ready();
    crate::api::assert_commands_work_through(&workspace, &server);
    crate::upkeep::assert_dead_letters_can_be_mended_and_replayed(
        &workspace,
        &format!("--server http://{} --token {}", server.address(), "admin".repeat(20)),
    );
}

#[test]
fn a_race_on_kafka_survives_a_restart() {
    let (workspace, broker) = (Workspace::new(), Broker::new("race"));
    let serve = |flags: &str| {
        workspace.background(&format!(
            "serve all {} --kafka-option session.timeout.ms=3000 {flags}",
            broker.flags()
        ))
    };
    crate::races::assert_a_race_survives_a_restart(&workspace, serve);
}
