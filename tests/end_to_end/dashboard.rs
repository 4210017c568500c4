//! The dashboard, in a real browser.

use std::collections::BTreeSet;

use serde_json::json;

use crate::api::{bearer, with_tokens};
use crate::browser::Browser;
use crate::harness::{Daemon, Workspace, junit, play_night, wait_until};

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"></pre></title><script>document.title='run'</script>";

#[test]
fn from_a_blocked_build_to_its_cluster_log_and_culprit() {
    let workspace = Workspace::new();
    let world = play_night(
        &mut greenflag_sqlite::Sqlite::open(&workspace.path(".greenflag"), greenflag::services)
            .unwrap(),
    )
    .0;
    let (server, browser) = (workspace.daemon("up"), Browser::open(&workspace));
    browser.go(&format!("http://{}/", server.address()));
    browser.await_text("h1", "nightly-2 is blocked");
    browser.click("radar_fifo_drain");
    browser.await_text("mark", "Unable to handle kernel paging request");
    browser.await_text("pre", "Booting Linux");
    assert_eq!(
        browser.evaluate(
            "[...document.querySelectorAll('mark')].some(it => it.textContent.includes('Booting'))"
        ),
        false
    );
    browser.click("Broken by");
    browser.await_text(
        "tr:has(.culprit)",
        &world.commits[world.bugs[0].culprit.unwrap()].commit[..10],
    );

    browser.click("Fleet");
    browser.click("Drain");
    browser.await_text(".tag", "drained");
    browser.click("Races");
    [("race", "r1"), ("case", "ota"), ("baseline", "main"), ("takes", "one=c1")]
        .iter()
        .for_each(|(field, text)| browser.fill(field, text));
    browser.click("Start");
    [("take", "two"), ("commit", "c2")].iter().for_each(|(field, text)| browser.fill(field, text));
    browser.click("Add a take");
    browser.await_text("td", "two");
}

#[test]
fn an_operator_signs_in_quarantines_a_test_and_sees_the_verdict_revised() {
    let workspace = Workspace::new();
    workspace.write("report.xml", junit(900, &["t900"]));
    workspace.upload("gate report.xml").exits(1);
    let (server, browser) = (with_tokens(&workspace, "up"), Browser::open(&workspace));
    browser.go(&format!("http://{}/build?project=p&build=b", server.address()));
    browser.fill("token", &"admin".repeat(20));
    browser.click("Sign in");
    browser.await_text("h1", "b is blocked");
    browser.click("Tests and reasons");
    browser.click("Quarantine it");
    browser.await_text("h1", "b ships");
    browser.click("Actions");
    browser.await_text("tr", "adminquarantine");

    browser.click("Builds");
    workspace.run("gate report.xml --project p --build later --commit d");
    browser.await_text("h1", "later");
    browser.click("Sign out");
    browser.await_text("h1", "Sign in");
}

#[test]
fn an_old_link_to_a_merged_cluster_leads_to_the_one_that_took_its_failures() {
    let workspace = Workspace::with_example_report("broken.xml");
    workspace.upload("gate broken.xml").exits(1);
    let listed = workspace.run("cluster list --json --project p").exits(0).json();
    let [heir, merged] = [0, 1].map(|index| listed[index]["id"].as_str().unwrap());
    workspace.run(&format!("cluster merge {merged} {heir} --project p")).exits(0);

    let (server, browser) = (workspace.daemon("up"), Browser::open(&workspace));
    browser.go(&format!("http://{}/cluster?project=p&id={merged}", server.address()));
    browser.await_text(".tag", "merged");
    assert_eq!(browser.evaluate("document.querySelectorAll('main a, main form').length"), 1);
    browser.click("another cluster");
    browser.await_text(".count", "15");
}

