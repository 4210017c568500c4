//! A test's history follows ancestry, whatever order it arrives in, and its size levels off.

use greenflag_events::{Decision, Flakes, Topic};
use greenflag_machine::ServiceName;
use serde_json::json;

use crate::rig::{
    Event, HOUR, ROUGH, Rig, build, log, make_time, passes, result, shuffled, substance, with,
};

/// Night `number`, on a child of the last night's commit, with these runs of `test`.
fn night(number: usize, test: &str, runs: &str) -> Vec<Event> {
    let (name, parent) = (number.to_string(), (number - 1).to_string());
    let mut events = passes(40, &json!({"build": name}));
    for (attempt, letter) in runs.chars().enumerate() {
        let (id, outcome) =
            (format!("{name}-{attempt}"), if letter == 'P' { "pass" } else { "fail" });
        events.push(result(&id, test, outcome, json!({"build": name, "attempt": attempt})));
        events.extend((letter == 'F').then(|| log(&id, "error: the link did not come up")));
    }
    events.push(build(json!({"build": name, "commit": name, "results": 40 + runs.len()})));
    events.push((Topic::Commits, json!({"project": "p", "commit": name, "parents": [parent]})));
    events
}

fn policy() -> Event {
    let policy = json!({"bar": 0.9, "history_builds": 20, "retention_days": 3});
    (
        Topic::Commands,
        json!({"command": "set_policy", "project": "p", "version": 1, "policy": policy}),
    )
}

#[test]
fn quarantine_and_regressions_do_not_depend_on_the_order_of_history() {
    let nights = "FP PPPPPPPP PPPPPPPPPP F P F F F F F PPPPPPPPP F".split(' ').zip(1..);
    let events: Vec<Event> =
        nights.flat_map(|(runs, number)| night(number, "x", runs)).chain([policy()]).collect();
    let outcome = |rig: &mut Rig| {
        let verdicts: Vec<_> =
            (1..=12).map(|number| substance(rig.verdict(&number.to_string()))).collect();
        let flake = rig.events::<Flakes>(Topic::Flakes).pop().unwrap().tests.remove(0);
        (verdicts, flake.state, flake.failures, flake.runs)
    };
    let expected = outcome(&mut Rig::after(events.clone()));
    assert_eq!(
        [3, 9, 11].map(|night| expected.0[night].verdict),
        [Decision::Ship, Decision::Block, Decision::Ship]
    );
    for seed in 0..4 {
        let mut rig = Rig::new(seed, ROUGH);
        shuffled(&events, seed).chunks(20).for_each(|chunk| rig.send(chunk.to_vec()));
        assert_eq!(outcome(&mut rig), expected, "seed {seed}");
    }
}

#[test]
fn rebuilds_on_a_branch_add_up_in_any_order() {
    let mut events = night(1, "x", &"P".repeat(20));
    for (number, runs) in [(2, "F"), (3, "P"), (4, "PPPPPPPPP"), (5, "P")] {
        let at = make_time(number as u32);
        let declared = json!({"commit": "2", "branch": "topic", "at": at});
        events.extend(night(number, "x", runs).into_iter().map(|(topic, event)| {
            (topic, if topic == Topic::Builds { with(event, declared.clone()) } else { event })
        }));
    }
    events.push(policy());
    for seed in 0..8 {
        let mut rig = Rig::new_today(seed, ROUGH);
        shuffled(&events, seed).chunks(20).for_each(|chunk| rig.send(chunk.to_vec()));
        let verdicts = ["2", "3", "4", "5"].map(|build| rig.verdict(build));
        assert_eq!(
            verdicts.map(|it| (it.verdict, it.failures.flaky)),
            [
                (Decision::Block, 0),
                (Decision::Pending, 0),
                (Decision::Ship, 1),
                (Decision::Ship, 0)
            ],
            "seed {seed}"
        );
    }
}

#[test]
fn names_and_footprints_leave_with_the_builds_that_had_them() {
    let mut rig = Rig::after([policy()]);
    let sizes: Vec<usize> = (1..=200)
        .map(|number| {
            rig.send(night(number, &format!("{number}{}", "x".repeat(2000)), "P"));
            rig.wait(24 * HOUR);
            rig.simulator.state_bytes(ServiceName::Gate)
        })
        .collect();
    // What remains of an old build is its commit, and a note that it has expired.
    assert!(sizes[199] - sizes[99] < 100 * 500, "{sizes:?}");
}
