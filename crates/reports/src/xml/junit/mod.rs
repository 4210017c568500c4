//! JUnit XML, in the dialects of pytest, Surefire, GoogleTest, CTest, Catch2, Bazel, Jest, nextest,
//! twister and their kin. Outcomes come from the cases, never from the totals in a header.

mod producer;
mod pytest;
mod resolver;
mod twister;

use greenflag_events::{Outcome, Time};
use greenflag_triage::Excerpt;

use super::{Dialect, Element};
use crate::case::{copy_nonempty, hash_loose_name, log_of, qualified, qualify_once};
use crate::collector::Collector;
use crate::layout::Layout;
use crate::{Attempt, Case, Cause, spelling};
use producer::{CTEST_ATTRIBUTES, Producer};
use resolver::SuiteResolver;
use twister::{TWISTER_PROPERTIES, check_twister_scenario, find_twister_platform};

/// Bazel prints a failure's output on its suite, after the case. This many failures wait for that.
const MOST_WAITING_FAILURES: usize = 256;

/// What an open element is, and so where its text goes.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Suite,
    Case,
    Failure,
    Skip,
    /// `<flakyFailure>`, `<rerunFailure>` and the like: another attempt, which failed.
    Retry,
    Output,
    Properties,
    Other,
}

/// A suite or a case that is still open.
struct Scope {
    case: Case,
    is_suite: bool,
    /// The text of its failures, or of its reason for skipping.
    text: Excerpt,
    output: Excerpt,
    retry_log: Excerpt,
    has_children: bool,
    is_todo: bool,
    /// The header counts failures, which matters only if the suite then lists nothing at all.
    claims_failures: bool,
    waiting: Vec<Case>,
    /// The first few.
    properties: Vec<(String, String)>,
    producer: Producer,
    /// Holds a suite's cases until it closes. It is made at the first case.
    resolver: Option<Box<SuiteResolver>>,
}

impl Scope {
    fn add_child(&mut self, case: Case, collector: &mut Collector) -> Result<(), Cause> {
        if self.resolver.is_none() && self.is_suite {
            self.resolver = SuiteResolver::new(self.producer);
        }
        if let Some(resolver) = self.resolver.as_mut().filter(|_| !case.is_container) {
            collector.sample_test(&case.name);
            return resolver.push(case);
        }
        // A retry must not overtake the failure that it follows.
        for failure in self.waiting.extract_if(.., |failure| failure.name == case.name) {
            collector.add(failure)?;
        }
        collector.add(case)
    }

    /// A suite's properties show twister and Go.
    fn identify_by_properties(&mut self, collector: &mut Collector) {
        let Self { case, properties, producer, .. } = self;
        if let Some(platform) =
            find_twister_platform(*producer, &case.name, case.bench.is_some(), properties)
        {
            let is_by_platform = properties.len() == 1;
            let layout =
                if is_by_platform { Layout::TwisterPlatforms } else { Layout::TwisterSuites };
            collector.layout.get_or_insert(layout);
            case.variant.get_or_insert(platform);
            *producer = Producer::Twister;
        } else if properties.iter().any(|(key, _)| key == "go.version") {
            *producer = Producer::Go;
        }
    }
}

#[derive(Default)]
pub struct Junit {
    open: Vec<Open>,
    scopes: Vec<Scope>,
    /// What a comment before the root element showed.
    producer: Producer,
}

impl Junit {
    fn enter(
        &mut self,
        name: String,
        last: Attempt,
        at: Option<Time>,
        is_suite: bool,
    ) -> &mut Scope {
        let mut case = Case { at, ..Case::new(name, last) };
        let mut producer = self.producer;
        if let Some(parent) = self.scopes.last_mut() {
            parent.has_children = true;
            producer = parent.producer;
            (case.variant, case.bench, case.at) =
                (parent.case.variant.clone(), parent.case.bench.clone(), at.or(parent.case.at));
        }
        let (text, output, retry_log, waiting, properties) = Default::default();
        self.scopes.push(Scope {
            case,
            is_suite,
            text,
            output,
            retry_log,
            has_children: false,
            is_todo: false,
            claims_failures: false,
            properties,
            waiting,
            producer,
            resolver: None,
        });
        self.scopes.last_mut().expect("a scope was just pushed")
    }

