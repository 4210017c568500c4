//! Fires a task's timers, except those that an unconfirmed step of the clock skipped.

use greenflag_events::Time;
use greenflag_machine::timers::{self, Timer};
use greenflag_machine::{Context, Service, Store};

use crate::{Clock, Result};

const BATCH_TIMERS: usize = 10_000;

/// Up to `limit` of the timers that are not postponed, soonest first, and whether any of
/// the first `limit` is postponed.
fn list_active(store: &Store, clock: Clock, limit: usize) -> Result<(Vec<Timer>, bool)> {
    let mut active = timers::list_from(store, Time::default(), limit)?;
    let Some(step) = clock.get_unconfirmed_step() else { return Ok((active, false)) };
    let has_postponed = active.iter().any(|timer| step.contains(&timer.at));
    active.retain(|timer| timer.at < step.start);
    active.extend(timers::list_from(store, step.end, limit)?);
    Ok((active, has_postponed))
}

pub fn find_next_deadline(store: &Store, clock: Clock) -> Result<Option<Time>> {
    let (active, has_postponed) = list_active(store, clock, 1)?;
    let confirmation_time = has_postponed.then(|| clock.get_confirmation_time());
    Ok(active.first().map(|timer| timer.at).into_iter().chain(confirmation_time).min())
}

pub fn fire_due(service: &mut dyn Service, clock: Clock, cx: &mut Context) -> Result<()> {
    let (active, _) = list_active(&cx.store, clock, BATCH_TIMERS)?;
    for timer in active.into_iter().take_while(|timer| timer.at <= clock.now()) {
        timers::cancel(&mut cx.store, timer.at, &timer.scope, &timer.name);
        service.wake(&timer, cx)?;
    }
    Ok(service.flush(cx)?)
}
