//! What the gate makes of one test in one build.

use greenflag_events::{Combination, Decision, Digest, ReasonKind};
use greenflag_reruns::Health;

use crate::footprint::Sighting;
use crate::past::Case;
use crate::track::{Assessment, Track};
use crate::waivers::Coverage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conclusion {
    NoAnswer,
    Waived,
    AwaitingLog,
    /// The reruns numbered below this are requested.
    Rerunning(u32),
    Assessed(Assessment),
    Fixed,
}

pub struct Diagnosis<'a> {
    pub case: &'a Case,
    /// Of its reruns.
    pub subject: Digest,
    pub track: Track,
    /// What this build showed, for history.
    pub own: Sighting,
    /// What is judged: with the unsettled failures of earlier builds of the commit.
    pub sighting: Sighting,
    pub coverage: Coverage<'a>,
    pub conclusion: Conclusion,
    /// Why it got no answer.
    pub obstacle: Option<&'a str>,
    pub has_repeated_name: bool,
    /// The one that its reason names.
    pub cluster: Option<Digest>,
    /// Where benches can run the test again, with what the reruns made of it.
    pub reruns: Option<(&'a Combination, Health)>,
}

impl Diagnosis<'_> {
    pub fn kind(&self) -> ReasonKind {
        match self.conclusion {
            Conclusion::NoAnswer => ReasonKind::NoAnswer,
            Conclusion::Waived => ReasonKind::Waived,
            Conclusion::AwaitingLog => ReasonKind::AwaitingLog,
            Conclusion::Rerunning(_) => ReasonKind::Rerunning,
            Conclusion::Fixed => ReasonKind::Fixed,
            Conclusion::Assessed(
                Assessment::NeverPassed
                | Assessment::Worse(_)
                | Assessment::Streak(_)
                | Assessment::NewWay(_),
            ) => ReasonKind::Failing,
            Conclusion::Assessed(Assessment::Unconfirmed(_)) => ReasonKind::Unconfirmed,
            Conclusion::Assessed(Assessment::Cleared) => ReasonKind::Flaky,
            Conclusion::Assessed(Assessment::NewFlake | Assessment::Covered) => {
                ReasonKind::Quarantined
            }
        }
    }

    /// Whether it keeps the build from shipping.
    pub fn is_open(&self) -> bool {
        self.kind().effect() != Decision::Ship
    }

    /// Whether a merge of clusters could excuse it.
    pub fn turns_on_clusters(&self) -> bool {
        matches!(self.coverage, Coverage::OtherCluster(_))
            || matches!(self.conclusion, Conclusion::Assessed(Assessment::NewWay(_)))
    }
}
