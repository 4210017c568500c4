//! Says where a search stands.

use greenflag_events::text::{counted, short_commit};
use greenflag_events::{Chance, Probe, SearchOutcome, SearchReport};

use crate::{Answer, Evidence, Search, misfit};

const MOST_SUSPECTS: usize = 100;
/// Of stretches and of tested commits, so that a report fits in an event.
const MAX_LISTED: usize = 300;

impl Search {
    /// Without an answer, it is still searching.
    pub fn report(&self, evidence: &Evidence, answer: Option<&Answer>, runs: u64) -> SearchReport {
        let (belief, name) =
            (self.belief(evidence), |commit: usize| self.range.names()[commit].clone());
        let suspects: Vec<usize> = match answer {
            Some(Answer::Culprit(culprit)) => vec![*culprit],
            Some(Answer::Untestable(suspects)) => suspects.clone(),
            Some(Answer::None) => Vec::new(),
            None => belief.suspects(self.confidence).collect(),
        };
        let stretches = belief.stretches().iter().take(MAX_LISTED);
        let probe = |(commit, runs): (usize, greenflag_stats::Runs)| Probe {
            commit: name(commit),
            passes: runs.passes,
            failures: runs.failures,
        };
        let mut report = SearchReport {
            confidence: suspects
                .first()
                .map_or(belief.of_none(), |&likeliest| belief.at(likeliest).chance),
            runs,
            suspects: suspects.iter().take(MOST_SUSPECTS).copied().map(name).collect(),
            suspect_count: suspects.len(),
            note: suspects.first().and_then(|&likeliest| self.describe_misfit(evidence, likeliest)),
            chances: stretches
                .map(|it| Chance {
                    first: name(it.start),
                    last: name(it.end - 1),
                    commits: it.end - it.start,
                    chance: it.total(),
                })
                .collect(),
            probes: evidence.tested().take(MAX_LISTED).map(probe).collect(),
            ..SearchReport::default()
        };
        match answer {
            Some(&Answer::Culprit(culprit)) if self.range.parents(culprit).is_empty() => {
report.give_up("the test fails on the suspect, whose own parents are not in the range. Start from an older good commit, or send the commits that are missing")
}
Some(&Answer::Culprit(culprit)) => {
                (report.outcome, report.commit) = (SearchOutcome::Culprit, Some(name(culprit)))
            }
            Some(Answer::None) => {
                let [good, bad] = [crate::GOOD, self.range.bad()].map(|end| evidence.on(end));
                (report.outcome, report.ruled_out) = (SearchOutcome::None, Some(self.ruled_out(evidence)));
                report.confidence = report.confidence.min(crate::CONFIDENCE_IN_RULING_OUT);
                report.note = Some(format!("the good end failed {} of {}, and the bad end {} of {}", good.failures, counted(good.total(), "run"), bad.failures, bad.total()));
            }
            Some(Answer::Untestable(_)) if evidence.unrelated > 0 => report.give_up(&format!("{} failed in other ways than the one searched for, and no other commit tells the suspects apart", counted(evidence.unrelated, "run"))),
Some(Answer::Untestable(_)) => {
                report.give_up("the commits that would tell the suspects apart cannot be tested")
            }
            None => {}
        }
        report
    }

    fn describe_misfit(&self, evidence: &Evidence, culprit: usize) -> Option<String> {
        let misfit = misfit::worst(&self.range, evidence, culprit)?;
        let [first, last] =
            [misfit.first, misfit.last].map(|commit| short_commit(&self.range.names()[commit]));
        Some(format!(
            "one culprit does not explain the runs: {} failed {} of {}, and the others on that side {} of {}. There may be two bugs, or a fix and another break",
            if first == last { first.to_owned() } else { format!("{first} to {last}") },
            misfit.runs.failures,
            misfit.runs.total(),
            misfit.others.failures,
            misfit.others.total()
        ))
    }
}
