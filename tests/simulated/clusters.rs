//! The join of logs to failures, and what is announced when.

use std::collections::BTreeMap;

use greenflag_events::ClusterChange::{
    self, Backfilled, Edited, Forming, Grew, Merged, New, Resolved, Returned,
};
use greenflag_events::{Cluster, DeadLetter, Digest, Topic};
use greenflag_runtime::Faults;
use greenflag_sim::corpus;
use greenflag_triage::pairwise;
use serde_json::{Value, json};

use crate::rig::{Event, HOUR, ROUGH, Rig, build, log, result, shuffled};

const RELAY: &str = "ERROR relay K3 is stuck open";
const TIMEOUT: &str = "TimeoutError: the oscilloscope gave no trigger within 12 s";

fn changes(rig: &mut Rig) -> Vec<ClusterChange> {
    rig.events::<Cluster>(Topic::Clusters).iter().map(|event| event.change).collect()
}

#[test]
fn a_late_log_announces_no_second_cluster() {
    let mut rig = Rig::after([log("1", TIMEOUT), result("1", "a", "fail", json!({}))]);
    rig.send([result("2", "b", "fail", json!({"message": "test failed"}))]);
    rig.send([log("2", &TIMEOUT.replace("12", "9"))]);
    rig.wait(HOUR);
    let mut changes = changes(&mut rig);
    changes[2..].sort_by_key(|change| *change as u8);
    assert_eq!(changes, [New, Forming, Grew, Merged]);
    assert_eq!(rig.clusters().iter().map(|cluster| cluster.size).collect::<Vec<_>>(), [2]);
}

#[test]
fn a_failure_whose_log_never_comes_is_announced_by_its_message() {
    let mut rig =
        Rig::after(["1", "2"].map(|id| result(id, id, "fail", json!({"message": TIMEOUT}))));
    rig.wait(HOUR);
    let mut changes = changes(&mut rig);
    changes.sort_by_key(|change| *change as u8);
    assert_eq!(changes, [Forming, New, Merged]);
    assert_eq!(rig.verdict("b").reasons.last().unwrap().cluster, Some(rig.clusters()[0].id));
}

