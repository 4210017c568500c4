//! One race on the benches. Runs go in blocks, and the same block of every take and of the baseline runs on
//! one bench, so a good bench favours none of them and a flash serves several runs.

use std::collections::BTreeSet;

use greenflag_events::{
    Digest, Job, JobId, Purpose, RaceEdit, RaceOutcome, RacePlan, RaceRules, RaceStatus, TakeState,
    Time,
};
use greenflag_machine::commands::Effect;
use greenflag_machine::{Context, Metric, MetricKind, codec};
use greenflag_race::{Played, Race};
use greenflag_reruns::{Ledger, Series};
use serde::{Deserialize, Serialize};

const BLOCK: u32 = 4;
const MOST_IN_FLIGHT: u64 = 8 * BLOCK as u64;

static RACES: Metric = Metric {
    name: "greenflag_races_total",
    help: "Races that came to an outcome.",
    labels: &["outcome"],
    kind: MetricKind::Counter,
};
static RATIO: Metric = Metric {
    name: "greenflag_race_log_likelihood_ratio",
    help: "Each take's evidence, by project, race and take.",
    labels: &["take"],
    kind: MetricKind::Gauge,
};

#[derive(Serialize, Deserialize)]
pub struct Heat {
    project: String,
    pub name: String,
    started_at: Time,
    plan: RacePlan,
    /// How many of the takes were there from the start.
    starters: usize,
    withdrawn: BTreeSet<usize>,
    pub is_stopped: bool,
    outcome: RaceOutcome,
    /// The digest of its last event, and how many there have been.
    published: (Digest, u64),
    #[serde(skip)]
    pub has_news: bool,
}

fn played(series: Option<&Series>, run: u64) -> Option<Played<'_>> {
    let answer = series?.answer(run as u32)?;
    Some(Played { bench: &answer.bench, outcome: answer.outcome?, pairs: answer.pairs })
}

impl Heat {
    pub fn new(project: &str, name: &str, plan: RacePlan, started_at: Time) -> Self {
        let (project, name, starters, outcome) =
            (project.to_owned(), name.to_owned(), plan.takes.len(), RaceOutcome::Running);
        let (withdrawn, is_stopped, published) = Default::default();
        Self {
            project,
            name,
            started_at,
            plan,
            starters,
            withdrawn,
            is_stopped,
            outcome,
            published,
            has_news: true,
        }
    }

    pub fn is_running(&self) -> bool {
        self.outcome == RaceOutcome::Running
    }

    /// A repeat of an edit changes nothing.
    pub fn edit(&mut self, edit: RaceEdit) -> Effect {
        let (name, takes) = (&self.name, &self.plan.takes);
        let position = |take: &str| takes.iter().position(|known| known.name == take);
        match edit {
            RaceEdit::Start(plan) => {
                let first_plan =
                    RacePlan { takes: takes[..self.starters].to_vec(), ..self.plan.clone() };
                let message = format!("there is a race called {name} already");
                return if *plan == first_plan {
                    Effect::unchanged(message)
                } else {
                    Effect::refused(message)
                };
            }
            RaceEdit::Stop if !self.is_running() => {
                return Effect::unchanged(format!("race {name} is over"));
            }
            RaceEdit::Stop => self.is_stopped = true,
            RaceEdit::Join(take) if position(&take.name).is_some() => {
                let message = format!("race {name} has a take called {} already", take.name);
                return if takes.contains(&take) {
                    Effect::unchanged(message)
                } else {
                    Effect::refused(message)
                };
            }
            _ if !self.is_running() => return Effect::refused(format!("race {name} is over")),
            RaceEdit::Withdraw(take) => {
                let Some(index) = position(&take) else {
                    return Effect::refused(format!("race {name} has no take called {take}"));
                };
                if !self.withdrawn.insert(index) {
                    return Effect::unchanged(format!("take {take} is already withdrawn"));
                }
            }
            RaceEdit::Join(_)
                if self.plan.rules.reserve == 0.0 || takes.len() == RaceRules::MOST_TAKES =>
            {
                let message = format!("race {name} has no reserve or no room for another take");
                return Effect::refused(message);
            }
            RaceEdit::Join(take) => self.plan.takes.push(take),
        }
        self.has_news = true;
        Effect::APPLIED
    }

    /// `None` is the baseline.
    fn subject(&self, take: Option<usize>) -> Digest {
        let race =
            Digest::of(&self.project).and(&self.name).and_number(self.started_at.unix_ms() as u64);
        race.and(take.map_or("", |take| &self.plan.takes[take].name))
    }

    fn entrants(&self) -> impl Iterator<Item = Option<usize>> + use<> {
        (0..self.plan.takes.len()).map(Some).chain(self.plan.baseline.is_some().then_some(None))
    }

    pub fn note(&mut self, subject: Digest) {
        self.has_news |= self.entrants().any(|take| self.subject(take) == subject);
    }

    fn ordered(&self, take: Option<usize>, ledger: &Ledger) -> u32 {
        ledger.get(self.subject(take)).map_or(0, Series::ordered)
    }

    fn read(&self, ledger: &Ledger) -> Race {
        let mut race =
            Race::new(&self.plan.rules, self.starters, self.plan.takes.len() - self.starters);
        let baseline = ledger.get(self.subject(None));
        for (index, take) in race.takes.iter_mut().enumerate() {
            let own = ledger.get(self.subject(Some(index)));
            take.read(race.goal, |run| played(own, run), |run| played(baseline, run));
            take.in_flight =
                u64::from(self.ordered(Some(index), ledger)).saturating_sub(take.observations);
            if self.withdrawn.contains(&index) {
                take.state = TakeState::Withdrawn;
            }
        }
        race
    }

