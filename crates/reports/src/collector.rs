//! Takes the cases of any reader and applies the rules that hold for all formats. Cases wait in a
//! spool, so that nothing is sent of a report that turns out to be broken.

use std::borrow::Cow;

use greenflag_events::{Digest, Outcome, RepeatedNames, Time, limits, text};
use greenflag_triage::without_colour;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::layout::Layout;
use crate::name_groups::{NameGroups, merge_attempts};
use crate::spool::Spool;
use crate::{Attempt, Case, Cause, Counts, Format, Options, Report};

const MAX_RESULTS: u64 = 10_000_000;
const MAX_WARNINGS: usize = 5;
/// Leaves room for the digest of a longer name, and for the number of a repeated one.
const NAME_BYTES: usize = limits::LONG_NAME_BYTES - 64;

pub struct Collector<'a> {
    options: &'a Options<'a>,
    /// Whether any case's name comes from the file's.
    uses_file_stem: bool,
    /// Set by a reader whose format has several layouts.
    pub layout: Option<Layout>,
    pub refusal_if_alone: Option<Cause>,
    pub has_failed_attempt: bool,
    /// The digests of the first test names, for the refusal of a file that turns out to be broken.
    pub sampled_tests: Vec<String>,
    counts: Counts,
    results: u64,
    started_at: Option<Time>,
    warnings: Vec<String>,
    /// How many cases have had each name on each variant.
    name_counts: FxHashMap<Digest, u32>,
    /// By name and variant, the index of the last case that failed and whose name may be a retry's.
    failure_indexes: FxHashMap<Digest, u64>,
    ambiguous_indexes: FxHashSet<u64>,
    /// The cases that `repeated_names = "retries"` merges at the end.
    retry_groups: NameGroups,
    spool: Spool<Case>,
    case_count: u64,
}

