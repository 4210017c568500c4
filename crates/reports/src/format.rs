//! Tells a report's format from its content.

use serde::Serialize;

use crate::collector::Collector;
use crate::source::Source;
use crate::{Cause, go_test, json, table, text, xml};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Junit,
    Robot,
    /// Also KTAP and KUnit.
    Tap,
    GoTestJson,
    TwisterJson,
    Ctrf,
    Openhtf,
    Csv,
    Trx,
    Nunit,
    XunitNet,
    Testng,
    Ctest,
    Cucumber,
    GoogletestJson,
    Unity,
    Ceedling,
    /// Not a file: the entry for a test runner's exit code.
    ExitCode,
}

pub fn read(source: &mut Source, collector: &mut Collector) -> Result<Format, Cause> {
    let start = source.start().trim_start();
    let is_declared_markup = ["<?", "<!", "<html", "<svg"].iter().any(|tag| start.starts_with(tag));
    let structured = match start.as_bytes() {
        [] => return Err(Cause::Unrecognised("the file is empty".into())),
        // A kernel's console starts like "<6>", and Unity's for the IAR IDE like "<SRCREF".
        [b'<', next, ..] if !next.is_ascii_digit() && !start.starts_with("<SRCREF") => {
            xml::read(source, collector)
        }
        _ if go_test::recognises(start) => {
            return go_test::read(source, collector).map(|()| Format::GoTestJson);
        }
        [b'{', ..] => json::read(source, collector),
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{' | b']', ..]) => {
            json::read_array(source, collector)
        }
        _ if text::is_ctest_log(start) => {
            return text::read_ctest_log(source, collector).map(|()| Format::Ctest);
        }
        _ if text::is_ceedling_results(start) => {
            return text::read_ceedling_results(source, collector).map(|()| Format::Ceedling);
        }
        _ => {
            return match table::find_header(source.start()) {
                Some(header) => table::read(source, &header, collector).map(|()| Format::Csv),
                // A console may hold results anywhere, so it is what remains.
                None => text::read(source, collector),
            };
        }
    };
    match structured {
        // A console may start with a tag or a JSON record.
        Err(Cause::Unrecognised(reason)) if !is_declared_markup => text::read(source, collector)
            .map_err(|cause| match cause {
                Cause::Unrecognised(_) => Cause::Unrecognised(reason),
                other => other,
            }),
        other => other,
    }
}
