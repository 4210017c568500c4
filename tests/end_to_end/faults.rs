//! A night on three brokers, through one fault after another. GREENFLAG_TEST_FAULTS says how many.

use std::time::Instant;

use greenflag_events::Topic;
use greenflag_kafka::{KafkaClient, Settings};
use greenflag_runtime::{Client, ClientExt, Cursor, Faults, Simulator};
use serde_json::Value;

use crate::broker::Broker;
use crate::cluster::{Cluster, PASSWORD};
use crate::harness::{Daemon, Workspace, final_verdicts, play_night, wait_until};
use crate::kafka::{assert_each_output_once, partitions_owned};

const SERVICES: &str = "intake clusterer gate bisector web";
const CHANGELOGS: [&str; 3] = ["state.intake", "state.clusterer", "state.gate"];
const PARTITIONS: usize = 8;
const KINDS_OF_FAULT: usize = 6;

/// Returns once every event is acknowledged. After an error, some may have been stored twice.
fn publish(settings: &Settings, events: &[(Topic, Vec<u8>)]) {
    wait_until("the brokers to take the events", || {
        let mut client = KafkaClient::connect(settings.clone()).ok()?;
        let lines = |topic| {
            events
                .iter()
                .filter(|(of, _)| *of == topic)
                .map(|(_, event)| &event[..])
                .collect::<Vec<_>>()
                .join(&b'\n')
        };
        Topic::INPUTS
            .into_iter()
            .try_for_each(|topic| client.publish(topic, None, &lines(topic)))
            .ok()
    });
}

/// The services get in with the documented ACLs and no fewer, and say what is wrong when they cannot.
fn secure_flags(workspace: &Workspace, cluster: &Cluster, broker: &Broker) -> String {
    let options =
        ["security.protocol=SASL_SSL", "sasl.mechanism=SCRAM-SHA-512", "sasl.username=lab"]
            .map(|it| format!("--kafka-option {it}"))
            .join(" ");
    let untrusting = format!(
        "--kafka {} --prefix {} {options} --kafka-option sasl.password={PASSWORD}",
        cluster.address(true),
        broker.topic("")
    );
    let flags = format!("{untrusting} --kafka-option ssl.ca.location=ca.pem");
    for (flags, cause) in [
        (&untrusting, "certificate verify failed"),
        (&flags.replace(PASSWORD, "wrong"), "credentials"),
        (&flags, "grant the ACLs"),
    ] {
        let refused =
            workspace.run(&format!("serve gate --listen 127.0.0.1:0 {flags}")).exits(4).says(cause);
        assert!(!refused.stderr.contains(PASSWORD));
    }
    let grants = [
        ("topic", "Create Describe DescribeConfigs Read Write"),
        ("group", "Describe Read"),
        ("transactional-id", "Describe Write"),
    ];
    for (resource, operations) in grants {
        let operations: String =
            operations.split(' ').map(|operation| format!(" --operation {operation}")).collect();
        broker.tool("AclCommand", &format!("--add --allow-principal User:lab --resource-pattern-type prefixed --{resource} {}{operations}", broker.topic("")));
    }
    flags
}

#[test]
fn over_tls_and_scram_faults_lose_nothing_repeat_nothing_and_change_no_verdict() {
    let faults = std::env::var("GREENFLAG_TEST_FAULTS")
        .map_or(KINDS_OF_FAULT, |count| count.parse().unwrap());
    let (workspace, mut calm) =
        (Workspace::new(), Simulator::new(greenflag::services, 0, Faults::default()));
    let (_, events) = play_night(&mut calm);
    let mut cluster = Cluster::start(&workspace);
    let broker = Broker::at(cluster.address(false), "faults");
    let flags = secure_flags(&workspace, &cluster, &broker);
    let start = || workspace.daemon(&format!("serve {SERVICES} {flags}"));
    let mut replicas: Vec<Daemon> = vec![start(), start()];
    replicas.iter().for_each(Daemon::await_ready);
    broker.tool(
        "ConfigCommand",
        &format!(
            "--alter --topic {} --add-config segment.ms=1000,min.cleanable.dirty.ratio=0",
            broker.topic("state.gate")
        ),
    );

    let settings = Settings {
        brokers: cluster.address(false),
        prefix: broker.topic(""),
        partitions: 2,
        replication: None,
        topic_config: Vec::new(),
        options: Vec::new(),
    };
    let await_takeover = |survivor: &Daemon| {
        wait_until("the takeover", || (partitions_owned(survivor) == PARTITIONS).then_some(()))
    };
    for fault in 0..faults {
        wait_until("both replicas to own partitions", || {
            replicas.iter().take(2).all(|it| partitions_owned(it) > 0).then_some(())
        });
        let (first, rest) = events
            [fault * events.len() / faults..(fault + 1) * events.len() / faults]
            .split_at(events.len() / faults / 2);
        publish(&settings, first);
        match fault % KINDS_OF_FAULT {
            0 => {
                let killed_at = (drop(replicas.remove(0)), Instant::now()).1;
                await_takeover(&replicas[0]);
                eprintln!(
                    "fault {fault}: a dead owner's partitions resumed after {:.1?}",
                    killed_at.elapsed()
                );
                replicas.push(start());
            }
            1 => {
                replicas[0].signal("STOP");
                await_takeover(&replicas[1]);
                replicas[0].signal("CONT");
            }
            2 => replicas.push(start()),
            3 => (replicas[2].await_ready(), replicas.remove(0).terminate()).1,
            4 => {
                // Frozen, the replicas hold a transaction open until the broker is dead.
                let signal = |name| replicas.iter().for_each(|replica| replica.signal(name));
                wait_until("a commit to interrupt", || {
                    signal("CONT");
                    publish(&settings, first);
                    signal("STOP");
                    broker.has_open_transaction(&CHANGELOGS).then_some(())
                });
                cluster.kill_and_restart(fault / KINDS_OF_FAULT % 3);
                signal("CONT");
            }
            _ => {
                (0..3).for_each(|node| cluster.await_broker(node));
                wait_until("compaction", || {
                    cluster.has_compacted(&broker.topic("state.gate")).then_some(())
                });
                replicas.drain(..).for_each(Daemon::terminate);
                replicas.extend([start(), start()]);
            }
        }
        publish(&settings, rest);
    }

    let expected =
        final_verdicts(&calm.read_events::<Value>(Topic::Verdicts, &mut Cursor::new()).unwrap());
    wait_until("the calm night's verdicts", || {
        (final_verdicts(&broker.committed("verdicts")) == expected).then_some(())
    });
    replicas.into_iter().for_each(Daemon::terminate);
    assert_each_output_once(&broker);
    let count = |history: Vec<Value>| {
        history.iter().map(|batch| batch["id"].as_array().unwrap().len()).sum::<usize>()
    };
    assert_eq!(
        count(broker.committed("history")),
        count(calm.read_events(Topic::History, &mut Cursor::new()).unwrap())
    );
}
