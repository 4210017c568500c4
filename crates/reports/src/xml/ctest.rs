//! CTest's `Testing/<tag>/Test.xml`.

use std::io::Read;

use base64::Engine;
use flate2::read::ZlibDecoder;
use greenflag_events::{Outcome, Time};

use super::tree::{Node, TreeReader, find_ancestor};
use crate::collector::Collector;
use crate::{Attempt, Case, Cause, read_excerpt, spelling};

/// Of one test's output, after decompression.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Ctest {
    has_testing_element: bool,
    /// The size of `<TestList>`, and how many results followed it.
    listed_count: u64,
    result_count: u64,
    started_at: Option<Time>,
}

fn find_measurement(test: &Node, name: &str) -> Result<String, Cause> {
    for measurement in
        test.get_children("results").flat_map(|it| it.get_children("namedmeasurement"))
    {
        if measurement.get_attribute("name")? == name {
            return Ok(measurement.get_text(&["value"]));
        }
    }
    Ok(String::new())
}

/// CTest says "gzip", and writes zlib. Output that cannot be decoded is left out.
fn read_output(test: &Node) -> Result<String, Cause> {
    let Some(value) = test.find_node(&["results", "measurement", "value"]) else {
        return Ok(String::new());
    };
    let text = value.get_text(&[]);
    if value.get_attribute("compression")?.is_empty() {
        return Ok(text);
    }
    let compressed = base64::prelude::BASE64_STANDARD.decode(text).unwrap_or_default();
    Ok(read_excerpt(ZlibDecoder::new(&compressed[..]).take(MAX_OUTPUT_BYTES)).unwrap_or_default())
}

impl Ctest {
    fn read_test(&mut self, test: &Node, collector: &mut Collector) -> Result<(), Cause> {
        let mut attempt = Attempt::from_status(&test.get_attribute("Status")?);
        if attempt.outcome == Outcome::Skip {
            attempt.message = find_measurement(test, "Completion Status")?;
            if attempt.message != "Disabled" && !attempt.message.starts_with("SKIP_") {
                // A missing executable or a failed fixture, which CTest counts as a failure.
                attempt.outcome = Outcome::Infra;
            }
        } else if attempt.outcome == Outcome::Fail {
            attempt.log = read_output(test)?;
            // The output's last line says more than "Failed" does.
            let exit_code = find_measurement(test, "Exit Code")?;
            if exit_code != "Failed" || attempt.log.trim().is_empty() {
                attempt.message = exit_code;
            }
        }
        let duration = find_measurement(test, "Execution Time")?;
        attempt.duration_s = collector.detail(spelling::seconds(&duration));
        self.result_count += 1;
        collector.add_distinct(Case {
            at: self.started_at,
            ..Case::new(test.get_text(&["name"]), attempt)
        })
    }

    fn finish_site(&self, collector: &mut Collector) -> Result<(), Cause> {
        if !self.has_testing_element {
            return Err(Cause::NoResults("it is a CTest file with no <Testing> element".into()));
        }
        if self.result_count >= self.listed_count {
            return Ok(());
        }
        let message = format!(
            "{} of the {} tests in <TestList> have a result",
            self.result_count, self.listed_count
        );
        collector.add_run_failure(Attempt::with(Outcome::Infra, message, ""))
    }
}

impl TreeReader for Ctest {
    const DETAILS: &[&str] =
        &["name", "results", "namedmeasurement", "measurement", "value", "starttesttime"];

    fn read_element(
        &mut self,
        node: &Node,
        ancestors: &mut [Node],
        collector: &mut Collector,
    ) -> Result<(), Cause> {
        let parent = ancestors.last().map_or("", |parent| &parent.name);
        match (parent, node.name.as_str()) {
            ("testing", "test") => self.read_test(node, collector)?,
            ("testing", "starttesttime") => {
                self.started_at = node.get_text(&[]).parse().ok().and_then(spelling::unix_time);
            }
            ("testlist", "test") if find_ancestor(ancestors, "testing").is_some() => {
                self.listed_count += 1;
            }
            (_, "testing") => self.has_testing_element = true,
            ("", _) => self.finish_site(collector)?,
            _ => {}
        }
        Ok(())
    }
}
