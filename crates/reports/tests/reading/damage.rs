//! Properties of cut and mutated reports.

use greenflag_reports::Format;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::{fixtures, load_recorded_reports, read};

/// Whether the format has no way to show a cut here. docs/reports.md lists the same places.
fn cut_cannot_show(format: Format, kept: &str) -> bool {
    match format {
        Format::Csv => true,
        // Between two packages: each one that began has ended.
        Format::GoTestJson => {
            let of_package = |action: &str| {
                kept.lines()
                    .filter(|line| line.contains(action) && !line.contains("\"Test\""))
                    .count()
            };
            of_package("\"start\"") == of_package("\"pass\"") + of_package("\"fail\"")
        }
        _ => false,
    }
}

#[test]
fn no_cut_that_a_format_can_show_hides_a_failure() {
    for (name, text) in fixtures().into_iter().chain(load_recorded_reports()) {
        let whole = read(text.as_bytes()).unwrap();
        assert!(whole.counts.failed > 0, "{name} has no failure to hide");
        for end in (0..text.len()).step_by(1 + text.len() / 1000) {
            let Ok(cut) = read(&text.as_bytes()[..end]) else { continue };
            let kept = String::from_utf8_lossy(&text.as_bytes()[..end]);
            assert!(
                cut.counts.failed > 0 || cut_cannot_show(whole.format, &kept),
                "{name} passes when cut to {kept:?}"
            );
        }
    }
}

/// A report in each format with `passes` passing tests and then one that fails.
fn failing_last(passes: usize) -> [String; 6] {
    let each = |line: &dyn Fn(usize, bool) -> String| {
        (1..=passes + 1).map(|number| line(number, number > passes)).collect::<Vec<_>>()
    };
    let word = |failed, pass, fail| if failed { fail } else { pass };
    let points =
        each(&|number, failed| format!("{} {number} t{number}\n", word(failed, "ok", "not ok")))
            .concat();
    let junit = each(&|number, failed| {
        format!("<testcase name='t{number}'>{}</testcase>", word(failed, "", "<failure/>"))
    })
    .concat();
    let robot = each(&|number, failed| {
        format!("<test name='t{number}'><status status='{}'/></test>", word(failed, "PASS", "FAIL"))
    })
    .concat();
    let ctrf = each(&|number, failed| {
        format!(r#"{{"name":"t{number}","status":"{}"}}"#, word(failed, "passed", "failed"))
    })
    .join(",");
    let go = each(&|number, failed| {
        format!("{{\"Action\":\"{}\",\"Test\":\"T{number}\"}}\n", word(failed, "pass", "fail"))
    })
    .concat();
    [
        format!("1..{}\n{points}", passes + 1),
        format!("{points}1..{}\n", passes + 1),
        format!("<testsuite>{junit}</testsuite>"),
        format!("<robot><suite>{robot}</suite></robot>"),
        format!(r#"{{"results":{{"tests":[{ctrf}]}}}}"#),
        format!("{go}{{\"Action\":\"fail\"}}\n"),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_failure_at_the_very_end_survives_any_cut(passes in 0..30_usize, format in 0..6_usize, cut: Index) {
        let report = &failing_last(passes)[format];
        prop_assert_eq!(read(report.as_bytes()).unwrap().counts.failed, 1);
        prop_assert!(!read(&report.as_bytes()[..cut.index(report.len())]).is_ok_and(|cut| cut.counts.failed == 0));
    }

    #[test]
    fn a_mutated_report_is_refused_or_read_into_valid_cases(
        fixture: Index,
        edits in prop::collection::vec((any::<Index>(), 0..40_usize, any::<Index>(), 0..40_usize, any::<Option<u8>>()), 1..6),
    ) {
        let mut bytes = fixture.get(&fixtures()).1.clone().into_bytes();
        for (at, removed, from, copied, byte) in edits {
            let piece: Vec<u8> = bytes.iter().skip(from.index(bytes.len() + 1)).take(copied).copied().chain(byte).collect();
            let start = at.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + removed), piece);
        }
        if let Ok(mut report) = read(&bytes) {
            let counts = report.counts;
            let names: Vec<String> = report.cases().unwrap().map(|case| case.unwrap().name).collect();
            prop_assert_eq!(names.len() as u64, counts.passed + counts.failed + counts.skipped);
            prop_assert!(names.iter().all(|name| !name.is_empty() && !name.contains(char::is_control)));
        }
    }
}
