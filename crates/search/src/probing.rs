//! Chooses the run that tells the most for its time.

use greenflag_stats::Runs;

use crate::Search;
use crate::belief::Belief;
use crate::evidence::Evidence;
use crate::rates::Fit;

/// The longest stay on one commit that a flash is spread over.
const LONGEST_STAY: usize = 24;
/// What a run's information is worth on a commit that is flashed. Doubt that is left on the culprit or its
/// parent costs a second flash to clear, and elsewhere later runs clear it for free.
const WORTH_OF_STAYING: f64 = 3.0;
const WORTH_BESIDE_CULPRIT: f64 = 12.0;
/// That worth falls with the square of the gap between the failure rates, as the runs that it takes to clear
/// a doubt rise. Were it to fall further than this, a rare failure would be flashed to and fro.
const NARROWEST_GAP: f64 = 0.6;

/// Below this, in nats, the commits that can be tested have nothing more to tell.
const LEAST_INFORMATION: f64 = 1e-4;

/// Where the next run would be made.
#[derive(Default)]
pub struct Seat<'a> {
    pub bench: Option<&'a str>,
    /// The commits that it can run without building or flashing.
    pub flashed: &'a [usize],
    /// What any other costs first, in runs.
    pub flash_runs: f64,
    /// The commit of each run that is under way elsewhere.
    pub running: &'a [usize],
}

/// `None` if no commit that can be tested would tell anything.
pub(crate) fn choose(
    search: &Search,
    evidence: &Evidence,
    belief: &Belief,
    seat: &Seat,
) -> Option<usize> {
    let mut imagined = None;
    // Runs under way are taken to end the likelier way, so that this one asks what would be asked next.
    let mut runs = evidence.by_commit.clone();
    for &commit in seat.running {
        let belief: &Belief = imagined.as_ref().unwrap_or(belief);
        *runs.entry(commit).or_default() +=
            Runs::one(belief.chance_of_failing(&search.range, commit) < 0.5);
        imagined = Some(Belief::of(&search.range, &search.rates, search.chance_of_none, &runs));
    }
    let belief = imagined.as_ref().unwrap_or(belief);
    let prospects: Vec<(f64, f64)> = belief.prospects(&search.range).collect();
    let testable = evidence.testability(prospects.len());
    let best = |worth: &dyn Fn((f64, f64)) -> f64| {
        let rated = (0..prospects.len())
            .filter(|&commit| testable[commit] > 0.0)
            .map(|commit| (commit, worth(prospects[commit]) * testable[commit]));
        rated.max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let (telling, information) = best(&|(_, information)| information)?;
    if information < LEAST_INFORMATION && !evidence.untestable.is_empty() {
        return None;
    } else if seat.flash_runs == 0.0 {
        return Some(telling);
    }
    let after_flashing = |commit: usize| {
        let stays = (1..).zip(belief.information_of_runs(prospects[commit].0).take(LONGEST_STAY));
        let rates =
            stays.map(|(runs, information)| information / (seat.flash_runs + f64::from(runs)));
        (commit, testable[commit] * rates.fold(0.0, f64::max))
    };
    let halving = best(&|(broken, _)| broken * (1.0 - broken))?.0;
    let staying = seat.flashed.iter().filter(|&&commit| testable[commit] > 0.0).map(|&commit| {
        let is_beside_culprit: f64 = (commit.max(1)..=search.range.bad().min(commit + 1))
            .map(|it| belief.at(it).chance)
            .sum();
        let Fit { healthy, broken, .. } = belief.at(commit.max(1)).fit;
        let worth = WORTH_OF_STAYING + WORTH_BESIDE_CULPRIT * is_beside_culprit;
        (commit, prospects[commit].1 * worth * (broken - healthy).max(NARROWEST_GAP).powi(2))
    });
    let options = [
        (telling, information / (seat.flash_runs + 1.0)),
        after_flashing(telling),
        after_flashing(halving),
    ];
    options.into_iter().chain(staying).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(commit, _)| commit)
}
