//! Finds a table's header, and what its columns mean.

use csv::StringRecord;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// Titles and notes may stand above the header.
const LINES_SEARCHED: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Test,
    Suite,
    Outcome,
    Variant,
    Bench,
    Message,
    Log,
    Attempt,
    Seconds,
    Milliseconds,
    When,
    /// Headed "time", which may mean how long or when.
    SecondsOrWhen,
}

/// Headings without case, spaces or punctuation. Where a table has two for a column, the earlier here holds.
const HEADINGS: [(Column, &[&str]); 12] = [
    (
        Column::Test,
        &[
            "test",
            "testname",
            "testcase",
            "testcasename",
            "case",
            "name",
            "testid",
            "identifier",
            "id",
        ],
    ),
    (Column::Suite, &["suite", "testsuite", "classname", "class", "module"]),
    (
        Column::Outcome,
        &["outcome", "status", "result", "verdict", "testresult", "teststatus", "passfail"],
    ),
    (Column::Variant, &["variant", "platform", "board", "configuration"]),
    (Column::Bench, &["bench", "station", "rig", "hostname", "host"]),
    (
        Column::Message,
        &["message", "reason", "errormessage", "error", "failure", "details", "comment", "notes"],
    ),
    (Column::Log, &["log", "output", "stdout"]),
    (Column::Attempt, &["attempt", "try", "retry"]),
    (
        Column::Seconds,
        &[
            "duration",
            "durations",
            "durationsec",
            "durationseconds",
            "seconds",
            "elapsed",
            "times",
            "handlertime",
        ],
    ),
    (Column::Milliseconds, &["durationms", "timems", "elapsedms"]),
    (
        Column::When,
        &["at", "timestamp", "datetime", "started", "startedat", "starttime", "start", "date"],
    ),
    (Column::SecondsOrWhen, &["time"]),
];

pub struct Header {
    pub delimiter: u8,
    pub record: StringRecord,
    /// Each known column with its position, the preferred heading first.
    columns: Vec<(Column, usize)>,
}

pub fn reader<R: std::io::Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(input)
}

/// The first line that, split at some delimiter, has a column for the test and one for its outcome.
pub fn find_header(start: &str) -> Option<Header> {
    start.split(['\n', '\r']).filter(|line| !line.is_empty()).take(LINES_SEARCHED).find_map(
        |line| {
            DELIMITERS.into_iter().find_map(|delimiter| {
                let record = reader(line.as_bytes(), delimiter).into_records().next()?.ok()?;
                let headings: Vec<String> = record
                    .iter()
                    .map(|cell| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ""))
                    .collect();
                let known = HEADINGS
                    .iter()
                    .flat_map(|(column, names)| names.iter().map(move |name| (*column, name)));
                let columns = known
                    .flat_map(|(column, name)| {
                        (0..)
                            .zip(&headings)
                            .filter(move |(_, heading)| heading == name)
                            .map(move |(at, _)| (column, at))
                    })
                    .collect();
                Some(Header { delimiter, record, columns })
                    .filter(|header| header.has(Column::Test) && header.has(Column::Outcome))
            })
        },
    )
}

impl Header {
    pub fn has(&self, column: Column) -> bool {
        self.columns.iter().any(|(known, _)| *known == column)
    }

    /// The row's cells under every heading for `column`.
    pub fn cells<'a>(
        &'a self,
        column: Column,
        row: &'a StringRecord,
    ) -> impl Iterator<Item = &'a str> {
        self.columns
            .iter()
            .filter(move |(known, _)| *known == column)
            .map(|(_, at)| row.get(*at).unwrap_or_default())
    }

    /// Empty where the table has no such column.
    pub fn cell<'a>(&'a self, column: Column, row: &'a StringRecord) -> &'a str {
        self.cells(column, row).next().unwrap_or_default()
    }
}
