//! `pull_request` in `submit`, in recorded trials, in the HTTP upload and on the dashboard.

use crate::harness::{Workspace, junit, wait_until};

#[test]
fn submit_and_recorded_trials_declare_the_pull_request() {
    let workspace = Workspace::new();
    workspace.write("suite.toml", "[[case]]\nname = 'boot'\nduration_s = 1\n");
    workspace.upload("submit suite.toml --pull-request 12").exits(0);
    workspace.run("run --runs 2 --record --project p --commit c --pull-request 12 -- false");
    let builds = workspace.tail("builds");
    assert_eq!(builds.len(), 3);
    assert!(builds.iter().all(|build| build["pull_request"] == "12"), "{builds:?}");
    assert!(!workspace.tail("clusters").is_empty());
    assert!(workspace.tail("alerts").is_empty());
}

#[test]
fn the_dashboard_leads_with_the_mainline_after_many_uploaded_pull_requests() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(80, &[]));
    workspace.run("gate report.xml --project p --build nightly --commit a --branch main").exits(0);
    // More than the dashboard reads when it looks for the newest mainline build.
    let declarations = (0..60).map(|number| {
        format!(
            r#"{{"project": "p", "build": "b{number}", "commit": "b", "pull_request": {number}}}"#
        )
    });
    workspace.write("builds.jsonl", declarations.collect::<Vec<_>>().join("\n"));
    workspace.run("publish builds builds.jsonl").exits(0);

    let server = workspace.daemon("up");
    let query = "project=p&build=fork&commit=c&branch=main&pull_request=99&file=r.xml&final=true";
    assert_eq!(server.ask(&format!("POST /v1/reports?{query}"), &[], &junit(80, &["x"])).0, 200);
    wait_until("the pull request on its build's page", || {
        server.get("/build?project=p&build=fork").1.contains("pull request 99").then_some(())
    });
    assert!(server.get("/?project=p").1.contains(">nightly</a> ships</h1>"));
    assert!(workspace.tail("alerts").is_empty());
}
