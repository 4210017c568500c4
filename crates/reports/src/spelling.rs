//! The many ways that tools and people spell outcomes, durations and times.

use std::collections::BTreeSet;

use greenflag_events::{Outcome, Time};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// From 2000 to 2100, in seconds since 1970.
const CENTURY_S: std::ops::Range<i64> = 946_684_800..4_102_444_800;

const OUTCOME_WORDS: [(Outcome, &[&str]); 4] = [
    (Outcome::Pass, &["passed", "pass", "ok", "success", "successful", "succeeded"]),
    (
        Outcome::Fail,
        &[
            "failed",
            "fail",
            "failure",
            "error",
            "errored",
            "not ok",
            "nok",
            "broken",
            "crashed",
            "panicked",
            "timeout",
            "timedout",
            "timed out",
            "blocked",
            "xpass",
        ],
    ),
    (
        Outcome::Skip,
        &[
            "skipped",
            "skip",
            "notrun",
            "not run",
            "not_run",
            "disabled",
            "suppressed",
            "ignored",
            "filtered",
            "pending",
            "todo",
            "untested",
            "xfail",
            "n/a",
        ],
    ),
    (Outcome::Infra, &["infra", "aborted", "interrupted", "cancelled", "canceled", "incomplete"]),
];

pub fn outcome(word: &str) -> Option<Outcome> {
    let word = word.trim();
    let is_listed = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    OUTCOME_WORDS.iter().find(|(_, words)| is_listed(words)).map(|(outcome, _)| *outcome)
}

/// A number with either decimal mark and any grouping. `1,234` could be either, so it is an error.
pub fn number(text: &str) -> Result<Option<f64>, String> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(None);
    } else if let Ok(plain) = text.parse() {
        return Ok(Some(plain));
    }
    let digits = text.replace([' ', '\u{a0}', '\u{202f}', '\''], "");
    let plain = match digits.rsplit_once([',', '.']) {
        Some((whole, _)) if whole.contains(&digits[whole.len()..=whole.len()]) => {
            digits.replace([',', '.'], "")
        }
        Some((whole, part))
            if part.len() == 3
                && whole.len() <= 3
                && whole != "0"
                && digits.contains(',')
                && digits == text =>
        {
            return Err(format!(
                "the duration {text:?} could be {whole}{part} or {whole}.{part}, so it was left out"
            ));
        }
        Some((whole, part)) => format!("{}.{part}", whole.replace([',', '.'], "")),
        None => digits,
    };
    plain
        .parse()
        .map(Some)
        .map_err(|_| format!("the duration {text:?} is not a number, so it was left out"))
}

/// An ISO 8601 time. One with no offset is taken as UTC, and one from an unset clock as none.
pub fn iso_time(text: &str) -> Option<Time> {
    let text = text.trim();
    let exact = (!text.is_empty()).then(|| text.parse::<Timestamp>())?;
    exact
        .ok()
        .map(Time::from)
        .or_else(|| in_utc(text.parse().ok()?))
        .filter(|time| CENTURY_S.contains(&(time.unix_ms() / 1000)))
}

/// Seconds, or a number with its unit, or hours, minutes and seconds with colons.
pub fn seconds(text: &str) -> Result<Option<f64>, String> {
    let text = text.trim();
    if text.contains(':') {
        return text.split(':').try_fold(Some(0.0), |sum, part| {
            Ok(sum.zip(number(part)?).map(|(sum, part)| sum * 60.0 + part))
        });
    }
    let units = [("ms", 0.001), ("sec", 1.0), ("s", 1.0), ("min", 60.0), ("", 1.0)];
    let (amount, unit) = units
        .iter()
        .find_map(|(name, unit)| Some((text.strip_suffix(name)?, *unit)))
        .unwrap_or((text, 1.0));
    Ok(number(amount)?.map(|amount| amount * unit))
}

