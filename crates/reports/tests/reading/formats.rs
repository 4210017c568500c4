//! Layouts and endings that the recorded runs do not include.

use greenflag_events::{InfraPatterns, Outcome, RepeatedNames, ReportRules};
use greenflag_reports::Rules;

use crate::{cases, format_case, outcomes, read, read_with_rules, refusal};

fn assert_outcomes(table: &[(impl AsRef<str>, &str)]) {
    for (text, expected) in table {
        assert_eq!(outcomes(text.as_ref()).join(" "), *expected, "{}", text.as_ref());
    }
}

#[test]
fn a_trx_run_that_ended_badly_fails_beside_its_tests() {
    let make_run = |results: &str, summary: &str| {
        format!("<TestRun><Results>{results}</Results>{summary}</TestRun>")
    };
    let pass = "<UnitTestResult testName='a' outcome='Passed'/>";
    let fail = "<UnitTestResult testName='a' outcome='Failed'/>";
    let make_error = |text: &str| {
        format!(
            "<ResultSummary outcome='Failed'><RunInfos><RunInfo outcome='Error'><Text>{text}</Text></RunInfo></RunInfos></ResultSummary>"
        )
    };
    let make_parent = |outcome: &str, inner: &str| {
        format!(
            "<UnitTestResult testName='p' outcome='{outcome}'><InnerResults>{inner}</InnerResults></UnitTestResult>"
        )
    };
    let definition = "<TestDefinitions><UnitTest id='1'><TestMethod className='N.C, Lib, Version=1'/></UnitTest></TestDefinitions>";
    assert_outcomes(&[
        (make_run(pass, "<ResultSummary outcome='Completed'/>"), "a=Pass"),
        (make_run(pass, "<ResultSummary outcome='Aborted'/>"), "a=Pass [run]=Infra"),
        (make_run(pass, "<ResultSummary outcome='Timeout'/>"), "a=Pass [run]=Fail"),
        (make_run(fail, &make_error("[xUnit.net 00:00:01.2] a [FAIL]")), "a=Fail"),
        (make_run(fail, &make_error("Exit code indicates failure: '2'.")), "a=Fail"),
        (make_run(fail, &make_error("Test host process crashed")), "a=Fail [run]=Fail"),
        (make_run("<UnitTestResult testName='a'/>", ""), "a=Infra"),
        (make_run("<UnitTestResult testName='a' outcome='Pending'/>", ""), "a=Infra"),
        (make_run(&make_parent("Failed", fail), ""), "a=Fail"),
        (make_run(&make_parent("Failed", pass), ""), "a=Pass p=Fail"),
        (
            make_run("<UnitTestResult testId='1' testName='a' outcome='NotExecuted'/>", definition),
            "N.C.a=Skip",
        ),
    ]);
    assert!(refusal("<TestRun><FailedTests/></TestRun>").contains("CppUnit"));
}

#[test]
fn nunit_xunit_and_ctest_runs_that_ended_early_do_not_pass() {
    assert_outcomes(&[
        ("<test-run><test-case fullname='a' runstate='Runnable'/></test-run>", "a=Infra"),
        (
            "<test-run><test-case fullname='a' result='Failed' label='Cancelled'/></test-run>",
            "a=Infra",
        ),
        (
            "<test-run result='Failed'><test-case fullname='a' result='Passed'/></test-run>",
            "a=Pass [suite]=Fail",
        ),
        (
            r"<test-run result='Failed'><test-suite type='Assembly' fullname='C:\x\t.dll' result='Failed' label='Invalid'/></test-run>",
            "t.dll [suite]=Fail",
        ),
        ("<assemblies><assembly /></assemblies>", "[assembly]=Infra"),
        (
            "<assemblies><assembly name='/x/t.dll' total='1' errors='1'/></assemblies>",
            "t.dll [assembly]=Fail",
        ),
        (
            "<assembly run-date='2026-12-01'><class><test name='a' type='C' result='Pass'/></class></assembly>",
            "C.a=Pass",
        ),
        (
            "<Site><Testing><TestList><Test>a</Test><Test>b</Test></TestList><Test Status='passed'><Name>a</Name></Test></Testing></Site>",
            "a=Pass [run]=Infra",
        ),
        ("<failsafe-summary timeout='true'/>", "[run]=Fail"),
    ]);
}

