//! Races of commands, and a race on real agents through a restart.

use serde_json::Value;

use crate::agents::agent;
use crate::harness::{Daemon, Run, Workspace, wait_until};

/// Passes on about `percent` of runs, the same ones every time.
fn passing(percent: u32) -> String {
    format!(
        "[ $(($(echo $GREENFLAG_TAKE $GREENFLAG_TRIAL $GREENFLAG_ASSIGNMENT | cksum | cut -d' ' -f1) % 100)) -lt {percent} ]"
    )
}

fn race(flags: &str, takes: &[(&str, &str)], more: &[&str]) -> Run {
    let workspace = Workspace::new();
    let mut command = workspace.command(&format!("race --json {flags}"));
    Run::of(
        command.args(takes.iter().map(|(name, line)| format!("--take={name}={line}"))).args(more),
    )
}

#[test]
fn the_take_that_fixes_it_wins_against_a_rate_or_a_baseline() {
    let takes =
        [("same", &*passing(50)), ("fixed", "true"), ("worse", "false"), ("absent", "exit 77")];
    assert_eq!(race("--baseline-rate 0.5", &takes, &[]).exits(0).json()["winner"], "fixed");
    let ended =
        race("-j 3 --stopping complete", &takes, &["--baseline", &passing(50)]).exits(0).json();
    let states: Vec<&Value> =
        ended["takes"].as_array().unwrap().iter().map(|take| &take["state"]).collect();
    assert_eq!(states, ["failed", "passed", "failed", "unrunnable"]);
}

#[test]
fn no_winner_and_a_spent_budget_are_answers() {
    let takes = [("a", &*passing(50)), ("b", &*passing(40))];
    assert_eq!(race("--baseline-rate 50%", &takes, &[]).exits(1).json()["winner"], Value::Null);
    assert_eq!(race("--baseline-rate 50% --max-runs 5", &takes, &[]).exits(2).json()["trials"], 5);
}

#[test]
fn games_are_raced_in_elo() {
    let takes = [
        ("level", "echo 5 240 510 240 5"),
        ("strong", "echo 'Ptnml(0-2): [5, 220, 510, 260, 5], WL/DD Ratio: 1.1'"),
    ];
    assert_eq!(
        race("--elo 5 --allocation thompson", &takes, &[]).exits(0).json()["winner"],
        "strong"
    );
}

#[test]
fn mistakes_are_named() {
    race("", &[("a", "true")], &[]).exits(3).says("exactly one of");
    race("--baseline-rate 0.5", &[("a", "true"), ("a", "false")], &[])
        .exits(3)
        .says("two takes are called a");
    race("--baseline false", &[("a", "true")], &[]).exits(0).says("the baseline never passed");
    race("--baseline no-such-program", &[("a", "true")], &[])
        .exits(4)
        .says("the baseline cannot be run");
}

/// `start` starts the services, with the flags that it is given.
pub fn assert_a_race_survives_a_restart(workspace: &Workspace, start: impl Fn(&str) -> Daemon) {
    let server = start("--listen 127.0.0.1:0");
    server.await_ready();
    let address = server.address();
    let run = |command: &str| {
        workspace.run(&format!("races {command} --project p --json --server http://{address}"))
    };
    let command = format!(
        "echo >> runs; [ $(wc -l < runs) -lt 8 ] || until [ -e go ]; do sleep 0.05; done; [ $GREENFLAG_COMMIT = good ] || {}",
        passing(30)
    );
    let _agents = ["a", "b"].map(|name| agent(workspace, &address, name, "", &command));
    workspace.write("suite.toml", "[[case]]\nname = 'x'\nduration_s = 1\n");
    run("start r --suite suite.toml --case x --take one=c1 --take two=c2 --baseline main --min-improvement 90% --false-winner-rate 0.001").exits(0);
    run("join r three=good").exits(0);
    run("withdraw r two").exits(0);
    run("withdraw r four").exits(4).says("no take called four");
    wait_until("some runs", || {
        workspace.path("runs").metadata().ok().filter(|runs| runs.len() >= 8)
    });
    drop(server);
    workspace.write("go", "");
    let server = start(&format!("--listen {address}"));
    server.await_ready();
    let ended =
        wait_until("the race's end", || Some(run("show r")).filter(|shown| shown.code != 2))
            .exits(0)
            .json();
    assert_eq!(
        (&ended["winner"], &ended["takes"][1]["state"]),
        (&"three".into(), &"withdrawn".into())
    );
}

#[test]
fn a_race_on_sqlite_survives_a_restart() {
    let workspace = Workspace::new();
    assert_a_race_survives_a_restart(&workspace, |flags| {
        workspace.background(&format!("up {flags}"))
    });
}
