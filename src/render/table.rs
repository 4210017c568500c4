//! Tables: plain columns, and experiments' in Markdown, which reads in a terminal and pastes into the docs.

use console::{Alignment, measure_text_width, pad_str, style};
use itertools::Itertools;

use crate::experiments::Table;

/// The header and the rows, with each cell as wide as its column.
fn padded(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let mut rows = [header.iter().map(|&name| name.to_owned()).collect_vec()]
        .into_iter()
        .chain(rows)
        .collect_vec();
    for column in 0..header.len() {
        let width = rows.iter().map(|row| measure_text_width(&row[column])).fold(3, usize::max);
        for row in &mut rows {
            row[column] = pad_str(&row[column], width, Alignment::Left, None).into_owned();
        }
    }
    rows
}

pub fn columns(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines =
        padded(header, rows).iter().map(|row| row.join("  ").trim_end().to_owned()).collect_vec();
    lines[0] = style(&lines[0]).dim().to_string();
    lines.join("\n")
}

pub fn table(table: &Table) -> String {
    let cell =
        |value: &f64| if *value > 100.0 { format!("{value:.0}") } else { format!("{value:.3}") };
    let body = table
        .rows
        .iter()
        .map(|(name, values)| [name.clone()].into_iter().chain(values.iter().map(cell)).collect());
    let mut rows = padded(&table.columns, body);
    rows.insert(1, rows[0].iter().map(|name| "-".repeat(name.len())).collect());
    let lines = rows.iter().map(|row| format!("| {} |", row.join(" | "))).join("\n");
    format!("{}\n\n{lines}", style(&table.title).bold())
}