#[test]
fn a_cucumber_background_or_hook_fails_its_scenario() {
    let make_element = |kind: &str, line: u32, status: &str| {
        format!(
            r#"{{"type":"{kind}","name":"s","line":{line},"steps":[{{"result":{{"status":"{status}"}}}}]}}"#
        )
    };
    let make_feature =
        |elements: &[String]| format!(r#"[{{"elements":[{}],"name":"f"}}]"#, elements.join(","));
    let failed_hook = r#"{"name":"s","steps":[{"result":{"status":"passed"}}],"after":[{"result":{"status":"failed"}}]}"#;
    assert_outcomes(&[
        (
            make_feature(&[
                make_element("background", 2, "failed"),
                make_element("scenario", 5, "skipped"),
            ]),
            "f > s=Fail",
        ),
        (make_feature(&[r#"{"name":"s","steps":[{"name":null}]}"#.to_owned()]), "f > s=Infra"),
        (make_feature(&[failed_hook.to_owned()]), "f > s=Fail"),
        (make_feature(&[r#"{"name":"s","steps":[]}"#.to_owned()]), "f > s=Skip"),
        (
            make_feature(&[
                make_element("scenario", 5, "failed"),
                make_element("scenario", 5, "passed"),
            ]),
            "f > s=Fail,Pass",
        ),
        (
            make_feature(&[
                make_element("scenario", 5, "failed"),
                make_element("scenario", 6, "passed"),
            ]),
            "f > s=Fail f > s #2=Pass",
        ),
    ]);
}

#[test]
fn unity_results_are_found_in_any_console_and_checked_against_the_summary() {
    let summary = "\n1 Tests 0 Failures 0 Ignored\nOK";
    for line in [
        "test/test_a.c:3:b:PASS",
        r"C:\src\test_a.c:3:b:PASS (12 ms)",
        "[00:00:01.250] ./main/test_a.c:3:b:PASS",
        "boot done test_a.c:3:b:\x1b[42mPASS\x1b[0m",
        "test_a.c:3: b:PASS",
        "file://test_a.c:3 b:PASS",
        r#"<SRCREF line=3 file="test_a.c">b</SRCREF> PASS"#,
    ] {
        assert_eq!(outcomes(format!("{line}{summary}")), ["test_a.b=Pass"], "{line}");
    }
    let interleaved = "1: a.c:3:b:PASS\n2: c.c:3:d:FAIL\n1: 1 Tests 0 Failures 0 Ignored\n2: 1 Tests 1 Failures 0 Ignored";
    assert_eq!(outcomes(interleaved), ["a.b=Pass", "c.d=Fail"]);
    let digest = "UNITY IGNORED TEST SUMMARY\na.c:3:b:IGNORE\nOVERALL UNITY TEST SUMMARY\n2 TOTAL TESTS 0 TOTAL FAILURES 1 IGNORED";
    assert_eq!(outcomes(digest), ["a.b=Skip", "file unnamed pass=Pass"]);
    let quoted = cases("a.c:3:b(\"x:y\"):FAIL: Expected 'c:PASS'\n1 Tests 1 Failures 0 Ignored");
    assert_eq!(format_case(&quoted[0]), "a.b(\"x:y\")=Fail");
    assert_eq!(quoted[0].last.message, "Expected 'c:PASS'");
    assert_eq!(
        outcomes("1..1\n# a.c:3:b:FAIL\nok 1 expects a failure"),
        ["expects a failure=Pass"]
    );
    assert_eq!(
        outcomes("KTAP version 1\n1..1\nok 1 k\na.c:3:b:FAIL\n1 Tests 1 Failures 0 Ignored"),
        ["a.b=Fail", "k=Pass"]
    );
    for (text, expected) in [
        ("a.c:3:b:PASS\nSegmentation fault", "summary, such as"),
        (
            "a.c:3:b:PASS\na.c:4:c:FA#L\n2 Tests 1 Failures 0 Ignored",
            "lines before it show 1, 0 and 0",
        ),
        (
            "a.c:3:b:PASS\nrebooting\na.c:3:b:PASS\n1 Tests 0 Failures 0 Ignored",
            "lines before it show 2",
        ),
        ("Unity test run 1 of 2\n.\n1 Tests 0 Failures 0 Ignored", "1 of Unity's runs are missing"),
        ("Unity test run 1 of 1\n.\n99999999999 Tests 0 Failures 0 Ignored", "over the limit"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?} gave {:?}", refusal(text));
    }
}

#[test]
fn a_ceedling_summary_does_not_hide_a_build_that_stopped() {
    let totals = "OVERALL TEST SUMMARY\n----\nTESTED: 1\nPASSED: 1\nFAILED: 0\nIGNORED: 0\n";
    let ide_style = "FAILED TEST SUMMARY\n---\ntest/a.c:3:b: \"Expected 7\"\nOVERALL TEST SUMMARY\nTESTED: 1\nPASSED: 0\nFAILED: 1\nIGNORED: 0";
    assert_outcomes(&[
        (totals.to_owned(), "file unnamed pass=Pass"),
        (format!("rake aborted!\n{totals}"), "file unnamed pass=Pass [run]=Fail"),
        (format!("a.c:3:b:PASS\n1 Tests 0 Failures 0 Ignored\nOK\n{totals}"), "a.b=Pass"),
        (ide_style.to_owned(), "a.b=Fail"),
        (ide_style.replace(":3:b:", ":3:1: error: b:"), "a.b=Fail"),
    ]);
    assert!(refusal("Test 'test_a.c'\nerror: expected ';'").contains("SUMMARY is missing"));
    assert!(refusal(totals.replace("PASSED: 1", "PASSED: 0")).contains("counts 1 tests, 0 passed"));
    assert!(refusal("Overall\nOVERALL TEST SUMMARY\nall good").contains("expected XML"));
}

fn make_twister_suite(platform: &str, case: &str) -> String {
    format!(
        "<testsuites><testsuite name='{platform}'><properties><property name='version' value='v4.3.0'/></properties>{case}</testsuite></testsuites>"
    )
}

#[test]
fn twister_platforms_keep_their_revisions_and_built_scenarios_do_not_pass() {
    let get_variant =
        |name| cases(make_twister_suite(name, "<testcase name='a'/>")).remove(0).variant;
    for platform in ["stm32f3_disco@B/stm32f303xc", "nucleo_u385rg_q@D", "native_sim"] {
        assert_eq!(get_variant(platform).as_deref(), Some(platform));
    }
    assert_eq!(get_variant("PumpTest"), None);
    let make_scenario = |time| {
        make_twister_suite("b", &format!("<testcase classname='b:s' name='s' time='{time}'/>"))
    };
    assert!(refusal(make_scenario("0.00")).contains("Upload twister.json or twister_report.xml"));
    assert_eq!(read(make_scenario("4.20").as_bytes()).unwrap().counts.passed, 1);
}

#[test]
fn a_repeated_name_is_a_retry_only_where_the_project_says_so() {
    let report = "<testsuite name='s'><testcase name='a'><failure/></testcase><testcase name='b'/><testcase name='a'/></testsuite>";
    let flags: Vec<(String, bool)> =
        cases(report).iter().map(|it| (format_case(it), it.has_ambiguous_name)).collect();
    let expected = [("s.b=Pass", false), ("s.a=Fail", true), ("s.a #2=Pass", false)];
    assert_eq!(flags, expected.map(|(case, flag)| (case.to_owned(), flag)));

    let rules = ReportRules { repeated_names: RepeatedNames::Retries, ..ReportRules::default() };
    let rules = Rules::compile(&rules).unwrap();
    let read_as_retries = |text: &str| -> Vec<String> {
        let mut report = read_with_rules(text.as_bytes(), &rules).unwrap();
        report.cases().unwrap().map(|case| format_case(&case.unwrap())).collect()
    };
    assert_eq!(read_as_retries(report), ["s.b=Pass", "s.a=Fail,Pass"]);
    let rows = "<testsuite><testcase name='a'/><testcase name='a'><failure>x</failure></testcase><testcase name='a'/></testsuite>";
    assert_eq!(read_as_retries(rows), ["a=Pass", "a #2=Fail", "a #3=Pass"]);
    // Robot says what it retried, so these are two tests.
    let robot = "<robot><suite><test name='a'><status status='FAIL'/></test><test name='a'><status status='PASS'/></test></suite></robot>";
    assert_eq!(read_as_retries(robot), ["a=Fail", "a #2=Pass"]);
}

#[test]
fn infra_rules_match_inside_a_frameworks_wrapping() {
    let infra = InfraPatterns { messages: vec!["^J-Link lost$".into()], defaults: true };
    let rules = Rules::compile(&ReportRules { infra, ..ReportRules::default() }).unwrap();
    for (message, expected) in [
        ("failed on setup with \"RuntimeError: Failed to flash board\"", Outcome::Infra),
        ("failed on teardown with \"rig.ProbeError: J-Link lost\"", Outcome::Infra),
        ("Failed: Flash error", Outcome::Infra),
        ("AssertionError: No device found\nassert None", Outcome::Infra),
        ("Parent suite setup failed:\nOSError: No device found", Outcome::Infra),
        ("OneTimeSetUp: System.IO.IOException : Could not flash rev_b", Outcome::Infra),
        (
            "Initialization method A.Init threw exception. System.Exception: Flash error.",
            Outcome::Infra,
        ),
        (
            "unknown file\nC++ exception with description \"Failed to flash\" thrown in SetUp().",
            Outcome::Infra,
        ),
        ("rig_test.go:12: failed to flash: exit status 1", Outcome::Infra),
        ("thread 'a' panicked at src/rig.rs:3:5:\nFailed to flash", Outcome::Infra),
        ("labgrid.remote.client.UserError: place rig-1 is not acquired", Outcome::Infra),
        (
            "ExecutionError: Failed to connect to dut with ssh -x -f: return code 255",
            Outcome::Infra,
        ),
        ("AssertionError: assert 'Flash error' == 'ok'", Outcome::Fail),
        ("AssertionError: flash error count is 3", Outcome::Fail),
        ("ConnectionError: Failed to connect to the broker", Outcome::Fail),
        ("pressure is 6\n\nAlso teardown failed:\nFlash error", Outcome::Fail),
    ] {
        let test = serde_json::json!({"name": "a", "status": "failed", "message": message});
        let text = format!(r#"{{"results":{{"tests":[{test}]}}}}"#);
        let mut report = read_with_rules(text.as_bytes(), &rules).unwrap();
        assert_eq!(
            report.cases().unwrap().next().unwrap().unwrap().last.outcome,
            expected,
            "{message}"
        );
    }
}

#[test]
fn a_parameters_identity_hash_is_no_part_of_a_name() {
    let suite = "<testsuite xsi:noNamespaceSchemaLocation='surefire.xsd'>\
        <testcase classname='C' name='decode[[B@5e316c74](1)'/></testsuite>";
    assert_eq!(outcomes(suite), ["C.decode[[B](1)=Pass"]);
}
