//! `run` and `certify`, on real subprocesses.

use std::process::Stdio;

use serde_json::json;

use crate::harness::{Run, Workspace, wait_until};
use crate::nights::Nights;

/// Each trial runs `script`, with its number in $1.
fn with_script(script: &str) -> Workspace {
    let space = Workspace::new();
    space.write("trial.sh", script);
    space
}

const TRIAL: &str = "-- sh trial.sh {trial}";

fn await_death(space: &Workspace) {
    let stat = format!("/proc/{}/stat", space.read("pid").trim());
    wait_until("the child's death", || {
        std::fs::read_to_string(&stat).map_or(Some(()), |stat| stat.contains(") Z").then_some(()))
    });
}

#[test]
fn a_clean_run_says_what_is_left_to_certify() {
    let space = Workspace::new();
    let run = space.run("run -- true").exits(0).says("0.00% to 16.11% at 95% confidence");
    assert_eq!(run.says("to certify 1% you need 361 more clean runs").stderr, "");
    assert_eq!(
        space
            .run("run -n 3 --confidence 99.9 -q true")
            .says("at 99.9% confidence")
            .stdout
            .lines()
            .count(),
        1
    );
    let exact =
        space.run("run --json --method clopper-pearson --confidence 0.95 -j auto -- true").json();
    let upper = |field: &str| format!("{:.4}", exact[field][1].as_f64().unwrap());
    assert_eq!([upper("wilson_ci"), upper("interval")], ["0.1611", "0.1684"]);
    space.run("run --confidence 100 -- true").exits(3);
    space.run("certify --max-rate 5 -- true").exits(3).says("such as 1%");
}

#[test]
fn failures_are_counted_and_grouped_by_cause() {
    let space = with_script(
        r#"case $(($1 % 20)) in
             0) echo "error: connection to 10.0.0.$1 refused" >&2; exit 1;;
             1) echo "panic: index $1 is out of range"; exit 7;;
           esac"#,
    );
    let summary = space.run(&format!("run -n 200 -j 4 --json {TRIAL}")).exits(0).json();
    let counts = ["trials", "passes", "failures", "rate", "confidence"]
        .map(|field| summary[field].as_f64().unwrap());
    assert_eq!(counts, [200.0, 180.0, 20.0, 0.1, 0.95]);
    assert_eq!(
        [0, 1].map(|end| format!("{:.4}", summary["wilson_ci"][end].as_f64().unwrap())),
        ["0.0657", "0.1494"]
    );
    assert_eq!(
        summary["clusters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["members"].as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [10, 10]
    );
    assert_eq!(
        space.run(&format!("run --json --success-code 0,7 {TRIAL}")).json()["reasons"],
        json!({"exit code 1": 1})
    );
    space
        .run("run -n 2 -- ./no-such-program")
        .exits(0)
        .says("2 x cannot start ./no-such-program: No such file");
}

#[test]
fn certify_gives_each_of_its_three_answers() {
    let space = Workspace::new();
    let answer = |arguments: &str, code| {
        let summary = space.run(&format!("certify --json {arguments}")).exits(code).json();
        (summary["verdict"].as_str().unwrap().to_owned(), summary["trials"].as_u64().unwrap())
    };
    assert_eq!(answer("--max-rate 5% -- true", 0), ("certified".into(), 73));
    assert_eq!(answer("--max-rate 0.01 -j 3 -- true", 0), ("certified".into(), 381));
    assert_eq!(answer("--max-rate 5% --min-runs 90 -- true", 0), ("certified".into(), 90));
    assert_eq!(answer("--max-rate 5% --max-runs 72 -- true", 2), ("inconclusive".into(), 72));
    assert_eq!(answer("--max-rate 5% -- false", 1), ("flaky".into(), 2));
}

#[test]
fn quick_passes_cannot_outrun_slow_failures() {
    // The first two trials fail, but only once a hundred later ones have passed.
    let space = with_script(
        "[ $1 = 100 ] && touch go; [ $1 -gt 2 ] && exit 0; until [ -e go ]; do sleep 0.01; done; exit 1",
    );
    let summary = space.run(&format!("certify --max-rate 5% -j 3 --json {TRIAL}")).exits(1).json();
    assert_eq!((&summary["trials"], &summary["failures"]), (&json!(2), &json!(2)));
}

#[test]
fn a_timeout_and_an_interrupt_each_kill_the_whole_group() {
    let script = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait";
    let space = with_script(script);
    space.run(&format!("run -n 1 --timeout 2 {TRIAL}")).exits(0).says("1 x timed out after 2 s");
    await_death(&space);

    let space = with_script(script);
    let child =
        space.command(&format!("run --json {TRIAL}")).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the trial", || space.path("pid").exists().then_some(()));
    Run::of(std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]))
        .exits(0);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8(output.stdout).unwrap().contains(r#""interrupted":true"#));
    await_death(&space);
}

const WRITES_A_REPORT: &str = r#"[ $1 = 3 ] && exit 0
    [ $(($1 % 5)) = 0 ] && verdict="not ok" || verdict=ok
    printf '1..2\nok 1 - steady\n%s 2 - x\n' "$verdict" > ${2:-report}.tap"#;

#[test]
fn reports_give_rates_per_test_and_a_stale_one_is_a_failure() {
    let space = with_script(WRITES_A_REPORT);
    for arguments in [
        format!("--report report.tap {TRIAL}"),
        format!("-j 2 --report {{trial}}.tap {TRIAL} {{trial}}"),
    ] {
        let summary = space.run(&format!("run -n 10 --json {arguments}")).exits(0).json();
        assert_eq!(summary["reasons"], json!({"its report was not written": 1, "x failed": 2}));
        let tests = [0, 1].map(|rank| {
            ["test", "failures", "trials"].map(|field| summary["tests"][rank][field].clone())
        });
        assert_eq!(json!(tests), json!([["x", 2, 9], ["steady", 0, 9]]));
    }
    space.run(&format!("run -j 2 --report report.tap {TRIAL}")).exits(3).says("{trial}");
}

#[test]
fn recorded_trials_join_history_without_a_verdict_or_a_baseline() {
    let mut nights = Nights::after("FP");
    nights.send();
    nights
        .space
        .run("certify --max-rate 5% --record --project p --commit c1 --test x -- true")
        .exits(0)
        .says("recorded as");
    assert_eq!(nights.run("quarantine list --json").json(), json!([]));
    assert!(nights.space.tail("verdicts").iter().all(|verdict| verdict["build"] == "1"));

    nights.declared = json!({"at": "2999-01-01T00:00:00Z"});
    nights.steady_tests = 100;
    assert_eq!(nights.then("F"), "block lost_tests failing");
}

#[test]
fn a_recorded_command_line_keeps_no_password() {
    let workspace = Workspace::new();
    workspace.run("run -n 1 --record --project p --commit c -- true --password=hunter2").exits(0);
    assert_eq!(workspace.tail("results")[0]["test"], "true --password=[masked]");
}
