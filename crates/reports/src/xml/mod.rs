//! Walks an XML report and hands its elements to the reader of its dialect. It lets through the
//! control bytes that serial lines leave and XML forbids, and it never expands an entity.

mod ctest;
mod failsafe;
mod junit;
mod nunit;
mod robot;
mod testng;
mod tree;
mod trx;
mod xunit;

use std::borrow::Cow;

use quick_xml::errors::{Error, IllFormedError};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::collector::Collector;
use crate::source::Source;
use crate::{Cause, Format};
use tree::Tree;

const DEEPEST: usize = 1000;

pub trait Dialect {
    /// `name` is in lower case.
    fn open(
        &mut self,
        name: &str,
        element: &Element,
        collector: &mut Collector,
    ) -> Result<(), Cause>;
    fn text(&mut self, text: &str);
    fn comment(&mut self, _text: &str, _collector: &mut Collector) {}
    /// Closes the innermost open element.
    fn close(&mut self, collector: &mut Collector) -> Result<(), Cause>;
}

pub struct Element<'a>(&'a BytesStart<'a>);

impl Element<'_> {
    /// The values of the attributes `names`, in any letter case. A missing one is empty.
    pub fn attributes<const N: usize>(&self, names: [&str; N]) -> Result<[Cow<'_, str>; N], Cause> {
        read_attributes(self.0, names)
    }

    /// Whether the element's attributes start with `names`, in that order.
    pub fn has_attribute_order(&self, names: &[&str]) -> bool {
        let mut attributes = self.0.attributes();
        let keys = attributes.with_checks(false).flatten().map(|attribute| attribute.key.0);
        keys.take(names.len()).eq(names.iter().copied())
    }
}

fn read_attributes<'a, const N: usize>(
    start: &'a BytesStart,
    names: [&str; N],
) -> Result<[Cow<'a, str>; N], Cause> {
    let mut values = [const { Cow::Borrowed("") }; N];
    for attribute in start.attributes().with_checks(false) {
        let attribute = attribute
            .map_err(|error| Cause::Malformed(format!("in <{}>, {error}", start.name().0)))?;
        if let Some(index) =
            names.iter().position(|name| name.eq_ignore_ascii_case(attribute.key.0))
        {
            values[index] = if attribute.value.contains('&') {
                resolve(&attribute.value).into()
            } else {
                attribute.value
            };
        }
    }
    Ok(values)
}

/// Resolves XML's own five entities and character references. Any other stays as it is written.
fn resolve(text: &str) -> String {
    let pieces = text
        .split_inclusive(';')
        .flat_map(|piece| <[&str; 2]>::from(piece.split_at(piece.rfind('&').unwrap_or(0))));
    pieces.map(|piece| unescape(piece).unwrap_or(Cow::Borrowed(piece))).collect()
}

fn select_dialect(root: &str, element: &Element) -> Result<(Format, Box<dyn Dialect>), Cause> {
    Ok(match root {
        "testsuites" | "testsuite" => (Format::Junit, Box::new(junit::Junit::default())),
        "robot" => (Format::Robot, Box::new(robot::Robot::default())),
        "testrun" => (Format::Trx, Box::new(Tree::<trx::Trx>::default())),
        "test-run" | "test-suite" | "test-results" => {
            (Format::Nunit, Box::new(Tree::<nunit::Nunit>::default()))
        }
        "assemblies" => (Format::XunitNet, Box::new(Tree::<xunit::Xunit>::default())),
        // Version 1 has this root, as do Maven's and .NET's descriptors.
        "assembly" if !element.attributes(["run-date"])?[0].is_empty() => {
            (Format::XunitNet, Box::new(Tree::<xunit::Xunit>::default()))
        }
        "testng-results" => (Format::Testng, Box::new(Tree::<testng::Testng>::default())),
        "site" => (Format::Ctest, Box::new(Tree::<ctest::Ctest>::default())),
        "failsafe-summary" => (Format::Junit, Box::new(Tree::<failsafe::Summary>::default())),
        _ => return Err(explain_unknown_root(root)),
    })
}

fn explain_unknown_root(root: &str) -> Cause {
    let description = format!("its root element is <{root}>");
    // What TestNG, CTest, VSTest and coverage tools write beside their reports.
    let companion_roots =
        ["suite", "done", "update", "testsequence", "coverage", "coveragesession"];
    let suggests_results = ["test", "catch", "result"].iter().any(|word| root.contains(word));
    if companion_roots.contains(&root) {
        Cause::NoResults(description)
    } else if suggests_results {
        Cause::Unsupported(description)
    } else {
        Cause::Unrecognised(description)
    }
}

pub fn read(source: &mut Source, collector: &mut Collector) -> Result<Format, Cause> {
    let marker = source.item_marker();
    let mut reader = quick_xml::Reader::from_reader(source);
    reader.config_mut().allow_dangling_amp = true;
    let (mut buffer, mut name, mut depth) = (Vec::new(), String::new(), 0);
    let mut dialect: Option<(Format, Box<dyn Dialect>)> = None;
    let mut leading_comment = String::new();
    loop {
        buffer.clear();
        marker.next_item();
        let event = reader.read_event_into(&mut buffer).map_err(explain)?;
        if let Event::Start(start) | Event::Empty(start) = &event {
            name.clear();
            name.push_str(start.local_name().into_inner());
            name.make_ascii_lowercase();
            // Reports are sometimes joined end to end, so there may be several roots.
            if depth == 0 {
                let (_, dialect) = dialect.insert(select_dialect(&name, &Element(start))?);
                dialect.comment(&std::mem::take(&mut leading_comment), collector);
            } else if depth >= DEEPEST {
                return Err(Cause::Limit(format!("{DEEPEST} nested elements")));
            }
        }
        match (event, &mut dialect) {
            (Event::Start(start), Some((_, dialect))) => {
                depth += 1;
                dialect.open(&name, &Element(&start), collector)?;
            }
            (Event::Empty(start), Some((_, dialect))) => {
                dialect.open(&name, &Element(&start), collector)?;
                dialect.close(collector)?;
            }
            (Event::End(_), Some((_, dialect))) => {
                depth -= 1;
                dialect.close(collector)?;
            }
            (Event::Text(text), Some((_, dialect))) => dialect.text(&text.into_inner()),
            (Event::Comment(text), _) if depth == 0 => leading_comment = text.into_inner().into(),
            (Event::Comment(text), Some((_, dialect))) => {
                dialect.comment(&text.into_inner(), collector)
            }
            (Event::CData(text), Some((_, dialect))) => dialect.text(&text.into_inner()),
            (Event::GeneralRef(entity), Some((_, dialect))) => {
                dialect.text(&resolve(&format!("&{};", entity.into_inner())))
            }
            (Event::Eof, Some((format, _))) if depth == 0 => return Ok(*format),
            (Event::Eof, Some(_)) => {
                return Err(Cause::Truncated("it ends before its closing tags".into()));
            }
            (Event::Eof, None) => {
                return Err(Cause::Truncated("it ends before its first element".into()));
            }
            _ => {}
        }
    }
}

fn explain(error: Error) -> Cause {
    match error {
        Error::Syntax(cause) => Cause::Truncated(cause.to_string()),
        Error::IllFormed(cause @ IllFormedError::MissingEndTag(_)) => {
            Cause::Truncated(cause.to_string())
        }
        Error::IllFormed(cause) => Cause::Malformed(format!("ill-formed XML: {cause}")),
        Error::Io(error) => std::io::Error::new(error.kind(), error).into(),
        other => Cause::Malformed(other.to_string()),
    }
}