    fn open_suite(&mut self, element: &Element, collector: &mut Collector) -> Result<(), Cause> {
        if self.scopes.is_empty() && element.has_attribute_order(&CTEST_ATTRIBUTES) {
            collector.layout = Some(Layout::CtestJunit);
        }
        let [name, timestamp, hostname, failures, errors] =
            element.attributes(["name", "timestamp", "hostname", "failures", "errors"])?;
        let suite = self.enter(
            name.into_owned(),
            Attempt::new(Outcome::Pass),
            spelling::iso_time(&timestamp),
            true,
        );
        suite.producer = Producer::identify(element, suite.producer)?;
        suite.case.bench = copy_nonempty(&hostname)
            .filter(|host| !["localhost", "tbd"].contains(&host.as_str()))
            .or(suite.case.bench.take());
        suite.claims_failures = [failures, errors]
            .iter()
            .any(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
        Ok(())
    }

    fn open_case(&mut self, element: &Element, collector: &mut Collector) -> Result<(), Cause> {
        let [name, class, time, timestamp, status, result] =
            element.attributes(["name", "classname", "time", "timestamp", "status", "result"])?;
        let is_nameless = name.is_empty() && class.is_empty();
        let parent = self.scopes.last().map_or("", |parent| &parent.case.name);
        let class = if class.is_empty() { parent } else { &class };
        let producer = self.scopes.last().map_or(Producer::Unknown, |suite| suite.producer);
        let is_twister = producer == Producer::Twister;
        let is_scenario = is_twister
            && class.strip_prefix(parent).and_then(|it| it.strip_prefix(':')) == Some(&name);
        if is_scenario {
            collector.layout = Some(Layout::TwisterScenarios);
        }
        let scenario =
            if is_scenario { name.rsplit('/').next().unwrap_or_default() } else { class };
        let mut aliases = producer.list_aliases(class, &name);
        aliases.extend(is_twister.then(|| hash_loose_name(scenario)));
        let name = qualify_once(class, &name);

        let mut attempt = Attempt::new(Outcome::Pass);
        for word in [status, result]
            .iter()
            .filter(|word| !["", "run", "completed"].contains(&word.as_ref()))
        {
            let outcome = spelling::outcome(word).unwrap_or(Outcome::Infra);
            if outcome > attempt.outcome {
                attempt = Attempt::with(outcome, format!("the report marks it {word:?}"), "");
            }
        }
        if is_nameless && attempt.outcome == Outcome::Pass {
            // pytest leaves one of these where its run was interrupted.
            attempt = Attempt::with(
                Outcome::Infra,
                "a case has no name, so the run was probably interrupted",
                "",
            );
        }
        attempt.duration_s = collector.detail(spelling::seconds(&time));
        let case = &mut self.enter(name, attempt, spelling::iso_time(&timestamp), false).case;
        case.is_container = is_nameless;
        case.aliases = aliases;
        Ok(())
    }

    fn open_detail(&mut self, name: &str, element: &Element) -> Result<Open, Cause> {
        let Some(scope) = self.scopes.last_mut() else { return Ok(Open::Other) };
        let kind = match (name, self.open.last()) {
            // Stack traces, output and stray markup belong to the element around them.
            (_, Some(&within @ (Open::Failure | Open::Skip | Open::Retry | Open::Output))) => {
                return Ok(within);
            }
            ("failure" | "error", _) => Open::Failure,
            ("skipped" | "skip" | "ignored" | "disabled", _) if !scope.is_suite => Open::Skip,
            ("flakyfailure" | "flakyerror" | "rerunfailure" | "rerunerror" | "rerun", _)
                if !scope.is_suite =>
            {
                Open::Retry
            }
            ("system-out" | "system-err", _) => Open::Output,
            ("properties", _) => return Ok(Open::Properties),
            ("property", _) => {
                let [key, value] = element.attributes(["name", "value"])?;
                match &*key {
                    "variant" => scope.case.variant = copy_nonempty(&value),
                    "bench" => scope.case.bench = copy_nonempty(&value),
                    _ if scope.properties.len() <= TWISTER_PROPERTIES.len() => {
                        scope.properties.push((key.into(), value.into()))
                    }
                    _ => {}
                }
                return Ok(Open::Other);
            }
            _ => return Ok(Open::Other),
        };
        scope.text.end_line();
        scope.output.end_line();
        if kind == Open::Output {
            return Ok(kind);
        }
        let [message, kind_of_error] = element.attributes(["message", "type"])?;
        let last = &mut scope.case.last;
        if kind == Open::Retry {
            scope.case.earlier.push(Attempt::with(Outcome::Fail, message, ""));
        } else if scope.is_todo {
            // Node lists the failure of a test that is not expected to pass yet.
        } else if kind == Open::Skip && last.outcome <= Outcome::Skip {
            (last.outcome, last.message, scope.is_todo) =
                (Outcome::Skip, message.into_owned(), kind_of_error == "todo");
            if scope.producer == Producer::Testng {
                last.log = kind_of_error.into_owned();
            }
        } else if kind == Open::Failure && (last.log.is_empty() || last.outcome == Outcome::Skip) {
            // Until the case closes, the log holds just a stand-in for a failure that has no text.
            (last.outcome, last.log) =
                (Outcome::Fail, qualified(&kind_of_error, ": ", &message) + "\n");
            last.message = message.into_owned();
        }
        Ok(kind)
    }

    fn close_scope(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        let Some(Scope {
            mut case,
            is_suite,
            text,
            output,
            has_children,
            claims_failures,
            waiting,
            producer,
            resolver,
            ..
        }) = self.scopes.pop()
        else {
            return Ok(());
        };
        let (text, output, last) = (text.finish(), output.finish(), &mut case.last);
        resolver.map_or(Ok(()), |resolver| resolver.finish(collector))?;
        for mut failure in waiting {
            failure.last.log = log_of([output.as_str(), &failure.last.log]);
            collector.add(failure)?;
        }
        if is_suite && claims_failures && !has_children && !last.has_failed() {
            *last =
                Attempt::with(Outcome::Fail, "the suite counts failures but lists no cases", "");
        }
        if claims_failures
            && has_children
            && !collector.has_failed_attempt
            && self.scopes.iter().all(|scope| scope.waiting.is_empty())
        {
            collector.add_warning(format!(
                "the header of suite {:?} counts failures, but none of its cases failed",
                case.name
            ));
        }
        if last.has_failed() {
            let repeats_message = !text.trim().is_empty()
                && text.contains(last.message.lines().next().unwrap_or_default());
            if last.message.is_empty() {
                last.message = text.trim_start().lines().next().unwrap_or_default().to_owned();
            }
            last.log =
                log_of([output.as_str(), if repeats_message { "" } else { &last.log }, &text]);
        } else if is_suite || has_children {
            return Ok(());
        } else if last.outcome == Outcome::Skip && last.message.is_empty() {
            last.message = text.clone();
        } else if let Some(attempt) =
            producer.reinterpret_pass(last.duration_s).filter(|_| last.outcome == Outcome::Pass)
        {
            *last = attempt;
        } else if matches!(producer, Producer::Pytest { .. }) {
            // It may turn out to be a failed attempt, of which the output is the only evidence.
            last.log = output.clone();
        }
        if is_suite {
            case = case.standing_for("suite");
        } else if collector.layout == Some(Layout::TwisterScenarios) {
            check_twister_scenario(&case, collector);
        }
        let Some(parent) = self.scopes.last_mut() else { return collector.add(case) };
        let lacks_output =
            case.last.has_failed() && text.trim().is_empty() && output.trim().is_empty();
        if lacks_output
            && producer == Producer::Unknown
            && parent.waiting.len() < MOST_WAITING_FAILURES
        {
            parent.waiting.push(case);
            return Ok(());
        }
        parent.add_child(case, collector)
    }
}

impl Dialect for Junit {
    fn open(
        &mut self,
        name: &str,
        element: &Element,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let is_quoted = matches!(
            self.open.last(),
            Some(Open::Failure | Open::Skip | Open::Retry | Open::Output)
        );
        let kind = match name {
            "testcase" if !is_quoted => self.open_case(element, collector).map(|()| Open::Case),
            "testsuite" | "testsuites" if !is_quoted => {
                self.open_suite(element, collector).map(|()| Open::Suite)
            }
            // Node's name for a suite that never ended.
            "undefined" if !is_quoted => {
                let attempt = Attempt::with(
                    Outcome::Fail,
                    "a suite never ended, so its process exited early",
                    "",
                );
                collector.add_run_failure(attempt).map(|()| Open::Other)
            }
            _ => self.open_detail(name, element),
        };
        self.open.push(kind?);
        Ok(())
    }

