//! `bisect` and `commits`, in real git repositories.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Run, Workspace, junit, wait_until};

fn shell(workspace: &Workspace, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(workspace.path(""))
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        shell
            .env(format!("GIT_{role}_NAME"), "lab")
            .env(format!("GIT_{role}_EMAIL"), "lab@localhost");
    }
    Run::of(&mut shell).exits(0).stdout.trim().to_owned()
}

/// Commit N is tagged cN, and its file `n` holds N. The untracked `./test` runs `script` with that in `$n`.
fn history(commits: usize, script: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write(
        "test",
        format!("#!/bin/sh\nn=$(cat n)\nhome={}\n{script}\n", workspace.path("").display()),
    );
    shell(
        &workspace,
        &format!(
            "chmod +x test; git init -qb main; for n in $(seq 0 {commits}); do echo $n > n; git add n; git commit -qm \"step $n\"; git tag c$n; done"
        ),
    );
    workspace
}

fn bisect(workspace: &Workspace, flags: &str, code: i32) -> Value {
    workspace.run(&format!("bisect --json {flags} -- ./test")).exits(code).json()
}

/// Fails on about `percent` of runs, the same ones every time.
fn flaky(percent: u32) -> String {
    format!("[ $(($(echo $GREENFLAG_TRIAL | cksum | cut -d' ' -f1) % 100)) -ge {percent} ]")
}

#[test]
fn a_flaky_break_is_found_and_the_checkout_is_left_alone() {
    let workspace = history(40, &format!("[ $n -lt 23 ] || {}", flaky(60)));
    workspace.write("n", "edited");
    let state = || {
        shell(&workspace, "git status --porcelain; git worktree list; git rev-parse HEAD; ls .git")
    };
    let before = state();
    for flags in ["", "-j 3", "--strategy wald", "--good-pass-rate 1 --bad-pass-rate 40%"] {
        let found = bisect(&workspace, &format!("--good c0 {flags}"), 0);
        assert_eq!(
            (&found["outcome"], &found["subject"]),
            (&"culprit".into(), &"step 23".into()),
            "{flags}"
        );
        assert_eq!(found["commit"], shell(&workspace, "git rev-parse c23"));
    }
    assert_eq!(state(), before);
    workspace.run("bisect --good c0 -- ./test").exits(0).says("<- culprit");
}

#[test]
fn no_commit_sees_what_another_left_behind() {
    let workspace = history(20, "[ -f built ] || cp n built; [ $(cat built) -lt 12 ]");
    assert_eq!(bisect(&workspace, "--good c0", 0)["subject"], "step 12");
}

#[test]
fn a_bad_end_that_passes_gets_thirty_runs_and_a_fix_is_named_as_one() {
    let found = bisect(&history(5, "true"), "--good c0", 1);
    assert_eq!(found["probes"].as_array().unwrap().last().unwrap()["passes"], 30);
    history(5, "[ $n -gt 2 ]").run("bisect --good c0 -- ./test").exits(1).says("is this a fix");
}

#[test]
fn a_test_that_always_flaked_has_no_culprit() {
    let found = bisect(&history(30, &flaky(5)), "--good c0", 1);
    assert_eq!((&found["outcome"], &found["commit"]), (&"none".into(), &Value::Null));
    assert!(found["ruled_out"].as_f64().unwrap() < 0.5);
}

#[test]
fn a_broken_good_end_widens_the_range() {
    let workspace = history(30, "[ $n -lt 7 ]");
    let found = bisect(&workspace, "--good c26", 0);
    assert_eq!((&found["subject"], &found["is_widened"]), (&"step 7".into(), &true.into()));
    workspace.run("bisect --good c26 -- false").exits(1).says("No run passed");
}