/// Seconds or milliseconds since 1970, if that is within this century.
pub fn unix_time(count: i64) -> Option<Time> {
    [count, count / 1000]
        .iter()
        .position(|seconds| CENTURY_S.contains(seconds))
        .map(|form| Time::from_unix_ms(count * [1000, 1][form]))
}

/// Days since the end of 1899, as a spreadsheet keeps dates.
fn spreadsheet_time(text: &str) -> Option<Time> {
    const DAYS_BEFORE_1970: f64 = 25_569.0;
    let seconds = ((number(text).ok()?? - DAYS_BEFORE_1970) * 86_400.0).round() as i64;
    unix_time(seconds).filter(|_| CENTURY_S.contains(&seconds))
}

/// A time as people and spreadsheets write it. `01/02/2026` could be two days, so it is an error.
pub fn time(text: &str) -> Result<Option<Time>, String> {
    const DAYS: [&str; 12] = [
        "%Y/%m/%d",
        "%Y-%m-%d",
        "%Y.%m.%d",
        "%d.%m.%Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%B %d, %Y",
    ];
    const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];
    let text = text.trim();
    if let found @ Some(_) =
        iso_time(text).or_else(|| unix_time(text.parse().ok()?)).or_else(|| spreadsheet_time(text))
    {
        return Ok(found);
    } else if !text.contains(['/', '-', ' ']) && text.matches('.').count() != 2 {
        return if text.is_empty() {
            Ok(None)
        } else {
            Err(format!("{text:?} is not a date, so it was left out"))
        };
    }
    let years = |day: &str| {
        [day.to_owned(), day.replace("%Y", if day.starts_with("%Y") { "%Y" } else { "%y" })]
    };
    let formats = DAYS
        .into_iter()
        .flat_map(years)
        .flat_map(|day| CLOCKS.map(|clock| format!("{day}{clock}")));
    let parsed = formats.filter_map(|format| DateTime::strptime(format, text).ok());
    let readings: BTreeSet<DateTime> = parsed.filter(|reading| reading.year() >= 1970).collect();
    match (readings.first(), readings.last()) {
        (Some(first), Some(last)) if first == last => Ok(in_utc(*first)),
        (Some(first), Some(last)) => Err(format!(
            "the date {text:?} could be {} or {}, so it was left out",
            first.date(),
            last.date()
        )),
        _ => Err(format!("{text:?} is not a date, so it was left out")),
    }
}

pub fn in_utc(civil: DateTime) -> Option<Time> {
    Offset::UTC.to_timestamp(civil).ok().map(Time::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_of_any_locale() {
        for (text, value) in [
            ("3,683.445", 3683.445),
            ("3.683,445", 3683.445),
            ("3 683,445", 3683.445),
            ("3'683.445", 3683.445),
            ("1,234,567", 1_234_567.0),
            ("0,125", 0.125),
            ("12,5", 12.5),
            ("1e-3", 0.001),
        ] {
            assert_eq!(number(text), Ok(Some(value)), "{text}");
        }
        assert!(number("1,234").unwrap_err().contains("could be 1234 or 1.234"));
        assert!(number("fast").is_err());
        assert_eq!(
            ["250 ms", "1:02:03", "2min"].map(seconds),
            [0.25, 3723.0, 120.0].map(|value| Ok(Some(value)))
        );
    }

    #[test]
    fn reads_dates_that_have_one_meaning() {
        for text in [
            "2026-12-25 13:05",
            "25.12.2026 13:05",
            "12/25/26 1:05 PM",
            "25/12/2026 13:05:00",
            "Dec 25, 2026 13:05",
            "1798203900",
            "46381.5451388889",
        ] {
            assert_eq!(time(text), Ok("2026-12-25T13:05:00Z".parse().ok()), "{text}");
        }
        assert!(time("01/02/2026").unwrap_err().contains("could be 2026-01-02 or 2026-02-01"));
    }
}
