//! The searches against planted culprits: alone, and through the services on a simulated fleet.

mod fleet;

use std::time::Instant;

use anyhow::Result;
use greenflag_events::Digest;
use greenflag_search::{
    Answer, CHANCE_OF_NONE, CONFIDENCE, Evidence, Halved, Hints, Range, Rates, Search, Seat, Step,
    Strategy, halve,
};
use greenflag_stats::{Finding, Runs};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Table, means};

pub const TRIALS: u64 = 2000;
const COMMITS: usize = 128;
const HEALTHY: f64 = 0.95;
const BROKEN: [f64; 4] = [0.0, 0.1, 0.3, 0.5];
const MOST_RUNS: u64 = 400;
const BY_RATE: [&str; 9] = [
    "search",
    "broken passes 0: right",
    "runs",
    "0.1: right",
    "runs",
    "0.3: right",
    "runs",
    "0.5: right",
    "runs",
];

struct Trial {
    culprit: usize,
    answer: Option<Answer>,
    evidence: Evidence,
}

impl Trial {
    fn is_right(&self) -> bool {
        self.answer == Some(Answer::Culprit(self.culprit))
    }

    fn runs(&self) -> f64 {
        self.evidence.all().total() as f64
    }
}

fn play(
    seed: u64,
    trials: u64,
    [healthy, broken]: [f64; 2],
    next: impl Fn(&Evidence) -> Step + Sync,
) -> Vec<Trial> {
    let trial = |number| {
        let mut rng =
            ChaCha8Rng::seed_from_u64(Digest(seed).and_number(number).and(broken.to_string()).0);
        let (culprit, mut evidence) = (rng.random_range(1..=COMMITS), Evidence::default());
        loop {
            match next(&evidence) {
                Step::End(answer) => return Trial { culprit, answer: Some(answer), evidence },
                _ if evidence.all().total() == MOST_RUNS => {
                    return Trial { culprit, answer: None, evidence };
                }
                Step::Probe(commit) | Step::Confirm(commit, _) | Step::LastRun { commit, .. } => {
                    evidence.add(
                        commit,
                        Some(""),
                        Runs::one(rng.random_bool(if commit < culprit { healthy } else { broken })),
                    )
                }
            }
        }
    };
    (0..trials).into_par_iter().map(trial).collect()
}

fn mean(trials: &[Trial], figures: impl Fn(&Trial) -> Vec<f64>) -> Vec<f64> {
    means(&trials.iter().map(figures).collect::<Vec<_>>())
}

fn given(broken: f64, strategy: Strategy) -> Search {
    let rates = Rates::new(Some(HEALTHY), Some(broken), Hints::default());
    Search { range: Range::line(COMMITS), rates, strategy, confidence: 0.99, chance_of_none: 0.0 }
}

fn unknown(commits: usize) -> Search {
    let rates = Rates::new(None, None, Hints::default());
    Search {
        range: Range::line(commits),
        rates,
        strategy: Strategy::Information,
        confidence: CONFIDENCE,
        chance_of_none: CHANCE_OF_NONE,
    }
}

fn by_majority(range: &Range, votes: u64, evidence: &Evidence) -> Step {
    let test = |runs: Runs| match runs.total() < votes {
        true => Finding::Needs(1),
        false if runs.failures > runs.passes => Finding::Broken,
        false => Finding::Healthy,
    };
    match halve(range, evidence, test) {
        Halved::Probe(commit) => Step::Probe(commit),
        Halved::Suspects(suspects) => Step::End(Answer::Culprit(suspects[0])),
    }
}

/// Once the culprit holds half of the chance, this runs it for ever, and never its parent.
fn at_the_median(search: &Search, evidence: &Evidence) -> Step {
    let (belief, mut held) = (search.belief(evidence), 0.0);
    let median = (1..=COMMITS)
        .find(|&commit| (held += belief.at(commit).chance, held > 0.5).1)
        .unwrap_or(COMMITS);
    if belief.at(median).chance >= search.confidence || evidence.all().total() == MOST_RUNS {
        Step::End(Answer::Culprit(belief.suspects(1.0).next().unwrap_or(median)))
    } else {
        Step::Probe(median)
    }
}

