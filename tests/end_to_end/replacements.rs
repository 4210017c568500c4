//! A refused report, or a run that ended early, is replaced only by its own job's correction.

use std::fs::{self, File};

use crate::harness::{Run, Workspace, junit};

type Variables<'a> = &'a [(&'a str, &'a str)];

/// Gates `report` as `report.xml` in `directory`, with `variables` set.
fn run_gate(
    workspace: &Workspace,
    directory: &str,
    variables: Variables,
    report: &str,
    flags: &str,
) -> Run {
    workspace.write(&format!("{directory}/report.xml"), report);
    let mut command =
        workspace.command(&format!("gate report.xml --project p --build b --commit c {flags}"));
    command.current_dir(workspace.path(directory)).env("GREENFLAG_DATA", workspace.path("data"));
    Run::of(command.envs(variables.iter().copied()))
}

fn make_other_suite() -> String {
    junit(80, &[]).replace("name='s'", "name='other'")
}

#[test]
fn another_job_does_not_replace_a_refused_report() {
    let jobs: [(Variables, Variables); 5] = [
        (&[("GREENFLAG_JOB", "unit")], &[("GREENFLAG_JOB", "system")]),
        (&[("GITHUB_JOB", "unit")], &[("GITHUB_JOB", "system")]),
        (
            &[("GITHUB_JOB", "test"), ("RUNNER_NAME", "1")],
            &[("GITHUB_JOB", "test"), ("RUNNER_NAME", "2")],
        ),
        (&[("CI_JOB_NAME", "test 1/2")], &[("CI_JOB_NAME", "test 2/2")]),
        (&[("STAGE_NAME", "unit")], &[("STAGE_NAME", "system")]),
    ];
    for (first_job, second_job) in jobs {
        let workspace = Workspace::new();
        run_gate(&workspace, "a", first_job, "", "").exits(4);
        run_gate(&workspace, "a", second_job, &junit(80, &[]), "")
            .exits(2)
            .says("came from another job");
        run_gate(&workspace, "a", first_job, &junit(81, &[]), "").exits(0);
    }
}

#[test]
fn another_directory_or_suite_does_not_replace_a_refused_report() {
    let (workspace, report) = (Workspace::new(), junit(80, &[]));
    run_gate(&workspace, "a", &[], &report[..report.len() / 2], "").exits(4);
    run_gate(&workspace, "b", &[], &report, "").exits(2);
    run_gate(&workspace, "a", &[], &make_other_suite(), "").exits(2).says("holds other tests");
    run_gate(&workspace, "b", &[], &report, "--replaces report.xml").exits(0);
}

#[test]
fn a_rerun_of_a_matrix_replaces_a_refused_report_only_with_all_of_its_legs() {
    let workspace = Workspace::new();
    let run_leg = |attempt, runner, report: &str| {
        let variables =
            [("GITHUB_JOB", "test"), ("GITHUB_RUN_ATTEMPT", attempt), ("RUNNER_NAME", runner)];
        run_gate(&workspace, "a", &variables, report, "")
    };
    run_leg("1", "1", "").exits(4);
    run_leg("1", "2", &junit(80, &[])).exits(2);
    run_leg("2", "3", &junit(81, &[])).exits(2);
    run_leg("2", "4", &junit(82, &[])).exits(0);
}

#[test]
fn standard_input_is_replaced_only_by_the_same_tests() {
    let (workspace, report) = (Workspace::new(), junit(80, &[]));
    let pipe_report = |build: &str, text: &str| {
        workspace.write("piped", text);
        let mut command =
            workspace.command(&format!("gate - --project {build} --build b --commit c"));
        Run::of(command.stdin(File::open(workspace.path("piped")).unwrap()))
    };
    pipe_report("cut", &report[..report.len() / 2]).exits(4);
    pipe_report("cut", &make_other_suite()).exits(2);
    pipe_report("cut", &report).exits(0);
    pipe_report("empty", "").exits(4);
    pipe_report("empty", &report).exits(2).says("--replaces");
}

