//! What people read. Programs get JSON instead.

mod benches;
mod clusters;
mod flakes;
mod gantt;
mod markdown;
mod progress;
mod receipt;
mod schedule;
mod search;
mod standings;
mod story;
mod table;
mod trials;
mod verdict;

use std::io::{self, Write};

use serde::Serialize;

pub use benches::benches;
pub use clusters::{cluster, cluster_table, triage};
pub use flakes::{flakes, quarantine};
pub use gantt::gantt_svg;
pub use markdown::markdown;
pub use progress::Progress;
pub use receipt::receipt;
pub use schedule::schedule;
pub use search::search;
pub use standings::standings;
pub use story::Story;
pub use table::{columns, table};
pub use trials::trials;
pub use verdict::verdict;

pub fn print(
    json: bool,
    value: &impl Serialize,
    for_people: impl FnOnce() -> String,
) -> anyhow::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    if json {
        serde_json::to_writer(&mut out, value)?
    } else {
        out.write_all(for_people().trim_end().as_bytes())?
    }
    writeln!(out)?;
    Ok(out.flush()?)
}

/// "1.2 ms", "3.4 s", "5.6 h".
pub fn duration(seconds: f64) -> String {
    match seconds {
        0.0 => "0 s".into(),
        ..1.0 => format!("{:.1} ms", seconds * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Users' text on one line, with nothing in it that a terminal would obey.
pub fn inert(text: &str) -> String {
    // The last two are not allowed in XML.
    let is_unsafe_mark = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
    console::strip_ansi_codes(text).replace(|c: char| c.is_control() || is_unsafe_mark(c), " ")
}
