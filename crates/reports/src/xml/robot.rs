//! Robot Framework's output.xml, from version 2.8 to 7.

use greenflag_events::{Outcome, Time};
use jiff::civil::DateTime;

use greenflag_triage::Excerpt;

use super::{Dialect, Element};
use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::layout::Layout;
use crate::{Attempt, Case, Cause, spelling};

/// What `rebot --merge` writes in a test's message for each earlier run that failed.
const MERGED_FAILURE: &str = r#"Old status:</span> <span class="fail">"#;

/// What robotframework-retryfailed appends to the message of an attempt that it keeps.
const RETRIED_SUFFIX: &str = "Skipped for Retry";
/// Of the retries that a message counts without listing them.
const MAX_UNLISTED_RETRIES: usize = 100;

/// Whether `case` is a failed attempt of the next case, recorded as a skip.
pub fn was_retried(case: &Case) -> bool {
    case.last.outcome == Outcome::Skip && case.last.message.ends_with(RETRIED_SUFFIX)
}

/// Adds the earlier attempts that only the message of the last one tells of.
pub fn add_unlisted_attempts(case: &mut Case) {
    let message = &case.last.message;
    // "[RETRY] PASS on 2. retry."
    let retry_note = message.rsplit_once("[RETRY] ").and_then(|(_, note)| note.split_once(" on "));
    let retry_count = retry_note.and_then(|(_, count)| count.split('.').next()?.parse().ok());
    let count = retry_count.unwrap_or(0).min(MAX_UNLISTED_RETRIES)
        + message.matches(MERGED_FAILURE).count();
    if case.earlier.len() < count {
        case.earlier.resize(count, Attempt::with(Outcome::Fail, "an earlier run failed", ""));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Root,
    Suite,
    Test,
    SuiteTeardown,
    /// Of the suite, test or suite teardown around it. Those of keywords do not matter.
    Status,
    Message,
    Keyword,
    Other,
}

/// A suite, test or suite teardown that is still open.
struct Scope {
    case: Case,
    message: Excerpt,
    log: Excerpt,
    /// Where its tests start in `Robot::tests`.
    first_test: usize,
}

#[derive(Default)]
pub struct Robot {
    open: Vec<Open>,
    scopes: Vec<Scope>,
    /// Held to the end, since the teardown of any suite around a test can still fail it.
    tests: Vec<Case>,
    /// Nothing in the open test has had a status yet.
    is_at_test_start: bool,
    /// A test's very first keyword was not run, which only `--dryrun` does.
    is_dry_run: bool,
}

/// Before version 7, times look like "20210219 13:15:45.418".
fn old_time(text: &str) -> Option<Time> {
    spelling::in_utc(DateTime::strptime("%Y%m%d %H:%M:%S%.f", text).ok()?)
}

impl Robot {
    fn enter(&mut self, name: &str) {
        let name = qualified(self.scopes.last().map_or("", |parent| &parent.case.name), ".", name);
        let case = Case::new(name, Attempt::with(Outcome::Infra, "it has no status", ""));
        self.scopes.push(Scope {
            case,
            message: Excerpt::default(),
            log: Excerpt::default(),
            first_test: self.tests.len(),
        });
    }

    fn add_test(&mut self, mut case: Case) {
        if !case.last.has_failed() && !was_retried(&case) {
            case.last.log = String::new();
        }
        if let Some(mut retried) =
            self.tests.pop_if(|last| last.name == case.name && was_retried(last))
        {
            retried.last.outcome = Outcome::Fail;
            case.earlier = retried.earlier;
            case.earlier.push(retried.last);
        }
        add_unlisted_attempts(&mut case);
        self.tests.push(case);
    }

    fn finish_run(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        let is_dry_run = std::mem::take(&mut self.is_dry_run);
        for mut test in self.tests.drain(..) {
            if is_dry_run && test.last.outcome == Outcome::Pass {
                test.last = Attempt::with(Outcome::Skip, "a dry run only checked its syntax", "");
            }
            collector.add_distinct(test)?;
        }
        Ok(())
    }

    /// Reads the first status in a test, which is that of its first keyword or control structure.
    fn check_first_status(&mut self, element: &Element) -> Result<(), Cause> {
        let mut enclosing = self.open.iter().rev().skip_while(|&&open| open == Open::Keyword);
        let is_of_keyword =
            self.open.last() == Some(&Open::Keyword) && enclosing.next() == Some(&Open::Test);
        self.is_dry_run |=
            is_of_keyword && matches!(&*element.attributes(["status"])?[0], "NOT RUN" | "NOT_RUN");
        Ok(())
    }

    fn leave(&mut self, kind: Open) {
        let Some(Scope { mut case, message, log, first_test }) = self.scopes.pop() else { return };
        let message = message.finish();
        case.last.log = log.finish();
        if !message.trim().is_empty() {
            case.last.log = log_of([
                case.last.log.as_str(),
                if case.last.log.contains(&message) { "" } else { &message },
            ]);
            case.last.message = message;
        }
        match kind {
            Open::Test => self.add_test(case),
            Open::SuiteTeardown => {
                let first_test = self.scopes.last().map_or(0, |suite| suite.first_test);
                for test in self.tests[first_test..]
                    .iter_mut()
                    .filter(|test| test.last.outcome == Outcome::Pass)
                {
                    if case.last.outcome != Outcome::Pass {
                        let message =
                            format!("the suite's teardown did not pass: {}", case.last.message);
                        test.last = Attempt {
                            message,
                            duration_s: test.last.duration_s,
                            ..case.last.clone()
                        };
                    }
                }
            }
            _ if case.last.outcome == Outcome::Fail
                && !self.tests[first_test..].iter().any(|test| test.last.has_failed()) =>
            {
                self.tests.push(case.standing_for("suite"));
            }
            _ => {}
        }
    }
}

impl Dialect for Robot {
    fn open(
        &mut self,
        name: &str,
        element: &Element,
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        if name == "status" && std::mem::take(&mut self.is_at_test_start) {
            self.check_first_status(element)?;
        } else if self.open.is_empty() && element.attributes(["generator"])?[0].starts_with("Rebot")
        {
            collector.layout = Some(Layout::RobotMerged);
        }
        let kind = match (name, self.open.last()) {
            (_, None) => Open::Root,
            ("suite", Some(Open::Root | Open::Suite)) => Open::Suite,
            ("test", Some(Open::Suite)) => Open::Test,
            ("kw", Some(Open::Suite))
                if element.attributes(["type"])?[0].eq_ignore_ascii_case("teardown") =>
            {
                Open::SuiteTeardown
            }
            ("status", Some(Open::Suite | Open::Test | Open::SuiteTeardown)) => Open::Status,
            ("msg", _) => Open::Message,
            ("kw", _) => Open::Keyword,
            _ => Open::Other,
        };
        match (kind, self.scopes.last_mut()) {
            (Open::Suite | Open::Test | Open::SuiteTeardown, _) => {
                self.enter(&element.attributes(["name"])?[0]);
                self.is_at_test_start = kind == Open::Test;
                if let Some(test) = self.scopes.last().filter(|_| kind == Open::Test) {
                    collector.sample_test(&test.case.name);
                }
            }
            (Open::Status, Some(Scope { case, .. })) => {
                let [status, start, elapsed, old_start, old_end] =
                    element.attributes(["status", "start", "elapsed", "starttime", "endtime"])?;
                case.at = spelling::iso_time(&start).or_else(|| old_time(&old_start));
                case.last = Attempt::new(spelling::outcome(&status).unwrap_or(Outcome::Infra));
                case.last.duration_s = elapsed
                    .parse()
                    .ok()
                    .or_else(|| Some(old_time(&old_end)?.since(case.at?).as_secs_f64()));
            }
            (Open::Message, Some(scope)) => scope.log.end_line(),
            _ => {}
        }
        self.open.push(kind);
        Ok(())
    }

    fn text(&mut self, text: &str) {
        match (self.open.last(), self.scopes.last_mut()) {
            (Some(Open::Status), Some(scope)) => scope.message.push(text),
            (Some(Open::Message), Some(scope)) => scope.log.push(text),
            _ => {}
        }
    }

    fn close(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        match self.open.pop() {
            Some(kind @ (Open::Suite | Open::Test | Open::SuiteTeardown)) => self.leave(kind),
            Some(Open::Root) => self.finish_run(collector)?,
            _ => {}
        }
        Ok(())
    }
}
