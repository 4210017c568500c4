//! The output of `go test -json`, with or without the build's own output mixed in.

use std::collections::BTreeMap;

use greenflag_events::{Outcome, Text, limits};
use serde::Deserialize;

use greenflag_triage::Excerpt;

use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::source::Source;
use crate::{Attempt, Case, Cause, spelling};

/// Lines that `go test` writes around a test's own output.
const FRAMING: [&str; 4] = ["=== ", "--- PASS", "--- FAIL", "--- SKIP"];

pub const PAUSED_MESSAGE: &str = "it was waiting to run in parallel when its package ended";
pub const INTERRUPTED_MESSAGE: &str = "its package was interrupted by a signal";

/// Whether `line` is what `go test` prints of a test binary that was told to stop.
pub fn is_interruption(line: &str) -> bool {
    matches!(line.trim_end(), "signal: interrupt" | "signal: terminated" | "signal: hangup")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event<'a> {
    #[serde(borrow)]
    time: Text<'a>,
    action: Text<'a>,
    package: Text<'a>,
    test: Text<'a>,
    output: Text<'a>,
    elapsed: Option<f64>,
    import_path: Text<'a>,
    failed_build: Text<'a>,
}

#[derive(Default)]
struct Test {
    at: Option<greenflag_events::Time>,
    attempts: Vec<Attempt>,
    /// Present while it runs.
    output: Option<Excerpt>,
    /// It called `t.Parallel` and has not been resumed.
    is_paused: bool,
    has_subtests: bool,
    has_failed_subtest: bool,
}

/// Held to the end, since gotestsum's reruns add attempts to a package that has ended.
#[derive(Default)]
struct Package {
    tests: BTreeMap<String, Test>,
    /// Present while it runs.
    output: Option<Excerpt>,
    was_interrupted: bool,
}

#[derive(Default)]
struct Run {
    packages: BTreeMap<String, Package>,
    /// The compiler's output by import path, and whether that build failed. Plain text is under "".
    builds: BTreeMap<String, (Excerpt, bool)>,
}

pub fn recognises(start: &str) -> bool {
    let is_event =
        |line: &str| serde_json::from_str(line).is_ok_and(|event: Event| !event.action.is_empty());
    start.split(['\n', '\r']).find(|line| line.starts_with('{')).is_some_and(is_event)
}

pub fn read(source: &mut Source, collector: &mut Collector) -> Result<(), Cause> {
    let mut run = Run::default();
    let outcome = source.for_each_line(|line| run.read_line(line));
    let names = run.packages.iter().flat_map(|(package, Package { tests, .. })| {
        let leaves =
            tests.iter().filter(|(_, test)| !test.has_subtests && !test.attempts.is_empty());
        leaves
            .filter(|(name, _)| !name.is_empty())
            .map(move |(name, _)| qualified(package, ".", name))
    });
    names.take(limits::SAMPLED_TESTS).for_each(|name| collector.sample_test(&name));
    outcome?;
    if let Some((name, _)) = run.packages.iter().find(|(_, package)| package.output.is_some()) {
        return Err(Cause::Truncated(format!("package {name} never ends")));
    }
    for (path, (output, _)) in run.builds.into_iter().filter(|(_, (_, has_failed))| *has_failed) {
        collector.add(
            Case::new(path, Attempt::with(Outcome::Fail, "the build failed", output.finish()))
                .standing_for("build"),
        )?;
    }
    for (package, Package { tests, .. }) in run.packages {
        for (name, Test { at, mut attempts, has_subtests, .. }) in tests {
            let Some(last) = attempts.pop() else { continue };
            let mut case = Case {
                at,
                earlier: attempts,
                is_container: has_subtests,
                ..Case::new(qualified(&package, ".", &name), last)
            };
            // gotestsum's JUnit file lists parents as cases.
            for (slash, _) in name.match_indices('/') {
                case.add_alias(&qualified(&package, ".", &name[..slash]));
            }
            collector.add_distinct(if name.is_empty() {
                case.standing_for("package")
            } else {
                case
            })?;
        }
    }
    Ok(())
}

