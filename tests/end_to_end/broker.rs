//! The shared test broker, seen through kcat and Kafka's own tools rather than through greenflag.

use std::env;
use std::io::Write;
use std::process::{self, Command, Stdio};

use itertools::Itertools;
use serde_json::Value;

use crate::harness::{Daemon, Run, Workspace, json_lines};

/// One test's topics.
pub struct Broker {
    pub address: String,
    prefix: String,
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: run the tests through scripts/test or scripts/with-kafka")
    })
}

impl Broker {
    pub fn new(test: &str) -> Self {
        Self::at(variable("GREENFLAG_TEST_KAFKA"), test)
    }

    pub fn at(address: String, test: &str) -> Self {
        Self { address, prefix: format!("{test}-{}.", process::id()) }
    }

    pub fn flags(&self) -> String {
        format!("--kafka {} --prefix {}", self.address, self.prefix)
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn serve(&self, workspace: &Workspace, services: &str) -> Daemon {
        workspace.daemon(&format!(
            "serve {services} {} --kafka-option session.timeout.ms=3000",
            self.flags()
        ))
    }

    fn kcat(&self, topic: &str, arguments: &str) -> Command {
        let mut kcat = Command::new("kcat");
        kcat.args(["-b", &self.address, "-t", &self.topic(topic)])
            .args(arguments.split_whitespace());
        kcat
    }

    fn pipe(&self, topic: &str, arguments: &str, input: &str) {
        let mut kcat =
            self.kcat(topic, arguments).stdin(Stdio::piped()).spawn().expect("kcat is missing");
        kcat.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        assert!(kcat.wait().unwrap().success());
    }

    /// One record a line, with no key, each to a random partition.
    pub fn produce(&self, topic: &str, lines: &str) {
        self.pipe(topic, "-P -X sticky.partitioning.linger.ms=0", lines);
    }

    pub fn produce_tombstone(&self, topic: &str) {
        self.pipe(topic, "-P -Z -K :", "key:\n");
    }

    pub fn committed(&self, topic: &str) -> Vec<Value> {
        let arguments =
            "-C -e -q -o beginning -X isolation.level=read_committed -X fetch.wait.max.ms=10";
        json_lines(&Run::of(&mut self.kcat(topic, arguments)).exits(0).stdout)
    }

    /// Whether either partition of one of `topics` holds records that are neither committed nor aborted.
    pub fn has_open_transaction(&self, topics: &[&str]) -> bool {
        let ends = |isolation: &str| {
            let mut kcat = Command::new("kcat");
            kcat.args(["-Q", "-b", &self.address, "-X", &format!("isolation.level={isolation}")]);
            for (topic, partition) in topics.iter().cartesian_product(0..2) {
                kcat.args(["-t", &format!("{}:{partition}:-1", self.topic(topic))]);
            }
            let answer = Run::of(&mut kcat).exits(0).stdout;
            answer
                .lines()
                .map(|line| line.rsplit(' ').next().unwrap().parse::<i64>().unwrap())
                .sum::<i64>()
        };
        ends("read_uncommitted") > ends("read_committed")
    }

    pub fn tool(&self, class: &str, arguments: &str) {
        let class = format!("org.apache.kafka.tools.{class}");
        Run::of(
            java(&class)
                .args(["--bootstrap-server", &self.address])
                .args(arguments.split_whitespace()),
        )
        .exits(0);
    }
}

pub fn java(class: &str) -> Command {
    let mut java = Command::new("java");
    java.args([
        "-Xmx400m",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-cp",
        &format!("{}/*", variable("GREENFLAG_TEST_KAFKA_JARS")),
        class,
    ]);
    java
}
