//! Whole nights on the simulated fleet, against what it planted.

use std::collections::{BTreeMap, BTreeSet};

use greenflag_events::{Decision, ReasonKind, Topic, Verdict};
use greenflag_runtime::Faults;
use greenflag_sim::{Fleet, Night, Scale, World};
use serde_json::Value;

use crate::rig::{Event, ROUGH, Rig, shuffled, substance};

const SMALL: Scale = Scale { cases_per_area: 14, commits: 12 };

fn play(world: &World, rig: &mut Rig) -> (Night, Vec<Event>) {
    let mut fleet = Fleet::new(world, &mut rig.simulator, true).unwrap();
    fleet.work_on(&world.builds[..1], &|| {}).unwrap();
    let night = fleet.work_on(&world.builds[1..], &|| {}).unwrap();
    (
        night,
        fleet
            .recording
            .iter()
            .map(|(topic, event)| (*topic, serde_json::from_slice(event).unwrap()))
            .collect(),
    )
}

fn verdicts(world: &World, rig: &mut Rig) -> [Verdict; 2] {
    world.builds.each_ref().map(|build| substance(rig.verdict(&build.build)))
}

#[test]
fn every_planted_bug_gets_its_own_cluster_and_its_culprit_through_crashes() {
    for seed in 1..=3 {
        let (world, mut rig) = (World::new(seed, SMALL), Rig::new(seed, ROUGH));
        let (night, _) = play(&world, &mut rig);
        let [last_night, tonight] = verdicts(&world, &mut rig);
        assert_eq!(
            (last_night.verdict, tonight.verdict),
            (Decision::Ship, Decision::Block),
            "seed {seed}"
        );

        let mut found: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
        for reason in tonight.reasons.iter().filter(|reason| reason.test.is_some()) {
            let name =
                night.causes[&(reason.test.clone().unwrap(), reason.variant.clone().unwrap())];
            let bug = world.bugs.iter().find(|bug| bug.name == name).unwrap();
            assert_eq!(
                reason.kind,
                if bug.culprit.is_some() { ReasonKind::Failing } else { ReasonKind::Quarantined }
            );
            assert_eq!(
                reason.culprit.as_ref(),
                bug.culprit.map(|index| &world.commits[index].commit),
                "{name}, seed {seed}"
            );
            found.entry(name).or_default().insert(reason.cluster.unwrap());
        }
        assert!(
            found.len() >= 3 && found.values().all(|clusters| clusters.len() == 1),
            "{found:?}"
        );
        assert_eq!(found.values().flatten().collect::<BTreeSet<_>>().len(), found.len());

        for &topic in Topic::ALL.iter().filter(|topic| !topic.is_input()) {
            let events: Vec<Value> = rig.events(topic);
            let ids: BTreeSet<_> =
                events.iter().map(|event| event["event_id"].as_str().unwrap()).collect();
            assert_eq!(ids.len(), events.len(), "{topic} repeats an event");
        }
    }
}

#[test]
fn repeats_and_any_order_change_no_final_verdict() {
    let (world, mut calm) = (World::new(7, SMALL), Rig::new(0, Faults::default()));
    let (_, events) = play(&world, &mut calm);
    let sizes =
        |rig: &mut Rig| rig.clusters().iter().map(|cluster| cluster.size).collect::<Vec<_>>();
    for seed in 0..4 {
        let mut rig = Rig::new(seed, ROUGH);
        shuffled(&[events.clone(), events.clone()].concat(), seed)
            .chunks(200)
            .for_each(|chunk| rig.send(chunk.to_vec()));
        assert_eq!(verdicts(&world, &mut rig), verdicts(&world, &mut calm), "seed {seed}");
        assert_eq!(sizes(&mut rig), sizes(&mut calm));
        for early in rig
            .events::<Verdict>(Topic::Verdicts)
            .iter()
            .filter(|verdict| verdict.verdict == Decision::Ship)
        {
            let last = calm.verdict(&early.build);
            assert_eq!((last.verdict, last.runs), (Decision::Ship, early.runs));
        }
    }
}
