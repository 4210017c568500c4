//! Brings together the cases of one name and variant, however far apart a report lists them.
//! Only the groups that are still incomplete are in memory.

use greenflag_events::{Digest, Outcome};
use rustc_hash::FxHashMap;

use crate::spool::Spool;
use crate::{Case, Cause};

#[derive(Default)]
pub struct NameGroups {
    cases: Spool<(Digest, Case)>,
    case_counts: FxHashMap<Digest, u32>,
}

impl NameGroups {
    /// Cases with one `key` form a group.
    pub fn push(&mut self, key: Digest, case: Case) -> Result<(), Cause> {
        *self.case_counts.entry(key).or_default() += 1;
        Ok(self.cases.push(&(key, case))?)
    }

    /// The number of cases of each name, in no order.
    pub fn get_group_sizes(&self) -> impl Iterator<Item = u64> {
        self.case_counts.values().map(|&count| count.into())
    }

    /// Calls `add_group` with each group, in the order of their last cases.
    pub fn drain(
        mut self,
        mut add_group: impl FnMut(Vec<Case>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let repeated: FxHashMap<Digest, u32> =
            self.case_counts.into_iter().filter(|(_, count)| *count > 1).collect();
        let mut incomplete: FxHashMap<Digest, Vec<Case>> = FxHashMap::default();
        for item in self.cases.read_items()? {
            let (key, case) = item?;
            let Some(&group_size) = repeated.get(&key) else {
                add_group(vec![case])?;
                continue;
            };
            let mut group = incomplete.remove(&key).unwrap_or_else(|| Vec::with_capacity(1));
            group.push(case);
            if group.len() == group_size as usize {
                add_group(group)?;
            } else {
                incomplete.insert(key, group);
            }
        }
        Ok(())
    }
}

/// One case whose attempts are those of all of `cases`, in order.
pub fn merge_attempts(cases: Vec<Case>) -> Option<Case> {
    cases.into_iter().reduce(|mut merged, next| {
        merged.earlier.push(std::mem::replace(&mut merged.last, next.last));
        merged.earlier.extend(next.earlier);
        merged
    })
}

/// Splits `group` into tests. A case for which `was_retried` holds is a failed attempt of the next one.
pub fn split_into_tests(group: Vec<Case>, was_retried: impl Fn(&Case) -> bool) -> Vec<Case> {
    if group.len() <= 1 {
        return group;
    }
    let (mut tests, mut attempts) = (Vec::new(), Vec::new());
    let last_index = group.len() - 1;
    for (index, mut case) in group.into_iter().enumerate() {
        let is_earlier_attempt = index < last_index && was_retried(&case);
        if is_earlier_attempt {
            case.last.outcome = Outcome::Fail;
        }
        attempts.push(case);
        if !is_earlier_attempt {
            tests.extend(merge_attempts(std::mem::take(&mut attempts)));
        }
    }
    tests
}
