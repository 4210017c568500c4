//! Nothing becomes a pass by accident, and what cannot be read for sure is refused with its cause.

use std::io::{self, Read};

use greenflag_events::limits;
use greenflag_reports::{Options, Rules};

use crate::{cases, outcomes, read, refusal};

fn suite(body: &str) -> String {
    format!("<testsuite name='s' failures='0'>{body}</testsuite>")
}

#[test]
fn junit_outcomes_come_from_what_each_case_says() {
    for (body, expected) in [
        ("<testcase name='a' status='disabled'/>", "s.a=Skip"),
        ("<testcase name='a' status='run' result='skipped'/>", "s.a=Skip"),
        ("<testcase name='a' status='Failed'/>", "s.a=Fail"),
        ("<testcase time='0.000'/>", "s=Infra"),
        (
            "<testcase name='a'><skipped message='Unable to find executable'/></testcase>",
            "s.a=Infra",
        ),
        ("<testcase name='a'><skipped type='todo'/><failure/></testcase>", "s.a=Skip"),
        ("<testcase name='a'/><!-- fail 1 -->", "s.a=Pass s [suite]=Fail"),
        ("<testcase name='a' status='perplexed'/>", "s.a=Infra"),
        ("<testCase name='a'><FAILURE/><skipped/></testCase>", "s.a=Fail"),
        ("<testcase name='a'><skipped message='No device found'/></testcase>", "s.a=Skip"),
        ("<testcase name='a'><failure message='flash error count is 3'/></testcase>", "s.a=Fail"),
        ("<testcase name='a'/><error message='teardown'/>", "s.a=Pass s [suite]=Fail"),
        ("<testsuite name='broken' tests='0' errors='1'/>", "broken [suite]=Fail"),
        ("<testsuite name='t' failures='9'><testcase name='a'/></testsuite>", "t.a=Pass"),
        (
            "<testcase name='a'><failure>x</failure></testcase><testcase name='a'/><testcase name='a #2'/>",
            "s.a=Fail s.a #2=Pass s.a #2 #2=Pass",
        ),
    ] {
        assert_eq!(outcomes(suite(body)).join(" "), expected, "{body}");
    }
}

#[test]
fn tap_outcomes_and_nesting() {
    for (text, expected) in [
        ("1..2\nok 2 b\nnot ok 1 a # skips nothing", "b=Pass a # skips nothing=Fail"),
        (
            "1..1\nnot ok 1 - f # time=2ms {\n    1..2\n    ok 1 - a\n    not ok 2 - b\n}",
            "f/a=Pass f/b=Fail",
        ),
        ("not ok 1 a\n  ok button missing\n1..1", "a=Fail"),
        ("    not ok 1 inner\n    1..1\nok 1 outer\n1..1", "outer/inner=Fail"),
        ("    1..3\n    ok 1 inner\nnot ok 1 outer\n1..1", "outer/inner=Pass outer=Fail"),
        ("KTAP version 1\n1..1\nKTAP version 1\n1..1\nok 1 inner\nok 1 outer", "outer/inner=Pass"),
        (
            "KTAP version 1\n1..1\nok 1 a\nKTAP version 1\n1..1\nok 1 b # TIMEOUT 30 seconds",
            "a=Pass b=Fail",
        ),
        ("<6>[ 1.5][  T1] KTAP version 1\n\0<6>[ 1.6][  T1] not ok 1 a # exit=1", "a=Fail"),
        ("2026-12-01T02:00:00.1Z 1..1\nDec  1 02:00:01 rig kernel: ok 1 a", "a=Pass"),
        ("1..2\n    ok 1 inner\n    Bail out! no power", "inner=Pass file [bail out]=Fail"),
    ] {
        assert_eq!(outcomes(text).join(" "), expected, "{text}");
    }
}

#[test]
fn go_repeats_reruns_and_old_build_failures() {
    let stream = |steps: &str| -> String {
        let event = |step: &str| {
            let (action, test) = step.split_once(':').unwrap_or((step, ""));
            format!("{{\"Action\":\"{action}\",\"Package\":\"p\",\"Test\":\"{test}\"}}\n")
        };
        steps.split(' ').map(event).collect()
    };
    assert_eq!(outcomes(stream("run:A fail:A fail run:A pass:A pass")), ["p.A=Fail,Pass"]);
    assert_eq!(
        outcomes(stream("run:A fail:A run:A pass:A fail")),
        ["p [package]=Fail", "p.A=Fail,Pass"]
    );
    let old = format!(
        "# q\nq.go:3: undefined: x\n{}FAIL\tq [build failed]\n",
        stream("run:A pass:A pass")
    );
    assert_eq!(outcomes(&old), ["p.A=Pass", "q [package]=Fail"]);
    assert!(cases(old)[1].last.log.contains("undefined: x"));
}

