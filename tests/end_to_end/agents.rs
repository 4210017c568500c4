//! Real agents, running real commands for a real server.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use crate::harness::{Daemon, Run, Workspace, final_verdicts, from_windows, junit, wait_until};

/// `settings` go before its `[bench]`.
pub fn agent(
    workspace: &Workspace,
    address: &str,
    name: &str,
    settings: &str,
    command: &str,
) -> Daemon {
    let config = format!(
        "{settings}\n[bench]\nname = '{name}'\nheartbeat_s = 1\n[[run]]\ncommand = {command:?}\n"
    );
    workspace.write(&format!("{name}.toml"), from_windows(&config));
    workspace.background(&format!("agent --server http://{address} --config {name}.toml"))
}

fn lines(workspace: &Workspace, file: &str) -> Vec<String> {
    fs::read_to_string(workspace.path(file))
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

fn await_death(pid: &str) {
    let state = || fs::read_to_string(format!("/proc/{pid}/stat"));
    wait_until("the case's processes to die", || {
        state().ok().is_none_or(|it| it.contains(") Z")).then_some(())
    });
}

#[test]
fn every_case_counts_once_though_an_agent_is_killed_and_the_server_restarts() {
    let workspace = Workspace::new();
    let numbers: Vec<u32> = (0..90).collect();
    workspace.write(
        "suite.toml",
        format!("[[case]]\nname = 'c'\nduration_s = 1\nmatrix = {{ n = {numbers:?} }}\n"),
    );
    let server = workspace.daemon("up");
    let address = server.address();
    // Case 7 hangs the first time, and case 80 waits until it is let go.
    let command = r#"
        case $GREENFLAG_PARAM_N in
        7) [ -e hung ] || { echo "$GREENFLAG_BENCH $$" > hung; exec sleep 600; } ;;
        80) echo here > held; until [ -e go ]; do sleep 0.05; done ;;
        esac
        echo "$GREENFLAG_CASE" >> ran"#;
    let prepare = "prepare = 'echo $GREENFLAG_BENCH $GREENFLAG_COMMIT >> flashed'";
    let mut agents: BTreeMap<_, _> = ["a", "b", "c"]
        .map(|name| (name, agent(&workspace, &address, name, prepare, command)))
        .into();
    let flags = format!("--server http://{address}");
    wait_until("three benches", || {
        (workspace.tail(&format!("fleet {flags}")).len() >= 3).then_some(())
    });
    workspace.upload(&format!("submit suite.toml {flags}")).exits(0);

    let hung = wait_until("the case to hang", || lines(&workspace, "hung").pop());
    let (bench, pid) = hung.split_once(' ').unwrap();
    drop(agents.remove(bench));
    await_death(pid);

    wait_until("the held case", || lines(&workspace, "held").pop());
    drop(server);
    workspace.write("go", "");
    wait_until("a result while the server is away", || {
        lines(&workspace, "ran").contains(&"c[n=80]".into()).then_some(())
    });
    let server = workspace.background(&format!("up --listen {address}"));
    server.await_ready();

    let verdict = workspace
        .run(&format!("verdict --project p --build b --wait --timeout 100 --json {flags}"))
        .exits(0)
        .json();
    assert_eq!((verdict["passes"].as_u64(), verdict["runs"].as_u64()), (Some(90), Some(90)));
    let mut ran = lines(&workspace, "ran");
    ran.sort();
    ran.dedup();
    assert_eq!(ran.len(), 90);
    assert!(lines(&workspace, "flashed").iter().all(|line| line.ends_with(" c")));
    assert!(lines(&workspace, "flashed").len() < 10);
    agents.into_values().for_each(Daemon::terminate);
    let fleet = workspace.run(&format!("bench list --json {flags}")).exits(0).json();
    assert!(fleet.as_array().unwrap().iter().all(|bench| bench["online"] == false));
}

