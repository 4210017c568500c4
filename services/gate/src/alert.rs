//! The alert that the mainline has turned from shipping to blocked, or back.

use greenflag_events::{
    Alert, AlertKind, AlertStatus, Decision, Digest, ReasonKind, Time, Verdict,
};
use greenflag_machine::Context;

const MOST_TESTS: usize = 200;

fn get_status(decision: Option<Decision>) -> AlertStatus {
    if decision == Some(Decision::Block) { AlertStatus::Firing } else { AlertStatus::Resolved }
}

/// Reports the mainline's `decision` after `verdict` changed it. Not every change is a turn: a backfill
/// raises no alert, nor does a build that is later declared a pull request.
pub fn update_condition(decision: Option<Decision>, verdict: &Verdict, cx: &mut Context) {
    let status = get_status(decision);
    if status == AlertStatus::Firing && verdict.backfill {
        return;
    }
    let event_id =
        Digest::of(&verdict.project).and(&verdict.build).and_number(cx.now.unix_ms() as u64);
    let alert = if verdict.pull_request.is_none() {
        of_turn(verdict, 0, cx.now)
    } else {
        let project = Some(verdict.project.as_str());
        Alert::new(event_id, AlertKind::VerdictChanged, project, "the mainline is blocked", cx.now)
    };
    cx.outbox.update_condition(Alert { event_id, status: Some(status), ..alert });
}

pub fn of_turn(verdict: &Verdict, revision: u64, now: Time) -> Alert {
    let Verdict { project, build, reasons, .. } = verdict;
    let blocking = || {
        reasons.iter().filter(|reason| {
            reason.kind.effect() == Decision::Block && reason.kind != ReasonKind::BelowBar
        })
    };
    let message = match (verdict.verdict, blocking().next().or(reasons.first())) {
        (Decision::Block, Some(first)) => format!("build {build} is blocked: {}", first.message),
        _ => format!("build {build} ships, and the mainline is no longer blocked"),
    };
    let id = Digest::of(project).and(build).and_number(revision).and(&message);
    Alert {
        status: Some(get_status(Some(verdict.verdict))),
        build: Some(build.clone()),
        tests: blocking().filter_map(|reason| reason.test.clone()).take(MOST_TESTS).collect(),
        ..Alert::new(id, AlertKind::VerdictChanged, Some(project), &message, now)
    }
}
