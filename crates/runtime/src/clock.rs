//! Turns readings of a wall clock that may be wrong into the time of a batch.
//!
//! A reading is confirmed once the clock has run on from it for an hour. Until then a later, lower
//! reading corrects it. Deletion cannot be undone, so a large step ages no data for two weeks.

use std::ops::Range;
use std::time::Duration;

use greenflag_events::Time;
use serde::{Deserialize, Serialize};

const CONFIRMATION_INTERVAL: Duration = Duration::from_secs(3600);
/// The shortest retention. A larger step would delete data of any age.
const MAX_TRUSTED_STEP: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long the clock must run on from a large step before that step ages data.
const RETENTION_DELAY: Duration = Duration::from_secs(14 * 24 * 3600);
/// An idle task stores its clock this often, so that its idle time is no step.
const STORE_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// The skew between replicas. A step back of this size only pauses the time.
const SKEW_TOLERANCE: Duration = Duration::from_secs(60);
/// 2026-01-01. A step back to before it is an unset clock, however long it lasts.
const EARLIEST_CORRECTION: Time = Time::from_unix_ms(1_767_225_600_000);

/// Readings below the confirmed time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Regression {
    first_reading: Time,
    last_reading: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    now: Time,
    confirmed: Time,
    /// The reading that is confirmed next.
    candidate: Time,
    regression: Option<Regression>,
    /// The start and end of the first large step within the retention delay.
    recent_step: Option<(Time, Time)>,
}

impl Clock {
    pub fn new(reading: Time) -> Self {
        Self {
            now: reading,
            confirmed: reading,
            candidate: reading,
            regression: None,
            recent_step: None,
        }
    }

    pub fn now(self) -> Time {
        self.now
    }

    /// The large step that is not yet confirmed, if any. Timers within it are postponed.
    pub fn get_unconfirmed_step(self) -> Option<Range<Time>> {
        let is_large = self.candidate.since(self.confirmed) > MAX_TRUSTED_STEP;
        is_large.then_some(self.confirmed..self.candidate)
    }

    pub fn get_confirmation_time(self) -> Time {
        self.candidate + CONFIRMATION_INTERVAL
    }

    /// The time that the age of data is measured from.
    pub fn get_retention_time(self) -> Time {
        self.recent_step.map_or(self.now, |(start, _)| start)
    }

    /// Whether `self`, which was advanced from `previous`, must be stored even without other work.
    pub fn must_be_stored(self, previous: Self) -> bool {
        let get_start = |clock: Self| clock.regression.map(|regression| regression.first_reading);
        let unchanged_times = previous.now..previous.now + STORE_INTERVAL;
        !unchanged_times.contains(&self.now) || get_start(self) != get_start(previous)
    }

    /// Whether periodic work that last ran at `previous` is due.
    pub fn is_due_after(self, previous: Self, interval: Duration) -> bool {
        self.now >= previous.now + interval || self.must_be_stored(previous)
    }

    #[must_use]
    pub fn advance(self, reading: Time) -> Self {
        let mut next = self.apply_reading(reading);
        let is_recent = |&(_, end): &(Time, Time)| (end..end + RETENTION_DELAY).contains(&next.now);
        let new_step = next.get_unconfirmed_step().map(|step| (step.start, step.end));
        next.recent_step = next.recent_step.filter(is_recent).or(new_step);
        next
    }

    fn apply_reading(self, reading: Time) -> Self {
        if reading + SKEW_TOLERANCE < self.confirmed {
            return self.advance_during_regression(reading);
        }
        let mut next = Self { regression: None, ..self };
        if reading + SKEW_TOLERANCE < self.now {
            next.now = reading;
            next.candidate = self.candidate.min(reading).max(self.confirmed);
            return next;
        }
        next.now = self.now.max(reading);
        if reading >= self.get_confirmation_time() {
            next.confirmed = self.candidate;
            next.candidate = reading;
        }
        next
    }

    /// Time continues from its last trusted value at the rate of the clock, so timers still fire.
    fn advance_during_regression(self, reading: Time) -> Self {
        let is_continued = |regression: &Regression| {
            reading >= regression.last_reading
                && reading.since(regression.last_reading) <= MAX_TRUSTED_STEP
        };
        let Regression { first_reading, last_reading } = self
            .regression
            .filter(is_continued)
            .unwrap_or(Regression { first_reading: reading, last_reading: reading });
        if reading >= EARLIEST_CORRECTION && reading.since(first_reading) >= CONFIRMATION_INTERVAL {
            return Self::new(reading);
        }
        let trusted_time = self.get_unconfirmed_step().map_or(self.now, |step| step.start);
        let now = trusted_time + reading.since(last_reading);
        Self {
            now,
            candidate: self.candidate.min(now),
            regression: Some(Regression { first_reading, last_reading: reading }),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR_MS: i64 = 3_600_000;
    const DAY: i64 = 24;
    const START: i64 = 500_000;

    /// The time and the retention time after `readings`, all in hours from `START`.
    fn advance_through(readings: &[i64]) -> (i64, i64) {
        let to_time = |hours: i64| Time::from_unix_ms((START + hours) * HOUR_MS);
        let to_hours = |time: Time| time.unix_ms() / HOUR_MS - START;
        let advance = |clock: Clock, &hours| clock.advance(to_time(hours));
        let clock = readings.iter().fold(Clock::new(to_time(0)), advance);
        (to_hours(clock.now()), to_hours(clock.get_retention_time()))
    }

    #[test]
    fn a_large_step_ages_no_data_for_two_weeks() {
        assert_eq!(advance_through(&[3 * DAY]), (3 * DAY, 3 * DAY));
        assert_eq!(advance_through(&[400 * DAY]), (400 * DAY, 0));
        let every_week = [400 * DAY, 407 * DAY, 414 * DAY];
        assert_eq!(advance_through(&every_week[..2]), (407 * DAY, 0));
        assert_eq!(advance_through(&every_week), (414 * DAY, 414 * DAY));
        assert_eq!(advance_through(&[20 * DAY, 40 * DAY]), (40 * DAY, 20 * DAY));
    }

    #[test]
    fn a_lower_reading_corrects_an_unconfirmed_one() {
        assert_eq!(advance_through(&[400 * DAY, 2]), (2, 2));
        assert_eq!(advance_through(&[400 * DAY, 2, 400 * DAY + 2, 3]), (3, 3));
        assert_eq!(advance_through(&[DAY, 0]), (0, 0));
    }

    #[test]
    fn a_reading_below_the_confirmed_time_counts_after_an_hour_unless_the_clock_is_unset() {
        assert_eq!(advance_through(&[5, -DAY]), (5, 5));
        assert_eq!(advance_through(&[400 * DAY, 400 * DAY + 1, 2, 3]), (3, 3));
        assert_eq!(advance_through(&[5, -START, 2 - START]), (7, 7));
        assert_eq!(advance_through(&[5, -START, -400 * DAY, 6]), (6, 6));
    }
}
