//! When a bench becomes suspect, and what its inquiry then finds.

use std::time::Duration;

use greenflag_events::Outcome;
use greenflag_machine::{Context, Result};
use greenflag_stats::{Finding, Runs};
use itertools::Itertools;

use super::inquiry::{Exhibit, Inquiry, MOST_EXHIBITS};
use super::record::{Logged, Record, Span};
use super::{Errand, Health};
use crate::fleet::Fleet;
use crate::station::Station;

/// The chance of a span's failures, on a good bench, below which the bench is suspect. It is looked at
/// after each failure, some hundred times a week.
const CHANCE_TO_SUSPECT: f64 = 6e-5;
/// The same beside the others' runs on its commits, probes included, below which it is drained.
const CHANCE_TO_CONVICT: f64 = 1.5e-3;
/// Where the others fail more than usual too, every bench is suspect, and the first bar applies again.
const CHANCE_OF_BAD_COMMIT: f64 = 0.02;
/// Above this, by either measure, it is not looked into further.
const CHANCE_TO_DISMISS: f64 = 0.006;
const MOST_COMPARED: usize = 24;
pub const LONGEST_INQUIRY: Duration = Duration::from_secs(6 * 3600);

/// The others have run its commits often enough to show that they fare no better.
fn is_explained([own, others]: [Runs; 2]) -> bool {
    others.total() >= 2 * own.total() && own.chance_of_as_many_beside(others) > CHANCE_TO_DISMISS
}

fn describe(span: &Span) -> String {
    let Runs { failures, .. } = span.runs;
    format!(
        "it failed {failures} of its last {} runs, where other benches fail {:.1}%",
        span.runs.total(),
        100.0 * span.expected
    )
}

impl Fleet {
    /// The sound benches of its variant, the most alike first, or else of any.
    fn others(&self, station: &Station) -> Vec<&Record> {
        let sound = self.stations.values().filter(|it| {
            it.bench.name != station.bench.name && matches!(it.health, Health::Healthy)
        });
        let is_kin = |other: &&Station| other.bench.variant == station.bench.variant;
        let has_kin = sound.clone().any(|other| is_kin(&other));
        let lacks = |other: &&Station| {
            station
                .bench
                .capabilities
                .iter()
                .filter(|it| !other.bench.capabilities.contains(it))
                .count()
        };
        sound
            .filter(|other| !has_kin || is_kin(other))
            .k_smallest_by_key(MOST_COMPARED, lacks)
            .map(|other| &other.record)
            .collect()
    }

    pub(super) fn examine(&mut self, name: &str, has_failed: bool, cx: &mut Context) -> Result<()> {
        let station = &self.stations[name];
        let others = || self.others(station);
        let worst = || station.record.worst_span(&others(), &[]);
        match station.health {
            Health::Healthy if has_failed => {
                if let Some(span) = worst().filter(|span| {
                    span.chance() < CHANCE_TO_SUSPECT
                        && !is_explained(station.record.on_same_commits(span, &others(), &[]))
                }) {
                    self.suspect(name, &span, cx)?;
                }
            }
            Health::Flagged(_) if worst().is_none_or(|span| span.chance() > CHANCE_TO_DISMISS) => {
                self.restore(name, "its runs are like the other benches' again", cx)
            }
            _ => {}
        }
        Ok(())
    }

    fn suspect(&mut self, name: &str, span: &Span, cx: &mut Context) -> Result<()> {
        let (station, mut exhibits) = (&self.stations[name], Vec::new());
        for &serial in span.failures.iter().take(MOST_EXHIBITS) {
            let logged = station.record.logged(name, serial, &cx.store)?;
            exhibits.extend(logged.map(|Logged { job, .. }| Exhibit {
                serial,
                job,
                elsewhere: Runs::default(),
            }));
        }
        let others = || self.stations.values().filter(|other| other.bench.name != name);
        if exhibits
            .iter()
            .any(|it| !others().any(|other| !other.health.is_drained() && other.can_run(&it.job)))
        {
            self.flag(
                name,
                format!(
                    "{}. No other bench can run some of those cases, so the tests may be at fault",
                    describe(span)
                ),
                cx,
            );
            return Ok(());
        }
        // One suspect of a variant rests at a time, so a bad commit cannot bring the fleet to a stop.
        let is_busy = others().any(|other| {
            other.bench.variant == station.bench.variant
                && matches!(other.health, Health::Suspect(_))
        });
        if is_busy
            || exhibits
                .iter()
                .any(|it| !others().any(|other| other.is_in_service() && other.can_run(&it.job)))
        {
            return Ok(());
        }
        let until = cx.now + LONGEST_INQUIRY;
        let inquiry = Inquiry {
            reason: describe(span),
            exhibits,
            expected: span.expected,
            rounds: 0,
            outstanding: 0,
            until,
        };
        self.set_health(name, Health::Suspect(inquiry), cx);
        self.pursue(name, cx)
    }

    pub(super) fn note_confirmation(
        &mut self,
        suspect: &str,
        exhibit: usize,
        outcome: Outcome,
        cx: &mut Context,
    ) -> Result<()> {
        let Some(Station { health: Health::Suspect(inquiry), .. }) = self.station(suspect) else {
            return Ok(());
        };
        inquiry.exhibits[exhibit].elsewhere += Runs::one(outcome == Outcome::Pass);
        inquiry.outstanding -= 1;
        if inquiry.outstanding == 0 { self.pursue(suspect, cx) } else { Ok(()) }
    }

    /// Moves an inquiry on, between its rounds.
    fn pursue(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        let station = &self.stations[name];
        let Health::Suspect(inquiry) = &station.health else { return Ok(()) };
        let (others, excused) = (self.others(station), inquiry.excused());
        let span = station
            .record
            .worst_span(&others, &excused)
            .filter(|span| span.chance() < CHANCE_TO_DISMISS);
        let stands_out = |span: &Span| {
            let [own, others] = station.record.on_same_commits(span, &others, &excused);
            let others = others + inquiry.elsewhere();
            let is_bad_commit =
                others.chance_of_as_many_failures(span.expected) < CHANCE_OF_BAD_COMMIT;
            span.handicap * own.chance_of_as_many_beside(others)
                < if is_bad_commit { CHANCE_TO_SUSPECT } else { CHANCE_TO_CONVICT }
        };
        match (inquiry.finding(), span) {
            (Finding::Healthy, Some(span)) if stands_out(&span) => {
                let Runs { passes, failures } = inquiry.elsewhere();
                let reason = format!(
                    "{}, and those cases passed {passes} of {} runs elsewhere",
                    describe(&span),
                    passes + failures
                );
                let probes = inquiry.sound().map(|(_, exhibit)| exhibit.job.clone()).collect();
                self.convict(name, reason, span.first, probes, cx)
            }
            (Finding::Healthy | Finding::Needs(_), Some(_)) if inquiry.can_go_on() => {
                let Some(Station { health: Health::Suspect(inquiry), .. }) = self.station(name)
                else {
                    return Ok(());
                };
                inquiry.next_round().into_iter().try_for_each(|(index, job)| {
                    self.probe(name, job, Errand::Confirm(name.to_owned(), index), cx)
                })
            }
            _ => {
                self.acquit(name, cx);
                Ok(())
            }
        }
    }

    /// Its runs so far are held against it no more.
    pub(super) fn acquit(&mut self, name: &str, cx: &mut Context) {
        self.station(name)
            .into_iter()
            .for_each(|station| station.record.settled = station.record.serial);
        self.set_health(name, Health::Healthy, cx);
    }
}