    fn comment(&mut self, text: &str, collector: &mut Collector) {
        if let Some(reporter) = text.trim().strip_prefix("Generated by org.testng.reporters.") {
            self.producer = Producer::Testng;
            let is_by_class = reporter == "JUnitReportReporter";
            collector.layout =
                Some(if is_by_class { Layout::TestngClassJunit } else { Layout::TestngSuiteJunit });
        }
        // Node's totals are comments, and its only sign of a parent that failed by itself.
        let failures =
            text.trim().strip_prefix("fail ").and_then(|count| count.parse::<u64>().ok());
        if let [root] = &mut self.scopes[..]
            && failures > Some(0)
            && !collector.has_failed_attempt
            && root.waiting.is_empty()
        {
            root.case.last = Attempt::with(
                Outcome::Fail,
                "the run counts failures, but none of its cases failed",
                "",
            );
        }
    }

    fn text(&mut self, text: &str) {
        match (self.open.last(), self.scopes.last_mut()) {
            (Some(Open::Failure | Open::Skip), Some(scope)) => scope.text.push(text),
            (Some(Open::Retry), Some(scope)) => scope.retry_log.push(text),
            (Some(Open::Output), Some(scope)) => scope.output.push(text),
            _ => {}
        }
    }

    fn close(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        match (self.open.pop(), self.scopes.last_mut()) {
            (Some(Open::Suite | Open::Case), _) => self.close_scope(collector)?,
            (Some(Open::Properties), Some(suite)) if suite.is_suite => {
                suite.identify_by_properties(collector);
            }
            (Some(Open::Retry), Some(scope)) if self.open.last() != Some(&Open::Retry) => {
                if let Some(retry) = scope.case.earlier.last_mut() {
                    retry.log = log_of([std::mem::take(&mut scope.retry_log).finish().as_str()]);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