    /// Orders the rest of an entrant's block. A block's first run goes alone to find its bench, and until it
    /// has, nothing more can be ordered.
    fn order(&self, take: Option<usize>, ledger: &mut Ledger, cx: &mut Context) -> bool {
        let first = self.ordered(take, ledger) / BLOCK * BLOCK;
        let mut all = self.entrants().filter_map(|it| ledger.get(self.subject(it)));
        let bench = self
            .entrants()
            .find_map(|it| ledger.get(self.subject(it))?.bench(first))
            .map(str::to_owned);
        if bench.is_none() && all.any(|series| series.outstanding().any(|run| run == first)) {
            return false;
        }
        drop(all);
        let (subject, is_found) = (
            self.subject(take),
            bench.is_some() || played(ledger.get(self.subject(take)), first.into()).is_some(),
        );
        let job = |sequence| Job {
            id: JobId { purpose: Purpose::Race, subject, sequence },
            project: self.project.clone(),
            build: format!("race {}", greenflag_events::text::head(&self.name, 200)),
            commit: take.map_or(self.plan.baseline.clone().unwrap_or_default(), |take| {
                self.plan.takes[take].commit.clone()
            }),
            variant: self.plan.variant.clone(),
            case: self.plan.case.clone(),
            bench: bench.clone(),
        };
        ledger.open(subject, cx).order(
            first + if is_found { BLOCK } else { 1 },
            job,
            &mut cx.outbox,
        );
        true
    }

    /// Returns once enough is in flight, or the budget is spent.
    fn order_next(&self, race: &mut Race, ledger: &mut Ledger, cx: &mut Context) {
        loop {
            let ordered = |take| u64::from(self.ordered(take, ledger));
            race.takes.iter_mut().enumerate().for_each(|(index, take)| {
                take.in_flight = ordered(Some(index)).saturating_sub(take.observations)
            });
            let running = || {
                (0..race.takes.len()).filter(|&index| race.takes[index].state == TakeState::Running)
            };
            let lags = self.plan.baseline.is_some()
                && running().any(|take| ordered(Some(take)) > ordered(None));
            let begun = running().find(|&take| !ordered(Some(take)).is_multiple_of(BLOCK.into()));
            let (total, in_flight): (u64, u64) = (
                self.entrants().map(ordered).sum(),
                running().map(|take| race.takes[take].in_flight).sum(),
            );
            let mut seed = self.subject(None).and_number(total);
            let draw = || (seed = seed.and(""), seed.and("draw").0 as f64 / u64::MAX as f64).1;
            let fresh = || {
                race.next(draw)
                    .filter(|_| total < self.plan.rules.max_runs && in_flight < MOST_IN_FLIGHT)
            };
            let next = begun.map(Some).or(lags.then_some(None)).or_else(|| fresh().map(Some));
            if next.is_none_or(|take| !self.order(take, ledger, cx)) {
                return;
            }
        }
    }

    pub fn advance(&mut self, ledger: &mut Ledger, cx: &mut Context) {
        let mut race = self.read(ledger);
        let goes_on = !self.is_stopped && !race.is_over();
        if goes_on {
            self.order_next(&mut race, ledger, cx);
        }
        let (mut trials, mut is_awaited) = (0, false);
        for take in self.entrants() {
            let (subject, is_wanted) = (
                self.subject(take),
                goes_on && take.is_none_or(|take| race.takes[take].state == TakeState::Running),
            );
            let Some(series) = ledger.get(subject) else { continue };
            trials += series.answers().count() as u64;
            let outstanding = series.outstanding().next();
            is_awaited |= is_wanted && outstanding.is_some();
            if let Some(first) = outstanding.filter(|_| !is_wanted) {
                ledger.open(subject, cx).cancel(
                    first,
                    &self.project,
                    JobId { purpose: Purpose::Race, subject, sequence: 0 },
                    &mut cx.outbox,
                );
                // Another take may have been waiting for that run to find a bench.
                return self.advance(ledger, cx);
            }
        }
        let names: Vec<&str> = self.plan.takes.iter().map(|take| take.name.as_str()).collect();
        let mut standings = race.standings(&names, trials, !is_awaited);
        if is_awaited
            && self.entrants().all(|take| {
                ledger.get(self.subject(take)).is_none_or(|series| series.bench(0).is_none())
            })
        {
            let needs = self
                .plan
                .case
                .needs
                .iter()
                .chain([&self.plan.variant])
                .filter(|need| !need.is_empty())
                .cloned()
                .collect::<Vec<_>>();
            let with = if needs.is_empty() {
                String::new()
            } else {
                format!(" whose variant and capabilities include {}", needs.join(" and "))
            };
            standings.note =
                Some(format!("no bench has started it yet. It waits for a free one{with}"));
        }
        let (digest, (last, count)) = (Digest::of(codec::encode(&standings)), self.published);
        if digest != last {
            standings.takes.iter().for_each(|take| {
                cx.outbox.measure(
                    &RATIO,
                    &[&format!("{}/{}/{}", self.project, self.name, take.name)],
                    take.llr,
                )
            });
            if std::mem::replace(&mut self.outcome, standings.outcome) != standings.outcome
                && !self.is_running()
            {
                cx.outbox.measure(&RACES, &[&self.outcome.to_string()], 1.0);
            }
            let (project, race, plan) =
                (self.project.clone(), self.name.clone(), self.plan.clone());
            cx.outbox.publish(&RaceStatus {
                event_id: self.subject(None).and_number(count),
                project,
                race,
                started_at: self.started_at,
                plan,
                standings,
            });
            self.published = (digest, count + 1);
        }
        self.has_news = false;
    }
}
