//! Learns the lines that a project prints whatever has gone wrong. How often a line comes says
//! nothing, since one bug may cause most of a night. What counts is how many different bugs it comes with.

use std::collections::BTreeSet;

use greenflag_events::Digest;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::line::Kind;
use crate::{Evidence, Sketch};

const FEWEST_BUGS: usize = 3;
/// Boilerplate comes with this share of all bugs.
const SHARE_OF_BUGS: f64 = 0.25;
/// It comes with a bug if it is in this share of its logs. Logs that show two bugs are rarer.
const SHARE_OF_LOGS: f64 = 0.1;
/// An error hides others if this share of its logs also have one that is this many times rarer.
const HIDING: (f64, u32) = (0.6, 3);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Boilerplate(BTreeSet<Digest>);

impl Boilerplate {
    /// `failing` is a sample of failures' logs, and `passing` the lines that passing runs print.
    pub fn learn(failing: &[&Sketch], passing: impl IntoIterator<Item = Digest>) -> Self {
        let mut learnt = Self(passing.into_iter().collect());
        learnt.add_companions(failing);
        if learnt.add_errors_that_hide_others(failing) {
            learnt.add_companions(failing);
        }
        learnt
    }

    pub(crate) fn holds(&self, line: Digest) -> bool {
        self.0.contains(&line)
    }

    /// Lines that come with many different headlines.
    fn add_companions(&mut self, failing: &[&Sketch]) {
        let mut bugs: FxHashMap<Digest, (u32, FxHashMap<Digest, u32>)> = FxHashMap::default();
        for sketch in failing {
            let Some(headline) = Evidence::of(sketch, self).map(|evidence| evidence.headline())
            else {
                continue;
            };
            let (logs, companions) = bugs.entry(headline).or_default();
            *logs += 1;
            sketch
                .learnable()
                .filter(|&line| line != headline)
                .for_each(|line| *companions.entry(line).or_default() += 1);
        }
        let mut bugs_with: FxHashMap<Digest, usize> = FxHashMap::default();
        for (logs, companions) in bugs.values() {
            let usual = companions
                .iter()
                .filter(|(_, with)| f64::from(**with) >= SHARE_OF_LOGS * f64::from(*logs));
            usual.for_each(|(line, _)| *bugs_with.entry(*line).or_default() += 1);
        }
        let enough = FEWEST_BUGS.max((SHARE_OF_BUGS * bugs.len() as f64).ceil() as usize);
        self.0.extend(
            bugs_with.into_iter().filter(|(_, bugs)| *bugs >= enough).map(|(line, _)| line),
        );
    }

    /// A harmless error that follows every failure, or a harmless crash at every boot, is itself the
    /// headline. It gives itself away by the many rarer errors beside it. Returns whether any did.
    fn add_errors_that_hide_others(&mut self, failing: &[&Sketch]) -> bool {
        let mut logs_with: FxHashMap<Digest, u32> = FxHashMap::default();
        failing
            .iter()
            .flat_map(|sketch| sketch.learnable())
            .for_each(|line| *logs_with.entry(line).or_default() += 1);
        let mut suspects: FxHashMap<Digest, (u32, u32, FxHashSet<Digest>)> = FxHashMap::default();
        for sketch in failing {
            let Some(headline) = Evidence::of(sketch, self).map(|evidence| evidence.headline())
            else {
                continue;
            };
            let Some(place) = sketch.lines.iter().position(|line| line.masked == headline) else {
                continue;
            };
            let (gravity, count) =
                (sketch.lines[place].kind, logs_with.get(&headline).copied().unwrap_or(0));
            let rival = sketch.lines.iter().enumerate().find(|&(index, line)| {
                let could_be_it = gravity == Kind::Error || index > place + 20;
                line.kind >= Kind::Error
                    && could_be_it
                    && !self.holds(line.masked)
                    && logs_with[&line.masked] * HIDING.1 <= count
            });
            let (logs, with_rival, rivals) = suspects.entry(headline).or_default();
            (*logs, *with_rival) = (*logs + 1, *with_rival + u32::from(rival.is_some()));
            rivals.extend(rival.map(|(_, line)| line.masked));
        }
        let before = self.0.len();
        let hides = |(logs, with_rival, rivals): &(u32, u32, FxHashSet<Digest>)| {
            rivals.len() >= FEWEST_BUGS && f64::from(*with_rival) >= HIDING.0 * f64::from(*logs)
        };
        self.0
            .extend(suspects.into_iter().filter(|(_, counts)| hides(counts)).map(|(line, _)| line));
        self.0.len() > before
    }
}

impl Sketch {
    /// Each masked line that could be boilerplate, once.
    pub fn learnable(&self) -> impl Iterator<Item = Digest> + use<> {
        let mut lines: Vec<Digest> = self
            .lines
            .iter()
            .filter(|line| line.kind >= Kind::Plain && !line.kind.is_frame())
            .map(|line| line.masked)
            .collect();
        lines.sort_unstable();
        lines.dedup();
        lines.into_iter()
    }
}