impl<'a> Collector<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            uses_file_stem: false,
            layout: None,
            refusal_if_alone: None,
            has_failed_attempt: false,
            sampled_tests: Vec::new(),
            counts: Counts::default(),
            results: 0,
            started_at: None,
            warnings: Vec::new(),
            name_counts: FxHashMap::default(),
            failure_indexes: FxHashMap::default(),
            ambiguous_indexes: FxHashSet::default(),
            retry_groups: NameGroups::default(),
            spool: Spool::default(),
            case_count: 0,
        }
    }

    pub fn file_stem(&mut self) -> &'a str {
        self.uses_file_stem = true;
        self.options.file_stem
    }

    /// A time or duration that cannot be read for sure is left out with a warning. No verdict rests on it.
    pub fn detail<T>(&mut self, read: Result<Option<T>, String>) -> Option<T> {
        read.unwrap_or_else(|warning| {
            self.add_warning(warning);
            None
        })
    }

    pub fn add_warning(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// For a reader that holds the case of test `name` back, and so may fail before it adds it.
    pub fn sample_test(&mut self, name: &str) {
        if self.sampled_tests.len() < limits::SAMPLED_TESTS {
            let name = shorten(&printable(name), NAME_BYTES);
            if !name.is_empty() && !self.sampled_tests.contains(&name) {
                self.sampled_tests.push(name);
            }
        }
    }

    /// Adds a case of a layout that does not say whether a repeated name is a retry or another test.
    pub fn add(&mut self, case: Case) -> Result<(), Cause> {
        if case.is_container {
            return self.add_distinct(case);
        }
        if self.options.rules.repeated_names == RepeatedNames::Retries {
            self.sample_test(&case.name);
            self.has_failed_attempt |= case.attempts().any(Attempt::has_failed);
            return self.retry_groups.push(case.get_key(), case);
        }
        let has_failed = case.last.outcome == Outcome::Fail;
        if self.options.keep_cases && (has_failed || !self.failure_indexes.is_empty()) {
            let key = case.get_key();
            if let Some(&failure_index) = self.failure_indexes.get(&key) {
                self.ambiguous_indexes.insert(failure_index);
                self.ambiguous_indexes.extend(has_failed.then_some(self.case_count));
            }
            if has_failed {
                self.failure_indexes.insert(key, self.case_count);
            }
        }
        self.add_distinct(case)
    }

    pub fn check_room(&self, result_count: u64) -> Result<(), Cause> {
        if result_count > MAX_RESULTS - self.results {
            return Err(Cause::Limit(format!("{MAX_RESULTS} results in a report")));
        }
        Ok(())
    }

    /// Adds a case that holds all of its attempts, so that another of its name is another test.
    pub fn add_distinct(&mut self, mut case: Case) -> Result<(), Cause> {
        let attempt_count = 1 + case.earlier.len() as u64;
        self.check_room(attempt_count)?;
        self.results += attempt_count;
        for attempt in case.earlier.iter_mut().chain([&mut case.last]) {
            normalize_attempt(attempt, self.options);
        }
        if !case.is_container {
            self.sample_test(&case.name);
        }
        self.has_failed_attempt |= case.attempts().any(Attempt::has_failed);
        self.counts.add_outcome(case.last.outcome);
        self.started_at = self.started_at.into_iter().chain(case.at).min();
        self.case_count += 1;
        if self.options.keep_cases {
            self.normalize_names(&mut case);
            self.spool.push(&case)?;
        }
        Ok(())
    }

    /// Records that the run as a whole failed or ended early. The name is not the file's, since
    /// several tools put a time in that.
    pub fn add_run_failure(&mut self, attempt: Attempt) -> Result<(), Cause> {
        self.add_distinct(Case::new(String::new(), attempt).standing_for("run"))
    }

    /// Makes names printable and short enough, and numbers a repeated one: as one test, a pass of
    /// the second case would look like a retry of the first.
    fn normalize_names(&mut self, case: &mut Case) {
        let normalize = |name: Option<&str>| {
            Some(shorten(&printable(name?), limits::NAME_BYTES - 32))
                .filter(|name| !name.is_empty())
        };
        case.variant =
            self.options.variant.map(str::to_owned).or_else(|| normalize(case.variant.as_deref()));
        case.bench = normalize(case.bench.as_deref());
        let name = printable(&case.name);
        case.name = shorten(if name.is_empty() { self.file_stem() } else { &name }, NAME_BYTES);
        loop {
            let count = self.name_counts.entry(case.get_key()).or_default();
            *count += 1;
            if *count == 1 {
                return;
            }
            case.add_alias(&case.name.clone());
            case.name = format!("{} #{count}", case.name);
        }
    }

    pub fn finish(&mut self, format: Format, digest: Digest) -> Result<Report, Cause> {
        let mut has_merged = false;
        std::mem::take(&mut self.retry_groups).drain(|group| {
            // No tool retries a pass, so such a name belongs to several tests whatever the setting says.
            if group[..group.len() - 1].iter().any(|case| case.last.outcome == Outcome::Pass) {
                return group.into_iter().try_for_each(|case| self.add_distinct(case));
            }
            has_merged |= group.len() > 1;
            merge_attempts(group).map_or(Ok(()), |case| self.add_distinct(case))
        })?;
        let mut digest =
            if self.uses_file_stem { digest.and(self.options.file_stem) } else { digest };
        if has_merged {
            // Result ids derive from the digest, and must differ from those of the unmerged cases.
            digest = digest.and("retries");
        }
        Ok(Report {
            format,
            digest,
            counts: self.counts,
            results: self.results,
            started_at: self.started_at,
            warnings: std::mem::take(&mut self.warnings),
            duplicate_of: None,
            refusal_if_alone: self.refusal_if_alone.take().map(Into::into),
            layout: self.layout.unwrap_or(Layout::Plain(format)),
            has_failed_attempt: self.has_failed_attempt,
            ambiguous_indexes: std::mem::take(&mut self.ambiguous_indexes),
            spool: Some(std::mem::take(&mut self.spool)),
        })
    }
}

fn normalize_attempt(attempt: &mut Attempt, options: &Options) {
    attempt.duration_s =
        attempt.duration_s.filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
    if attempt.outcome == Outcome::Pass {
        attempt.message.clear();
    }
    if !attempt.has_failed() {
        attempt.log.clear();
    }
    if attempt.message.is_empty() && attempt.log.is_empty() {
        return;
    }
    let last_line =
        || attempt.log.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    let message = Some(attempt.message.trim())
        .filter(|message| !message.is_empty())
        .unwrap_or_else(last_line);
    attempt.message = without_colour(text::head(message, limits::MESSAGE_BYTES)).into_owned();
    if options.rules.infra.matches(attempt.outcome, &attempt.message) {
        attempt.outcome = Outcome::Infra;
    }
}

/// Without colour codes and control bytes, and with line breaks as spaces.
fn printable(name: &str) -> Cow<'_, str> {
    if !name.contains(char::is_control) {
        return Cow::Borrowed(name.trim());
    }
    let plain = without_colour(name).replace(['\t', '\n'], " ").replace(char::is_control, "");
    Cow::Owned(plain.trim().to_owned())
}

/// Two long names that start alike stay different.
fn shorten(name: &str, bytes: usize) -> String {
    if name.len() <= bytes {
        name.to_owned()
    } else {
        format!("{}…{}", text::head(name, bytes), Digest::of(name))
    }
}
