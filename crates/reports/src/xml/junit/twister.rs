//! What is particular to the JUnit files of twister, Zephyr's test runner.

use greenflag_events::Outcome;

use super::producer::Producer;
use crate::case::copy_nonempty;
use crate::collector::Collector;
use crate::{Case, Cause};

pub const TWISTER_PROPERTIES: [&str; 3] = ["version", "platform", "architecture"];

/// Twister gives a suite just [`TWISTER_PROPERTIES`], or only the first and the platform for a name.
pub fn find_twister_platform(
    producer: Producer,
    suite_name: &str,
    has_hostname: bool,
    properties: &[(String, String)],
) -> Option<String> {
    match properties {
        [(key, version)] if key == TWISTER_PROPERTIES[0] && !has_hostname => {
            let looks_like_twister = is_git_version(version) && is_platform_name(suite_name);
            copy_nonempty(suite_name)
                .filter(|_| producer == Producer::Twister || looks_like_twister)
        }
        [_, (_, platform), _] if properties.iter().map(|(key, _)| key).eq(TWISTER_PROPERTIES) => {
            copy_nonempty(platform)
        }
        _ => None,
    }
}

/// `board@revision/qualifiers`. A plain name with capital letters is more likely a class.
fn is_platform_name(name: &str) -> bool {
    let may_have_capitals = name.contains(['@', '/']);
    name.chars().all(|character| {
        character.is_ascii_lowercase()
            || character.is_ascii_digit()
            || "_/@.-+".contains(character)
            || may_have_capitals && character.is_ascii_uppercase()
    })
}

fn is_git_version(version: &str) -> bool {
    version.starts_with(['v', 'z'])
        || version.len() >= 7 && version.chars().all(|character| character.is_ascii_hexdigit())
}

/// `twister.xml` has a case for each scenario, and writes one that was only built as a pass that
/// took no time.
pub fn check_twister_scenario(case: &Case, collector: &mut Collector) {
    if case.last.outcome == Outcome::Pass && case.last.duration_s.is_none_or(|time| time == 0.0) {
        let reason = "twister.xml writes a scenario that was only built as a pass, and this one \
            has a pass that took no time. Upload twister.json or twister_report.xml";
        collector.refusal_if_alone = Some(Cause::Inconclusive(reason.into()));
    }
}