#[test]
fn a_case_dies_with_its_agent_from_its_first_instant_and_in_a_group_of_its_own() {
    let kill_agent = "echo $$ > case; kill -9 $AGENT; exec sleep 600";
    // More than a pipe holds, so it ends only once the agent has finished starting the case.
    let await_agent = "head -c 1000000 /dev/zero";
    let at_once = format!("AGENT=$PPID; {kill_agent}");
    let regrouped =
        format!("export AGENT=$PPID; exec timeout 600 sh -c '{await_agent}; {kill_agent}'");
    for command in [at_once, regrouped] {
        let workspace = Workspace::new();
        workspace.write("suite.toml", "[[case]]\nname = 'x'\nduration_s = 60\n");
        let server = workspace.daemon("up");
        let _agent = agent(&workspace, &server.address(), "a", "", &command);
        workspace.upload("submit suite.toml").exits(0);
        await_death(&wait_until("the case to start", || lines(&workspace, "case").pop()));
    }
}

#[test]
fn a_second_agent_of_one_name_gets_no_work_until_the_first_has_gone() {
    let workspace = Workspace::new();
    workspace.write("suite.toml", "[[case]]\nname = 'x'\nduration_s = 1\n");
    let server = workspace.daemon("up");
    let start = |board: &str| {
        let config = format!(
            "state = '{board}'\n[bench]\nname = 'a'\nheartbeat_s = 5\n[[run]]\ncommand = 'echo {board} >> ran'"
        );
        workspace.write(&format!("{board}.toml"), config);
        workspace.background(&format!(
            "agent --server http://{} --config {board}.toml",
            server.address()
        ))
    };
    let first = start("first");
    wait_until("the bench", || workspace.tail("fleet").pop());
    let second = start("second");
    wait_until("the refusal", || workspace.tail("dead-letters").pop());
    let boards_of = |build: &str| {
        workspace.write("ran", "");
        workspace.run(&format!("submit suite.toml --project p --build {build} --commit {build} --wait --timeout 100")).exits(0);
        BTreeSet::from_iter(lines(&workspace, "ran"))
    };
    assert_eq!(boards_of("1"), ["first".into()].into());
    workspace.run("dead-letters list").exits(0).says("another agent is at work as bench a");
    assert_eq!(workspace.tail("dead-letters").len(), 1);
    assert!(second.log().contains("another agent has this bench's name"));
    workspace.run("verdict --project p --build 1").says("1 of 1 run passed. With 72 top-ups, the");
    first.terminate();
    assert_eq!(boards_of("2"), ["second".into()].into());
}

#[test]
fn what_prepare_leaves_running_is_there_for_the_case() {
    let workspace = Workspace::new();
    workspace.write("suite.toml", "[[case]]\nname = 'x'\nduration_s = 60\n");
    workspace.write(
        "relay.sh",
        "timeout 60 sh -c 'until [ -e asked ]; do sleep 0.05; done' && touch answered",
    );
    let server = workspace.daemon("up");
    let (prepare, command) =
        ("prepare = 'sh relay.sh &'", "touch asked; until [ -e answered ]; do sleep 0.05; done");
    let _agent = agent(&workspace, &server.address(), "a", prepare, command);
    workspace.upload("submit suite.toml").exits(0);
    assert_eq!(wait_until("the result", || workspace.tail("results").pop())["outcome"], "pass");
}

