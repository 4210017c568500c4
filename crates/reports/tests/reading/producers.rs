//! Everything that is read from each fixture, and that saving it another way changes none of it.

use std::fmt::Write as _;
use std::io::Write as _;

use flate2::write::GzEncoder;

use crate::{cases, fixtures, load_recorded_reports, outcomes, read};

#[test]
fn each_fixture_reads_as_recorded() {
    let mut listing = String::new();
    for (name, text) in fixtures() {
        writeln!(listing, "== {name}: {}", read(text.as_bytes()).unwrap().format).unwrap();
        for case in cases(text) {
            let details =
                [case.variant.clone(), case.bench.clone(), case.at.map(|at| at.to_string())];
            writeln!(
                listing,
                "{} {:?}",
                case.name,
                details.into_iter().flatten().collect::<Vec<_>>()
            )
            .unwrap();
            for attempt in case.attempts() {
                let seconds =
                    attempt.duration_s.map(|seconds| format!(" {seconds:.3}s")).unwrap_or_default();
                writeln!(listing, "  {:?}{seconds} {:?}", attempt.outcome, attempt.message)
                    .unwrap();
                let lines = attempt.log.lines().map(str::trim).filter(|line| !line.is_empty());
                lines.for_each(|line| writeln!(listing, "    | {line}").unwrap());
            }
        }
    }
    insta::assert_snapshot!(listing);
}

#[test]
fn encodings_line_ends_and_gzip_change_nothing() {
    for (name, text) in fixtures().into_iter().chain(load_recorded_reports()) {
        let with_bom = format!("\u{feff}{text}");
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        let same_text = [
            with_bom.clone().into_bytes(),
            with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            gzip.finish().unwrap(),
        ];
        for bytes in same_text {
            assert_eq!(cases(&bytes), cases(&text), "{name}");
            assert_eq!(
                read(&bytes).unwrap().digest,
                read(text.as_bytes()).unwrap().digest,
                "{name}"
            );
        }
        for retyped in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', "\n\n"),
            text.trim_end().to_owned(),
        ] {
            assert_eq!(outcomes(retyped), outcomes(&text), "{name}");
        }
    }
}

#[test]
fn a_spreadsheets_copy_reads_like_the_clean_table() {
    let clean = fixtures().into_iter().find(|(name, _)| name == "results.csv").unwrap().1;
    let saved = "sep=;\r\nNightly pump run;;;\r\n;;;;;;;\r\n\
        Test Name;Board;RESULT;Try;Duration (s);Station;Date;Reason\r\n\
        pump/starts ;rev_b;Passed;1;0,25;hil-01;25.12.2026 02:00;\r\n\
        pump/settles;rev_b;PASS;2;1,5;hil-01;25.12.2026 02:01;\r\n;;;;;;;\r\n\
        pump/settles;rev_b;Failed;1;1.250,5;hil-01;25.12.2026 02:00:10;not settled\r\n\
        pump/Prüfung;rev_b;NOK;1;2;hil-02;25.12.2026 02:02;gauge reads 6, not 7\r\n\
        pump/hose;rev_b;Not Run;1;0;hil-02;25.12.2026 02:03;no hose\r\n\
        Total;;;;1.254,25;;;";
    assert_eq!(cases(saved), cases(clean));
}
