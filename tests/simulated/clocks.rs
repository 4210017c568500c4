//! No producer's clock and no wrong wall clock makes a build ship.

use greenflag_events::Decision::{Block, Pending, Ship};
use greenflag_events::{
    Alert, AlertKind, Assignment, Decision, LeaseChange, ReasonKind, Time, Topic,
};
use greenflag_runtime::Faults;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::rig::{Event, HOUR, ROUGH, Rig, TODAY, build, log, make_time, passes, result, with};

const UNSET: &str = "1970-01-01T00:00:05Z";
const LAST_YEAR: &str = "2026-01-01T00:00:00Z";
const FUTURE: &str = "2099-01-01T00:00:00Z";

/// `pass_count` passing tests and these runs of test "x", on a commit of the build's name.
fn make_build(name: &str, pass_count: usize, runs: &str, fields: Value) -> Vec<Event> {
    let mut events = passes(pass_count, &json!({"build": name}));
    for (index, letter) in runs.chars().enumerate() {
        let id = format!("{name}-{index}");
        let outcome = if letter == 'P' { "pass" } else { "fail" };
        events.push(result(&id, "x", outcome, json!({"build": name})));
        events.extend((letter == 'F').then(|| log(&id, "error: the link did not come up")));
    }
    let declaration = json!({"build": name, "commit": name, "results": pass_count + runs.len()});
    events.push(build(with(declaration, fields)));
    events
}

fn make_policy(fields: Value) -> Event {
    let command = json!({"command": "set_policy", "project": "p", "policy": {"bar": 0.5}});
    (Topic::Commands, with(command, fields))
}

fn judge_in_order(builds: &[Vec<Event>]) -> Vec<Decision> {
    let mut rig = Rig::after_today([make_policy(json!({}))]);
    for events in builds {
        rig.send(events.clone());
        rig.wait(HOUR);
    }
    (0..builds.len()).map(|index| rig.verdict(&index.to_string()).verdict).collect()
}

/// Builds that lose tests, flake, fail in streaks, are rebuilt, backfilled or incomplete.
fn draw_builds(rng: &mut ChaCha8Rng) -> Vec<Vec<Event>> {
    let long_streak = format!("{}FFFFFF", "P".repeat(20));
    let runs = ["P", "PPPPPPPPPPPP", "F", "FP", "PFPFPF", &long_streak];
    let fields = [
        json!({}),
        json!({}),
        json!({"commit": "rebuilt"}),
        json!({"commit": "rebuilt", "branch": "topic"}),
        json!({"backfill": true}),
        json!({"results": 1000}),
    ];
    let draw_build = |index: usize| {
        let pass_count = *[12, 30, 30].choose(rng).unwrap();
        let fields = fields.choose(rng).unwrap().clone();
        make_build(&index.to_string(), pass_count, runs.choose(rng).unwrap(), fields)
    };
    (0..5).map(draw_build).collect()
}

fn draw_time(rng: &mut ChaCha8Rng) -> Time {
    match rng.random_range(0..4) {
        0 => Time::default(),
        1 => Time::from_unix_ms(rng.random_range(-1 << 45..1 << 47)),
        _ => TODAY.days_before(1) + HOUR * rng.random_range(0..48),
    }
}

#[test]
fn no_value_of_a_results_at_changes_a_verdict() {
    let mut seen_decisions = Vec::new();
    for seed in 0..60 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut builds = draw_builds(&mut rng);
        let expected = judge_in_order(&builds);
        let dated_share = *[0.02, 0.5, 1.0].choose(&mut rng).unwrap();
        for (topic, event) in builds.iter_mut().flatten() {
            if *topic == Topic::Results && rng.random_bool(dated_share) {
                event["at"] = json!(draw_time(&mut rng));
            }
        }
        assert_eq!(judge_in_order(&builds), expected, "seed {seed}");
        seen_decisions.extend(expected);
    }
    assert!([Ship, Block, Pending].iter().all(|decision| seen_decisions.contains(decision)));
}

#[test]
fn no_value_of_a_live_builds_at_makes_it_ship() {
    for seed in 0..60 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut builds = draw_builds(&mut rng);
        let expected = judge_in_order(&builds);
        let (_, declaration) = builds[4].last_mut().unwrap();
        if expected[4] != Ship && declaration["backfill"] != true {
            declaration["at"] = json!(draw_time(&mut rng));
            assert_ne!(judge_in_order(&builds)[4], Ship, "seed {seed}");
        }
    }
}

