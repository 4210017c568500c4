//! A project whose builds are written as each test's runs, such as "FP" for a failure and a passing retry.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Run, Workspace};

/// Enough to clear the bar beside a dozen failures.
const STEADY_TESTS: usize = 500;

pub struct Nights {
    pub space: Workspace,
    pub branch: &'static str,
    pub steady_tests: usize,
    /// More fields for each `builds` event.
    pub declared: Value,
    count: u32,
    unsent: BTreeMap<&'static str, String>,
}

impl Nights {
    pub fn new() -> Self {
        let (space, declared) = (Workspace::new(), json!({}));
        Self {
            space,
            branch: "main",
            steady_tests: STEADY_TESTS,
            declared,
            count: 0,
            unsent: BTreeMap::new(),
        }
    }

    /// A build for each word, with that word as the runs of test "x".
    pub fn after(history: &str) -> Self {
        let mut nights = Self::new();
        history.split_whitespace().for_each(|runs| nights.add(&[("x", runs)]));
        nights
    }

    pub fn queue(&mut self, topic: &'static str, event: Value) {
        *self.unsent.entry(topic).or_default() += &format!("{event}\n");
    }

    /// P passes, S skips, F fails, G fails in another way, and L fails without its log.
    pub fn add(&mut self, tests: &[(&str, &str)]) {
        self.count += 1;
        let build = self.last();
        let steady: Vec<String> =
            (0..self.steady_tests).map(|number| format!("t{number}")).collect();
        let mut results = 0;
        for (test, runs) in
            steady.iter().map(|test| (test.as_str(), "P")).chain(tests.iter().copied())
        {
            for (attempt, letter) in (1..).zip(runs.chars()) {
                let id = format!("{build}-{test}-{attempt}");
                let (outcome, log) = match letter {
                    'P' => ("pass", None),
                    'S' => ("skip", None),
                    'F' => ("fail", Some("error: timed out waiting for the link to come up")),
                    'G' => ("fail", Some("panic: heap corruption in the frame allocator")),
                    _ => ("fail", None),
                };
                if let Some(text) = log {
                    self.queue("logs", json!({"project": "p", "result": id, "text": text}));
                }
                self.queue("results", json!({"id": id, "project": "p", "build": build, "test": test, "outcome": outcome, "attempt": attempt, "duration_s": 30}));
                results += 1;
            }
        }
        let at = greenflag_events::Time::from_unix_ms(i64::from(self.count) * 86_400_000);
        let mut event = json!({"project": "p", "build": build, "commit": format!("c{build}"), "branch": self.branch, "at": at, "results": results});
        event.as_object_mut().unwrap().extend(self.declared.as_object().unwrap().clone());
        self.queue("builds", event);
    }

    pub fn last(&self) -> String {
        self.count.to_string()
    }

    pub fn send(&mut self) {
        self.send_with("");
    }

    pub fn send_with(&mut self, flags: &str) {
        for topic in ["benches", "logs", "results", "builds"] {
            if let Some(lines) = self.unsent.remove(topic) {
                self.space.write("events.jsonl", lines);
                let published =
                    self.space.run(&format!("publish {topic} events.jsonl --json {flags}"));
                assert_eq!(published.json()["dead_letters"], 0);
            }
        }
    }

    /// A command on the project, once everything has been sent.
    pub fn run(&mut self, arguments: &str) -> Run {
        self.send();
        self.space.run(&format!("{arguments} --project p"))
    }

    /// Of the last build.
    pub fn verdict(&mut self) -> Run {
        self.run(&format!("verdict --json --build {}", self.last()))
    }

    /// The last build's verdict and the kinds of its reasons, but for the notes on the whole build.
    pub fn outcome(&mut self) -> String {
        let verdict = self.verdict().json();
        let kinds = verdict["reasons"].as_array().unwrap().iter().map(|reason| &reason["kind"]);
        let words =
            [&verdict["verdict"]].into_iter().chain(kinds).map(|word| word.as_str().unwrap());
        words
            .filter(|word| !["bar_cleared", "no_history"].contains(word))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn then(&mut self, runs: &str) -> String {
        self.add(&[("x", runs)]);
        self.outcome()
    }

    /// As `then`, on a branch, so that history stays as it is.
    pub fn what_if(&mut self, runs: &str) -> String {
        let mainline = std::mem::replace(&mut self.branch, "topic");
        let outcome = self.then(runs);
        self.branch = mainline;
        outcome
    }

    /// Answers the gate's reruns and top-ups until it wants no more, and returns their jobs.
    pub fn work(&mut self, mut passes: impl FnMut(&str) -> bool) -> Vec<Value> {
        let (mut jobs, build) = (Vec::new(), self.last());
        loop {
            self.send();
            let all = self.space.tail("reruns").into_iter().map(|rerun| rerun["job"].clone());
            let wanted: Vec<Value> =
                all.filter(|job| job["build"] == build).skip(jobs.len()).collect();
            if wanted.is_empty() {
                return jobs;
            }
            for job in wanted {
                let (id, test) = (
                    format!("{}.1", job["id"].as_str().unwrap()),
                    job["case"]["name"].as_str().unwrap(),
                );
                let outcome = if passes(test) { "pass" } else { "fail" };
                self.queue("results", json!({"id": id, "assignment": id, "project": "p", "build": build, "test": test, "outcome": outcome}));
                jobs.push(job);
            }
        }
    }

    /// Later builds declare their tests as a suite, so that the gate can order runs of them.
    pub fn with_benches(mut self) -> Self {
        let names = (0..self.steady_tests).map(|number| format!("t{number}")).chain(["x".into()]);
        let suite: Vec<Value> = names.map(|name| json!({"name": name, "duration_s": 30})).collect();
        self.declared = json!({"suite": suite});
        self
    }
}
