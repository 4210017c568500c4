//! One line of TAP or KTAP.

use std::sync::LazyLock;

use greenflag_events::Outcome;
use regex::Regex;

use crate::compile_pattern;

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    compile_pattern(r"(?i)^(?:(skip|skipped|skipping|todo|xfail)|timeout|error)(?:[\s:]|$)")
});
static SETTING: LazyLock<Regex> = LazyLock::new(|| compile_pattern(r"^\w+="));

pub enum Kind<'a> {
    Version { is_ktap: bool },
    Plan(u64),
    Point(Point<'a>),
    BailOut(&'a str),
    Other,
}

pub struct Point<'a> {
    pub number: Option<u64>,
    pub outcome: Outcome,
    pub name: String,
    /// What follows its `#`.
    pub remark: &'a str,
}

/// Whether a test point that ends in a brace opens subtests, rather than having a brace in its name.
/// Vitest, which writes them so, puts the brace after a time or a directive.
pub fn is_braced(point: &str) -> bool {
    point.contains(" # ")
}

/// `text` has no indentation.
pub fn classify(text: &str, is_kernel: bool) -> Kind<'_> {
    let (failed, rest) = text.strip_prefix("not ").map_or((false, text), |rest| (true, rest));
    if let Some(rest) =
        rest.strip_prefix("ok").filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    {
        return Kind::Point(point(failed, rest.trim_start(), is_kernel));
    }
    let plan =
        text.strip_prefix("1..").and_then(|rest| rest.split('#').next()?.trim().parse().ok());
    match (plan, text.get(..9)) {
        (Some(count), _) => Kind::Plan(count),
        (_, Some(start)) if start.eq_ignore_ascii_case("bail out!") => Kind::BailOut(text),
        _ if text.starts_with("KTAP version ") => Kind::Version { is_ktap: true },
        _ if text.starts_with("TAP version ") => Kind::Version { is_ktap: false },
        _ => Kind::Other,
    }
}

fn point(failed: bool, rest: &str, is_kernel: bool) -> Point<'_> {
    let (first_word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
    let number = first_word.parse().ok();
    let rest = if number.is_some() { after.trim_start() } else { rest };
    let rest = rest.strip_prefix("- ").unwrap_or(if rest == "-" { "" } else { rest });

    // A "#" may also be part of a name, as in "fixes #12". An escaped one always is.
    let splits =
        rest.match_indices('#').filter(|(at, _)| *at == 0 || rest[..*at].ends_with([' ', '\t']));
    let (name, remark) = splits
        .map(|(at, _)| (&rest[..at], rest[at + 1..].trim()))
        .find(|(_, remark)| is_kernel || DIRECTIVE.is_match(remark) || SETTING.is_match(remark))
        .unwrap_or((rest, ""));
    let outcome = match DIRECTIVE.captures(remark) {
        Some(directive) if directive.get(1).is_some() => Outcome::Skip,
        Some(_) if is_kernel => Outcome::Fail,
        _ if failed => Outcome::Fail,
        _ => Outcome::Pass,
    };
    let name = name.trim();
    let name =
        name.strip_prefix("Subtest: ").unwrap_or(name).replace("\\#", "#").replace("\\\\", "\\");
    Point { number, outcome, name, remark }
}
