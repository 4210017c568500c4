//! Tests: by variant in one build, by bench through history, and those that are excused.

use askama::Template;
use greenflag_events::{Command, Flake, FlakeState, Flakes, Outcome, Topic, Waiver, decode};
use itertools::Itertools;

use super::visit::{Visit, absent, show};
use crate::archive::{BuildRow, Cell};
use crate::refusal::Answer;

const PAGE: u32 = 50;
const MOST_COLUMNS: usize = 100;
const MOST_FAILURES: usize = 20;

/// The results that share a row and a column.
struct Square {
    style: &'static str,
    label: String,
    /// The log of a failure.
    link: Option<String>,
}

struct Matrix<R> {
    columns: Vec<String>,
    rows: Vec<(R, Vec<Square>)>,
}

fn square(v: &Visit, cells: &[&Cell]) -> Square {
    let count = |outcome| cells.iter().filter(|cell| cell.outcome == outcome).count();
    let (style, label) = match (count(Outcome::Pass), count(Outcome::Fail)) {
        _ if cells.is_empty() => ("absent", String::new()),
        (0, 0) if count(Outcome::Infra) > 0 => ("infra", "infra".into()),
        (0, 0) => ("skip", "skip".into()),
        (_, 0) if count(Outcome::Infra) > 0 => ("pass", "infra, pass".into()),
        (_, 0) => ("pass", "pass".into()),
        (0, _) => ("fail", "fail".into()),
        (passes, failures) => ("mixed", format!("{failures} of {} fail", passes + failures)),
    };
    Square {
        style,
        label,
        link: cells
            .iter()
            .find(|cell| cell.outcome == Outcome::Fail)
            .map(|cell| v.links.log(&cell.result)),
    }
}

/// Where the columns are too many, those with failures stay.
fn matrix<R>(v: &Visit, rows: Vec<(R, Vec<Cell>)>, column: fn(&Cell) -> &String) -> Matrix<R> {
    let cells = || rows.iter().flat_map(|(_, cells)| cells);
    let columns = cells()
        .filter(|cell| cell.outcome == Outcome::Fail)
        .chain(cells())
        .map(column)
        .unique()
        .take(MOST_COLUMNS)
        .cloned()
        .sorted()
        .collect_vec();
    let squares = |cells: Vec<Cell>| {
        let by_column = cells.iter().into_group_map_by(|cell| column(cell));
        columns
            .iter()
            .map(|name| square(v, by_column.get(name).map_or(&[], Vec::as_slice)))
            .collect()
    };
    Matrix { rows: rows.into_iter().map(|(row, cells)| (row, squares(cells))).collect(), columns }
}

#[derive(Template)]
#[template(path = "grid.html")]
struct Grid<'a> {
    v: &'a Visit<'a>,
    build: Option<BuildRow>,
    matrix: Matrix<String>,
}

pub fn grid(v: &Visit) -> Answer<String> {
    let build = match v.asked.build.as_str() {
        "" => v.index.builds(&v.project, "", 0, 1)?.pop(),
        name => v.index.build(&v.project, name)?,
    };
    let (id, skip) = (build.as_ref().map_or(0, |build| build.id), v.skip(PAGE));
    let tests = match v.asked.q.as_str() {
        "" if !v.asked.all => v.index.tests_in_trouble(id, skip, PAGE)?,
        words => v.index.tests_named(&v.project, words, Some(id), skip, PAGE)?,
    };
    let rows = tests
        .iter()
        .map(|(test, name)| {
            v.index.cells(id, *test, tests.len()).map(|cells| (name.clone(), cells))
        })
        .try_collect()?;
    show(Grid { v, build, matrix: matrix(v, rows, |cell| &cell.variant) })
}

#[derive(Template)]
#[template(path = "test.html")]
struct History<'a> {
    v: &'a Visit<'a>,
    variants: Vec<String>,
    flakes: Vec<Flake>,
    /// Each one's build, place, message and link.
    failures: Vec<[String; 4]>,
    matrix: Matrix<BuildRow>,
    has_more: bool,
}

impl History<'_> {
    fn only_on(&self, variant: &str) -> String {
        self.v.links.with("/test", &[("test", &self.v.asked.test), ("variant", variant)])
    }
}

pub fn history(v: &Visit) -> Answer<String> {
    let (test, builds) = (
        v.index.test(&v.project, &v.asked.test)?.ok_or(absent("test"))?,
        v.index.builds(&v.project, "", v.skip(PAGE), PAGE)?,
    );
    let has_more = builds.len() == PAGE as usize;
    let mut rows: Vec<(BuildRow, Vec<Cell>)> = builds
        .into_iter()
        .map(|build| v.index.cells(build.id, test, PAGE as usize).map(|cells| (build, cells)))
        .try_collect()?;
    let variants = rows
        .iter()
        .flat_map(|(_, cells)| cells)
        .map(|cell| &cell.variant)
        .filter(|it| !it.is_empty())
        .unique()
        .cloned()
        .sorted()
        .collect();
    rows.retain_mut(|(_, cells)| {
        cells.retain(|cell| v.asked.variant.is_empty() || cell.variant == v.asked.variant);
        !cells.is_empty()
    });
    let failed = rows.iter().flat_map(|(build, cells)| {
        cells.iter().filter(|cell| cell.outcome == Outcome::Fail).map(move |cell| (build, cell))
    });
    let describe = |(build, cell): (&BuildRow, &Cell)| {
        [
            build.build.clone(),
            format!("{} {}", cell.variant, cell.bench),
            cell.message.clone(),
            v.links.log(&cell.result),
        ]
    };
    let failures = failed.take(MOST_FAILURES).map(describe).collect();
    let flakes = v
        .entity::<Flakes>(Topic::Flakes, &v.project)?
        .unwrap_or_default()
        .tests
        .into_iter()
        .filter(|flake| flake.test == v.asked.test)
        .collect();
    show(History {
        v,
        variants,
        flakes,
        failures,
        matrix: matrix(v, rows, |cell| &cell.bench),
        has_more,
    })
}

#[derive(Template)]
#[template(path = "quarantine.html")]
struct Excused<'a> {
    v: &'a Visit<'a>,
    flakes: Vec<Flake>,
    waivers: Vec<Waiver>,
    today: greenflag_events::Day,
}

pub fn quarantine(v: &Visit) -> Answer<String> {
    let ranked = v
        .entity::<Flakes>(Topic::Flakes, &v.project)?
        .unwrap_or_default()
        .tests
        .into_iter()
        .sorted_by_key(|flake| flake.state == FlakeState::Watched);
    let waivers = match v.index.policy(&v.project)?.map(|command| decode(&command)) {
        Some(Ok(Command::SetPolicy { waivers, .. })) => waivers,
        _ => Vec::new(),
    };
    show(Excused {
        v,
        flakes: ranked.skip(v.skip(PAGE) as usize).take(PAGE as usize).collect(),
        waivers,
        today: greenflag_runtime::wall_clock().day(),
    })
}
