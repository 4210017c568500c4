//! Puts a diagnosis into words: the test, the evidence, and what would change the answer.

use greenflag_events::text::{counted, test_on_variant};
use greenflag_events::{FlakeState, Reason, ReasonKind};
use greenflag_reruns::Health;

use crate::diagnosis::{Conclusion, Diagnosis};
use crate::reasons::reason;
use crate::track::Assessment;
use crate::waivers::Coverage;

pub fn explain(diagnosis: &Diagnosis, culprit: Option<&str>, is_mainline: bool) -> Reason {
    let (test, variant) = diagnosis.case;
    let mut message = format!("{} {}", test_on_variant(test, variant), evidence(diagnosis));
    if let Some(meaning) = meaning(diagnosis, is_mainline) {
        message += &format!(": {meaning}");
    }
    match diagnosis.coverage {
        Coverage::Expired(waiver) => {
            message += &format!(". Its waiver for {} ended on {}", waiver.ticket, waiver.expires)
        }
        Coverage::OtherCluster(_) => message += ". Its waiver is for another cluster",
        _ => {}
    }
    if diagnosis.has_repeated_name && diagnosis.kind() == ReasonKind::Failing {
        message += ". Its report repeats this name, which may be a retry or another test. \
            If it is a retry, set repeated_names = \"retries\" under [reports] in greenflag.toml";
    }
    Reason {
        cluster: diagnosis.cluster,
        culprit: culprit.map(str::to_owned),
        ..reason(diagnosis.kind(), message, Some(test), variant)
    }
}

fn evidence(Diagnosis { own, sighting, conclusion, .. }: &Diagnosis) -> String {
    let runs = match (sighting.runs.failures, sighting.runs.total()) {
        _ if *conclusion == Conclusion::NoAnswer && own.is_container => "did not finish".into(),
        _ if *conclusion == Conclusion::NoAnswer => "got no answer from its bench".into(),
        (0, _) => "was failing on the mainline and passed".into(),
        (failures, runs) if own.runs.total() == 0 => {
            format!(
                "was skipped, and failed {failures} of {} in earlier builds of this commit",
                counted(runs, "run")
            )
        }
        (1, 1) => "failed".into(),
        (failures, runs) if runs > own.runs.total() => {
            format!("failed {failures} of {runs} runs in the builds of this commit")
        }
        (failures, runs) => format!("failed {failures} of {runs} runs"),
    };
    match sighting.reruns.total() {
        0 => runs,
        // A count that moved with each rerun would make a revision of each.
        _ if matches!(conclusion, Conclusion::Rerunning(_)) => runs,
        reruns => {
            format!(
                "{runs}, then passed {} of {}",
                sighting.reruns.passes,
                counted(reruns, "rerun")
            )
        }
    }
}

fn meaning(diagnosis: &Diagnosis, is_mainline: bool) -> Option<String> {
    let Diagnosis { track, sighting, .. } = diagnosis;
    let history = format!(
        "{} in {}",
        counted(track.known().failures, "failure"),
        counted(track.known().total(), "run")
    );
    let gave_out = diagnosis.reruns.is_some_and(|(_, health)| health == Health::Unclear);
    Some(match (diagnosis.conclusion, &diagnosis.coverage) {
        (_, Coverage::Waived(waiver)) => {
            format!("waived by {} until {} for {}", waiver.who, waiver.expires, waiver.ticket)
        }
        (Conclusion::NoAnswer, _) => diagnosis.obstacle?.lines().next()?.to_owned(),
        (Conclusion::Fixed | Conclusion::Waived, _) => return None,
        (Conclusion::AwaitingLog, _) => {
            "waiting for its log, to see whether it failed in a known way".into()
        }
        (Conclusion::Rerunning(_), _) => "waiting for reruns".into(),
        (Conclusion::Assessed(assessment), _) => match assessment {
            Assessment::NeverPassed | Assessment::Worse(_) if gave_out => {
                "the reruns ran out before they cleared it".into()
            }
            Assessment::NeverPassed if track.state() == FlakeState::Proposed => format!(
                "it has failed and recovered {} times on the mainline, so consider `greenflag quarantine add`",
                track.recoveries()
            ),
            Assessment::NeverPassed => return None,
            Assessment::Worse(_) if track.state() == FlakeState::Regressed => {
                format!("it regressed in an earlier build, from {history}")
            }
            Assessment::Worse(lately) if lately != sighting.runs + sighting.reruns => {
                format!(
                    "with the builds before, {} of its last {} runs failed, against {history}",
                    lately.failures,
                    lately.total()
                )
            }
            Assessment::Streak(failures) => {
                format!("a regression, since {failures} runs in a row failed")
            }
            Assessment::Worse(_) => format!("a regression from {history}"),
            Assessment::NewWay(_) => "it is in quarantine, but not for failing in this way".into(),
            Assessment::Unconfirmed(passes) => {
                format!(
                    "its history has {history}, and {} of it in this build would rule out a regression",
                    counted(passes, "more clean run")
                )
            }
            Assessment::Cleared if sighting.is_container => {
                "its file was sent again without the failure".into()
            }
            Assessment::Cleared => format!("a flake, in line with its history of {history}"),
            Assessment::NewFlake if !is_mainline => {
                "it has no stable history, so it counts as a flake".into()
            }
            Assessment::NewFlake => "it has no stable history, so it goes into quarantine".into(),
            Assessment::Covered => format!("quarantine covers that, at {history}"),
        },
    })
}
