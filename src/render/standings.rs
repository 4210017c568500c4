//! A race's standings.

use console::style;
use greenflag_events::text::counted;
use greenflag_events::{RaceOutcome, RaceRules, Standings, TakeStanding};

use super::inert;
use super::table::columns;

const TRACK: usize = 20;

fn row(take: &TakeStanding, outcome: RaceOutcome, rules: &RaceRules) -> Vec<String> {
    let [fails_at, passes_at] = take.bounds;
    let place = (((take.llr - fails_at) / (passes_at - fails_at)).clamp(0.0, 1.0) * TRACK as f64)
        .round() as usize;
    let track = format!("fails {}●{} passes", "·".repeat(place), "·".repeat(TRACK - place));
    vec![
        inert(&take.name),
        take.describe_state(&outcome),
        take.runs.to_string(),
        take.describe_estimate(rules),
        track,
    ]
}

pub fn standings(standings: &Standings, rules: &RaceRules) -> String {
    let runs = counted(standings.trials, "run");
    let headline = match (&standings.winner, standings.outcome) {
        (Some(winner), _) => style(format!("{} wins, after {runs}.", inert(winner))).green(),
        (_, RaceOutcome::NoWinner) => style(format!(
            "No winner: after {runs}, no take shows the improvement that was asked for."
        ))
        .red(),
        (_, RaceOutcome::Undecided) => {
            style(format!("Undecided after {runs}: no take had passed.")).yellow()
        }
        _ => style(format!("{runs} so far.")),
    };
    let header = [
        "take",
        "state",
        "runs",
        if rules.elo.is_some() { "normalised Elo" } else { "pass rate" },
        "evidence",
    ];
    let note = standings.note.as_ref().map(|note| format!("\nNote: {note}.")).unwrap_or_default();
    format!(
        "{}\n{}{note}",
        headline.bold(),
        columns(&header, standings.takes.iter().map(|take| row(take, standings.outcome, rules)))
    )
}