#[test]
fn a_streak_without_attempts_is_ordered_by_the_numbers_in_its_ids() {
    let judge = |runs: &str| judge_in_order(&[make_build("0", 30, runs, json!({}))])[0];
    assert_eq!(judge(&format!("{}FFFFFF", "P".repeat(24))), Block);
    assert_eq!(judge(&"PPPPF".repeat(6)), Ship);
}

#[test]
fn a_streak_with_random_ids_is_ordered_by_arrival() {
    let judge = |runs: &str| {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut events = make_build("0", 30, runs, json!({}));
        let mut id = String::new();
        for (topic, event) in &mut events {
            if *topic == Topic::Results {
                id = format!("{:032x}", rng.random::<u128>());
                event["id"] = json!(id);
            } else if *topic == Topic::Logs {
                event["result"] = json!(id);
            }
        }
        judge_in_order(&[events])[0]
    };
    assert_eq!(judge(&format!("{}FFFFFF", "P".repeat(24))), Block);
    assert_eq!(judge(&"PPPPF".repeat(6)), Ship);
}

#[test]
fn a_build_that_is_dated_too_early_is_judged_by_arrival_until_ancestry_settles_it() {
    let mut rig = Rig::after_today(make_build("new", 100, "", json!({"at": make_time(0)})));
    rig.send(make_build("old", 80, "", json!({"at": LAST_YEAR})));
    let verdict = rig.verdict("old");
    let kinds: Vec<_> = verdict.reasons.iter().map(|reason| reason.kind).collect();
    assert_eq!(verdict.verdict, Block);
    assert_eq!(kinds[..2], [ReasonKind::LostTests, ReasonKind::DisputedOrder]);
    rig.send([(Topic::Commits, json!({"project": "p", "commit": "new", "parents": ["old"]}))]);
    assert_eq!(["old", "new"].map(|build| rig.verdict(build).verdict), [Ship, Ship]);
}

#[test]
fn a_rebuild_that_is_dated_too_early_inherits_the_open_failure() {
    let on_branch = |at| json!({"commit": "c", "branch": "topic", "at": at});
    let decisions = judge_in_order(&[
        make_build("0", 30, "PPPPPPPPPPPP", json!({})),
        make_build("1", 30, "F", on_branch(json!(TODAY + HOUR))),
        make_build("2", 30, "P", on_branch(json!(TODAY + HOUR / 2))),
    ]);
    assert_eq!(decisions, [Ship, Block, Pending]);
}

#[test]
fn a_misdated_build_neither_silences_nor_escapes_the_alerts() {
    for at in [UNSET, LAST_YEAR, FUTURE] {
        let mut rig = Rig::after_today([make_policy(json!({}))]);
        let builds =
            [("P", json!({})), ("F", json!({"at": at})), ("P", json!({})), ("F", json!({}))];
        for (index, (runs, fields)) in builds.into_iter().enumerate() {
            rig.send(make_build(&index.to_string(), 30, runs, fields));
            rig.wait(HOUR);
        }
        let mut alerts: Vec<Alert> = rig.events(Topic::Alerts);
        alerts.retain(|alert| alert.kind == AlertKind::VerdictChanged);
        let builds: Vec<_> = alerts.into_iter().filter_map(|alert| alert.build).collect();
        assert_eq!(builds, ["1", "2", "3"], "{at}");
    }
}

#[test]
fn a_wrong_wall_clock_expires_no_build_and_leaves_deadlines_and_waivers_intact() {
    let waiver = json!({"test": "x", "ticket": "T-1", "who": "firmware", "expires": "2027-01-04"});
    for wrong_time in [TODAY + 400 * 24 * HOUR, TODAY + 3 * 24 * HOUR, Time::default()] {
        let mut rig = Rig::new_today(1, ROUGH);
        rig.send([make_policy(json!({"waivers": [waiver]}))]);
        rig.send(make_build("before", 30, "", json!({"results": 31})));
        rig.simulator.set_wrong_clock(wrong_time);
        rig.send(make_build("during", 30, "", json!({"results": 31})));
        rig.wait(HOUR);
        rig.send(make_build("waived", 30, "F", json!({})));
        let builds = ["before", "during", "waived"];
        assert_eq!(builds.map(|build| rig.verdict(build).verdict), [Pending, Pending, Ship]);

        rig.send([result("late", "y", "pass", json!({"build": "before"}))]);
        rig.wait(96 * HOUR);
        rig.send(make_build("expired", 30, "F", json!({})));
        let builds = ["before", "during", "expired"];
        assert_eq!(builds.map(|build| rig.verdict(build).verdict), [Ship, Block, Block]);
    }
}

