//! What was read from each report.

use greenflag_events::text::counted;
use greenflag_reports::Counts;

use super::inert;
use crate::upload::Receipt;

const REPORTS_SHOWN: usize = 20;

fn row(counts: Counts, format: &str, name: &str) -> String {
    let infra = if counts.infra > 0 {
        format!("  ({} of the failures are infra)", counts.infra)
    } else {
        String::new()
    };
    format!(
        "{:>8}{:>8}{:>9}  {format:<13} {}{infra}",
        counts.passed,
        counts.failed,
        counts.skipped,
        inert(name)
    )
}

pub fn receipt(receipt: &Receipt) -> String {
    let mut lines =
        vec![console::style("  passed  failed  skipped  format        report").dim().to_string()];
    if receipt.reports.len() <= REPORTS_SHOWN {
        for report in &receipt.reports {
            let name = match &report.duplicate_of {
                Some(original) => format!("{}  (counted in {original})", report.file),
                None => report.file.clone(),
            };
            lines.push(row(report.counts, &report.format.to_string(), &name));
        }
    }
    if receipt.reports.len() != 1 {
        lines.push(row(
            receipt.counts,
            &receipt.format,
            &format!("all {}", counted(receipt.reports.len(), "report")),
        ));
    }
    if !receipt.ignored.is_empty() {
        let names: Vec<String> =
            receipt.ignored.iter().take(REPORTS_SHOWN).map(|name| inert(name)).collect();
        lines.push(format!(
            "  passed over {} with no report: {}",
            counted(receipt.ignored.len(), "file"),
            names.join(", ")
        ));
    }
    lines.join("\n")
}
