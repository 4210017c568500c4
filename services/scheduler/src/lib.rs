//! Leases jobs to benches, and looks after the benches' health.

mod builds;
mod dispatch;
mod fleet;
mod gangs;
mod health;
mod jobs;
mod learning;
mod leases;
mod metrics;
mod plans;
mod queue;
mod shares;
mod station;
mod suites;

use greenflag_events::{Command, Time, decode};
use greenflag_machine::timers::Timer;
use greenflag_machine::{Context, Envelope, Message, Result, Service, Store, commands};

use fleet::Fleet;

#[derive(Default)]
pub struct Scheduler {
    fleet: Option<Fleet>,
}

impl Scheduler {
    fn fleet(&mut self, store: &Store) -> Result<&mut Fleet> {
        match &mut self.fleet {
            Some(fleet) => Ok(fleet),
            unloaded => Ok(unloaded.insert(Fleet::load(store)?)),
        }
    }
}

impl Service for Scheduler {
    fn receive(
        &mut self,
        Envelope { project, messages }: Envelope,
        cx: &mut Context,
    ) -> Result<()> {
        let fleet = self.fleet(&cx.store)?;
        for message in messages {
            match message {
                Message::Bench { bench, source } => fleet.register(*bench, source, cx),
                Message::Build { build, .. } => fleet.declare(&build, cx)?,
                Message::Declared { build, pull_request: Some(pull_request) } => {
                    fleet.builds.set_pull_request(project, build, pull_request, cx)
                }
                Message::Order(job) => fleet.order(*job, cx)?,
                Message::Release(lease) => fleet.release(lease),
                Message::Cancel(job) => fleet.cancel(job, cx),
                Message::Answer { lease, outcome, duration_s, .. } => {
                    fleet.answer(project, lease, outcome, duration_s, cx)?
                }
                Message::Command { record, source, .. } => match decode(record.as_bytes()) {
                    // The gate forwards it with its version, and publishes its result.
                    Ok(Command::SetPolicy { version: Some(version), policy, .. }) => {
                        builds::set_mainline(project, version, policy.mainline, &mut cx.store)?
                    }
                    _ => commands::execute(&record, source, cx, |command, cx| {
                        fleet.apply_command(command, cx)
                    })?,
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn wake(&mut self, timer: &Timer, cx: &mut Context) -> Result<()> {
        self.fleet(&cx.store)?.wake(timer, cx)
    }

    fn rewind_clock(&mut self, _previous_now: Time, cx: &mut Context) -> Result<()> {
        self.fleet(&cx.store)?.rewind_clock(cx);
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        self.fleet(&cx.store)?.flush(cx)
    }
}
