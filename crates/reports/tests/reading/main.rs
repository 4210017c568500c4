//! The readers, on real producers' reports and on damaged ones.
#![allow(clippy::unwrap_used)]

mod conformance;
mod damage;
mod file_sets;
mod formats;
mod producers;
mod rules;

use std::fs;
use std::path::Path;

use greenflag_reports::{Case, FileOutcome, FileSet, Options, Refusal, Report, Rules};

fn read(bytes: &[u8]) -> Result<Report, Refusal> {
    read_with_rules(bytes, &Rules::default())
}

fn read_with_rules(bytes: &[u8], rules: &Rules) -> Result<Report, Refusal> {
    greenflag_reports::read(
        bytes,
        &Options { file_stem: "file", variant: None, rules, keep_cases: true },
    )
}

/// What an upload of `directory` makes of its files.
#[derive(Default)]
struct DirectoryContents {
    cases: Vec<Case>,
    /// "file name: cause".
    refusals: Vec<String>,
    ignored_files: Vec<String>,
}

fn read_directory(directory: &Path) -> DirectoryContents {
    let mut contents = DirectoryContents::default();
    let files = greenflag_reports::find(&[directory.to_owned()]).unwrap_or_default();
    let file_set =
        FileSet { files: &files, variant: None, rules: &Rules::default(), keep_cases: true };
    let outcome = file_set.read(
        |file| fs::File::open(file.path.as_ref().unwrap()),
        |file, outcome| -> std::io::Result<()> {
            let name = file.name.rsplit('/').next().unwrap();
            match outcome {
                FileOutcome::Read(mut report) => {
                    contents.cases.extend(report.cases()?.map(Result::unwrap))
                }
                FileOutcome::Refused(refusal) => {
                    contents.refusals.push(format!("{name}: {}", refusal.cause))
                }
                FileOutcome::Ignored | FileOutcome::Excluded => {
                    contents.ignored_files.push(name.to_owned())
                }
            }
            Ok(())
        },
    );
    outcome.unwrap();
    contents
}

fn cases(bytes: impl AsRef<[u8]>) -> Vec<Case> {
    read(bytes.as_ref()).unwrap().cases().unwrap().map(Result::unwrap).collect()
}

/// "name=Outcome" for each case, with earlier attempts first.
fn outcomes(bytes: impl AsRef<[u8]>) -> Vec<String> {
    cases(bytes).iter().map(format_case).collect()
}

fn format_case(case: &Case) -> String {
    let attempts: Vec<String> =
        case.attempts().map(|attempt| format!("{:?}", attempt.outcome)).collect();
    format!("{}={}", case.name, attempts.join(","))
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    read(bytes.as_ref()).err().expect("the report should be refused").to_string()
}

/// Recorded reports with a failure, of the formats that `tests/fixtures` lacks.
fn load_recorded_reports() -> Vec<(String, String)> {
    let scenarios = [
        "ctest/mixed_test_xml",
        "cucumber-js/mixed_json",
        "behave/mixed",
        "googletest/mixed_json",
        "nunit2/mixed",
        "testng/retry_results_alone",
        "unity/mixed",
        "unity/fixture_mixed",
        "unity/fixture_verbose_mixed",
        "vstest/mixed",
    ];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/fixtures");
    let load_report = |scenario: &str| {
        let files = greenflag_reports::find(&[root.join(scenario).join("reports")]).unwrap();
        let mut texts =
            files.iter().map(|file| fs::read_to_string(file.path.as_ref().unwrap()).unwrap());
        let text = texts.find(|text| read(text.as_bytes()).is_ok()).unwrap();
        (scenario.to_owned(), text.trim_start_matches('\u{feff}').to_owned())
    };
    scenarios.map(load_report).into()
}

fn fixtures() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let mut names: Vec<_> = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names.retain(|name| name != "README.md");
    names
        .into_iter()
        .map(|name| (name.clone(), fs::read_to_string(folder.join(name)).unwrap()))
        .collect()
}
