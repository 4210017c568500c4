//! Plays a different pair of nights for each seed, through crashes, hung benches and wrong clocks.
//! It then replays what the fleet sent in random order, and compares the verdicts.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use greenflag_events::{Build, Decision, Digest, ReasonKind, Time, Topic, Verdict, to_json};
use greenflag_machine::{Envelope, Message, Outbox, ServiceName, Stream};
use greenflag_runtime::{Client, ClientExt, Cursor, Faults, Simulator};
use greenflag_sim::{Fleet, PROJECT, Scale, World};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::Deserialize;

use super::Table;
use crate::render::Progress;

pub const SEEDS: u64 = 10_000;
const SCALE: Scale = Scale { cases_per_area: 2, commits: 8 };
const FAULTS: Faults =
    Faults { crash_rate: 0.15, jitter_records: Some(300), clock_jump_rate: 0.05 };
const REPLAY_FAULTS: Faults = Faults { clock_jump_rate: 0.5, ..FAULTS };
const HANG_RATE: f64 = 0.01;
/// The build whose results never arrive.
const STALLED_BUILD: &str = "stalled";
const HOUR: Duration = Duration::from_secs(3600);

type Recording = Vec<(Stream, Vec<u8>)>;

/// What one seed exercised, and which checks it failed.
#[derive(Default)]
struct Findings {
    clock_jumps: u64,
    expired_leases: u64,
    has_wrong_ship: bool,
    has_wrong_deadline: bool,
    has_other_verdict: bool,
    has_repeated_output: bool,
    has_dead_letter: bool,
}

#[derive(Deserialize)]
struct Output {
    event_id: Digest,
}

/// Each night's last verdict, without what counts its revisions or names its clusters.
fn get_final_verdicts(world: &World, simulator: &mut Simulator) -> Result<Vec<Verdict>> {
    let keys = world.builds.each_ref().map(|build| Verdict::key_of(PROJECT, &build.build));
    let mut verdicts: Vec<Verdict> = simulator.latest_events(Topic::Verdicts, &keys)?;
    for verdict in &mut verdicts {
        (verdict.event_id, verdict.revision) = Default::default();
        verdict.reasons.iter_mut().for_each(|reason| reason.cluster = None);
    }
    Ok(verdicts)
}

/// Settles at `now` on a correct clock. The clock is never wrong twice in a row.
fn settle_at(simulator: &mut Simulator, now: Time) -> Result<()> {
    loop {
        let jump_count = simulator.clock_jump_count;
        simulator.advance_clock(now);
        simulator.settle()?;
        if simulator.clock_jump_count == jump_count {
            return Ok(());
        }
    }
}

fn is_past_deadline(simulator: &mut Simulator, now: Time) -> Result<bool> {
    settle_at(simulator, now)?;
    let key = Verdict::key_of(PROJECT, STALLED_BUILD);
    let verdicts: Vec<Verdict> = simulator.latest_events(Topic::Verdicts, &[key])?;
    let mut reasons = verdicts.iter().flat_map(|verdict| &verdict.reasons);
    Ok(reasons.any(|reason| reason.kind == ReasonKind::Deadline))
}

impl Findings {
    fn check_outputs(&mut self, world: &World, simulator: &mut Simulator) -> Result<()> {
        self.clock_jumps += simulator.clock_jump_count;
        let mut event_ids = BTreeSet::new();
        for &topic in Topic::ALL.iter().filter(|topic| !topic.is_input()) {
            for output in simulator.read_events::<Output>(topic, &mut Cursor::new())? {
                self.has_repeated_output |= !event_ids.insert((topic, output.event_id));
                self.has_dead_letter |= topic == Topic::DeadLetters;
            }
        }
        let verdicts: Vec<Verdict> = simulator.read_events(Topic::Verdicts, &mut Cursor::new())?;
        let mut shipped = verdicts.iter().filter(|verdict| verdict.verdict == Decision::Ship);
        self.has_wrong_ship |= shipped.any(|verdict| verdict.build != world.builds[0].build);
        Ok(())
    }
}

