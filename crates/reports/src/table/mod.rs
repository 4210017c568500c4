//! CSV with a header, as scripts write it and as spreadsheets save it.

mod header;

use std::collections::BTreeMap;
use std::io::Read;

use csv::StringRecord;
use greenflag_events::Outcome;

use crate::case::{log_of, qualified};
use crate::collector::Collector;
use crate::source::Source;
use crate::{Attempt, Case, Cause, spelling};
pub use header::find_header;
use header::{Column, Header};

/// Read after the file. Where it lands shows whether the last row, and its quotes, were closed.
const END_MARK: &str = "\u{f8ff}\nend";

pub fn read(source: &mut Source, header: &Header, collector: &mut Collector) -> Result<(), Cause> {
    let marker = source.item_marker();
    let mut rows = header::reader(source.chain(END_MARK.as_bytes()), header.delimiter);
    let (mut row, mut is_past_header) = (StringRecord::new(), false);
    // By test and variant, and then by attempt. Rows may come in any order.
    let mut retried: BTreeMap<(String, Option<String>), BTreeMap<u64, Case>> = BTreeMap::new();
    while rows.read_record(&mut row).map_err(std::io::Error::from)? {
        marker.next_item();
        let at_line = |cause| Cause::AtLine(row_line(&row), Box::new(cause));
        if row.as_slice().ends_with(END_MARK) {
            return Err(at_line(Cause::Truncated("a quotation mark is never closed".into())));
        }
        let unended = row
            .as_slice()
            .ends_with('\u{f8ff}')
            .then(|| row.iter().map(|cell| cell.trim_end_matches('\u{f8ff}').trim_end()).collect());
        let cells: &StringRecord = unended.as_ref().unwrap_or(&row);
        if cells.iter().eq(&header.record) {
            is_past_header = true;
        } else if is_past_header && !cells.as_slice().is_empty() {
            if unended.is_some() && cells.len() < header.record.len() && cells.len() > 1 {
                return Err(at_line(Cause::Truncated("the last row lacks cells".into())));
            }
            match (
                read_row(header, cells, collector).map_err(at_line)?,
                attempt_number(header.cell(Column::Attempt, cells)),
            ) {
                (None, _) => {}
                (Some(case), None) => collector.add(case)?,
                (Some(case), Some(attempt)) => {
                    // The same attempt twice is a namesake, not a retry.
                    let namesake = retried
                        .entry((case.name.clone(), case.variant.clone()))
                        .or_default()
                        .insert(attempt, case);
                    namesake.map_or(Ok(()), |case| collector.add(case))?;
                }
            }
        }
        if unended.is_some() {
            break;
        }
    }
    if !is_past_header {
        return Err(Cause::Malformed("a quotation mark above the header is never closed".into()));
    }
    for mut attempts in retried.into_values() {
        let Some((_, last)) = attempts.pop_last() else { continue };
        collector.add(Case {
            earlier: attempts.into_values().map(|case| case.last).collect(),
            ..last
        })?;
    }
    Ok(())
}

/// A spreadsheet may write 2 as "2.0".
fn attempt_number(cell: &str) -> Option<u64> {
    spelling::number(cell).ok()?.map(|number| number as u64)
}

fn row_line(row: &StringRecord) -> u64 {
    row.position().map_or(1, csv::Position::line)
}

/// The worst of the row's outcome columns. One headed "result" may hold a measurement instead.
fn outcome(header: &Header, row: &StringRecord) -> Result<Option<Outcome>, Cause> {
    let mut words = header.cells(Column::Outcome, row).filter(|cell| !cell.is_empty());
    let worst = header.cells(Column::Outcome, row).filter_map(spelling::outcome).max();
    let is_measurement = |cell: &str| {
        worst.is_some()
            && cell.trim_start_matches(['-', '+']).starts_with(|c: char| c.is_ascii_digit())
    };
    match words.find(|cell| spelling::outcome(cell).is_none() && !is_measurement(cell)) {
        Some(word) => Err(Cause::Malformed(format!(
            "{word:?} is not an outcome: write pass, fail, skip or infra"
        ))),
        None => Ok(worst),
    }
}

/// `None` for a row that is a note or a total rather than a test.
fn read_row(
    header: &Header,
    row: &StringRecord,
    collector: &mut Collector,
) -> Result<Option<Case>, Cause> {
    let cell = |column| header.cell(column, row);
    let test = cell(Column::Test);
    let is_total = ["total", "totals", "sum"].contains(&test.to_lowercase().trim_end_matches(':'));
    let is_note = !test.contains(char::is_alphanumeric) || test.starts_with('#') || is_total;
    let outcome = match outcome(header, row) {
        Ok(Some(_)) if test.is_empty() => {
            return Err(Cause::Malformed("the row has an outcome but no test".into()));
        }
        Ok(Some(Outcome::Pass)) if is_total => return Ok(None),
        Ok(Some(outcome)) => outcome,
        Ok(None) if is_note => return Ok(None),
        Err(_) if is_total && cell(Column::Outcome).starts_with(|c: char| c.is_ascii_digit()) => {
            return Ok(None);
        }
        Ok(None) => return Err(Cause::Malformed(format!("{test:?} has no outcome"))),
        Err(cause) => return Err(cause),
    };
    if [test, cell(Column::Suite), cell(Column::Variant)]
        .iter()
        .any(|name| name.contains(char::REPLACEMENT_CHARACTER))
    {
        return Err(Cause::Malformed(format!(
            "{test:?} is not in UTF-8: save the file as CSV UTF-8"
        )));
    }

    let time = cell(Column::SecondsOrWhen);
    let (how_long, when) = match spelling::time(time) {
        Ok(Some(_)) if time.parse::<f64>().is_err() => ("", time),
        _ => (time, ""),
    };
    let or = |column, fallback| if header.has(column) { cell(column) } else { fallback };
    let milliseconds = collector.detail(spelling::number(cell(Column::Milliseconds)));
    let duration_s = collector
        .detail(spelling::seconds(or(Column::Seconds, how_long)))
        .or(milliseconds.map(|ms| ms / 1000.0));
    let present = |column| Some(cell(column)).filter(|text| !text.is_empty()).map(str::to_owned);
    let attempt = Attempt::with(
        outcome,
        cell(Column::Message),
        log_of([cell(Column::Log), cell(Column::Message)]),
    );
    Ok(Some(Case {
        variant: present(Column::Variant),
        bench: present(Column::Bench),
        at: collector.detail(spelling::time(or(Column::When, when))),
        ..Case::new(qualified(cell(Column::Suite), ".", test), Attempt { duration_s, ..attempt })
    }))
}
