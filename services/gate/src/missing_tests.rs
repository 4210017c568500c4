//! The declared tests that lack results. The work is linear in the tests and the results, not in tests times variants.

use std::collections::BTreeSet;

use greenflag_events::text::{counted, test_on_variant};
use greenflag_events::{Digest, Reason, ReasonKind, limits};
use greenflag_machine::Unrun;
use itertools::{Itertools, iproduct};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::completeness::incomplete;
use crate::declaration::Declaration;
use crate::reasons::reason;
use crate::tally::Tally;

/// How many missing tests are named one by one.
const NAMED_TESTS: usize = 20;

/// With one run, any result will do: an `infra` result holds the verdict with its own reason.
fn is_satisfied(answer_count: u32, run_count: u32) -> bool {
    answer_count >= run_count || run_count == 1
}

fn describe_test(kind: ReasonKind, test: &str, variant: &str, predicate: &str) -> Reason {
    reason(kind, format!("{} {predicate}", test_on_variant(test, variant)), Some(test), variant)
}

pub fn list_missing_tests(declaration: &Declaration, tally: &Tally, unrun: &Unrun) -> Vec<Reason> {
    let Some(listed_tests) = &declaration.tests else { return Vec::new() };
    let Some(cases) = declaration.cases.get_index() else {
        let message = format!(
            "the matrices of the build's suites are over the limit of {} combinations or {} bytes of test names",
            limits::COMBINATIONS,
            limits::MATRIX_NAME_BYTES
        );
        return vec![reason(ReasonKind::NotRun, message, None, "")];
    };
    let mut run_counts: FxHashMap<Digest, u32> = FxHashMap::default();
    run_counts.extend(listed_tests.iter().map(|test| (Digest::of(test), 1)));
    run_counts.extend(cases.iter().map(|(test, case)| (Digest::of(test), case.template.runs())));
    let is_by_variant = !declaration.variants.is_empty();
    let variants: Vec<&str> = if is_by_variant {
        declaration.variants.iter().map(String::as_str).collect()
    } else {
        vec![""]
    };
    let variant_digests: FxHashSet<Digest> = variants.iter().map(Digest::of).collect();
    let answer_counts = tally.reported(is_by_variant);
    let describe_shortfall = |test: &str, variant: &str| {
        let run_count = run_counts.get(&Digest::of(test)).copied().unwrap_or(1);
        match answer_counts.get(&(Digest::of(test), Digest::of(variant))) {
            None => Some("has no result".to_owned()),
            Some(&answer_count) if is_satisfied(answer_count, run_count) => None,
            Some(answer_count) => Some(format!("has {answer_count} of its {run_count} results")),
        }
    };
    let get_declared_runs =
        |test, variant| run_counts.get(&test).filter(|_| variant_digests.contains(&variant));

    let mut missing_count = run_counts.len() * variants.len();
    for (&(test, variant), &answer_count) in &answer_counts {
        if get_declared_runs(test, variant).is_some_and(|&runs| is_satisfied(answer_count, runs)) {
            missing_count -= 1;
        }
    }

    let mut reasons = Vec::new();
    let mut unrun_tests = BTreeSet::new();
    for case in &unrun.cases {
        if describe_shortfall(&case.test, &case.variant).is_none() {
            continue;
        }
        reasons.push(describe_test(case.kind, &case.test, &case.variant, &case.why));
        let is_declared =
            get_declared_runs(Digest::of(&case.test), Digest::of(&case.variant)).is_some();
        if is_declared && unrun_tests.insert((case.test.as_str(), case.variant.as_str())) {
            missing_count -= 1;
        }
    }
    reasons.dedup();

    let named_count = missing_count.min(NAMED_TESTS);
    let tests = listed_tests.iter().merge(cases.keys()).dedup();
    let missing_tests = iproduct!(variants, tests)
        .filter(|&(variant, test)| !unrun_tests.contains(&(test.as_str(), variant)))
        .filter_map(|(variant, test)| {
            let shortfall = describe_shortfall(test, variant)?;
            Some(describe_test(ReasonKind::Incomplete, test, variant, &shortfall))
        });
    reasons.extend(missing_tests.take(named_count));
    if missing_count > named_count {
        let remainder = counted(missing_count - named_count, "more declared test");
        reasons.push(incomplete(format!("no result for {remainder}")));
    }
    reasons
}
