//! A plan's Gantt chart in SVG.

use askama::Template;
use greenflag_events::text::{head, test_on_variant};

use super::schedule::{bands, rows};
use super::{duration, inert};
use crate::planning::Schedule;

const LEFT: f64 = 170.0;
const WIDTH: f64 = 900.0;
const TOP: f64 = 64.0;
const ROW: f64 = 26.0;
const MOST_ROWS: usize = 200;
const LETTER: f64 = 6.2;
const TICKS: f64 = 6.0;
/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 5] = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442"];

struct Bar {
    x: f64,
    width: f64,
    changeover: f64,
    colour: &'static str,
    label: String,
    tip: String,
}

#[derive(Template)]
#[template(path = "gantt.svg")]
struct Gantt {
    title: String,
    height: f64,
    bound_x: f64,
    ticks: Vec<(f64, String)>,
    key: Vec<(f64, &'static str, String)>,
    rows: Vec<(f64, String, Vec<Bar>)>,
}

pub fn gantt_svg(schedule: &Schedule) -> askama::Result<String> {
    let (span_s, bands) =
        (schedule.makespan_s.max(schedule.lower_bound_s).max(0.001), bands(schedule));
    let (x, colour) = (
        |seconds: f64| seconds / span_s * WIDTH,
        |band: usize| COLOURS[band.min(COLOURS.len() - 1)],
    );
    let rows = rows(schedule, MOST_ROWS).into_iter().zip(&schedule.benches).zip(0..).map(
        |((runs, bench), row)| {
            let bars = runs.into_iter().map(|run| {
                let (name, width) =
                    (inert(&test_on_variant(run.case, run.variant)), x(run.end_s - run.start_s));
                Bar {
                    x: LEFT + x(run.start_s),
                    width,
                    changeover: x(run.changeover_s),
                    colour: colour(bands.partition_point(|&band| band < run.priority)),
                    label: name
                        .chars()
                        .take(((width - 6.0) / LETTER) as usize)
                        .filter(|_| width > 5.0 * LETTER)
                        .collect(),
                    tip: format!("{name}: {} to {}", duration(run.start_s), duration(run.end_s)),
                }
            });
            (TOP + ROW * f64::from(row), inert(head(bench.name, 24)), bars.collect())
        },
    );
    let rows: Vec<_> = rows.collect();
    let steps_s = [0.1, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 14_400.0, 86_400.0];
    let step_s =
        steps_s.into_iter().find(|step_s| step_s * 2.0 * TICKS > span_s).unwrap_or(span_s / TICKS);
    let ticks_s = (0..).map(|tick| f64::from(tick) * step_s).take_while(|&at_s| at_s <= span_s);
    let hidden = schedule.benches.len() - rows.len();
    Gantt {
        title: format!(
            "{} runs in {}. The dashed line is the lower bound, {}.{}",
            schedule.assignments.len(),
            duration(schedule.makespan_s),
            duration(schedule.lower_bound_s),
            if hidden > 0 {
                format!(" {hidden} more benches are not shown.")
            } else {
                String::new()
            }
        ),
        height: TOP + ROW * rows.len() as f64 + 30.0,
        bound_x: LEFT + x(schedule.lower_bound_s),
        ticks: ticks_s.map(|at_s| (LEFT + x(at_s), duration(at_s))).collect(),
        key: bands
            .iter()
            .take(COLOURS.len())
            .zip(0..)
            .map(|(band, index)| {
                (LEFT + 130.0 + 110.0 * index as f64, colour(index), format!("priority {band}"))
            })
            .collect(),
        rows,
    }
    .render()
}