/// Every page that links lead to from the first.
fn crawl(server: &Daemon, browser: &Browser, mut visit: impl FnMut(&str)) -> BTreeSet<String> {
    let (mut seen, mut unvisited) =
        (BTreeSet::new(), vec!["/".to_owned(), "/find?q=img".to_owned()]);
    while let Some(link) = unvisited.pop() {
        if seen.insert(link.split('?').next().unwrap().to_owned()) {
            browser.go(&format!("http://{}{link}", server.address()));
            visit(&link);
            let links = browser.evaluate("[...document.querySelectorAll('a[href^=\"/\"]')].map(it => it.getAttribute('href'))");
            unvisited.extend(
                links.as_array().unwrap().iter().map(|link| link.as_str().unwrap().to_owned()),
            );
        }
    }
    seen
}

#[test]
fn markup_stays_text_credentials_are_masked_and_every_page_needs_a_token() {
    let workspace = Workspace::new();
    let result = |build: &str, outcome| json!({"id": build, "project": MARKUP, "build": build, "test": MARKUP, "variant": MARKUP, "bench": MARKUP, "outcome": outcome, "message": MARKUP});
    let build = |build: &str, at| json!({"project": MARKUP, "build": build, "commit": build, "results": 1, "at": at});
    let events = [
        ("benches", json!({"name": MARKUP, "capabilities": [MARKUP]})),
        (
            "logs",
            json!({"project": MARKUP, "result": MARKUP, "test": MARKUP, "text": format!("password=hunter2\nERROR {MARKUP}"), "url": "javascript:alert(1)"}),
        ),
        ("results", result("good", "pass")),
        ("builds", build("good", "2027-01-01T00:00:00Z")),
        ("results", result(MARKUP, "fail")),
        ("builds", build(MARKUP, "2027-01-02T00:00:00Z")),
        ("results", json!({"id": MARKUP})),
        (
            "commands",
            json!({"command": "edit_race", "project": MARKUP, "race": MARKUP, "edit": {"start": {"case": {"name": MARKUP, "duration_s": 1}, "takes": [{"name": MARKUP, "commit": MARKUP}], "baseline": MARKUP}}}),
        ),
    ];
    for (topic, event) in events {
        workspace.write("event.jsonl", event.to_string());
        workspace.run(&format!("publish {topic} event.jsonl")).exits(0);
    }
    assert!(
        !String::from_utf8_lossy(
            &std::fs::read(workspace.path(".greenflag/greenflag.db")).unwrap()
        )
        .contains("hunter2")
    );

    let (server, browser) = (with_tokens(&workspace, "up"), Browser::open(&workspace));
    wait_until("the index", || {
        server.ask("GET /grid", &[&bearer("reader")], "").1.contains("square fail").then_some(())
    });
    browser.go(&format!("http://{}/", server.address()));
    browser.fill("token", &"admin".repeat(20));
    browser.click("Sign in");
    browser.await_text("h1", MARKUP);
    let pages = crawl(&server, &browser, |link| {
        browser.await_text("body", MARKUP);
        assert_eq!(
            browser.evaluate(
                "document.querySelectorAll('img, body script, a[href^=javascript]').length"
            ),
            0,
            "{link}"
        );
        for headers in [&[][..], &[&*bearer("wrong")], &["Cookie: greenflag=wrong"]] {
            assert_eq!(server.ask(&format!("GET {link}"), headers, "").0, 401, "{link}");
        }
        assert!(
            !server.ask(&format!("GET {link}"), &[&bearer("other")], "").1.contains("ERROR"),
            "{link}"
        );
    });
    assert_eq!(pages.len(), 15, "{pages:?}");
}

#[test]
fn other_websites_and_readers_cannot_act() {
    let workspace = Workspace::new();
    let server = with_tokens(&workspace, "up");
    let act = |who: &str, origin: &str| {
        let headers = [
            &format!("Cookie: greenflag={}", who.repeat(20)),
            "Host: lab",
            origin,
            "Content-Type: application/x-www-form-urlencoded",
        ];
        server.ask("POST /act", &headers, "action=accept&project=p&build=b&back=//elsewhere").0
    };
    assert_eq!(
        [
            act("admin", "Origin: http://evil.test"),
            act("reader", "Origin: http://lab"),
            act("admin", "Origin: https://lab")
        ],
        [403, 403, 303]
    );
    assert_eq!(
        server
            .ask("POST /v1/settle", &[&format!("Cookie: greenflag={}", "admin".repeat(20))], "")
            .0,
        401
    );
}