impl Run {
    fn read_line(&mut self, line: &str) -> Result<(), Cause> {
        if !line.starts_with('{') {
            // Before Go 1.24, this line is all that is said of a package that does not compile.
            match line
                .strip_prefix("FAIL")
                .filter(|rest| rest.ends_with(" failed]"))
                .and_then(|rest| rest.split_whitespace().next())
            {
                Some(package) => self.end_package(package, Outcome::Fail, Some("")),
                None => self.builds.entry(String::new()).or_default().0.push_line(line),
            }
            return Ok(());
        }
        let event: Event = serde_json::from_str(line).map_err(crate::json::explain)?;
        let outcome = spelling::outcome(&event.action);
        match (&*event.action, outcome) {
            ("build-output", _) => {
                self.builds.entry(event.import_path.to_string()).or_default().0.push(&event.output)
            }
            ("build-fail", _) => {
                self.builds.entry(event.import_path.to_string()).or_default().1 = true
            }
            (_, Some(outcome)) if event.test.is_empty() => {
                self.end_package(
                    &event.package,
                    outcome,
                    Some(&*event.failed_build).filter(|path| !path.is_empty()),
                );
            }
            _ => self.packages.entry(event.package.to_string()).or_default().add(&event, outcome),
        }
        Ok(())
    }

    fn end_package(&mut self, name: &str, outcome: Outcome, failed_build: Option<&str>) {
        let package = self.packages.entry(name.to_owned()).or_default();
        let output = package.output.take().unwrap_or_default().finish();
        // Children come first, since a parent's name sorts before theirs.
        let unfinished: Vec<String> = package
            .tests
            .iter()
            .rev()
            .filter(|(_, test)| test.output.is_some())
            .map(|(name, _)| name.clone())
            .collect();
        let was_interrupted = std::mem::take(&mut package.was_interrupted);
        for name in unfinished {
            // Benchmarks never report an end. Tests lack one after a panic, a timeout or an exit.
            let (outcome, message) = if outcome != Outcome::Fail || name.starts_with("Benchmark") {
                (Outcome::Skip, "it never reported an end")
            } else if package.tests[&name].is_paused {
                (Outcome::Infra, PAUSED_MESSAGE)
            } else if was_interrupted {
                (Outcome::Infra, INTERRUPTED_MESSAGE)
            } else {
                (Outcome::Fail, "it never reported an end")
            };
            package.end_test(&name, Attempt::with(outcome, message, output.as_str()));
        }
        let mut last_attempts = package.tests.values().filter_map(|test| test.attempts.last());
        let is_explained = last_attempts.any(|attempt| {
            attempt.outcome == Outcome::Fail || was_interrupted && attempt.has_failed()
        });
        if outcome == Outcome::Fail && !is_explained {
            let build = failed_build.and_then(|path| self.builds.get_mut(path));
            let attempt = match build {
                Some((compiler, is_unreported)) => {
                    *is_unreported = false;
                    Attempt::with(Outcome::Fail, "the build failed", compiler.clone().finish())
                }
                None => Attempt::with(
                    Outcome::Fail,
                    "the package failed, though none of its tests ended in failure",
                    output,
                ),
            };
            package.tests.entry(String::new()).or_default().attempts.push(attempt);
        }
    }
}

impl Package {
    fn add(&mut self, event: &Event, outcome: Option<Outcome>) {
        self.was_interrupted |= is_interruption(&event.output);
        let package_output = self.output.get_or_insert_default();
        if event.test.is_empty() {
            return package_output.push(&event.output);
        }
        let test = self.tests.entry(event.test.to_string()).or_default();
        if &*event.action == "run" {
            test.at = test.at.or_else(|| spelling::iso_time(&event.time));
            (test.output, test.has_failed_subtest) = (Some(Excerpt::default()), false);
        } else if let "pause" | "cont" = &*event.action {
            test.is_paused = &*event.action == "pause";
        } else if let Some(outcome) = outcome {
            self.end_test(
                &event.test,
                Attempt { duration_s: event.elapsed, ..Attempt::new(outcome) },
            );
        } else if !FRAMING.iter().any(|frame| event.output.trim_start().starts_with(frame)) {
            test.output.as_mut().unwrap_or(package_output).push(&event.output);
        }
    }

    fn end_test(&mut self, name: &str, mut attempt: Attempt) {
        for (slash, _) in name.match_indices('/') {
            if let Some(parent) = self.tests.get_mut(&name[..slash]) {
                parent.has_subtests = true;
                parent.has_failed_subtest |=
                    attempt.has_failed() && attempt.message != PAUSED_MESSAGE;
            }
        }
        let Some(test) = self.tests.get_mut(name) else { return };
        let output = test.output.take().unwrap_or_default().finish();
        test.is_paused = false;
        match attempt.outcome {
            Outcome::Fail => attempt.log = log_of([output.as_str(), &attempt.log]),
            Outcome::Skip if attempt.message.is_empty() => attempt.message = output,
            _ => {}
        }
        // A parent is a case only once it has failed where none of its subtests did.
        let fails_alone = attempt.has_failed() && !test.has_failed_subtest;
        if !test.has_subtests || fails_alone || !test.attempts.is_empty() {
            test.attempts.push(attempt);
        }
    }
}