fn with_rates_given(seed: u64, trials: u64) -> Table {
    type Rule = fn(&Search, &Evidence) -> Step;
    let own: Rule = |search, evidence| search.next(evidence, &Seat::default());
    let rules: [(&str, bool, Rule); 5] = [
        ("plain bisection", false, |search, evidence| by_majority(&search.range, 1, evidence)),
        ("majority of 5", false, |search, evidence| by_majority(&search.range, 5, evidence)),
        ("Wald at each midpoint", true, own),
        ("posterior median", false, at_the_median),
        ("greenflag", false, own),
    ];
    let row = |(name, is_wald, rule): (&str, bool, Rule)| {
        let cell = |broken| {
            let search = given(
                broken,
                if is_wald { Strategy::wald(HEALTHY, broken) } else { Strategy::Information },
            );
            mean(&play(seed, trials, [HEALTHY, broken], |evidence| rule(&search, evidence)), |it| {
                vec![it.is_right().into(), it.runs()]
            })
        };
        (name.to_owned(), BROKEN.into_iter().flat_map(cell).collect())
    };
    let title = format!(
        "Rates given, a culprit guaranteed, no confirmation: {trials} trials a cell, {COMMITS} commits, healthy passes {HEALTHY}"
    );
    Table { title, columns: BY_RATE.into(), rows: rules.map(row).into() }
}

fn with_rates_unknown(seed: u64, trials: u64) -> Table {
    let search = unknown(COMMITS);
    let row = |rates @ [healthy, broken]: [f64; 2]| {
        let played = play(seed, trials, rates, |evidence| {
            search.next(evidence, &Seat { bench: Some(""), ..Seat::default() })
        });
        let figures = mean(&played, |it| {
            let report = search.report(&it.evidence, it.answer.as_ref(), 0);
            let is_right =
                if healthy == broken { it.answer == Some(Answer::None) } else { it.is_right() };
            let (is_blame, is_sure) =
                (report.commit.is_some(), it.answer.is_some() && report.confidence >= 0.95);
            vec![
                is_right.into(),
                it.runs(),
                (is_blame && !is_right).into(),
                (it.answer == Some(Answer::None)).into(),
                (is_sure && report.ruled_out.map_or(is_right, |fall| healthy - broken <= fall))
                    .into(),
                is_sure.into(),
            ]
        });
        let name = if healthy == broken {
            format!("{healthy} throughout")
        } else {
            format!("{healthy}, then {broken}")
        };
        (name, [&figures[..4], &[figures[4] / figures[5]]].concat())
    };
    Table {
        title: "Rates unknown, no history, none allowed, confirmation counted".into(),
        columns: vec![
            "pass rate",
            "right",
            "runs",
            "wrongly blamed",
            "none",
            "true, of claims at 95% or more",
        ],
        rows: BROKEN
            .map(|broken| [HEALTHY, broken])
            .into_iter()
            .chain([[HEALTHY; 2], [0.5; 2], [1.0, 0.8], [1.0, 0.9]])
            .map(row)
            .collect(),
    }
}

fn timing() -> Table {
    const LARGE: usize = 100_000;
    let (search, mut evidence, mut times, mut flashed) =
        (unknown(LARGE), Evidence::default(), Vec::new(), [LARGE]);
    loop {
        let started = Instant::now();
        let step = search.next(
            &evidence,
            &Seat { bench: Some(""), flashed: &flashed, flash_runs: 5.0, running: &[] },
        );
        times.push(started.elapsed().as_secs_f64() * 1000.0);
        let (Step::Probe(commit) | Step::Confirm(commit, _) | Step::LastRun { commit, .. }) = step
        else {
            break;
        };
        evidence.add(commit, Some(""), Runs::one(commit < LARGE / 3 || times.len() % 3 == 0));
        flashed = [commit];
    }
    let figures = vec![
        times.iter().sum::<f64>() / times.len() as f64,
        times.iter().copied().fold(0.0, f64::max),
    ];
    Table {
        title: "Milliseconds to choose a probe".into(),
        columns: vec!["commits", "mean", "worst"],
        rows: vec![("100,000".into(), figures)],
    }
}

pub fn run(seed: u64, trials: u64) -> Result<Vec<Table>> {
    Ok(vec![
        with_rates_given(seed, trials),
        with_rates_unknown(seed, trials),
        fleet::table(seed, trials)?,
        timing(),
    ])
}
