//! Validates a suite, and limits what it expands to. The work is bounded by the limits, not by the expansion.

use std::collections::HashSet;

use super::cycles::find_cycles;
use super::matrix::{MAX_EXCLUSIONS, Matrix};
use super::{Case, SuiteSize};
use crate::decode::{long_name, name, names, require};
use crate::{Digest, Invalid, limits, to_json};

const MAX_NEEDS: usize = 64;
const MAX_PEERS: usize = 15;
const MAX_AFTER: usize = 256;
const LONGEST_S: f64 = 30.0 * 24.0 * 3600.0;

/// What is wrong with one field of one case.
#[derive(Debug)]
pub struct Flaw {
    pub case: usize,
    pub field: &'static str,
    pub message: String,
}

impl Case {
    fn check_fields(&self, matrix: &Matrix) -> Vec<(&'static str, Result<(), Invalid>)> {
        let seconds = |field, value: f64| {
            require(
                (0.0..=LONGEST_S).contains(&value),
                &format!("{field}: must be from 0 to 30 days, in seconds"),
            )
        };
        let setup = self.setup.as_ref();
        vec![
            ("name", long_name("name", &self.name)),
            ("name", self.check_size()),
            ("needs", names("needs", &self.needs, MAX_NEEDS)),
            ("duration_s", seconds("duration_s", self.duration_s)),
            (
                "timeout_s",
                require(
                    self.timeout_s.is_none_or(|limit| limit > 0.0 && limit <= LONGEST_S),
                    "timeout_s: must be above 0 and at most 30 days",
                ),
            ),
            ("repeats", require(self.runs() > 0, "repeats: must be at least 1")),
            ("after", require(self.after.len() <= MAX_AFTER, "after: lists more than 256 cases")),
            (
                "setup",
                setup.map_or(Ok(()), |it| {
                    name("setup", &it.name).and(seconds("setup", it.duration_s))
                }),
            ),
            ("peers", require(self.peers.len() <= MAX_PEERS, "peers: lists more than 15 benches")),
            ("peers", self.peers.iter().try_for_each(|needs| names("peers", needs, MAX_NEEDS))),
            ("matrix", require(self.count_combinations() > 0, "matrix: an axis has no values")),
            (
                "matrix",
                require(
                    self.count_combinations() <= limits::SUITE_JOBS,
                    &format!(
                        "matrix: its combinations are over the limit of {}",
                        limits::SUITE_JOBS
                    ),
                ),
            ),
            (
                "exclude",
                require(
                    self.exclude.len() <= MAX_EXCLUSIONS,
                    "exclude: lists more than 256 combinations",
                ),
            ),
            (
                "exclude",
                require(
                    matrix.contains_all(&self.exclude),
                    "exclude: names an axis or a value that the matrix does not have",
                ),
            ),
        ]
    }

    fn check_size(&self) -> Result<(), Invalid> {
        let case_bytes = to_json(&self.without_matrix()).len();
        if case_bytes > limits::CASE_BYTES {
            return Err(Invalid(format!(
                "the case has {case_bytes} bytes of JSON besides its matrix, over the limit of {}: \
                 shorten needs, peers or after",
                limits::CASE_BYTES
            )));
        }
        Ok(())
    }
}

/// What the cases that were checked so far expand to.
#[derive(Default)]
struct Expansion {
    combination_count: usize,
    size: SuiteSize,
    names: HashSet<Digest>,
}

impl Expansion {
    fn find_exceeded_limit(&self) -> Option<String> {
        let (quantity, limit, unit) = if self.size.run_count > limits::SUITE_JOBS {
            ("runs are", limits::SUITE_JOBS, "")
        } else if self.size.bytes > limits::SUITE_BYTES {
            ("expanded size is", limits::SUITE_BYTES, " bytes")
        } else if self.combination_count > limits::COMBINATIONS {
            ("combinations, before exclusions, are", limits::COMBINATIONS, "")
        } else {
            return None;
        };
        Some(format!("with this case the suite's {quantity} over the limit of {limit}{unit}"))
    }

    /// Stops at the first flaw, and returns its field and message.
    fn add_case(
        &mut self,
        case: &Case,
        matrix: &Matrix,
        variants: SuiteSize,
    ) -> Result<(), (&'static str, String)> {
        self.combination_count += case.count_combinations();
        self.size.add_dependencies(case, variants);
        let mut is_empty = true;
        for parameters in matrix.list_combinations(&case.exclude) {
            is_empty = false;
            let test = parameters.format_name(&case.name);
            self.size.add_test(&test, case, variants);
            if let Some(message) = self.find_exceeded_limit() {
                return Err(("name", message));
            }
            long_name("name", &test).map_err(|invalid| ("matrix", invalid.0))?;
            if !self.names.insert(Digest::of(&test)) {
                return Err(("name", format!("{test} is declared twice")));
            }
        }
        if is_empty { Err(("exclude", "exclude: leaves no combination".into())) } else { Ok(()) }
    }
}

/// Every flaw of a suite that will run on `variants`.
pub fn flaws(suite: &[Case], variants: &[String]) -> Vec<Flaw> {
    let variants = SuiteSize::of_variants(variants);
    let mut flaws = Vec::new();
    let mut expansion = Expansion::default();
    for (index, case) in suite.iter().enumerate() {
        let matrix = Matrix::new(&case.matrix);
        let mut errors = Vec::new();
        for (field, outcome) in case.check_fields(&matrix) {
            errors.extend(outcome.err().map(|invalid| (field, invalid.0)));
        }
        if errors.is_empty() && expansion.find_exceeded_limit().is_none() {
            errors.extend(expansion.add_case(case, &matrix, variants).err());
        }
        flaws.extend(errors.into_iter().map(|(field, message)| Flaw {
            case: index,
            field,
            message,
        }));
    }
    flaws.extend(find_cycles(suite));
    flaws
}

pub(crate) fn validate(suite: &[Case], variants: &[String]) -> Result<(), Invalid> {
    match flaws(suite, variants).first() {
        Some(flaw) => Err(Invalid(format!("suite: case {}: {}", flaw.case + 1, flaw.message))),
        None => Ok(()),
    }
}
