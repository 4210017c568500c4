//! Holds the reading of real tools' report directories to what really happened in each run.
//! `scripts/record-reports` makes the fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use greenflag_events::Outcome;
use greenflag_reports::Case;

use crate::{format_case, read_directory};

fn get_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance")
}

fn list_directory(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn read_data_lines(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(str::to_owned)
        .collect()
}

fn get_allowed_outcomes(event: &str) -> &'static [Outcome] {
    match event {
        "pass" => &[Outcome::Pass],
        "skip" => &[Outcome::Skip],
        "fail" | "timeout" => &[Outcome::Fail],
        "crash" => &[Outcome::Fail, Outcome::Infra],
        "interrupted" | "infra" => &[Outcome::Infra],
        "not-started" => &[Outcome::Infra, Outcome::Skip],
        other => panic!("unknown event {other:?}"),
    }
}

fn strip_number(name: &str) -> &str {
    name.rsplit_once(" #")
        .filter(|(_, number)| number.parse::<u32>().is_ok())
        .map_or(name, |(base, _)| base)
}

fn matches_events(case: &Case, events: &[&str]) -> bool {
    case.attempts().count() == events.len()
        && case
            .attempts()
            .zip(events)
            .all(|(it, event)| get_allowed_outcomes(event).contains(&it.outcome))
}

/// Each way in which the reading of one run differs from what happened.
fn find_differences(producer: &str, scenario: &str) -> Vec<String> {
    let directory = get_root().join("fixtures").join(producer).join(scenario);
    let expected =
        read_data_lines(&get_root().join(format!("producers/{producer}/expected/{scenario}.txt")));
    let exit_code = fs::read_to_string(directory.join("exit_code")).unwrap();
    let contents = read_directory(&directory.join("reports"));

    let tests: Vec<(&str, Vec<&str>)> = expected
        .iter()
        .map(|line| line.split_once('\t').unwrap())
        .map(|(name, events)| (name, events.split(',').collect()))
        .collect();
    let has_bad_ending =
        |events: &[&str]| !matches!(events.last(), Some(&("pass" | "skip" | "not-started")));
    let run_failed =
        exit_code.trim() != "0" || tests.iter().any(|(_, events)| has_bad_ending(events));
    // A test that failed and never passed blocks, even if its last attempt was a skip.
    let blocks = |case: &Case| {
        case.last.outcome != Outcome::Pass && case.attempts().any(|it| it.has_failed())
    };
    let has_pass = contents.cases.iter().any(|case| case.last.outcome == Outcome::Pass);
    let could_ship = has_pass && contents.refusals.is_empty() && !contents.cases.iter().any(blocks);
    let did_not_finish = tests.iter().any(|(_, events)| {
        events
            .iter()
            .any(|event| ["crash", "interrupted", "timeout", "not-started"].contains(event))
    });

    let mut differences = Vec::new();
    if run_failed && could_ship {
        differences.push("the run failed, and its reports could ship".to_owned());
    }
    if !did_not_finish && !run_failed {
        differences.extend(contents.refusals.iter().map(|refusal| format!("refused {refusal}")));
    }
    let mut unmatched: Vec<&Case> = contents.cases.iter().collect();
    for (name, events) in &tests {
        // Cases of one name may come in any order.
        let has_name = |case: &&Case| strip_number(&case.name) == strip_number(name);
        let exact_index =
            unmatched.iter().position(|case| has_name(case) && matches_events(case, events));
        match exact_index
            .or_else(|| unmatched.iter().position(has_name))
            .map(|index| unmatched.remove(index))
        {
            Some(_) if exact_index.is_some() => {}
            Some(case) => {
                differences.push(format!("{} was {}", format_case(case), events.join(",")))
            }
            // A run that ended early may leave tests out, provided that it cannot ship.
            None if did_not_finish || !contents.refusals.is_empty() => {}
            None => differences.push(format!("{name} is missing, and was {}", events.join(","))),
        }
    }
    // What stands for a module, a fixture or the run is no test, and may fail where the run did.
    for case in unmatched {
        if tests.iter().any(|(name, _)| strip_number(name) == strip_number(&case.name)) {
            differences.push(format!("{} is counted again", format_case(case)));
        } else if case.last.outcome == Outcome::Pass
            || case.last.has_failed() && !run_failed && !did_not_finish
        {
            differences.push(format!("{} is no test", format_case(case)));
        }
    }
    differences
}

#[test]
fn every_run_reads_as_it_happened_except_for_the_listed_limits() {
    let mut differences = Vec::new();
    for producer in list_directory(&get_root().join("fixtures")) {
        for scenario in list_directory(&get_root().join("fixtures").join(&producer)) {
            let found = find_differences(&producer, &scenario);
            differences.extend(found.iter().map(|it| format!("{producer}/{scenario}: {it}")));
        }
    }
    let limits = read_data_lines(&get_root().join("limits.txt"));
    let unlisted: Vec<&String> = differences.iter().filter(|it| !limits.contains(it)).collect();
    let stale: Vec<&String> = limits.iter().filter(|it| !differences.contains(it)).collect();
    assert!(
        unlisted.is_empty() && stale.is_empty(),
        "not in limits.txt: {unlisted:#?}\nno longer true: {stale:#?}"
    );
}

#[test]
fn the_docs_list_the_version_of_each_recorded_tool() {
    let docs = fs::read_to_string(get_root().join("../../../../docs/reports.md")).unwrap();
    for line in read_data_lines(&get_root().join("versions.tsv")).iter().skip(1) {
        let version = line.rsplit('\t').next().unwrap();
        // Debian appends its own revision.
        let upstream_version = version.split(['-', '+']).next().unwrap();
        assert!(docs.contains(&format!(" {upstream_version}")), "docs/reports.md lacks {line:?}");
    }
}
