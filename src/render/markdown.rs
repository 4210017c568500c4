//! A verdict for a pull request or a job summary.

use greenflag_events::text::{counted, head};
use greenflag_events::{Cluster, Decision, Verdict};

use super::inert;
use super::verdict::{Group, Listing, Outline, Section, short_commit};

const LINE_BYTES: usize = 400;
/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;

/// Users' text as a code span, the one place where it can be no link, image, tag or mention.
fn code(text: &str) -> String {
    let text = inert(head(text, LINE_BYTES));
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let space = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

fn list(Listing { messages, more }: &Listing, indent: &str) -> String {
    let lines = messages
        .iter()
        .map(|message| code(message))
        .chain((*more > 0).then(|| format!("and {more} more")));
    lines.map(|line| format!("{indent}- {line}\n")).collect()
}

pub fn markdown(verdict: &Verdict, clusters: &[Cluster]) -> String {
    let word = match verdict.verdict {
        Decision::Ship => "✅ Ship",
        Decision::Block => "❌ Block",
        Decision::Pending => "⏳ Pending",
    };
    let at = verdict
        .commit
        .as_deref()
        .map(|commit| format!(" at {}", code(&short_commit(commit))))
        .unwrap_or_default();
    let Outline { rate, general, sections } = Outline::of(verdict, clusters);
    let mut text = format!(
        "## {word}: {} {}{at}\n\n{rate}\n\n{}",
        code(&verdict.project),
        code(&verdict.build),
        list(&general, "")
    );
    for Section { heading, is_open, groups, mut more_groups } in sections {
        text = format!(
            "{}\n\n<details{}><summary>{heading}</summary>\n\n",
            text.trim_end(),
            if is_open { " open" } else { "" }
        );
        for Group { title, culprit, tests } in groups {
            let blame = culprit
                .map(|commit| format!(", broken by {}", code(&short_commit(commit))))
                .unwrap_or_default();
            let item = format!(
                "- {} × {}{blame}\n{}",
                tests.messages.len() + tests.more,
                code(title),
                list(&tests, "  ")
            );
            if text.len() + item.len() < MOST_BYTES { text += &item } else { more_groups += 1 }
        }
        if more_groups > 0 {
            text += &format!("- and {}\n", counted(more_groups, "more cluster"));
        }
        text += "\n</details>\n";
    }
    text
}