#[test]
fn an_unset_wall_clock_revives_no_waiver() {
    let waiver = json!({"test": "x", "ticket": "T-1", "who": "firmware", "expires": "2026-12-31"});
    let mut rig = Rig::after_today([make_policy(json!({"waivers": [waiver]}))]);
    rig.simulator.set_wrong_clock(Time::default());
    rig.send(make_build("b", 30, "F", json!({})));
    assert_eq!(rig.verdict("b").verdict, Block);
}

#[test]
fn a_slow_wall_clock_revives_no_waiver_however_long_it_lasts() {
    let waiver = json!({"test": "x", "ticket": "T-1", "who": "firmware", "expires": "2026-12-31"});
    let mut rig = Rig::after_today([make_policy(json!({"waivers": [waiver]}))]);
    for days in [5, 4, 3] {
        rig.simulator.set_wrong_clock(TODAY.days_before(days));
        rig.send([make_policy(json!({"waivers": [waiver]}))]);
        rig.send(make_build(&days.to_string(), 30, "F", json!({})));
        assert_eq!(rig.verdict(&days.to_string()).verdict, Block);
    }
}

#[test]
fn a_waiver_that_expired_during_a_pause_stays_expired_on_a_slow_clock() {
    let waiver = json!({"test": "x", "ticket": "T-1", "who": "firmware", "expires": "2027-01-20"});
    let policy = make_policy(json!({"waivers": [waiver]}));
    let mut rig = Rig::after_today([policy.clone()]);
    rig.wait(30 * 24 * HOUR);
    rig.send(make_build("after", 30, "F", json!({})));
    rig.simulator.set_wrong_clock(TODAY + 10 * 24 * HOUR);
    rig.send([policy]);
    rig.send(make_build("slow", 30, "F", json!({})));
    assert_eq!(["after", "slow"].map(|build| rig.verdict(build).verdict), [Block, Block]);

    let other_waiver = with(waiver.clone(), json!({"test": "y"}));
    rig.send([make_policy(json!({"waivers": [other_waiver, waiver]}))]);
    rig.send(make_build("edited", 30, "F", json!({})));
    assert_eq!(rig.verdict("edited").verdict, Block);
}

#[test]
fn a_waiver_that_is_applied_after_a_fast_clock_holds() {
    let mut rig = Rig::after_today([make_policy(json!({}))]);
    rig.simulator.set_wrong_clock(TODAY + 30 * 24 * HOUR);
    rig.send(make_build("fast", 30, "", json!({})));
    rig.wait(HOUR);
    let waiver = json!({"test": "x", "ticket": "T-1", "who": "firmware", "expires": "2027-01-20"});
    rig.send([make_policy(json!({"waivers": [waiver]}))]);
    rig.send(make_build("waived", 30, "F", json!({})));
    assert_eq!(rig.verdict("waived").verdict, Ship);
}

#[test]
fn a_benchs_wrong_clock_does_not_silence_its_heartbeats() {
    for wrong_time in [UNSET, LAST_YEAR, FUTURE] {
        let make_heartbeat =
            |at: Value| (Topic::Benches, json!({"name": "a", "heartbeat_s": 10, "at": at}));
        let mut rig = Rig::new_today(0, Faults::default());
        rig.send([
            make_heartbeat(json!(TODAY)),
            build(json!({"suite": [{"name": "t", "duration_s": 60}]})),
        ]);
        for _ in 0..6 {
            rig.wait(HOUR / 360);
            rig.send([make_heartbeat(json!(wrong_time))]);
        }
        let assignments: Vec<Assignment> = rig.events(Topic::Assignments);
        let changes: Vec<_> = assignments.iter().map(|assignment| assignment.change).collect();
        assert_eq!(changes, [LeaseChange::Leased], "{wrong_time}");
    }
}