#[test]
fn a_run_that_ended_early_holds_its_build_until_the_same_suite_finishes() {
    let workspace = Workspace::new();
    run_gate(&workspace, "a", &[], &junit(80, &[]), "--exit-code 2")
        .exits(2)
        .says("exited with code 2");
    run_gate(&workspace, "a", &[], &junit(80, &[]), "--exit-code 0").exits(2);
    run_gate(&workspace, "a", &[], &make_other_suite(), "--exit-code 0").exits(2);
    run_gate(&workspace, "b", &[], &junit(90, &[]), "--exit-code 0").exits(2);
    run_gate(&workspace, "a", &[], &junit(90, &[]), "--exit-code 0").exits(0);
    fs::remove_dir_all(workspace.path("data")).unwrap();
    // A failure explains the exit code, so a waiver for it is enough.
    let answer =
        run_gate(&workspace, "a", &[], &junit(80, &["x"]), "--exit-code 1 --json").exits(1).json();
    assert_eq!(answer["upload"]["failed"], 1);
}

#[test]
fn an_exit_code_holds_a_build_with_no_report_and_changes_no_count() {
    let workspace = Workspace::new();
    workspace.write("go.xml", junit(80, &[]));
    workspace.upload("ingest pytest.xml --exit-code 134").exits(0);
    workspace.upload("gate go.xml --exit-code 0").exits(2).says("exited with code 134");
    workspace.write("pytest.xml", make_other_suite());
    assert_eq!(workspace.upload("gate pytest.xml --json").exits(2).json()["runs"], 160);
    assert_eq!(
        workspace.upload("gate pytest.xml --exit-code 0 --json").exits(0).json()["runs"],
        160
    );
}

#[test]
fn a_failure_explains_no_exit_code_of_a_timeout_or_a_signal() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(1, &["x"]));
    for (exit_code, infra_count) in [(1, 0), (101, 0), (124, 1), (137, 1), (-11, 1)] {
        let run =
            workspace.run(&format!("ingest report.xml --dry-run --json --exit-code {exit_code}"));
        assert_eq!(run.exits(0).json()["infra"], infra_count, "{exit_code}");
    }
}

#[test]
fn excluding_a_side_file_ends_its_refusal_and_not_that_of_a_report() {
    let (workspace, report) = (Workspace::new(), junit(80, &[]));
    workspace.write("out/report.xml", &report);
    workspace.write("out/allure/1.json", "{}");
    workspace.upload("gate out --markdown").exits(4).says("No verdict").says("`exclude`");
    workspace.write("greenflag.toml", "[reports]\nexclude = ['allure/*']\n");
    workspace.upload("gate out").exits(0);

    let other_suite = make_other_suite();
    workspace.write("out/cut.xml", &other_suite[..other_suite.len() / 2]);
    workspace.upload("gate out").exits(4);
    workspace.write("greenflag.toml", "[reports]\nexclude = ['allure/*', 'cut.xml']\n");
    workspace.upload("gate out").exits(2).says("cut.xml was refused");
}

#[test]
fn only_a_pass_from_the_same_job_is_a_retry() {
    let make_leg = |attempt, runner| {
        [("GITHUB_JOB", "test"), ("GITHUB_RUN_ATTEMPT", attempt), ("RUNNER_NAME", runner)]
    };
    let (gcc, clang) = ([("GREENFLAG_JOB", "gcc")], [("GREENFLAG_JOB", "clang")]);
    let table: [(Variables, Variables, i32); 4] = [
        (&gcc, &clang, 1),
        (&gcc, &gcc, 0),
        (&make_leg("1", "a"), &make_leg("1", "b"), 1),
        (&make_leg("1", "a"), &make_leg("2", "b"), 0),
    ];
    for (failing_job, passing_job, expected_code) in table {
        let workspace = Workspace::new();
        run_gate(&workspace, "a", failing_job, &junit(300, &["t300"]), "").exits(1);
        run_gate(&workspace, "a", passing_job, &junit(301, &[]), "").exits(expected_code);
    }
}
