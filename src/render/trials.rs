//! The outcome of `run` and `certify`.

use console::style;
use greenflag_events::text::{counted, test_on_variant};
use itertools::Itertools;

use super::{columns, duration, inert};
use crate::rates::{exact_percent, percent, percent_range};
use crate::trials::{Certificate, Summary};

const SHOWN: usize = 10;
const EXCERPT_LINES: usize = 4;
const TESTS_SHOWN: usize = 30;

pub fn trials(summary: &Summary, is_quiet: bool) -> String {
    let (rate, target) = (&summary.rate, exact_percent(summary.target_rate));
    let measured = format!(
        "{} of {} failed: a failure rate of {}, and {} at {} confidence",
        rate.failures,
        counted(rate.trials, "trial"),
        percent(rate.rate),
        percent_range(rate.interval),
        exact_percent(summary.confidence),
    );
    let verdict = summary.verdict.map(|verdict| match verdict {
        Certificate::Certified => format!("{} below {target}", style("CERTIFIED").green().bold()),
        Certificate::Flaky => format!("{} above {target}", style("FLAKY").red().bold()),
        Certificate::Inconclusive => {
            format!("{} about {target}", style("INCONCLUSIVE").yellow().bold())
        }
    });
    let interrupted = summary.is_interrupted.then(|| "Interrupted".to_owned());
    let mut lines = vec![interrupted.into_iter().chain(verdict).chain([measured]).join(". ")];
    if is_quiet {
        return lines.remove(0);
    }
    lines.push(format!("  mean duration {}", duration(summary.mean_duration_s)));
    match (summary.runs_needed, summary.verdict) {
        (_, Some(Certificate::Certified | Certificate::Flaky)) => {}
        (0, _) => lines.push(format!("  these runs are enough to certify {target}")),
        (needed, _) => lines
            .push(format!("  to certify {target} you need {}", counted(needed, "more clean run"))),
    }
    lines.extend(summary.recorded_as.iter().map(|build| format!("  recorded as {build}")));
    let reasons = summary.reasons.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
    lines.extend(reasons.take(SHOWN).map(|(why, count)| format!("  {count} x {}", inert(why))));

    let clusters = summary.clusters.iter().filter(|cluster| !cluster.no_evidence).collect_vec();
    for cluster in clusters.iter().take(SHOWN) {
        let first = cluster
            .members
            .iter()
            .filter_map(|number| number.parse::<u64>().ok())
            .min()
            .unwrap_or(0);
        let title = inert(&cluster.title);
        lines.push(format!(
            "\n{} x {} (first in trial {first})",
            cluster.members.len(),
            style(&title).bold()
        ));
        let others = cluster.excerpt.lines().map(inert).filter(|line| line.trim() != title);
        lines.extend(others.take(EXCERPT_LINES).map(|line| format!("    {line}")));
    }
    if clusters.len() > SHOWN {
        lines.push(format!(
            "\nand {}, which --json lists",
            counted(clusters.len() - SHOWN, "more cluster")
        ));
    }
    if !summary.tests.is_empty() {
        lines.push(format!("\n{}", tests(summary)));
    }
    lines.join("\n")
}

fn tests(summary: &Summary) -> String {
    let failed = summary.tests.iter().filter(|test| test.rate.failures > 0).collect_vec();
    let rows = failed.iter().take(TESTS_SHOWN).map(|test| {
        vec![
            format!("{}/{}", test.rate.failures, test.rate.trials),
            percent(test.rate.rate),
            percent_range(test.rate.interval),
            inert(&test_on_variant(&test.test, &test.variant)),
        ]
    });
    let table =
        (!failed.is_empty()).then(|| columns(&["failed", "rate", "interval", "test"], rows));
    let count =
        format!("{} of {} ever failed.", failed.len(), counted(summary.tests.len(), "test"));
    let unexplained = (summary.unexplained > 0).then(|| {
        format!(
            "That leaves out {} that failed without naming a test.",
            counted(summary.unexplained, "trial")
        )
    });
    table.into_iter().chain([count]).chain(unexplained).join("\n")
}