#[test]
fn json_records_that_fail_beside_their_cases() {
    assert_eq!(
        outcomes(r#"{"outcome":"TIMEOUT","phases":[{"name":"a","outcome":"PASS"}]}"#),
        ["a=Pass", "[test]=Fail"]
    );
    let tests = r#"[{"name":"a","status":"other"},{"name":"b","status":"passed","retries":1,"flaky":true}]"#;
    assert_eq!(
        outcomes(format!(r#"{{"results":{{"tests":{tests}}}}}"#)),
        ["a=Infra", "b=Fail,Pass"]
    );
}

#[test]
fn refusals_name_the_line_and_the_cause() {
    for (text, expected) in [
        ("", "line 1: not a test report that greenflag reads: the file is empty"),
        ("<html></html>", "its root element is <html>"),
        ("{\"name\": 1}", "it is JSON, but not"),
        ("all good\nok then", "expected XML, JSON, TAP"),
        ("<testsuite>\n<testcase>\n</testsuite>", "line 3: ill-formed XML: expected `</testcase>`"),
        ("<?xml version='1.0' encoding='martian'?><testsuite/>", "unknown encoding \"martian\""),
        ("{\"results\": {\"tests\": [\n", "line 2: the report is cut short"),
        ("1..2\nok 1\nok 1", "one is repeated and one lost"),
        ("ok 1\nok 2", "no plan line"),
        ("test,result\na,pass\nb,passish\n", "line 3: \"passish\" is not an outcome"),
        ("test,result\nsum,FAILED!\n", "is not an outcome"),
        ("booting\n[ 1.1] not ok 1 a", "no plan line"),
        ("test,result\na,\n", "line 2: \"a\" has no outcome"),
        (
            "test,result,message\na,pass,\"oops\nb,fail,\n",
            "line 2: the report is cut short: a quotation mark",
        ),
        ("test,result,message\na,pass", "the last row lacks cells"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?} gave {:?}", refusal(text));
    }
    assert!(refusal(b"test,result\nPr\xfcfung,pass\n").contains("save the file as CSV UTF-8"));
}

#[test]
fn a_declared_encoding_and_serial_noise_are_read() {
    let report = b"<?xml version='1.0' encoding='ISO-8859-1'?><testsuite><testcase name='\x1b[1mPr\xfcfung\x00'>\
        <failure>\x01&#27;[31m A & B &lt; &#0;</failure></testcase></testsuite>";
    let case = &cases(report)[0];
    assert_eq!(
        (case.name.as_str(), case.last.log.as_str()),
        ("Prüfung", "\x01\x1b[31m A & B < &#0;")
    );
    assert_eq!(
        outcomes(
            b"<testsuite><testcase name='a'><failure>\xff\xfe</failure></testcase></testsuite>"
        ),
        ["a=Fail"]
    );
}

#[test]
fn entities_are_never_expanded() {
    let doctype = "<!DOCTYPE t [<!ENTITY big 'aaaa'><!ENTITY file SYSTEM 'Cargo.toml'>]>";
    let case = &cases(
        doctype.to_owned()
            + &suite("<testcase name='&big;&amp;'><failure>&file;</failure></testcase>"),
    )[0];
    assert_eq!((case.name.as_str(), case.last.log.as_str()), ("s.&big;&", "&file;"));
}

#[test]
fn an_ambiguous_detail_is_left_out_with_a_warning() {
    let mut report = read(b"test,result,duration,date\na,pass,\"1,234\",01/02/2026\n").unwrap();
    assert_eq!(report.warnings.len(), 2);
    let case = report.cases().unwrap().next().unwrap().unwrap();
    assert_eq!((case.at, case.last.duration_s), (None, None));
}

#[test]
fn long_names_stay_distinct_and_long_logs_keep_both_ends() {
    let (stem, filler) = ("n".repeat(5000), "filler &amp; more\n".repeat(100_000));
    let cases = cases(suite(&format!(
        "<testcase name='{stem}1'><failure>first\n{filler}last</failure></testcase><testcase name='{stem}2'/>"
    )));
    assert!(
        cases[0].name != cases[1].name
            && cases
                .iter()
                .all(|case| case.name.len() <= limits::LONG_NAME_BYTES && !case.name.contains('#'))
    );
    let log = &cases[0].last.log;
    assert!(
        log.starts_with("first")
            && log.ends_with("last")
            && log.contains("[greenflag cut ")
            && log.len() < limits::RECORD_BYTES / 6
    );
}

#[test]
fn endless_input_meets_a_limit() {
    assert!(refusal("<testsuite>".repeat(5000)).contains("over the limit of 1000 nested elements"));
    assert!(
        refusal(format!("{{\"results\":{{\"tests\":[{}", "[".repeat(5000)))
            .contains("recursion limit")
    );
    assert!(
        refusal((0..500).map(|depth| format!("{}1..1\n", " ".repeat(depth))).collect::<String>())
            .contains("nested subtests")
    );
    let options =
        Options { file_stem: "file", variant: None, rules: &Rules::default(), keep_cases: false };
    let refusal =
        greenflag_reports::read(b"<testsuite>".chain(io::repeat(b'x')), &options).err().unwrap();
    assert!(refusal.to_string().contains("over the limit of 256 MiB"), "{refusal}");
}
