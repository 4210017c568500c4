//! Grouping against planted bugs, with each of its parts taken away in turn.

use greenflag_sim::{LabelledLog, corpus};
use greenflag_triage::{
    Boilerplate, Evidence, Features, Masks, Origin, Rules, Sketch, group_all, minhash, pairwise,
    sample,
};
use rayon::prelude::*;

use super::Table;

const SEEDS: u64 = 5;
const LOGS: usize = 600;
const THRESHOLDS: [f32; 6] = [0.45, 0.55, 0.65, 0.75, 0.85, 0.95];

pub fn run(seed: u64) -> Vec<Table> {
    let corpora: Vec<_> = (seed..).take(SEEDS as usize).map(|seed| corpus(seed, LOGS, 1)).collect();
    let mean = |masks: &Masks, rules| -> Vec<f64> {
        let scores: Vec<[f64; 4]> =
            corpora.par_iter().map(|logs| measure(logs, masks, rules)).collect();
        (0..3)
            .map(|column| scores.iter().map(|score| score[column]).sum::<f64>() / SEEDS as f64)
            .collect()
    };
    let (masks, rules) = (Masks::default(), Rules::default());
    let by_threshold = THRESHOLDS.map(|threshold| {
        let both = [true, false]
            .map(|needs_triangles| mean(&masks, Rules { threshold, needs_triangles, ..rules }));
        (threshold.to_string(), both.concat())
    });
    let many_bugs = corpus(seed, 10_000, 100);
    let by_search = [("LSH", true), ("all pairs", false)].map(|(name, uses_lsh)| {
        (name.to_owned(), measure(&many_bugs, &masks, Rules { uses_lsh, ..rules }).into())
    });
    vec![
        Table {
            title: format!("Masking: the mean of {SEEDS} nights of {LOGS} logs"),
            columns: vec!["", "precision", "recall", "F1"],
            rows: vec![
                ("masked".into(), mean(&masks, rules)),
                ("not masked".into(), mean(&Masks::off(), rules)),
            ],
        },
        Table {
            title: "Triangle support, and then plain closure, on the same nights".into(),
            columns: vec![
                "threshold",
                "precision",
                "recall",
                "F1",
                "closure: precision",
                "recall",
                "F1",
            ],
            rows: by_threshold.into(),
        },
        Table {
            title: "Finding neighbours among 10,000 logs, of each fault in 100 components".into(),
            columns: vec!["", "precision", "recall", "F1", "comparisons"],
            rows: by_search.into(),
        },
        minhash_error(seed),
    ]
}

/// Precision, recall, F1 and the number of comparisons.
fn measure(logs: &[LabelledLog], masks: &Masks, rules: Rules) -> [f64; 4] {
    let sketches: Vec<Sketch> = logs
        .iter()
        .map(|log| Sketch::of(&log.text, Origin { test: &log.test, bench: "" }, masks))
        .collect();
    let sketches: Vec<&Sketch> = sketches.iter().collect();
    let (grouping, nodes) =
        group_all(&sketches, &Boilerplate::learn(&sample(&sketches), []), rules);
    let groups = (0..)
        .zip(nodes)
        .map(|(index, node): (usize, _)| node.map(|node| grouping.group_of(node)).ok_or(index));
    let [precision, recall, f1] = pairwise(
        logs.iter().zip(groups).filter_map(|(log, group)| Some((log.bug.as_ref()?, group))),
    );
    [precision, recall, f1, grouping.comparisons as f64]
}

/// The estimate against the true Jaccard similarity of pairs of logs' lines, taken as sets.
fn minhash_error(seed: u64) -> Table {
    let unweighted = |log: &LabelledLog| {
        let sketch =
            Sketch::of(&log.text, Origin { test: &log.test, bench: "" }, &Masks::default());
        let lines = Evidence::of(&sketch, &Boilerplate::default())?.fingerprint.lines;
        Some(Features::new(lines.0.into_iter().map(|(line, _)| (line, 1.0)).collect()))
    };
    let sets: Vec<_> = corpus(seed, 300, 3)
        .iter()
        .filter_map(unweighted)
        .map(|set| (minhash::<128>(&set), set))
        .collect();
    let pairs =
        sets.iter().enumerate().flat_map(|(index, a)| sets[..index].iter().map(move |b| (a, b)));
    let truths = pairs.map(|((samples_a, a), (samples_b, b))| {
        let shared = a.0.iter().filter(|line| b.0.contains(line)).count();
        (shared as f64 / (a.0.len() + b.0.len() - shared) as f64, samples_a, samples_b)
    });
    let overlapping: Vec<_> = truths.filter(|(truth, ..)| *truth > 0.0 && *truth < 1.0).collect();
    let row = |samples: usize| {
        let errors = overlapping.iter().map(|(truth, a, b)| {
            let estimate =
                (0..samples).filter(|&race| a[race] == b[race]).count() as f64 / samples as f64;
            [(estimate - truth).powi(2), truth * (1.0 - truth) / samples as f64]
        });
        let sums = errors.fold([0.0; 2], |sums, error| [sums[0] + error[0], sums[1] + error[1]]);
        (samples.to_string(), sums.map(|sum| (sum / overlapping.len() as f64).sqrt()).into())
    };
    Table {
        title: format!(
            "MinHash against true Jaccard similarity, over {} pairs that partly overlap",
            overlapping.len()
        ),
        columns: vec!["samples", "RMS error", "in theory"],
        rows: [16, 64, 128].map(row).into(),
    }
}
