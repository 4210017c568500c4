//! A plan, with its Gantt chart in the terminal.

use console::style;
use greenflag_events::text::counted;
use itertools::Itertools;

use super::{columns, duration, inert};
use crate::planning::{Advice, Placed, Schedule};

const CHART_WIDTH: usize = 64;
const BENCHES_SHOWN: usize = 40;
const NAMES_SHOWN: usize = 10;
/// By band, the most urgent first. Each has two, so that neighbours can be told apart.
const GLYPHS: [[char; 2]; 3] = [['█', '▉'], ['▓', '▒'], ['▄', '▃']];
const CHANGEOVER: char = '░';

/// The priorities in use, the most urgent first.
pub fn bands(schedule: &Schedule) -> Vec<i32> {
    schedule.assignments.iter().map(|placed| placed.priority).unique().sorted().collect()
}

/// Each of the first `most` benches' runs, as leader or peer.
pub fn rows<'a>(schedule: &'a Schedule, most: usize) -> Vec<Vec<&'a Placed<'a>>> {
    let on_benches = schedule
        .assignments
        .iter()
        .flat_map(|it| it.peers.iter().chain([&it.bench]).map(move |&bench| (bench, it)));
    let mut by_bench = on_benches.into_group_map();
    schedule
        .benches
        .iter()
        .take(most)
        .map(|bench| by_bench.remove(bench.name).unwrap_or_default())
        .collect()
}

fn chart(schedule: &Schedule) -> String {
    let bands = bands(schedule);
    let glyphs =
        |priority| GLYPHS[bands.partition_point(|&band| band < priority).min(GLYPHS.len() - 1)];
    let rows =
        rows(schedule, BENCHES_SHOWN).into_iter().zip(&schedule.benches).map(|(runs, bench)| {
            let cell = |column: usize| {
                let at_s = (column as f64 + 0.5) / CHART_WIDTH as f64 * schedule.makespan_s;
                let next = runs.partition_point(|run| run.end_s <= at_s);
                match runs.get(next) {
                    Some(run) if run.start_s <= at_s => glyphs(run.priority)[next % 2],
                    Some(run) if run.start_s - run.changeover_s <= at_s => CHANGEOVER,
                    _ => '·',
                }
            };
            vec![
                inert(bench.name),
                (0..CHART_WIDTH).map(cell).collect(),
                runs.len().to_string(),
                duration(bench.busy_s),
            ]
        });
    let axis = format!("0{:>1$}", duration(schedule.makespan_s), CHART_WIDTH - 1);
    let last = |index: usize| {
        if index + 1 == GLYPHS.len() && bands.len() > GLYPHS.len() { " and up" } else { "" }
    };
    let key = bands.iter().zip(GLYPHS).enumerate().map(|(index, (band, glyphs))| {
        format!("{}{} priority {band}{}", glyphs[0], glyphs[1], last(index))
    });
    let hidden = schedule
        .benches
        .len()
        .checked_sub(BENCHES_SHOWN + 1)
        .map(|more| format!("and {} more benches", more + 1));
    let key = key.chain([format!("{CHANGEOVER} flash or setup"), "· idle".into()]).join("   ");
    [columns(&["bench", &axis, "runs", "busy"], rows)]
        .into_iter()
        .chain(hidden)
        .chain([key])
        .join("\n")
}

fn advice(
    Advice { like, capabilities, variant, makespan_s, more_runs }: &Advice,
    now_s: f64,
) -> String {
    let has = variant
        .iter()
        .map(|variant| format!("variant {variant}"))
        .chain(capabilities.iter().cloned())
        .join(", ");
    let which = match like {
        Some(twin) if has.is_empty() => format!("another like {twin}"),
        Some(twin) => format!("another like {twin} ({has})"),
        None => format!("one with {has}"),
    };
    let gain = match more_runs {
        0 => format!("{:.1}% less", 100.0 * (1.0 - makespan_s / now_s)),
        more => format!("with {}", counted(*more, "more run")),
    };
    inert(&format!(
        "Buy next: {which}. Planned again with it, the suite takes {}, {gain}.",
        duration(*makespan_s)
    ))
}

pub fn schedule(schedule: &Schedule) -> String {
    let Schedule { makespan_s, lower_bound_s, .. } = *schedule;
    let bound = match schedule.not_run.is_empty() {
        true => format!(
            "{:.2}% above the lower bound of",
            100.0 * (makespan_s / lower_bound_s - 1.0).max(0.0)
        ),
        false => "where all of them would need at least".into(),
    };
    let mut parts = vec![format!(
        "{} in {}, {bound} {}.\nUtilisation {:.1}%, {}.",
        counted(schedule.assignments.len(), "run"),
        style(duration(makespan_s)).bold(),
        duration(lower_bound_s),
        100.0 * schedule.utilisation,
        counted(schedule.inversions, "priority inversion"),
    )];
    parts.extend((makespan_s > 0.0).then(|| chart(schedule)));
    let loads = schedule.capabilities.iter().take(NAMES_SHOWN).map(|it| {
        vec![
            inert(it.name),
            it.benches.to_string(),
            it.cases.to_string(),
            format!("{:.0}%", 100.0 * it.load),
        ]
    });
    parts.extend(
        (!schedule.capabilities.is_empty())
            .then(|| columns(&["capability", "benches", "runs", "load"], loads)),
    );
    parts.push(
        schedule.buy.as_ref().map_or("No single further bench was found to help.".into(), |buy| {
            advice(buy, makespan_s)
        }),
    );
    for (heading, names) in [
        ("Unschedulable", &schedule.unschedulable),
        ("Not run, for lack of time", &schedule.not_run),
    ] {
        let more =
            (names.len() > NAMES_SHOWN).then(|| format!("and {} more", names.len() - NAMES_SHOWN));
        let list = names.iter().take(NAMES_SHOWN).map(|name| inert(name)).chain(more).join("\n  ");
        parts.extend(
            (!names.is_empty()).then(|| format!("{}:\n  {list}", style(heading).red().bold())),
        );
    }
    parts.join("\n\n")
}