#[test]
fn a_commit_is_built_once_and_those_that_do_not_build_stay_suspects() {
    let workspace = history(30, "[ -e built ] && [ $n -lt 12 ]");
    workspace.write(
        "build",
        format!(
            "cat n >> {}; touch built; ! grep -qx '1[12]' n",
            workspace.path("builds").display()
        ),
    );
    let build = format!("sh {}", workspace.path("build").display());
    let found = Run::of(
        workspace.command("bisect --json --good c0 -j 2 --build").args([&build, "--", "./test"]),
    )
    .exits(2)
    .json();
    let mut suspects: Vec<&str> =
        found["suspects"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    suspects.sort_unstable();
    assert_eq!(suspects.join("\n"), shell(&workspace, "git rev-parse c11 c12 c13 | LC_ALL=C sort"));
    assert_eq!(shell(&workspace, "sort builds | uniq -d"), "");
}

#[test]
fn skips_and_unrelated_failures_blame_nobody() {
    let script = "[ $n = 15 ] && exit 125\n[ $n -ge 5 ] && [ $n -le 9 ] && echo other && exit 1\n[ $n -lt 20 ] || { echo relay stuck; exit 1; }";
    assert_eq!(bisect(&history(30, script), "--good c0 --match relay.st", 0)["subject"], "step 20");
}

#[test]
fn a_culprit_on_a_merged_branch_is_found() {
    let workspace = history(8, "[ ! -e side3 ]");
    shell(
        &workspace,
        "git switch -qc side c1; for n in 1 2 3 4; do touch side$n; git add side$n; git commit -qm side$n; done; git switch -q main; git merge -q --no-edit side",
    );
    assert_eq!(bisect(&workspace, "--good c4", 0)["subject"], "side3");
}

#[test]
fn a_fix_and_a_second_break_are_noticed() {
    let found = bisect(
        &history(64, "[ $n -lt 10 ] || { [ $n -ge 38 ] && [ $n -lt 60 ]; }"),
        "--good c0",
        0,
    );
    assert!(found["note"].as_str().unwrap().contains("a fix and another break"), "{found}");
}

#[test]
fn it_goes_on_after_ctrl_c() {
    let workspace = history(
        30,
        "echo >> $home/runs; [ $GREENFLAG_TRIAL = 5 ] && [ ! -e $home/stuck ] && touch $home/stuck && sleep 600\n[ $n -lt 9 ]",
    );
    let mut child = workspace
        .command("bisect --good c0 -- ./test")
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the fifth run", || workspace.path("stuck").exists().then_some(()));
    shell(&workspace, &format!("kill -INT {}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let found = bisect(&workspace, "--good c0", 0);
    assert_eq!(
        (&found["subject"], found["runs"].as_u64()),
        (&"step 9".into(), Some(workspace.read("runs").len() as u64 - 1))
    );
}

#[test]
fn mistakes_are_named() {
    let workspace = history(4, "exit 130");
    workspace.run("bisect --good c3 --bad c1 -- true").exits(3).says("not an ancestor");
    workspace.run("bisect --good nowhere -- true").exits(3).says("nowhere is not a commit");
    workspace.run("bisect --good c0 -- ./test").exits(4).says("exit code 130");
    workspace.run("bisect --good c0 -- ./absent").exits(4).says("cannot start");
}

#[test]
fn without_benches_a_regression_gets_its_range_and_a_command() {
    let workspace = history(9, "");
    workspace.run("commits --project p").exits(0).says("10 commits");
    let [good, bad, later] =
        ["c2", "c7", "c9"].map(|tag| shell(&workspace, &format!("git rev-parse {tag}")));
    for (build, commit, report) in [
        ("1", &good, junit(100, &[])),
        ("2", &bad, junit(99, &["t99"])),
        ("3", &later, junit(99, &["t99"])),
    ] {
        workspace.write("report.xml", report);
        workspace.run(&format!("gate report.xml --project p --build {build} --commit {commit}"));
    }
    let events = workspace.tail("culprits");
    assert_eq!(
        (events.len(), &events[0]["outcome"], &events[0]["suspect_count"]),
        (1, &"range".into(), &5.into())
    );
    assert_eq!(events[0]["command"], format!("greenflag bisect --good {good} --bad {bad} --"));
}

#[test]
fn a_bug_that_a_branch_carried_in_from_before_the_range_blames_none_of_its_commits() {
    let workspace = history(8, "[ ! -e side1 ]");
    shell(
        &workspace,
        "git switch -qc side c1; for n in 1 2 3; do touch side$n; git add side$n; git commit -qm side$n; git tag s$n; done; git switch -q main; git merge -q --no-edit side",
    );
    assert_eq!(bisect(&workspace, "--good s3", 0)["subject"], "side1");
    let forked = Run::of(
        workspace.command("bisect --good c4 -- sh -c").arg("[ $(cat n) -gt 1 ] && [ ! -e side3 ]"),
    );
    forked.exits(2).says("older good commit");
}

#[test]
fn a_folder_that_older_commits_lack_and_a_match_that_never_fits_mislead_nobody() {
    let workspace = history(12, "[ $n -lt 4 ]");
    shell(
        &workspace,
        "mkdir new; touch new/file; git add new; git commit -qm folder; echo '[ $(cat ../n) -lt 4 ]' > new/check",
    );
    let found = Run::of(
        workspace.command("bisect --json --good c0 -- sh check").current_dir(workspace.path("new")),
    )
    .exits(0)
    .json();
    assert_eq!(found["subject"], "step 4");
    let found = bisect(&workspace, "--good c0 --match never", 2);
    assert!(
        found["runs"].as_u64().unwrap() < 200
            && found["note"].as_str().unwrap().contains("other ways"),
        "{found}"
    );
}

#[test]
fn a_script_that_came_after_the_break_tests_each_commit_and_not_the_checkout() {
    let workspace = history(12, "[ $n -lt 5 ]");
    workspace.write("checks/late", "#!/bin/sh\n[ $(cat $(dirname $0)/../n) -lt 5 ]\n");
    workspace.write("limit", "5");
    workspace.write("tool", "#!/bin/sh\n[ $(cat n) -lt $(cat $(dirname $0)/limit) ]\n");
    shell(&workspace, "chmod +x checks/late tool; git add checks; git commit -qm check");
    for command in ["checks/late", "sh checks/late", "./tool"] {
        let found = workspace.run(&format!("bisect --json --good c0 -- {command}")).exits(0).json();
        assert_eq!(found["subject"], "step 5", "{command}");
    }
}
