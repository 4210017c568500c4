//! Reports that are one JSON document. Their long list is streamed, an entry at a time, and the key
//! that holds it tells the format.

mod ctrf;
mod cucumber;
mod googletest;
mod openhtf;
mod twister;

use std::fmt;
use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::collector::Collector;
use crate::source::{ItemMarker, Source};
use crate::{Cause, Format, compile_pattern};

/// Keys and values of the JSON reports that have no reader, such as Jest's, Mocha's and Playwright's.
static RESULT_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(
        r#"(?i)"(testResults|numTotalTests)"\s*:|"(status|outcome|result|state|event)"\s*:\s*"(pass|fail)(ed|ure)?"|"stats"\s*:\s*\{[^}]*"(failures|unexpected)""#,
    )
});

/// Keys of the files that coverage.py and Istanbul write beside reports.
const COVERAGE_KEYS: [&str; 4] =
    ["\"branch_coverage\"", "coverage.readthedocs.io", "\"statementMap\"", "\"branchesTrue\""];

/// What the formats need beside their lists.
const KEPT_KEYS: [&str; 7] = [
    "environment",
    "phases",
    "outcome",
    "outcome_details",
    "metadata",
    "station_id",
    "log_records",
];

struct Document<'a, 'b> {
    collector: &'a mut Collector<'b>,
    marker: ItemMarker,
    format: Option<Format>,
    kept: Map<String, Value>,
    /// Twister's suites, if they come before the environment that dates them.
    early_suites: Vec<Value>,
    /// Why reading stopped, where it was not for the JSON itself.
    cause: Option<Cause>,
}

/// A place in the document.
struct Place<'d, 'a, 'b>(&'d mut Document<'a, 'b>, Key);

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Root,
    Results,
    List(Format),
}

/// Documents may follow one another, as OpenHTF's records do.
pub fn read(source: &mut Source, collector: &mut Collector) -> Result<Format, Cause> {
    let marker = source.item_marker();
    let mut document = Document {
        collector,
        marker,
        format: None,
        kept: Map::new(),
        early_suites: Vec::new(),
        cause: None,
    };
    loop {
        let outcome = Place(&mut document, Key::Root)
            .deserialize(&mut serde_json::Deserializer::from_reader(&mut *source));
        outcome.map_err(|error| document.cause.take().unwrap_or_else(|| explain(error)))?;
        let kept = Value::Object(std::mem::take(&mut document.kept));
        for suite in document.early_suites.drain(..) {
            twister::read_suite(&suite, &kept["environment"], document.collector)?;
        }
        let format = match document.format.take() {
            Some(format) => format,
            None if kept["phases"].is_array() => {
                openhtf::read_record(&kept, document.collector).map(|()| Format::Openhtf)?
            }
            None => return Err(explain_unknown_json(source.start())),
        };
        if !has_next_document(source)? {
            return Ok(format);
        }
    }
}

/// A report that is a JSON list.
pub fn read_array(source: &mut Source, collector: &mut Collector) -> Result<Format, Cause> {
    if !cucumber::is_cucumber(source.start()) {
        return Err(explain_unknown_json(source.start()));
    }
    cucumber::read(source, collector).map(|()| Format::Cucumber)
}

fn has_next_document(source: &mut Source) -> Result<bool, Cause> {
    while source.fill_buf()?.first().is_some_and(u8::is_ascii_whitespace) {
        source.consume(1);
    }
    Ok(!source.fill_buf()?.is_empty())
}

fn explain_unknown_json(start: &str) -> Cause {
    let description =
        "it is JSON, but not that of twister, CTRF, OpenHTF, Cucumber, GoogleTest or go test"
            .into();
    if RESULT_FIELD.is_match(start) {
        Cause::Unsupported(description)
    } else if COVERAGE_KEYS.iter().any(|key| start.contains(key)) {
        Cause::NoResults("it is a coverage report".into())
    } else {
        Cause::Unrecognised(description)
    }
}

pub fn explain(error: serde_json::Error) -> Cause {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned();
    match error.classify() {
        serde_json::error::Category::Eof => Cause::Truncated(text),
        serde_json::error::Category::Io => std::io::Error::from(error).into(),
        _ => Cause::Malformed(format!("{text}, at column {}", error.column())),
    }
}

impl<'de> DeserializeSeed<'de> for Place<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Place<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if matches!(self.1, Key::List(_)) { "a list of tests" } else { "an object" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match (self.1, key.as_str()) {
                (Key::Root, "testsuites") => {
                    map.next_value_seed(Place(self.0, Key::List(Format::TwisterJson)))?
                }
                (Key::Root, "results") => map.next_value_seed(Place(self.0, Key::Results))?,
                (Key::Results, "tests") => {
                    map.next_value_seed(Place(self.0, Key::List(Format::Ctrf)))?
                }
                (Key::Root, kept) if KEPT_KEYS.contains(&kept) => {
                    drop(self.0.kept.insert(key, map.next_value()?))
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Place(document, Key::List(format)) = self else {
            return IgnoredAny.visit_seq(list).map(drop);
        };
        document.format = Some(format);
        while let Some(entry) = list.next_element::<Value>()? {
            let added = match (format, document.kept.get("environment")) {
                (Format::Ctrf, _) => ctrf::read_test(&entry, document.collector),
                _ if entry["testsuite"].is_array() => {
                    document.format = Some(Format::GoogletestJson);
                    googletest::read_suite(&entry, document.collector)
                }
                (_, Some(environment)) => {
                    twister::read_suite(&entry, environment, document.collector)
                }
                (_, None) => {
                    document.early_suites.push(entry);
                    continue;
                }
            };
            if let Err(cause) = added {
                document.cause = Some(cause);
                return Err(de::Error::custom("stopped"));
            }
            document.marker.next_item();
        }
        Ok(())
    }
}

/// Empty for anything but a string.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn optional_text(value: &Value) -> Option<String> {
    Some(text(value)).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Twister writes its numbers as strings.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| text(value).parse().ok())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
