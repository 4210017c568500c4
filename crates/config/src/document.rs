//! A TOML file that is read a key at a time, so that one problem does not hide the next.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::{fmt, io};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

const MOST_BYTES: u64 = 64 << 20;
const MOST_SHOWN: usize = 100;

/// Each line is `file:line: what is wrong`.
#[derive(Debug, thiserror::Error)]
pub struct Problems(pub Vec<String>);

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more =
            (self.0.len() > MOST_SHOWN).then(|| format!("and {} more", self.0.len() - MOST_SHOWN));
        f.write_str(&self.0.iter().take(MOST_SHOWN).chain(&more).join("\n"))
    }
}

/// A file that people edit, in whatever encoding their editor saved it.
pub fn read_text(path: &Path) -> io::Result<String> {
    let text = io::read_to_string(io::Read::take(
        greenflag_reports::decode_text(File::open(path)?)?,
        MOST_BYTES,
    ))?;
    if text.len() as u64 == MOST_BYTES {
        Err(io::Error::other("it is over the limit of 64 MB"))
    } else {
        Ok(text)
    }
}

/// `: did you mean "x"?`, if any of `known` is close to `word`.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |other: &str| strsim::jaro_winkler(&word.to_lowercase(), &other.to_lowercase());
    let closest =
        known.into_iter().map(|other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0));
    closest
        .filter(|(likeness, _)| *likeness > 0.8)
        .map_or(String::new(), |(_, other)| format!(": did you mean {other:?}?"))
}

pub struct Document {
    name: String,
    text: String,
    /// With the offset of each.
    problems: RefCell<Vec<(usize, String)>>,
}

pub struct Table<'a> {
    document: &'a Document,
    start: usize,
    entries: DeTable<'a>,
    /// The keys that were asked for, and where each one is.
    asked: BTreeMap<&'static str, Option<usize>>,
}

impl Document {
    pub fn open(path: &Path) -> Result<Self, Problems> {
        let name = path.display().to_string();
        let text = read_text(path).map_err(|error| Problems(vec![format!("{name}: {error}")]))?;
        Ok(Self { name, text, problems: RefCell::default() })
    }

    /// What follows a syntax error cannot be trusted, so those are reported alone.
    pub fn root(&self) -> Result<Table<'_>, Problems> {
        let (entries, errors) = DeTable::parse_recoverable(&self.text);
        for error in errors {
            self.report(error.span().map_or(0, |span| span.start), error.message());
        }
        self.check()?;
        Ok(Table {
            document: self,
            start: 0,
            entries: entries.into_inner(),
            asked: BTreeMap::new(),
        })
    }

    pub fn report(&self, offset: usize, problem: impl ToString) {
        self.problems.borrow_mut().push((offset, problem.to_string()));
    }

    /// Fails with what has been reported since the last check.
    pub fn check(&self) -> Result<(), Problems> {
        let (mut line, mut counted_to) = (1, 0);
        let located = self.problems.take().into_iter().sorted().dedup().map(|(offset, problem)| {
            let offset = offset.min(self.text.len());
            line += self.text.as_bytes()[std::mem::replace(&mut counted_to, offset)..offset]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count();
            format!("{}:{line}: {problem}", self.name)
        });
        let problems = located.collect_vec();
        if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
    }
}

impl<'a> Table<'a> {
    fn take(&mut self, key: &'static str) -> Option<Spanned<DeValue<'a>>> {
        let value = self.entries.remove(key);
        self.asked.insert(key, value.as_ref().map(|value| value.span().start));
        value
    }

    /// The offset of a key that was asked for, else of the table.
    pub fn offset(&self, key: &str) -> usize {
        self.asked.get(key).copied().flatten().unwrap_or(self.start)
    }

    pub fn report(&self, key: &str, problem: impl ToString) {
        self.document.report(self.offset(key), problem);
    }

    /// A value of the wrong type is reported, and reads as absent.
    pub fn optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        let read = T::deserialize(ValueDeserializer::from(self.take(key)?));
        read.inspect_err(|error| self.report(key, format!("{key}: {}", error.message()))).ok()
    }

    /// Given in the file, or in the variable that the file names. No problem quotes it.
    pub fn confidential(
        &mut self,
        key: &'static str,
        variable_key: &'static str,
    ) -> Option<String> {
        let (given, variable) = (self.take(key), self.optional::<String>(variable_key));
        let read = |name: String| {
            std::env::var(&name)
                .inspect_err(|_| self.report(variable_key, format!("{name} is not set")))
                .ok()
        };
        given
            .and_then(|value| value.get_ref().as_str().map(str::to_owned))
            .or_else(|| variable.and_then(read))
            .filter(|text| !text.is_empty())
    }

    pub fn or_default<T: DeserializeOwned + Default>(&mut self, key: &'static str) -> T {
        self.optional(key).unwrap_or_default()
    }

    pub fn required<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        if !self.entries.contains_key(key) {
            self.document.report(self.start, format!("{key} is missing"));
        }
        self.optional(key)
    }

    fn nested(&self, key: &str, value: Spanned<DeValue<'a>>) -> Option<Table<'a>> {
        match (value.span().start, value.into_inner()) {
            (start, DeValue::Table(entries)) => {
                Some(Table { document: self.document, start, entries, asked: BTreeMap::new() })
            }
            (start, other) => {
                self.document.report(
                    start,
                    format!("{key}: expected a table, and found {}", other.type_str()),
                );
                None
            }
        }
    }

    /// `[key]`, which must be there.
    pub fn table(&mut self, key: &'static str) -> Option<Table<'a>> {
        let Some(value) = self.take(key) else {
            self.report(key, format!("[{key}] is missing"));
            return None;
        };
        self.nested(key, value)
    }

    /// Each `[[key]]`.
    pub fn tables(&mut self, key: &'static str) -> Vec<Table<'a>> {
        match self.take(key).map(Spanned::into_inner) {
            Some(DeValue::Array(items)) => {
                items.into_iter().filter_map(|item| self.nested(key, item)).collect()
            }
            Some(_) => {
                self.report(key, format!("write each {key} under [[{key}]], with two brackets"));
                Vec::new()
            }
            None => Vec::new(),
        }
    }

    /// Reports the keys that nobody asked for.
    pub fn finish(&mut self) {
        for (key, _) in std::mem::take(&mut self.entries) {
            let hint = suggestion(key.get_ref(), self.asked.keys().copied());
            self.document
                .report(key.span().start, format!("unknown key {:?}{hint}", key.get_ref()));
        }
    }
}
