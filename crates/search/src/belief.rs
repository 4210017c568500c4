//! The chance that each commit is the culprit, and what a further run would tell.

use std::collections::BTreeMap;

use greenflag_stats::Runs;
use itertools::Itertools;

use crate::range::{GOOD, Range};
use crate::rates::{Fit, Rates};

/// Commits that no run so far tells apart.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub start: usize,
    pub end: usize,
    /// Of each of them.
    pub chance: f64,
    pub(crate) fit: Fit,
}

impl Stretch {
    pub fn total(&self) -> f64 {
        self.chance * (self.end - self.start) as f64
    }
}

/// The first stretch is the good end, which no commit contains: it stands for no culprit at all.
pub struct Belief(Vec<Stretch>);

fn entropy(chance: f64) -> f64 {
    let chance = chance.clamp(1e-12, 1.0 - 1e-12);
    -chance * chance.ln() - (1.0 - chance) * (1.0 - chance).ln()
}

impl Belief {
    pub(crate) fn of(
        range: &Range,
        rates: &Rates,
        chance_of_none: f64,
        runs: &BTreeMap<usize, Runs>,
    ) -> Self {
        // The runs that come to count as broken at each number, and those that cease to.
        let mut edges: BTreeMap<usize, [Runs; 2]> =
            [1, range.len()].map(|edge| (edge, Default::default())).into();
        for (&commit, &runs) in runs {
            for &(start, end) in range.reach(commit) {
                edges.entry(start).or_default()[0] += runs;
                edges.entry(end).or_default()[1] += runs;
            }
        }
        let (all, mut after) = (runs.values().copied().sum::<Runs>(), Runs::default());
        let mut stretches = vec![Stretch {
            start: GOOD,
            end: GOOD + 1,
            chance: chance_of_none,
            fit: rates.level(all),
        }];
        for ((&start, &[entering, leaving]), (&end, _)) in edges.iter().tuple_windows() {
            after = after + entering - leaving;
            let chance = (1.0 - chance_of_none) / range.bad() as f64;
            stretches.push(Stretch { start, end, chance, fit: rates.step(all - after, after) });
        }
        let log = |it: &Stretch| it.chance.ln() + it.fit.log_chance;
        let scale = stretches.iter().map(log).fold(f64::MIN, f64::max);
        stretches.iter_mut().for_each(|it| it.chance = (log(it) - scale).exp());
        let sum: f64 = stretches.iter().map(Stretch::total).sum();
        stretches.iter_mut().for_each(|it| it.chance /= sum);
        Self(stretches)
    }

    pub fn of_none(&self) -> f64 {
        self.0[0].chance
    }

    pub fn stretches(&self) -> &[Stretch] {
        &self.0[1..]
    }

    pub fn at(&self, commit: usize) -> &Stretch {
        &self.0[self.0.partition_point(|it| it.end <= commit)]
    }

    /// The fewest commits that hold `share` of the chance that any is the culprit, the likeliest first.
    pub fn suspects(&self, share: f64) -> impl Iterator<Item = usize> {
        let mut wanted = share * (1.0 - self.of_none());
        let likeliest = self.stretches().iter().sorted_by(|a, b| b.chance.total_cmp(&a.chance));
        let needed = likeliest.take_while(move |it| (wanted > 0.0, wanted -= it.total()).0);
        needed.flat_map(|it| it.start..it.end)
    }

    pub(crate) fn chance_of_failing(&self, range: &Range, commit: usize) -> f64 {
        let failing = |it: &Stretch| {
            let shared = range
                .reach(commit)
                .iter()
                .map(|&(start, end)| end.min(it.end).saturating_sub(start.max(it.start)));
            it.total() * it.fit.healthy
                + shared.sum::<usize>() as f64 * it.chance * (it.fit.broken - it.fit.healthy)
        };
        self.0.iter().map(failing).sum()
    }

    /// For each commit: the chance that it is broken, and the information in nats that one run of it gives
    /// about the culprit.
    pub(crate) fn prospects(&self, range: &Range) -> impl Iterator<Item = (f64, f64)> {
        let (mut failing, mut noise) = (0.0, 0.0);
        let gains = self.0.iter().map(|it| {
            let Fit { healthy, broken, .. } = it.fit;
            (failing, noise) =
                (failing + it.total() * healthy, noise + it.total() * entropy(healthy));
            let gain = [1.0, broken - healthy, entropy(broken) - entropy(healthy)];
            std::iter::repeat_n(gain.map(|gain| gain * it.chance), it.end - it.start)
        });
        let sums = range.sums(gains.collect_vec().into_iter().flatten());
        sums.map(move |[broken, more_failing, more_noise]| {
            (broken, entropy(failing + more_failing) - noise - more_noise)
        })
    }

    /// The information from the first 1, 2, 3 and so on runs of a commit that is `broken` by this chance.
    pub(crate) fn information_of_runs(&self, broken: f64) -> impl Iterator<Item = f64> {
        let mean =
            |rate: fn(&Fit) -> f64| self.0.iter().map(|it| it.total() * rate(&it.fit)).sum::<f64>();
        let rates = [mean(|fit| fit.healthy), mean(|fit| fit.broken)];
        // By the count of failures: its chance together with each state of the commit.
        let mut chances = vec![[1.0 - broken, broken]];
        std::iter::repeat_with(move || {
            let at = |count: usize| chances.get(count).copied().unwrap_or_default();
            let next = |count: usize| {
                [0, 1].map(|state| {
                    at(count)[state] * (1.0 - rates[state])
                        + at(count.wrapping_sub(1))[state] * rates[state]
                })
            };
            chances = (0..=chances.len()).map(next).collect();
            entropy(broken)
                - chances
                    .iter()
                    .map(|[healthy, broken]| {
                        (healthy + broken)
                            * entropy(broken / (healthy + broken + f64::MIN_POSITIVE))
                    })
                    .sum::<f64>()
        })
    }
}
