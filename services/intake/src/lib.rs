//! Validates each public record once, and turns it into messages or a dead letter. It keeps no state.

use greenflag_events::{
    Bench, Build, Command, Commit, DeadLetter, Digest, Invalid, LeaseId, Log, Outcome, Purpose,
    Source, TestResult, Topic, decode, limits, secrets, text,
};
use greenflag_machine::commands::Effect;
use greenflag_machine::{Audience, Context, Failure, Message, Outbox, Run, Service, case_digest};

#[derive(Default)]
pub struct Intake;

impl Service for Intake {
    fn read(&mut self, topic: Topic, source: Source, record: &[u8], cx: &mut Context) {
        let Err(Invalid(reason)) = route(topic, source, record, cx) else { return };
        if topic == Topic::Commands {
            Effect::refused(reason).publish(record, source, &mut cx.outbox);
        } else {
            cx.outbox.publish(&DeadLetter::new(topic.name(), source, &reason, record));
        }
    }
}

/// It spares most results the search for credentials.
fn may_hold_secret(result: &TestResult) -> bool {
    let mut names = [&result.id, &result.test].into_iter().chain(&result.variant);
    result.message.is_some() || names.any(|name| secrets::has_url(name))
}

/// What a producer writes straight to Kafka has not been masked yet.
fn route(topic: Topic, source: Source, record: &[u8], cx: &mut Context) -> Result<(), Invalid> {
    let Context { name_key, outbox, .. } = cx;
    let mask = || secrets::mask_record(topic, record, *name_key);
    match topic {
        Topic::Results => {
            let mut result: TestResult = decode(record)?;
            let masked = may_hold_secret(&result).then(mask);
            if let Some(std::borrow::Cow::Owned(masked)) = &masked {
                result = decode(masked)?;
            }
            if !result.detail {
                route_result(&result, source, outbox);
            }
        }
        Topic::Logs => {
            let record = mask();
            let log: Log = decode(&record)?;
            // An agent's result id is its lease. The clusterer would wait in vain for one that is not counted.
            if log.result.parse().ok().is_none_or(|lease| is_counted(lease) || is_trial(&lease)) {
                outbox.send(&log.project, &Message::Log { result: &log.result, text: &log.text });
            }
        }
        Topic::Commits => {
            let commit: Box<Commit> = Box::new(decode(record)?);
            outbox.send(&commit.project.clone(), &Message::Commit(commit));
        }
        Topic::Builds => {
            let build: Box<Build> = Box::new(decode(&mask())?);
            let pull_request = build.pull_request.as_deref();
            outbox.send(&build.project, &Message::Declared { build: &build.build, pull_request });
            outbox.send(&build.project.clone(), &Message::Build { build, source });
        }
        Topic::Benches => {
            outbox.send("", &Message::Bench { bench: Box::new(decode::<Bench>(record)?), source })
        }
        Topic::Commands => {
            let record = &*mask();
            let (project, audience) = match decode(record)? {
                Command::SetPolicy { project, .. }
                | Command::Quarantine { project, .. }
                | Command::AcceptBaseline { project, .. } => (project, Audience::Gate),
                Command::SetMasks { project, .. } | Command::EditCluster { project, .. } => {
                    (project, Audience::Clusterer)
                }
                Command::EditRace { project, .. } => (project, Audience::Racer),
                Command::SetRoutes { .. }
                | Command::Delivered { .. }
                | Command::ReplayAlerts { .. } => (String::new(), Audience::Notifier),
                Command::EditBench { .. } => (String::new(), Audience::Scheduler),
            };
            let record = String::from_utf8_lossy(record).into();
            outbox.send(&project, &Message::Command { record, source, audience });
        }
        output => return Err(Invalid(format!("{output} is not an input topic"))),
    }
    Ok(())
}

fn is_counted(lease: LeaseId) -> bool {
    matches!(lease.job.purpose, Purpose::Own | Purpose::TopUp)
}

/// Its failure counts in no cluster, but it matters which one it is like.
fn is_trial(lease: &LeaseId) -> bool {
    matches!(lease.job.purpose, Purpose::Search | Purpose::Rerun)
}

/// An upload sets `pull_request` on each of its results, so there its absence is an answer too.
fn is_pull_request(result: &TestResult) -> Option<bool> {
    match (&result.pull_request, result.upload) {
        (Some(_), _) => Some(true),
        (None, Some(_)) => Some(false),
        (None, None) => None,
    }
}

fn route_result(result: &TestResult, source: Source, outbox: &mut Outbox) {
    let TestResult { project, build, outcome, .. } = result;
    // An assignment that greenflag did not issue belongs to the producer's own scheduler.
    let lease = result.assignment.as_deref().and_then(|id| id.parse::<LeaseId>().ok());
    if let Some(lease) = lease {
        outbox.send(
            project,
            &Message::Answer {
                build,
                lease,
                outcome: *outcome,
                duration_s: result.duration_s,
                bench: result.bench.as_deref(),
                pairs: result.pairs,
            },
        );
    }
    let run = Run {
        build,
        id: &result.id,
        test: &result.test,
        variant: result.variant.as_deref().unwrap_or_default(),
        outcome: *outcome,
        bench: result.bench.as_deref(),
        message: result
            .message
            .as_deref()
            .map(|message| text::head(message, limits::MESSAGE_BYTES)),
        attempt: result.attempt,
        duration_s: result.duration_s,
        at: result.at,
        upload: result.upload,
        source,
        container: result.container,
        has_repeated_name: result.repeated_name,
        lease,
        pull_request: result.pull_request.as_deref(),
    };
    let (is_own, trial) = (lease.is_none_or(is_counted), lease.filter(is_trial));
    if run.outcome == Outcome::Fail && (is_own || trial.is_some()) {
        let failure = Failure {
            result: run.id.into(),
            build: run.build.into(),
            test: run.test.into(),
            variant: run.variant.into(),
            message: run.message.unwrap_or_default().into(),
            bench: run.bench.unwrap_or_default().into(),
            at: run.at,
            backfill: result.backfill,
            trial,
            is_pull_request: is_pull_request(result),
        };
        outbox.send(project, &Message::Failure(Box::new(failure)));
    } else if run.outcome == Outcome::Pass && (is_own || trial.is_some()) {
        // A trial's pass only claims its log. It belongs to no build.
        let build = if is_own { build } else { "" };
        outbox.send(
            project,
            &Message::Pass(build, Digest::of(run.id), case_digest(run.test, run.variant)),
        );
    }
    if is_own {
        outbox.send(project, &Message::Run(run));
    }
}
