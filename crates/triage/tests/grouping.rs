//! Pairs of logs that must share a cluster or must not, and the rules that keep bugs from welding.
#![allow(clippy::unwrap_used)]

use greenflag_events::Digest;
use greenflag_triage::{
    Boilerplate, Evidence, Excerpt, Features, Grouping, Masks, Origin, Rules, Sketch, group_all,
    minhash,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn sketch(test: &str, log: &str) -> Sketch {
    Sketch::of(log, Origin { test, bench: "" }, &Masks::default())
}

/// Each log's group, numbered in order of appearance.
fn numbered(groups: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut seen = Vec::new();
    let number = |group| {
        seen.extend((!seen.contains(&group)).then_some(group));
        seen.iter().position(|&known| known == group).unwrap()
    };
    groups.map(number).collect()
}

fn group_sketches(sketches: &[Sketch]) -> Vec<usize> {
    let sketches: Vec<&Sketch> = sketches.iter().collect();
    let (grouping, nodes) =
        group_all(&sketches, &Boilerplate::learn(&sketches, []), Rules::default());
    numbered(nodes.into_iter().map(|node| grouping.group_of(node.unwrap())))
}

fn groups(logs: &[impl AsRef<str>]) -> Vec<usize> {
    group_sketches(&logs.iter().map(|log| sketch("", log.as_ref())).collect::<Vec<_>>())
}

#[test]
fn what_varies_between_runs_is_masked() {
    for pair in [
        [
            "[  1.5] ERROR dma fault at 0xffff8000deadbeef on hil-muc-03",
            "[912.25] ERROR dma fault at 0xffff0000000a1b2c on hil-osl-11",
        ],
        [
            "Mon Nov  2 10:00:01 cannot open /tmp/run-qwzx/a.bin",
            "Tue Dec 15 23:59:59 cannot open /tmp/run-7k2p/a.bin",
        ],
        [
            "job 0b9c7e1a-aaaa-4bbb-8ccc-abcdefabcdef failed to start",
            "job 12345678-1234-1234-1234-123456789012 failed to start",
        ],
        [
            "ERROR link lost at rssi -87, position error 12 mm",
            "ERROR link lost at rssi -91, position error 15 mm",
        ],
        ["ERROR peer AA:BB:CC:01:02:03 lost", "ERROR peer 12:B4:C5:DD:EE:0F lost"],
        [
            "thread 'main' panicked at a.rs:1:2:\nboom",
            "thread 'worker' panicked at a.rs:1:2:\nboom",
        ],
        ["ERROR 17 frames lost on can0", "ERROR 912 frames lost on can1"],
        [
            "abs.cc:212: Failure\nExpected: (d) <= (limit), actual: 4.5 vs 3",
            "abs.cc:230: Failure\nExpected: (d) <= (limit), actual: 61 vs 2.25",
        ],
        ["\x1b[31mERROR\x1b[0m valve lost\r\n", "\0\u{fffd}ERROR valve lost\nretrying"],
        [
            "ERROR: no card in slot, continuing\n0 errors\nKeyError: 'a'",
            "KeyError: 'a'\nsaved 12 files\nFAILED ota/soak_1 after 3 s",
        ],
        [
            "thread 'a' panicked at b.rs:1:2:\nassertion `left == right` failed\n left: Idle\nright: Busy",
            "thread 'a' panicked at b.rs:7:2:\nassertion `left == right` failed\n left: Off\nright: On",
        ],
    ] {
        assert_eq!(groups(&pair), [0, 0], "{pair:?}");
    }
}

#[test]
fn what_tells_bugs_apart_is_kept() {
    for (shape, one, other) in [
        ("spi0.0: probe failed with error _", "-110", "-22"),
        (
            "Oops: 4\n _+0x1/0x2\nKernel panic - not syncing\na\nb\nc\nd\n---[ end Kernel panic ]---",
            "nvme_irq",
            "usb_kill",
        ),
        (
            "ASSERTION FAIL [ _] @ spi.c:3\na\nb\nc\nd\ne\nf\ng\nh\nTraceback (most recent call last):\nTimeoutError: no prompt",
            "ready",
            "len",
        ),
        ("assertion \" _\" failed: file \"q.c\", line 4", "len < cap", "ptr"),
        ("Assertion `rc _ 0' failed.", "==", "!="),
        ("RuntimeError: unexpected state ' _'", "BROWNOUT", "OVERTEMP"),
        ("install failed with error _", "0x80070005", "0x8007000E"),
        ("init failed (_)", "5", "12"),
        ("self test failed: _", "sha256", "sha512"),
        (
            "a.Wrapper: x\n\tat a.Loop.run(L.java:1)\nCaused by: java.lang.NullPointerException\n\tat a._(G.java:2)",
            "Gps.parse",
            "Motor.spin",
        ),
        (
            "a.c:3:1: error: _ undeclared\nb\nc\nd\ne\nmake: *** [Makefile:3: all] Error 1",
            "pump",
            "fan",
        ),
        ("FAIL: _ out of range", "voltage", "current"),
        ("self test of _ FAILED", "flash", "ram"),
        ("the _ 3 failed to respond", "pump", "fan"),
        ("request failed, status _", "0x80", "0x81"),
        ("ERROR fault code _ stored", "P0420", "P0171"),
        ("ERROR heartbeat lost from _ after 5 ms", "BrakeEcu", "SteeringEcu"),
        ("abs.cc:1: Failure\nExpected: (_) <= (limit), actual: 4 vs 3", "distance", "latency"),
        (
            "Oops: 96000004\nCall trace:\n _+0x1c/0x40\n process_one_work+0x10/0x20\n kthread+0x1/0x2",
            "radar_rx",
            "camera_rx",
        ),
        (
            "==1==ERROR: AddressSanitizer: SEGV\n#0 0x1f in memcpy a.c:1\n#1 0x2f in _() b.cc:2",
            "Grid::at",
            "Tile::load",
        ),
        (
            "Traceback (most recent call last):\n  File \"a.py\", line 1, in _\nTimeoutError",
            "read",
            "write",
        ),
        (
            "java.lang.NullPointerException\n\tat java.util.Map.get(Map.java:1)\n\tat a.B._(B.java:2)",
            "open",
            "close",
        ),
        ("TypeError: x is undefined\n    at _ (/app/src/cart.js:3:9)", "total", "add"),
        (
            "panic: nil map\ngoroutine 7 [running]:\nruntime.gopanic(0x1)\nnav._(0x2)",
            "Route",
            "Dock",
        ),
        (
            "E: ***** MPU FAULT *****\nE: Current thread: 0x20001 (_)\nE: Halting system",
            "sensor",
            "modem",
        ),
    ] {
        assert_eq!(
            groups(&[one, other].map(|part| {
                shape
                    .replacen(" _", &format!(" {part}"), 1)
                    .replace("(_)", &format!("({part})"))
                    .replace("._", &format!(".{part}"))
            })),
            [0, 1],
            "{shape}"
        );
    }
}

#[test]
fn bare_assertions_in_one_helper_are_one_bug_only_if_their_tests_are_alike() {
    let failure = |method: &str| {
        let trace = format!(
            "java.lang.AssertionError: expected:<1> but was:<0>\n\tat a.T.check(T.java:9)\n\tat a.T.{method}(T.java:20)"
        );
        sketch(&format!("a.T::{method}"), &trace)
    };
    assert_eq!(
        group_sketches(&["testEscapeNull1", "testEscapeNull2", "testUnicode"].map(failure)),
        [0, 0, 1]
    );
}

#[test]
fn a_log_that_shows_two_bugs_welds_nothing_in_any_order() {
    let [radar, valve] = [
        "ERROR radar sweep lost\nradar: fifo level high",
        "ERROR valve is stuck\nvalve: coil current low",
    ];
    let twin = |detail: &str| format!("FATAL watchdog reset\nERROR {detail} did not answer");
    let cases = [
        [radar.into(), valve.into(), format!("{radar}\n{valve}")],
        [twin("radar"), twin("valve"), twin("radar") + "\nERROR valve did not answer"],
    ];
    for logs in cases {
        for order in [[0, 1, 2, 2], [2, 2, 0, 1], [0, 2, 2, 1], [2, 1, 2, 0]] {
            let mut grouping = Grouping::default();
            let mut nodes = [0; 3];
            for index in order {
                let sketch = sketch("", &logs[index]);
                nodes[index] = grouping
                    .insert(&Evidence::of(&sketch, &Boilerplate::default()).unwrap().fingerprint)
                    .node;
            }
            assert_ne!(
                grouping.group_of(nodes[0]),
                grouping.group_of(nodes[1]),
                "{order:?} of {logs:?}"
            );
        }
    }
}

#[test]
fn a_log_with_only_a_generic_line_does_not_join_all_that_share_it() {
    let logs = ["", "radar", "valve", "modem"].map(|part| {
        format!(
            "FATAL watchdog reset\n{}",
            if part.is_empty() { String::new() } else { format!("ERROR {part} lost") }
        )
    });
    assert_eq!(numbered(groups(&logs).into_iter().skip(1)), [0, 1, 2]);
}

const STEPS: &str = "\none\ntwo\nthree\nfour\nfive\n";

#[test]
fn a_bug_behind_most_of_a_night_is_not_boilerplate() {
    let bugs = ["relay", "valve", "modem", "radar"];
    let bug_of = |log: usize| if log % 30 < 27 { 0 } else { log % 30 - 26 };
    let log = |log: usize| {
        let harmless =
            ["ERROR no card in slot", "i2c: timeout on bus", "cannot set the clock"][log % 7 % 3];
        format!("{harmless}{STEPS}ERROR {} lost\nstate {}", bugs[bug_of(log)], bugs[bug_of(log)])
    };
    assert_eq!(
        groups(&(0..120).map(log).collect::<Vec<_>>()),
        (0..120).map(bug_of).collect::<Vec<_>>()
    );
}

#[test]
fn a_harmless_error_after_every_failure_is_learnt() {
    let bugs = ["relay", "valve", "modem", "radar"];
    let logs: Vec<String> = (0..12)
        .map(|log| format!("ERROR {} lost{STEPS}ERROR could not park the arm", bugs[log % 4]))
        .collect();
    assert_eq!(groups(&logs), (0..12).map(|log| log % 4).collect::<Vec<_>>());
}

#[test]
fn minhash_estimates_jaccard_similarity() {
    let mut rng = ChaCha8Rng::seed_from_u64(9);
    for shared in [0, 10, 30, 50, 60] {
        let lines: Vec<(Digest, f32)> =
            (0..120 - shared).map(|_| (Digest(rng.random()), 1.0)).collect();
        let [a, b] = [&lines[..60], &lines[60 - shared..]]
            .map(|set| minhash::<1024>(&Features::new(set.to_vec())));
        let (estimate, truth) = (
            a.iter().zip(b).filter(|(a, b)| *a == b).count() as f64 / 1024.0,
            shared as f64 / (120 - shared) as f64,
        );
        assert!(
            (estimate - truth).abs() <= 4.0 * (truth * (1.0 - truth) / 1024.0).sqrt(),
            "{estimate} for {truth}"
        );
    }
    let samples = minhash::<1024>(&Features::new(vec![(Digest(1), 3.0), (Digest(2), 1.0)]));
    assert!((710..=826).contains(&samples.iter().filter(|&&winner| winner == Digest(1)).count()));
}

#[test]
fn a_known_piece_of_evidence_costs_no_comparison() {
    let (mut grouping, sketch) = (Grouping::default(), sketch("", "ERROR valve lost"));
    let fingerprint = Evidence::of(&sketch, &Boilerplate::default()).unwrap().fingerprint;
    assert!(
        (0..100_000).all(|_| grouping.insert(&fingerprint).node == 0) && grouping.comparisons == 0
    );
}

#[test]
fn any_text_gives_a_bounded_title_and_excerpt() {
    let pieces = [
        "\n",
        "\r",
        " ",
        "é",
        "𝄞",
        "\u{fffd}",
        "\x1b[31m",
        "[",
        "]",
        "<",
        ">",
        "'",
        "\"",
        "-",
        "0x",
        "7",
        "/tmp/",
        ":",
        "12:",
        "Error",
        "FAILED ",
        "assert",
        "\tat ",
        "a.B.c(",
        "#0 ",
        "+0x1/0x2",
        "starting ",
        "a/b_1",
        "File \"x.py\", line 1, in f",
    ];
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for round in 0..1500 {
        let (length, repeats) = (rng.random_range(0..60), if round % 50 == 0 { 3000 } else { 3 });
        let log: String = (0..length)
            .map(|_| pieces[rng.random_range(0..pieces.len())].repeat(rng.random_range(1..repeats)))
            .collect();
        assert!(Excerpt::of(&log).len() <= 128 * 1024);
        let sketch = sketch("a/b_1", &log);
        if let Some(evidence) = Evidence::of(&sketch, &Boilerplate::learn(&[&sketch], [])) {
            assert!(evidence.title().len() < 600 && evidence.excerpt().len() < 3000, "{log:?}");
        }
    }
}