/// The scheduler withdraws results by what it saw of its live leases, which a replay does not have.
fn collect_withdrawals(simulator: &Simulator) -> Result<Recording> {
    let mut outbox = Outbox::default();
    for service in [ServiceName::Gate, ServiceName::Bisector] {
        for record in simulator.list_records(Stream::Inbox(service)) {
            let messages = Envelope::open(record)?.into_iter().flat_map(|it| it.messages);
            for message in messages.filter(|it| matches!(it, Message::Withdraw { .. })) {
                outbox.send(PROJECT, &message);
            }
        }
    }
    Ok(outbox.close().into_iter().map(|output| (output.stream, output.payload)).collect())
}

/// Returns what the fleet sent, the time at its end, and the final verdicts.
fn play_nights(
    world: &World,
    seed: u64,
    findings: &mut Findings,
) -> Result<(Recording, Time, Vec<Verdict>)> {
    let mut simulator = Simulator::new(crate::services, seed, FAULTS);
    let mut fleet = Fleet::new(world, &mut simulator, true)?;
    findings.expired_leases += fleet.work_on(&world.builds[..1], &|| {})?.expired_leases;
    let stalled = Build {
        build: STALLED_BUILD.into(),
        commit: STALLED_BUILD.into(),
        branch: Some(STALLED_BUILD.into()),
        results: Some(1),
        suite: None,
        ..world.builds[1].clone()
    };
    fleet.client.publish(Topic::Builds, None, &to_json(&stalled))?;
    findings.expired_leases += fleet.work_on(&world.builds[1..], &|| {})?.expired_leases;
    let ended_at = fleet.now();
    let events = fleet.recording.into_iter();
    let mut recording: Recording =
        events.map(|(topic, event)| (Stream::Public(topic), event)).collect();
    recording.extend(collect_withdrawals(&simulator)?);

    // The deadline is at 48 hours. A slow clock at the build's start may cost it the night before.
    let declared_at = stalled.at.unwrap_or_default();
    findings.has_wrong_deadline = is_past_deadline(&mut simulator, declared_at + 20 * HOUR)?
        || !is_past_deadline(&mut simulator, declared_at + 52 * HOUR)?;
    findings.check_outputs(world, &mut simulator)?;
    Ok((recording, ended_at, get_final_verdicts(world, &mut simulator)?))
}

fn run_seed(seed: u64) -> Result<Findings> {
    let mut world = World::new(seed, SCALE);
    world.hang_rate = HANG_RATE;
    let mut findings = Findings::default();
    let (recording, ended_at, expected) = play_nights(&world, seed, &mut findings)?;

    let repeats = recording.iter().skip(seed as usize % 3).step_by(3);
    let mut events: Vec<_> = recording.iter().chain(repeats).collect();
    events.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let mut simulator = Simulator::new(crate::services, seed, REPLAY_FAULTS);
    for part in events.chunks(events.len().div_ceil(3)) {
        part.iter().for_each(|(stream, record)| simulator.append(*stream, record));
        settle_at(&mut simulator, ended_at)?;
    }
    findings.has_other_verdict = get_final_verdicts(&world, &mut simulator)? != expected;
    findings.check_outputs(&world, &mut simulator)?;
    Ok(findings)
}

pub fn run(first_seed: u64, seed_count: u64) -> Result<Vec<Table>> {
    let progress = Progress::of_count("seeds");
    let run_to_row = |index: u64| {
        let seed = first_seed.wrapping_add(index);
        let findings = run_seed(seed)?;
        let failures = [
            findings.has_wrong_ship,
            findings.has_wrong_deadline,
            findings.has_other_verdict,
            findings.has_repeated_output,
            findings.has_dead_letter,
        ];
        if failures.contains(&true) {
            eprintln!("seed {seed} fails");
        }
        progress.tick();
        let counts = [findings.clock_jumps, findings.expired_leases];
        anyhow::Ok([&counts[..], &failures.map(u64::from)].concat())
    };
    let rows: Vec<Vec<u64>> =
        (0..seed_count).into_par_iter().map(run_to_row).collect::<Result<_>>()?;
    let columns = vec![
        "seeds",
        "clock jumps",
        "expired leases",
        "with a wrong ship",
        "with a wrong deadline",
        "with another verdict",
        "with a repeated output",
        "with a dead letter",
    ];
    let sum_column = |column: usize| rows.iter().map(|row| row[column] as f64).sum();
    Ok(vec![Table {
        title: "Nights with hung benches, wrong clocks and a crash at 15% of commits, each then replayed in random order".into(),
        rows: vec![(seed_count.to_string(), (0..columns.len() - 1).map(sum_column).collect())],
        columns,
    }])
}
