//! The verdicts on real tools' runs, as `scripts/record-reports` recorded them.

use std::fs;

use crate::harness::{Workspace, junit, repository};

const FIXTURES: &str = "crates/reports/tests/conformance/fixtures";

#[test]
fn no_failed_run_ships_beside_a_passing_suite_and_every_clean_one_does() {
    let mut run_count = 0;
    for producer in fs::read_dir(repository(FIXTURES)).unwrap() {
        for scenario in fs::read_dir(producer.unwrap().path()).unwrap() {
            let directory = scenario.unwrap().path();
            let exit_code = fs::read_to_string(directory.join("exit_code")).unwrap();
            let is_clean = directory.ends_with("pass");
            if exit_code.trim() == "0" && !is_clean {
                continue;
            }
            let workspace = Workspace::new();
            // Enough passes that the bar blocks nothing by itself.
            workspace.write("unit.xml", junit(400, &[]));
            std::os::unix::fs::symlink(directory.join("reports"), workspace.path("reports"))
                .unwrap();
            let run = workspace.upload(&format!("gate unit.xml reports --exit-code {exit_code}"));
            let expected_codes: &[i32] = if is_clean { &[0] } else { &[1, 2, 4] };
            assert!(expected_codes.contains(&run.code), "{directory:?}: {run:#?}");
            run_count += 1;
        }
    }
    assert!(run_count > 100, "only {run_count} runs were found");
}

#[test]
fn tests_that_failed_twice_under_pytest_rerunfailures_do_not_ship() {
    let workspace = Workspace::new();
    let attempts = (0..90).map(|index| format!("<testcase classname='m' name='t{}'/>", index / 3));
    let suite =
        format!("<testsuite name='pytest' tests='30'>{}</testsuite>", attempts.collect::<String>());
    workspace.write("report.xml", suite);
    workspace.upload("gate report.xml").exits(1).says("30 of 90 runs passed");
}

#[test]
fn a_repeated_name_blocks_and_names_the_setting_that_makes_it_a_flake() {
    let workspace = Workspace::new();
    workspace.write(
        "report.xml",
        junit(300, &["x"]).replace("</testsuite>", "<testcase name='x'/></testsuite>"),
    );
    workspace
        .upload("gate report.xml")
        .exits(1)
        .says("s.x failed. Its report repeats this name")
        .says("repeated_names = \"retries\"");
    workspace.write("greenflag.toml", "[reports]\nrepeated_names = 'retries'\n");
    workspace
        .run("gate report.xml --project other --build b --commit c")
        .exits(0)
        .says("s.x failed 1 of 2 runs");
}
