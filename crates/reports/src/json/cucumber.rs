//! Cucumber's JSON, as cucumber-js, Cucumber-JVM and behave write it: a list of features.
//! A scenario is a case.

use std::fmt;

use greenflag_events::{Digest, Outcome, null_as_default};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::{explain, list, number, text};
use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::name_groups::{NameGroups, merge_attempts};
use crate::source::{ItemMarker, Source};
use crate::{Attempt, Case, Cause, spelling};

/// A scenario or a background.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Element {
    #[serde(rename = "type", deserialize_with = "null_as_default")]
    kind: String,
    #[serde(deserialize_with = "null_as_default")]
    name: String,
    line: Value,
    /// behave's "file:line".
    #[serde(deserialize_with = "null_as_default")]
    location: String,
    #[serde(deserialize_with = "null_as_default")]
    start_timestamp: String,
    /// behave's only sign of a failed hook.
    status: Option<String>,
    before: Vec<Step>,
    steps: Vec<Step>,
    after: Vec<Step>,
}

/// A step or a hook.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Step {
    #[serde(deserialize_with = "null_as_default")]
    keyword: String,
    #[serde(deserialize_with = "null_as_default")]
    name: String,
    /// cucumber-js lists hooks as hidden steps.
    hidden: bool,
    result: Option<StepResult>,
    before: Vec<Step>,
    after: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StepResult {
    status: String,
    /// In nanoseconds, or from behave in seconds.
    duration: Value,
    /// A string, or from behave a list of lines.
    error_message: Value,
}

/// Cucumber fails a run for these steps unless it is told not to be strict.
fn parse_status(status: &str) -> Attempt {
    match status.to_ascii_lowercase().as_str() {
        "undefined" | "pending" | "ambiguous" | "hook_error" | "cleanup_error" => {
            Attempt::new(Outcome::Fail)
        }
        "untested_undefined" | "untested_pending" => Attempt::new(Outcome::Skip),
        _ => Attempt::from_status(status),
    }
}

impl Step {
    /// behave gives no result to a step that it skipped. Cucumber gives one to every step.
    fn to_attempt(&self, is_from_behave: bool) -> Attempt {
        let result = match &self.result {
            Some(result) => result,
            None if is_from_behave => return Attempt::new(Outcome::Skip),
            None => return Attempt::with(Outcome::Infra, "a step has no result", ""),
        };
        let mut attempt = parse_status(&result.status);
        if attempt.outcome == Outcome::Fail {
            let lines = list(&result.error_message).iter().chain([&result.error_message]);
            let error = log_of(lines.map(text));
            let step = qualified(self.keyword.trim(), " ", &self.name);
            attempt.message = format!("step {step:?} is {}", result.status);
            attempt.set_message(error.lines().next().unwrap_or_default().to_owned());
            attempt.log = log_of([step.as_str(), &error]);
        }
        attempt
    }
}

/// The first of the worst steps decides. A scenario in which no step passed has tested nothing.
fn summarize_scenario(scenario: &Element, background: Option<&Element>) -> Attempt {
    let elements = background.into_iter().chain([scenario]);
    let steps = elements.flat_map(|it| it.before.iter().chain(&it.steps).chain(&it.after));
    let steps = steps.flat_map(|step| step.before.iter().chain([step]).chain(&step.after));
    let has_own_step = scenario.steps.iter().any(|step| !step.hidden);
    let mut worst = Attempt::new(if has_own_step { Outcome::Pass } else { Outcome::Skip });
    let (mut duration, is_from_behave) = (0.0, !scenario.location.is_empty());
    for step in steps {
        duration += step.result.as_ref().and_then(|result| number(&result.duration)).unwrap_or(0.0);
        let attempt = step.to_attempt(is_from_behave);
        if attempt.outcome > worst.outcome {
            worst = attempt;
        }
    }
    if let Some(status) = &scenario.status {
        let outcome = parse_status(status).outcome;
        if outcome > worst.outcome {
            worst = Attempt::with(outcome, format!("the scenario's status is {status}"), "");
        }
    }
    let units_per_second = if is_from_behave { 1.0 } else { 1e9 };
    Attempt { duration_s: Some(duration / units_per_second), ..worst }
}

struct Reader<'a, 'b> {
    collector: &'a mut Collector<'b>,
    marker: ItemMarker,
    /// Those of the current feature, whose name may follow them.
    scenarios: NameGroups,
    scenario_count: u64,
    /// Why reading stopped, where it was not for the JSON itself.
    cause: Option<Cause>,
}