#[test]
fn exits_timeouts_reports_and_names_reach_the_results() {
    let workspace = Workspace::new();
    let case = |name: &str| {
        format!(
            "[[case]]\nname = '{name}'\nduration_s = 1\ntimeout_s = {}\n",
            if name == "hang" { 2.0 } else { 60.0 }
        )
    };
    workspace.write("suite.toml", ["hang", "skip", "lie", "$(touch injected)"].map(case).concat());
    workspace.write("report.xml", crate::harness::junit(1, &["relay"]));
    workspace.write("greenflag.toml", "[policy]\nrerun_budget = 0\n");
    let server = workspace.daemon("up");
    workspace.run("policy apply --project p").exits(0);
    let command = r#"
        case $GREENFLAG_CASE in
        hang) sleep 600 & echo $! > child; wait ;;
        skip) exit 77 ;;
        lie) cp report.xml "$GREENFLAG_REPORTS"; echo "board says no" > "$GREENFLAG_CONSOLE" ;;
        esac"#;
    let _agent = agent(&workspace, &server.address(), "a", "", command);
    workspace.upload("submit suite.toml --wait --timeout 100").exits(1);

    let results = workspace.tail("results");
    let outcome = |test: &str| {
        results.iter().find(|result| result["test"] == test).unwrap()["outcome"].clone()
    };
    assert_eq!(
        ["hang", "skip", "lie", "lie/s.relay", "$(touch injected)"].map(outcome),
        ["fail", "skip", "fail", "fail", "pass"]
    );
    assert!(
        workspace
            .tail("logs")
            .iter()
            .any(|log| log["text"].as_str().unwrap().contains("board says no"))
    );
    assert!(!workspace.path("injected").exists());
    await_death(&lines(&workspace, "child")[0]);
    assert_eq!(final_verdicts(&workspace.tail("verdicts"))["b"]["runs"], 3);
}

#[test]
fn a_failed_prepare_is_infra_and_runs_no_case() {
    let workspace = Workspace::new();
    workspace.write("suite.toml", "[[case]]\nname = 'x'\nduration_s = 1\n");
    let server = workspace.daemon("up");
    let _agent = agent(&workspace, &server.address(), "a", "prepare = 'exit 9'", "touch ran");
    workspace.upload("submit suite.toml").exits(0);
    let results = wait_until("three tries", || {
        Some(workspace.tail("results")).filter(|results| results.len() == 3)
    });
    assert!(
        results
            .iter()
            .all(|it| it["outcome"] == "infra" && it["message"] == "prepare failed: exit code 9")
    );
    assert!(!workspace.path("ran").exists());
    let verdict = wait_until("the cause", || {
        let verdict = workspace.run("verdict --project p --build b").exits(2).stdout;
        verdict
            .contains("x got no answer from its bench: prepare failed: exit code 9")
            .then_some(verdict)
    });
    assert!(!verdict.contains("are running"), "{verdict}");
}

#[test]
fn an_agent_applies_the_projects_rules_and_passes_no_case_whose_report_ran_nothing() {
    let command = r#"cp "$GREENFLAG_CASE.xml" "$GREENFLAG_REPORTS""#;
    // The rules come with `submit`, or else from beside the agent's configuration.
    for (rules_file, flags) in
        [("project.toml", "--config ../project.toml"), ("greenflag.toml", "")]
    {
        let workspace = Workspace::new();
        workspace.write(rules_file, "[infra]\nmessages = ['^relay stuck']\n");
        workspace.write("relay.xml", junit(1, &["x"]));
        workspace.write("empty.xml", junit(0, &[]));
        workspace.write(
            "skipped.xml",
            junit(0, &["x"]).replace("<failure message='relay", "<skipped message='no"),
        );
        let cases = ["relay", "empty", "skipped"]
            .map(|name| format!("[[case]]\nname = '{name}'\nduration_s = 1\n"));
        workspace.write("client/suite.toml", cases.concat());
        let server = workspace.daemon("up");
        let _agent = agent(&workspace, &server.address(), "a", "", command);
        let server_flag = format!("--server http://{}", server.address());
        wait_until("the bench", || workspace.tail(&format!("fleet {server_flag}")).pop());
        let mut submit = workspace.command(&format!(
            "submit suite.toml --project p --build b --commit c {server_flag} {flags}"
        ));
        Run::of(submit.current_dir(workspace.path("client"))).exits(0);

        for (case, expected) in [("relay", "infra"), ("empty", "fail"), ("skipped", "skip")] {
            let find_result = || {
                workspace
                    .tail(&format!("results {server_flag}"))
                    .into_iter()
                    .find(|it| it["test"] == case)
            };
            assert_eq!(wait_until("the case's result", find_result)["outcome"], expected, "{case}");
        }
    }
}
