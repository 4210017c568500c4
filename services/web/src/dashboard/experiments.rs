//! Searches for culprits, and races.

use askama::Template;
use greenflag_events::{Chance, Culprit, RaceOutcome, RaceStatus, TakeState, Topic};

use super::visit::{Visit, absent, show};
use crate::refusal::Answer;

const PAGE: u32 = 25;

#[derive(Template)]
#[template(path = "culprits.html")]
struct Searches<'a> {
    v: &'a Visit<'a>,
    searches: Vec<Culprit>,
}

pub fn searches(v: &Visit) -> Answer<String> {
    show(Searches { v, searches: v.recent(Topic::Culprits, v.skip(PAGE), PAGE)? })
}

#[derive(Template)]
#[template(path = "culprit.html")]
struct SearchPage<'a> {
    v: &'a Visit<'a>,
    search: &'a Culprit,
    /// With each one's left edge, width and height, in percent. The height is the chance of each of its commits.
    bars: Vec<(&'a Chance, [f64; 3])>,
}

pub fn search(v: &Visit) -> Answer<String> {
    let search: Culprit = v
        .entity(Topic::Culprits, &Culprit::key_of(&v.project, v.asked.id))?
        .ok_or(absent("search"))?;
    let (chances, each) = (&search.report.chances, |it: &Chance| it.chance / it.commits as f64);
    let (commits, tallest, mut left) = (
        chances.iter().map(|it| it.commits as f64).sum::<f64>(),
        chances.iter().map(each).fold(1e-9, f64::max),
        0.0,
    );
    let bars = chances.iter().map(|it| {
        let width = 100.0 * it.commits as f64 / commits;
        left += width;
        (it, [left - width, width.max(0.4), (100.0 * each(it) / tallest).max(1.0)])
    });
    show(SearchPage { v, search: &search, bars: bars.collect() })
}

#[derive(Template)]
#[template(path = "races.html")]
struct Races<'a> {
    v: &'a Visit<'a>,
    races: Vec<RaceStatus>,
}

pub fn races(v: &Visit) -> Answer<String> {
    show(Races { v, races: v.recent(Topic::Races, v.skip(PAGE), PAGE)? })
}