impl Reader<'_, '_> {
    fn add_scenario(
        &mut self,
        scenario: Element,
        background: Option<&Element>,
    ) -> Result<(), Cause> {
        self.scenario_count += 1;
        // A retry has the line of its scenario. The rows of an outline share only its name.
        let key = match number(&scenario.line).map(|line| line as u64) {
            None if scenario.location.is_empty() => Digest(self.scenario_count),
            line => {
                Digest::of(&scenario.location).and_number(line.unwrap_or(0)).and(&scenario.name)
            }
        };
        let (attempt, at) = (
            summarize_scenario(&scenario, background),
            spelling::iso_time(&scenario.start_timestamp),
        );
        self.scenarios.push(key, Case { at, ..Case::new(scenario.name, attempt) })
    }

    fn finish_feature(&mut self, feature: &str, location: &str) -> Result<(), Cause> {
        let path = location.rsplit_once(".feature").map_or("", |(path, _)| path);
        let file_stem = path.strip_prefix("features/").unwrap_or(path);
        std::mem::take(&mut self.scenarios).drain(|attempts| {
            let Some(mut case) = merge_attempts(attempts) else { return Ok(()) };
            if !file_stem.is_empty() {
                // Its name in behave's JUnit files.
                case.add_alias(&[file_stem, feature, &case.name].concat());
            }
            case.name = qualified(feature, " > ", &case.name);
            self.collector.add_distinct(case)
        })
    }

    fn stop_on_error<E: de::Error>(&mut self, outcome: Result<(), Cause>) -> Result<(), E> {
        outcome.map_err(|cause| {
            self.cause = Some(cause);
            E::custom("stopped")
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Features,
    Feature,
    Elements,
}

struct Seed<'r, 'a, 'b>(&'r mut Reader<'a, 'b>, Level);

impl<'de> DeserializeSeed<'de> for Seed<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.1 {
            Level::Feature => deserializer.deserialize_map(self),
            Level::Features | Level::Elements => deserializer.deserialize_seq(self),
        }
    }
}

impl<'de> Visitor<'de> for Seed<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.1 == Level::Feature { "a feature" } else { "a list" })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Seed(reader, level) = self;
        if level == Level::Features {
            while items.next_element_seed(Seed(reader, Level::Feature))?.is_some() {}
            return Ok(());
        }
        let mut background = None;
        while let Some(element) = items.next_element::<Element>()? {
            reader.marker.next_item();
            if element.kind == "background" {
                // behave lists its background once, without results, and its steps in each scenario.
                background = Some(element).filter(|it| it.location.is_empty());
            } else {
                let added = reader.add_scenario(element, background.take().as_ref());
                reader.stop_on_error(added)?;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (reader, mut is_feature) = (self.0, false);
        let (mut name, mut location) = (Value::Null, Value::Null);
        while let Some(key) = fields.next_key::<String>()? {
            is_feature |= key == "elements" || key == "keyword";
            match key.as_str() {
                "elements" => fields.next_value_seed(Seed(reader, Level::Elements))?,
                "name" => name = fields.next_value()?,
                "location" => location = fields.next_value()?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        let finished = if is_feature {
            reader.finish_feature(text(&name), text(&location))
        } else {
            Err(Cause::Malformed("an entry of the list is not a Cucumber feature".into()))
        };
        reader.stop_on_error(finished)
    }
}

/// Whether `start`, which opens a JSON list, is Cucumber's.
pub fn is_cucumber(start: &str) -> bool {
    let is_empty_list = start.split_whitespace().collect::<String>() == "[]";
    is_empty_list || start.contains("\"keyword\"") || start.contains("\"elements\"")
}

/// Reports may be joined end to end.
pub fn read(source: &mut Source, collector: &mut Collector) -> Result<(), Cause> {
    let marker = source.item_marker();
    let mut reader = Reader {
        collector,
        marker,
        scenarios: NameGroups::default(),
        scenario_count: 0,
        cause: None,
    };
    while super::has_next_document(source)? {
        let mut deserializer = serde_json::Deserializer::from_reader(&mut *source);
        let outcome = Seed(&mut reader, Level::Features).deserialize(&mut deserializer);
        outcome.map_err(|error| reader.cause.take().unwrap_or_else(|| explain(error)))?;
    }
    Ok(())
}
