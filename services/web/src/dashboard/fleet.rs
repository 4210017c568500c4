//! The benches' health, and what each has been running.

use askama::Template;
use greenflag_events::{BenchHealth, BenchStatus, Time, Topic, limits};
use itertools::Itertools;

use super::visit::{Visit, show};
use crate::archive::Lease;
use crate::refusal::Answer;

const PAGE: u32 = 30;
const MOST_LEASES: u32 = 1000;
const LONGEST_SPAN_MS: i64 = 12 * 3600 * 1000;
/// Runs of one kind that follow each other are drawn as one while they are narrower than this, in percent.
const NARROWEST: f64 = 0.5;

struct Bar {
    left: f64,
    width: f64,
    purpose: String,
    title: String,
}

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage<'a> {
    v: &'a Visit<'a>,
    benches: Vec<(BenchStatus, Vec<Bar>)>,
    span: Option<[Time; 2]>,
    can_operate: bool,
}

fn bars(v: &Visit, leases: &[Lease], [start, end]: [i64; 2]) -> Vec<Bar> {
    let x = |at: i64| 100.0 * (at.max(start) - start) as f64 / (end - start) as f64;
    let bar = |lease: &Lease| {
        let (left, right) = (x(lease.start), x(lease.end.unwrap_or(end)));
        let title = if v.access.covers(&lease.project) {
            format!("{}: {}", lease.project, lease.name)
        } else {
            "another project".into()
        };
        Bar { left, width: right - left, purpose: lease.purpose.clone(), title }
    };
    let mut bars: Vec<Bar> = leases
        .iter()
        .rev()
        .filter(|lease| lease.end.is_none_or(|ended| ended > start))
        .map(bar)
        .collect();
    bars.dedup_by(|next, bar| {
        let joins = bar.purpose == next.purpose && next.left - bar.left < NARROWEST;
        if joins {
            (bar.width, bar.title) = (next.left + next.width - bar.left, "several runs".into());
        }
        joins
    });
    bars
}

pub fn fleet(v: &Visit) -> Answer<String> {
    let (events, _) = v.api.view.page(Topic::Fleet, None, "", limits::BENCHES, |_| true)?;
    let known = events
        .iter()
        .filter_map(|event| serde_json::from_slice::<BenchStatus>(event).ok())
        .filter(|it| it.health != BenchHealth::Forgotten);
    let shown = known
        .sorted_by_key(|it| (it.health == BenchHealth::Healthy, it.online))
        .skip(v.skip(PAGE) as usize)
        .take(PAGE as usize);
    let rows: Vec<_> = shown
        .map(|bench| v.index.leases(&bench.bench, MOST_LEASES).map(|leases| (bench, leases)))
        .try_collect()?;
    let leases = || rows.iter().flat_map(|(_, leases)| leases);
    let end = leases()
        .map(|lease| {
            lease.end.unwrap_or(greenflag_runtime::wall_clock().unix_ms()).max(lease.start + 1)
        })
        .max();
    let start = |end: i64| {
        leases()
            .map(|lease| lease.start)
            .filter(|&start| start > end - LONGEST_SPAN_MS)
            .min()
            .unwrap_or(end - LONGEST_SPAN_MS)
    };
    let span = end.map(|end| [start(end), end]);
    let benches = rows
        .into_iter()
        .map(|(bench, leases)| (bench, span.map_or(Vec::new(), |span| bars(v, &leases, span))))
        .collect();
    show(FleetPage {
        v,
        benches,
        span: span.map(|span| span.map(Time::from_unix_ms)),
        can_operate: v.can_operate() && v.access.require_fleet().is_ok(),
    })
}
