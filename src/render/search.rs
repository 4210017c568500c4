//! The end of a search for a culprit.

use console::style;
use greenflag_events::text::{counted, short_commit};
use greenflag_events::{Probe, SearchOutcome};
use itertools::Itertools;

use super::inert;
use super::table::columns;
use crate::bisect::Found;

const SUSPECTS_SHOWN: usize = 10;
const MARKS_SHOWN: u64 = 30;

pub fn search(
    Found { report, good, is_widened, author, subject, last_trouble, .. }: &Found,
) -> String {
    let (runs, confidence) = (
        counted(report.runs, "run"),
        format!("{:.1}%", (1000.0 * report.confidence).floor() / 10.0),
    );
    let has_never_passed = report.probes.iter().all(|probe| probe.passes == 0);
    let row = |Probe { commit, passes, failures }: &Probe| {
        let marks = |mark: &str, count: u64| mark.repeat(count.min(MARKS_SHOWN) as usize);
        let marks =
            format!("{}{}", style(marks("·", *passes)).green(), style(marks("x", *failures)).red());
        let arrow = if report.commit.as_ref() == Some(commit) { "  <- culprit" } else { "" };
        vec![
            short_commit(commit).to_owned(),
            passes.to_string(),
            failures.to_string(),
            marks + arrow,
        ]
    };
    let mut lines = Vec::from_iter((!report.probes.is_empty()).then(|| {
        columns(&["commit", "passed", "failed", ""], report.probes.iter().map(row)) + "\n"
    }));
    lines.extend(is_widened.then(|| {
        format!("The good end was broken too, so the range was widened to {}.", short_commit(good))
    }));
    lines.push(match (&report.commit, report.outcome) {
        (Some(commit), _) => {
            let [author, subject] = [author, subject].map(|text| inert(text.as_deref().unwrap_or_default()));
            format!("{} {commit}, at {confidence} after {runs}\n  {subject}\n  by {author}", style("Culprit:").red().bold())
        }
        (_, SearchOutcome::None) => {
            let finding = match report.ruled_out.unwrap_or(1.0) {
                _ if has_never_passed => "The test is broken on every commit that was tried.".into(),
                0.0 => "The bad end passes more often than the good one: is this a fix, and no break?".into(),
                fall => format!("They rule out a fall in the pass rate of {:.0} points or more. To look for a smaller one, give both pass rates.", (100.0 * fall).ceil()),
            };
            format!("{} after {runs}. {finding}", style("No culprit").bold())
        }
        _ => {
            let shown = report.suspects.iter().take(SUSPECTS_SHOWN).map(|commit| short_commit(commit)).join(" ");
            format!("{} after {runs}, with {}, the likeliest first: {shown}", style("Undecided").yellow().bold(), counted(report.suspect_count, "suspect"))
        }
    });
    lines.extend(report.note.as_ref().map(|note| format!("Note: {note}.")));
    if let Some(output) = last_trouble.as_ref().filter(|_| has_never_passed) {
        lines.push(format!(
            "No run passed. The last ended with {}",
            output.lines().map(inert).join("\n  ")
        ));
    }
    lines.join("\n")
}
