//! Each file of a directory is read, refused or holds no results, and a run counts once.

use std::fs;

use crate::{DirectoryContents, fixtures, format_case, read_directory};

const PASSING: &str = "<testsuite name='s'><testcase name='a'/></testsuite>";
const FAILING: &str = "<testsuite name='s'><testcase name='b'><failure/></testcase></testsuite>";

fn read_files(files: &[(&str, &str)]) -> DirectoryContents {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    read_directory(directory.path())
}

fn list_cases(files: &[(&str, &str)]) -> String {
    let contents = read_files(files);
    assert_eq!(contents.refusals, [""; 0]);
    contents.cases.iter().map(format_case).collect::<Vec<_>>().join(" ")
}

fn get_fixture(name: &str) -> String {
    fixtures().into_iter().find(|(file, _)| file == name).unwrap().1
}

#[test]
fn a_file_that_holds_results_is_refused_if_it_cannot_be_read() {
    for (name, text) in [
        ("run.trx", ""),
        ("run.TRX", "garbage"),
        ("test_a.testfail", "garbage"),
        ("report.xml.xz", "\u{fd}7zXZ"),
        ("test-results.zip", "PK"),
        ("catch.out", "<Catch2TestRun name='a'/>"),
        ("jest.out", r#"{"numTotalTests": 1, "testResults": []}"#),
        ("rows.out", r#"[{"name": "a", "status": "failed"}]"#),
        ("catch.log", "opening the port\n<?xml version=\"1.0\"?>\n<testsuites>\n</testsuites>"),
        ("pytest.log", "===== 1 failed, 2 passed in 0.12s ====="),
        ("pytest.log", "test_a.py ..Fatal Python error: Aborted"),
        ("pytest.log", "!!!!!!!! KeyboardInterrupt !!!!!!!!"),
        ("jest.log", "Test Suites: 1 failed, 1 passed, 2 total"),
        ("vitest.log", "Vitest caught 1 unhandled error during the test run."),
        ("LastTest.log.tmp", "Start testing: Jan 08\n1/2 Testing: a\nTest Passed."),
        (
            "LastTest.log",
            "Start testing: Jan 08\n1/1 Testing: a\nTest Failed.\nEnd testing: Jan 08",
        ),
        ("go.log", "--- FAIL: TestA (0.00s)"),
        ("ztest.log", "[00:00:01.2] PROJECT EXECUTION FAILED"),
        ("unity.log", "a.c:3:b:PASS\nHardFault"),
        ("console.log", "<boot> ready\n1..2\nok 1 a"),
        (".cut.xml", "<testsuite><testcase"),
    ] {
        let contents = read_files(&[("unit.xml", PASSING), (name, text)]);
        assert!(matches!(&contents.refusals[..], [refusal] if refusal.starts_with(name)), "{name}");
    }
}

#[test]
fn a_file_that_holds_no_results_is_ignored() {
    for (name, text) in [
        ("build.log", "3 passed in 0.12s\nerror_count: 0"),
        ("firmware.zip", "PK"),
        ("index.html", "<!DOCTYPE html><html></html>"),
        ("coverage.json", r#"{"meta": {"format": 3, "branch_coverage": false}, "files": {}}"#),
        ("coverage.xml", "<coverage/>"),
        ("testng-failed.xml", "<suite name='a'/>"),
        ("Build.xml", "<Site><Build/></Site>"),
        (
            "failsafe-summary.xml",
            "<failsafe-summary timeout='false'><failureMessage/></failsafe-summary>",
        ),
        ("._unit.xml", "\0\u{5}\u{16}\u{7}Mac OS X"),
    ] {
        let contents = read_files(&[("unit.xml", PASSING), (name, text)]);
        assert_eq!((contents.refusals.len(), contents.ignored_files), (0, vec![name.to_owned()]));
    }
    let console = ("pytest.log", "===== 1 failed in 0.12s =====");
    assert_eq!(list_cases(&[("unit.xml", FAILING), console]), "s.b=Fail");
}

#[test]
fn hidden_reports_are_read() {
    let files = [(".results/b.xml", FAILING), (".git/b.xml", FAILING), ("a.xml", PASSING)];
    assert_eq!(list_cases(&files), "s.b=Fail s.a=Pass");
}

#[test]
fn twisters_directory_counts_once_and_hides_no_other_report() {
    let json = get_fixture("twister.json");
    let make_xml = |case: &str| {
        format!(
            "<testsuites><testsuite name='rev_b/m4'><properties><property name='version' value='v4.3.0'/></properties>{case}</testsuite></testsuites>"
        )
    };
    let by_case = make_xml("<testcase classname='pump.flow' name='flow.starts'/>");
    let by_scenario =
        make_xml("<testcase classname='rev_b/m4:pump.hose' name='pump.hose' time='0.00'/>");
    let plan = r#"{"testsuites": [{"name": "pump.flow", "platform": "rev_b/m4", "testcases": [{"identifier": "flow.starts"}]}]}"#;
    let directory = [
        ("twister.json", json.as_str()),
        ("twister.xml", &by_scenario),
        ("twister_report.xml", &by_case),
        ("testplan.json", plan),
        ("rev_b_m4/pump.flow/compile_commands.json", "[{}]"),
        ("unit/pytest.xml", FAILING),
    ];
    assert_eq!(list_cases(&directory), list_cases(&directory[..1]) + " s.b=Fail");
    assert_eq!(list_cases(&directory[3..4]), "pump.flow.flow.starts=Infra");
    assert_eq!(read_files(&directory[1..3]).refusals.len(), 1);
}

#[test]
fn another_layout_is_left_out_only_where_it_shows_nothing_more() {
    let make_trx = |outcome| {
        format!(
            "<TestRun><Results><UnitTestResult testName='s.a' outcome='{outcome}'/></Results></TestRun>"
        )
    };
    assert_eq!(list_cases(&[("a.xml", PASSING), ("b.trx", &make_trx("Passed"))]), "s.a=Pass");
    assert_eq!(
        list_cases(&[("a.xml", PASSING), ("b.trx", &make_trx("Failed"))]),
        "s.a=Pass s.a=Fail"
    );
    assert_eq!(list_cases(&[("a.xml", PASSING), ("b.xml", PASSING)]), "s.a=Pass s.a=Pass");

    let flaky = "<testsuite name='s'><testcase name='a'><flakyFailure/></testcase></testsuite>";
    assert_eq!(
        list_cases(&[("a.xml", flaky), ("b.trx", &make_trx("Failed"))]),
        "s.a=Fail,Pass s.a=Fail"
    );
    let retried = "<testng-results><class name='s'><test-method name='a' status='SKIP' retried='true'/>\
        <test-method name='a' status='PASS'/></class></testng-results>";
    assert_eq!(list_cases(&[("a.xml", flaky), ("b.xml", retried)]), "s.a=Fail,Pass");
    assert_eq!(list_cases(&[("a.xml", PASSING), ("b.xml", retried)]), "s.a=Pass s.a=Fail,Pass");

    let (results, console) = (get_fixture("ceedling.fail"), get_fixture("ceedling-console.log"));
    let files = [("test_flow.fail", results.as_str()), ("console.log", &console)];
    assert_eq!(list_cases(&files), list_cases(&files[..1]));
}

#[test]
fn a_runner_and_the_framework_inside_it_report_one_run() {
    let ctest = "<testsuite name='Linux' tests='1' failures='0' disabled='0' skipped='0' hostname=''>\
        <testcase name='s.a' classname='s.a' status='run'/></testsuite>";
    assert_eq!(list_cases(&[("ctest.xml", ctest), ("gtest/unit.xml", PASSING)]), "s.a=Pass");

    let cucumber = r#"[{"name":"OTA","elements":[{"name":"update","steps":[{"result":{"status":"passed"}}]}]}]"#;
    let surefire = r#"<testsuite xsi:noNamespaceSchemaLocation='surefire.xsd'>
        <testcase classname='Runner' name='runScenario["update", "OTA"](1)'/></testsuite>"#;
    let testng = "<!-- Generated by org.testng.reporters.JUnitXMLReporter -->\
        <testsuite><testcase classname='AbstractRunner' name='runScenario'/></testsuite>";
    let files = [("cucumber.json", cucumber), ("TEST-Runner.xml", surefire), ("suite.xml", testng)];
    assert_eq!(list_cases(&files), "OTA > update=Pass");
}

#[test]
fn ctests_log_adds_the_attempts_that_its_report_leaves_out() {
    let make_run = |result: &&str| {
        format!("1/9 Testing: t0\nOutput:\nTest Failed.\nbar is 6<end of output>\nTest {result}.\n")
    };
    let make_log = |runs: &[&str]| {
        format!(
            "Start testing: Jan 08\n{}End testing: Jan 08",
            runs.iter().map(make_run).collect::<String>()
        )
    };
    let tests = (0..9).map(|number| format!("<Test Status='passed'><Name>t{number}</Name></Test>"));
    let report = format!("<Site><Testing>{}</Testing></Site>", tests.collect::<String>());
    let list_with_log =
        |runs| list_cases(&[("Test.xml", &report), ("LastTest.log", &make_log(runs))]);
    let clean = list_cases(&[("Test.xml", &report)]);
    assert_eq!(list_with_log(&["Passed"]), clean);
    assert_eq!(list_with_log(&["Failed", "Passed"]), clean.replace("t0=Pass", "t0=Fail,Pass"));
}
