//! Ceedling's `.pass` and `.fail` files in `build/test/results`: YAML as Ruby writes it, one file
//! for each test source. Its layout is fixed, so it is streamed by line.

use greenflag_events::Outcome;

use super::qualify_with_file;
use crate::collector::Collector;
use crate::source::Source;
use crate::{Attempt, Case, Cause};

pub fn is_ceedling_results(start: &str) -> bool {
    start.trim_start_matches("---").trim_start().starts_with(":source:")
}

#[derive(Default)]
struct Results {
    /// The top-level key above the current line.
    section: String,
    file: String,
    current: Option<Case>,
    /// A long message is folded over several lines.
    is_in_message: bool,
    case_count: u64,
    total: Option<u64>,
}

pub fn read(source: &mut Source, collector: &mut Collector) -> Result<(), Cause> {
    let mut results = Results::default();
    source.for_each_line(|line| results.read_line(line, collector))?;
    match results.total {
        Some(total) if total == results.case_count => Ok(()),
        Some(total) => Err(Cause::Malformed(format!(
            "its :total: is {total}, and it lists {} tests",
            results.case_count
        ))),
        None => Err(Cause::Truncated("it ends before its :counts:".into())),
    }
}

fn unquote(scalar: &str) -> &str {
    scalar.trim().trim_matches(['\'', '"'])
}

impl Results {
    fn read_line(&mut self, line: &str, collector: &mut Collector) -> Result<(), Cause> {
        let entry = line.trim_start_matches([' ', '-']).strip_prefix(':');
        let Some((key, value)) = entry.and_then(|entry| entry.split_once(':')) else {
            if let Some(case) = self.current.as_mut().filter(|_| self.is_in_message) {
                case.last.message = format!("{} {}", case.last.message, unquote(line));
            }
            return Ok(());
        };
        self.is_in_message = key == "message";
        if line.starts_with([':', '-']) {
            self.finish_case(collector)?;
        }
        if line.starts_with(':') {
            key.clone_into(&mut self.section);
        }
        let value = unquote(value);
        match (self.section.as_str(), key, &mut self.current) {
            ("source", "file", _) => value.clone_into(&mut self.file),
            ("counts", "total", _) => self.total = value.parse().ok(),
            (section @ ("successes" | "failures" | "ignores"), "test", _) => {
                let outcome = match section {
                    "successes" => Outcome::Pass,
                    "ignores" => Outcome::Skip,
                    _ => Outcome::Fail,
                };
                self.current =
                    Some(Case::new(qualify_with_file(&self.file, value), Attempt::new(outcome)));
            }
            (_, "message", Some(case)) if !value.starts_with(['|', '>']) => {
                value.clone_into(&mut case.last.message);
            }
            (_, "unity_test_time", Some(case)) => case.last.duration_s = value.parse().ok(),
            _ => {}
        }
        Ok(())
    }

    fn finish_case(&mut self, collector: &mut Collector) -> Result<(), Cause> {
        let Some(mut case) = self.current.take() else { return Ok(()) };
        self.case_count += 1;
        case.last.log.clone_from(&case.last.message);
        collector.add_distinct(case)
    }
}
