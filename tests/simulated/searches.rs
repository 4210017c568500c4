//! Searches that the services start by themselves, through crashes.

use std::collections::BTreeSet;

use greenflag_events::{
    Alert, AlertKind, Assignment, Culprit, Digest, LeaseChange, Purpose, SearchOutcome, Topic,
};
use serde_json::json;

use crate::lab::{Lab, RELAY, UNBUILDABLE, night};
use crate::rig::{Event, ROUGH, Rig, shuffled};

fn commits() -> Vec<Event> {
    let commit = |number: u32| json!({"project": "p", "commit": number.to_string(), "parents": Vec::from_iter(number.checked_sub(1).map(|it| it.to_string()))});
    shuffled(&Vec::from_iter((0..=60).map(|number| (Topic::Commits, commit(number)))), 1)
}

fn number(assignment: &Assignment) -> u32 {
    assignment.job.commit.parse().unwrap()
}

fn is_reached(assignment: &Assignment) -> bool {
    ["t1", "t2", "t3"].contains(&assignment.job.case.name.as_str())
}

/// Builds of commits 20 and 60.
fn after_two_nights(
    lab: &Lab<impl Fn(&Assignment) -> Option<&'static str>>,
    commits: Vec<Event>,
) -> Rig {
    let mut rig = Rig::new(1, ROUGH);
    rig.send(commits);
    lab.play(&mut rig, &[night("20", 80, 0), night("60", 80, 0)]);
    rig
}

fn only_search(rig: &mut Rig) -> Culprit {
    let mut events: Vec<Culprit> = rig.events(Topic::Culprits);
    assert_eq!(events.iter().map(|event| event.search).collect::<BTreeSet<_>>().len(), 1);
    events.pop().unwrap()
}

#[test]
fn failures_of_another_kind_are_no_evidence_and_the_parent_runs_on_the_same_bench() {
    let lab = Lab::new(|it: &Assignment| match number(it) {
        47.. if is_reached(it) => Some(RELAY),
        25..45 => Some("KeyError: 'spare' in select_slot"),
        _ => None,
    });
    let mut rig = after_two_nights(&lab, commits());
    assert_eq!(only_search(&mut rig).report.commit.as_deref(), Some("47"));
    assert_eq!(rig.verdict("60").reasons[0].culprit.as_deref(), Some("47"));
    assert_eq!(rig.clusters().iter().map(|cluster| cluster.size).collect::<Vec<_>>(), [3]);

    let leases: Vec<Assignment> = rig.events(Topic::Assignments);
    let benches = |commit| {
        let runs = leases.iter().filter(|it| {
            it.id.job.purpose == Purpose::Search
                && it.change == LeaseChange::Leased
                && number(it) == commit
        });
        runs.map(|it| &it.bench).collect::<BTreeSet<_>>()
    };
    assert!(!benches(46).is_disjoint(&benches(47)));
    assert!(
        (21..60).flat_map(benches).collect::<BTreeSet<_>>().len() > 1,
        "free benches went unused"
    );
}

#[test]
fn a_search_waits_for_late_commits() {
    let lab = Lab::new(|it: &Assignment| (number(it) >= 33 && is_reached(it)).then_some(RELAY));
    let mut rig = after_two_nights(&lab, Vec::new());
    assert!(only_search(&mut rig).report.note.unwrap().contains("have not arrived"));
    let mut fleet = greenflag_sim::Fleet::new(&lab, &mut rig.simulator, true).unwrap();
    fleet
        .recording
        .extend(commits().into_iter().map(|(topic, commit)| (topic, commit.to_string().into())));
    fleet.work_on(&[], &|| {}).unwrap();
    assert_eq!(only_search(&mut rig).report.commit.as_deref(), Some("33"));
}

#[test]
fn a_good_end_that_was_only_lucky_moves_back() {
    let lab = Lab::new(|it: &Assignment| {
        let is_lucky = it.job.build == "20" || Digest::of(it.id.to_string()).0.is_multiple_of(5);
        (number(it) >= 9 && is_reached(it) && !is_lucky).then_some(RELAY)
    });
    let search = only_search(&mut after_two_nights(&lab, commits()));
    assert_eq!((search.report.commit.as_deref(), search.good.as_str()), (Some("9"), "0"));
}

#[test]
fn commits_that_cannot_be_flashed_stay_suspects() {
    let lab = Lab::new(|it: &Assignment| match number(it) {
        40 | 41 => Some(UNBUILDABLE),
        number => (number > 41 && is_reached(it)).then_some(RELAY),
    });
    let mut report = only_search(&mut after_two_nights(&lab, commits())).report;
    report.suspects.sort();
    assert_eq!(
        (report.outcome, report.suspects.join(" ")),
        (SearchOutcome::Undecided, "40 41 42".into())
    );
}

#[test]
fn a_bug_that_lasts_keeps_its_search_and_its_culprit() {
    let lab = Lab::new(|it: &Assignment| (number(it) >= 33 && is_reached(it)).then_some(RELAY));
    let mut rig = Rig::new(1, ROUGH);
    rig.send(commits());
    lab.play(&mut rig, &["20", "50", "60"].map(|name| night(name, 80, 0)));
    assert_eq!(
        (only_search(&mut rig).bad.as_str(), rig.verdict("60").reasons[0].culprit.as_deref()),
        ("50", Some("33"))
    );
}

#[test]
fn a_search_does_not_wait_for_the_reruns_of_another_bug() {
    let is_rigged = |it: &Assignment| !it.job.case.needs.is_empty();
    let lab = Lab::new(|it: &Assignment| match number(it) {
        30.. if is_rigged(it) => Some("KeyError: 'spare' in select_slot"),
        47.. if it.job.case.name == "t79" => Some(RELAY),
        _ => None,
    });
    let mut rig = Rig::new(1, ROUGH);
    rig.send(commits());
    lab.play(&mut rig, &[night("20", 400, 30), night("60", 400, 30)]);

    let leases: Vec<Assignment> = rig.events(Topic::Assignments);
    let is_for = |purpose| move |it: &Assignment| it.id.job.purpose == purpose;
    let first_probe = leases.iter().position(is_for(Purpose::Search)).unwrap();
    assert!(first_probe < leases.iter().rposition(is_for(Purpose::Rerun)).unwrap());
    let culprits = rig.verdict("60").reasons.into_iter().filter_map(|reason| reason.culprit);
    assert_eq!(culprits.collect::<BTreeSet<_>>(), ["30".to_owned(), "47".to_owned()].into());
}

#[test]
fn a_lone_bench_is_never_called_off_a_run_that_the_search_asked_for() {
    for culprit in 41..49 {
        let mut lab = Lab::new(|it: &Assignment| {
            let is_lucky = it.id.job.purpose != Purpose::Own
                && Digest::of(it.id.to_string()).0.is_multiple_of(4);
            (number(it) >= culprit && is_reached(it) && !is_lucky).then_some(RELAY)
        });
        lab.0.truncate(1);
        lab.0[0].flash_s = 50.0;
        let mut rig = after_two_nights(&lab, commits());
        assert_eq!(only_search(&mut rig).report.outcome, SearchOutcome::Culprit);
        let is_called_off = |it: &Assignment| {
            it.id.job.purpose == Purpose::Search && it.change == LeaseChange::Cancelled
        };
        assert!(!rig.events(Topic::Assignments).iter().any(is_called_off), "culprit {culprit}");
        let alerts: Vec<Alert> = rig.events(Topic::Alerts);
        assert_eq!(alerts.iter().filter(|it| it.kind == AlertKind::CulpritFound).count(), 1);
    }
}