#[test]
fn only_distinct_failures_count() {
    let events = [
        log("1", TIMEOUT),
        result("1", "a", "fail", json!({})),
        log("2", TIMEOUT),
        result("2", "b", "pass", json!({})),
    ];
    let mut rig = Rig::after([events.clone(), events].concat());
    assert_eq!(rig.clusters().iter().map(|cluster| cluster.size).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_bug_known_from_backfill_is_never_new() {
    let mut rig = Rig::after([
        log("1", TIMEOUT),
        result("1", "a", "fail", json!({"backfill": true, "build": "old"})),
    ]);
    rig.send([log("2", TIMEOUT), result("2", "a", "fail", json!({}))]);
    assert_eq!(changes(&mut rig), [Backfilled, Grew]);
}

fn failure(id: &str, test: &str, text: &str, more: Value) -> Vec<Event> {
    vec![log(id, text), result(id, test, "fail", more)]
}

fn sizes(rig: &mut Rig) -> Vec<u64> {
    rig.clusters().iter().map(|cluster| cluster.size).collect()
}

#[test]
fn fed_one_log_at_a_time_it_finds_each_bug_once_in_any_order() {
    let logs = corpus(3, 300, 1);
    let mut by_bug: Vec<usize> = (0..logs.len()).collect();
    by_bug.sort_by_key(|&index| &logs[index].bug);
    for (order, faults) in [(by_bug.clone(), Faults::default()), (shuffled(&by_bug, 1), ROUGH)] {
        let mut rig = Rig::new(1, faults);
        for index in order {
            rig.send(failure(
                &index.to_string(),
                &logs[index].test,
                &logs[index].text,
                json!({"variant": index.to_string()}),
            ));
        }
        let reasons = rig.verdict("b").reasons;
        let labels: BTreeMap<usize, Digest> = reasons
            .iter()
            .filter_map(|it| Some((it.variant.as_ref()?.parse().ok()?, it.cluster?)))
            .collect();
        let [precision, recall, _] = pairwise(
            (0..).zip(&logs).filter_map(|(index, log)| Some((log.bug.as_ref()?, labels[&index]))),
        );
        assert!(precision == 1.0 && recall > 0.97, "precision {precision}, recall {recall}");
        assert_eq!(sizes(&mut rig).iter().sum::<u64>(), 300);

        by_bug.dedup_by_key(|&mut index| &logs[index].bug);
        let (bugs, announced) = (
            by_bug.len() - 1,
            changes(&mut rig).into_iter().filter(|change| *change == New).count(),
        );
        assert!(
            (bugs..=bugs * 3 / 2).contains(&announced),
            "{announced} new clusters for {bugs} bugs"
        );
    }
}

#[test]
fn failures_that_say_nothing_are_grouped_by_test_and_variant_only() {
    let cases = [("1", "a", "x"), ("2", "a", "x"), ("3", "a", "y"), ("4", "b", "x")];
    let mut rig = Rig::after(cases.into_iter().flat_map(|(id, test, variant)| {
        failure(id, test, "Unknown Error", json!({"variant": variant}))
    }));
    assert_eq!(sizes(&mut rig), [2, 1, 1]);
    assert!(rig.clusters().iter().all(|cluster| cluster.no_evidence));
}

#[test]
fn what_passing_runs_print_is_not_the_failure() {
    let noise =
        "\n.\n.\nstep\nstep 2\nstep three\nstep four\nERROR the fan controller is not responding";
    let mut rig = Rig::after(
        [
            failure("1", "a", &(RELAY.to_owned() + noise), json!({})),
            failure("2", "b", &("ERROR valve lost".to_owned() + noise), json!({})),
        ]
        .concat(),
    );
    assert_eq!(sizes(&mut rig), [2]);
    rig.send([log("3", noise), result("3", "c", "pass", json!({}))]);
    rig.send([result("4", "d", "pass", json!({}))]);
    rig.send([log("4", noise)]);
    assert_eq!(sizes(&mut rig), [1, 1]);
    assert!(rig.clusters().iter().any(|cluster| cluster.title == RELAY));
}

/// Build `name` at the commit of that name, with one result of test "t".
fn night(name: &str, outcome: &str) -> Vec<Event> {
    let declared = build(json!({"build": name, "commit": name, "results": 1}));
    vec![
        declared,
        log(name, RELAY),
        result(name, "t", outcome, json!({"build": name, "bench": "hil-01"})),
    ]
}

#[test]
fn only_passes_resolve_and_only_descendants_reopen() {
    let history =
        [("c1", "c0"), ("c2", "c1"), ("c3", "c2"), ("c4", "c3"), ("c5", "c4"), ("side", "c2")];
    let mut rig = Rig::new(2, ROUGH);
    rig.send(history.map(|(commit, parent)| {
        (Topic::Commits, json!({"project": "p", "commit": commit, "parents": [parent]}))
    }));
    let steps = [
        ("c2", "fail", New),
        ("c0", "pass", New),
        ("c3", "skip", New),
        ("c4", "pass", Resolved),
        ("c1", "fail", Grew),
        ("side", "fail", Grew),
    ];
    for (name, outcome, expected) in steps {
        night(name, outcome).into_iter().for_each(|event| rig.send([event]));
        assert_eq!(changes(&mut rig).last(), Some(&expected), "after {name}");
    }
    assert_eq!(rig.clusters()[0].resolved_in.as_deref(), Some("c4"));
    night("c5", "fail").into_iter().for_each(|event| rig.send([event]));
    let cluster = rig.clusters().remove(0);
    assert_eq!(
        (cluster.change, cluster.size, cluster.resolved_in, cluster.benches),
        (Returned, 4, None, vec!["hil-01".to_owned()])
    );
}

fn edit(cluster: Digest, version: u64, edit: Value) -> Event {
    (
        Topic::Commands,
        json!({"command": "edit_cluster", "project": "p", "version": version, "cluster": cluster, "edit": edit}),
    )
}

/// Enough different logs to make the clusterer regroup, and thin what it keeps.
fn other_bugs(rig: &mut Rig, count: usize) {
    let word = |number: usize| {
        number.to_string().bytes().map(|digit| char::from(digit + 55)).collect::<String>()
    };
    rig.send((0..count).flat_map(|number| {
        failure(
            &format!("o{number}"),
            "o",
            &format!("ERROR unit {} is lost", word(number)),
            json!({}),
        )
    }));
}

#[test]
fn what_operators_say_outlasts_regrouping_and_restarts() {
    let mut rig =
        Rig::new(5, Faults { crash_rate: 0.3, jitter_records: None, ..Faults::default() });
    rig.send(
        [
            failure("1", "a", RELAY, json!({})),
            failure("2", "b", RELAY, json!({})),
            failure("3", "a", TIMEOUT, json!({})),
        ]
        .concat(),
    );
    let [relay, timeout] = [0, 1].map(|index| rig.clusters()[index].id);
    let edits = [
        edit(timeout, 1, json!({"merge_into": relay})),
        edit(timeout, 3, json!({"rename": "wiring"})),
        edit(relay, 2, json!({"rename": "older"})),
        edit(relay, 4, json!({"ticket": "HW-7"})),
        edit(relay, 5, json!({"mute": true})),
        edit(relay, 6, json!({"split_tests": ["b"]})),
    ];
    rig.send([edits.clone(), edits].concat());
    assert!(
        rig.clusters()
            .iter()
            .any(|cluster| (cluster.change, &cluster.tests[..]) == (Edited, &["b".to_owned()][..]))
    );

    for (round, others) in [(1, 20), (2, 1100)] {
        other_bugs(&mut rig, others);
        rig.send(
            [
                failure(&format!("t{round}"), "a", TIMEOUT, json!({})),
                failure(&format!("r{round}"), "b", RELAY, json!({})),
            ]
            .concat(),
        );
    }
    let clusters = rig.clusters();
    assert_eq!(
        (clusters[0].id, clusters[0].size, clusters[0].title.as_str()),
        (relay, 4, "wiring")
    );
    assert_eq!(
        (clusters[0].muted, clusters[0].ticket.as_deref(), clusters[1].size, clusters.len()),
        (true, Some("HW-7"), 3, 1102)
    );

    rig.send([
        edit(relay, 7, json!({"split_results": ["3"]})),
        edit(Digest(1), 8, json!({"mute": true})),
    ]);
    assert_eq!(sizes(&mut rig)[..3], [3, 3, 1]);
    assert!(
        rig.clusters().iter().any(|cluster| (cluster.size, cluster.title.as_str()) == (3, TIMEOUT))
    );
    assert!(rig.events::<DeadLetter>(Topic::DeadLetters)[0].reason.contains("has no cluster"));
}

#[test]
fn a_projects_masks_apply_to_its_later_logs() {
    let masks = (
        Topic::Commands,
        json!({"command": "set_masks", "project": "p", "version": 1, "masks": ["user \\w+"]}),
    );
    let mut rig = Rig::after([masks]);
    rig.send(["admin", "guest"].into_iter().flat_map(|user| {
        failure(user, "t", &format!("ERROR login denied for user {user}"), json!({}))
    }));
    assert_eq!(sizes(&mut rig), [2]);
}

#[test]
fn a_cluster_is_forgotten_after_a_quiet_year_and_a_busy_one_keeps_what_was_merged_into_it() {
    const SLOT: &str = "KeyError: 'spare' in select_slot";
    let mut rig = Rig::new(3, ROUGH);
    let fail = |rig: &mut Rig, build: &str, text: &str| {
        rig.send(failure(&format!("{build}{text}"), "t", text, json!({"build": build})));
        let events: Vec<Cluster> = rig.events(Topic::Clusters);
        let last = events.iter().rfind(|it| !matches!(it.change, Forming | Merged)).unwrap();
        (last.id, last.change, last.size)
    };
    let [_, busy, merged] = [RELAY, TIMEOUT, SLOT].map(|text| fail(&mut rig, "first", text).0);
    rig.send([edit(merged, 1, json!({"merge_into": busy}))]);
    for build in ["later", "latest"] {
        (0..40).for_each(|_| rig.wait(5 * 24 * HOUR));
        fail(&mut rig, build, TIMEOUT);
    }
    let (_, change, size) = fail(&mut rig, "latest", RELAY);
    assert_eq!((change, size), (New, 1));
    assert_eq!(fail(&mut rig, "latest", SLOT), (busy, Grew, 5));
}
