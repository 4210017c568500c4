//! Consoles whose bugs are known, for measuring triage. The faults in faults.txt come in near twins:
//! the same crash in another function, or the same message with another code.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::console;

/// The share of logs that show two faults.
const DOUBLE_RATE: f64 = 0.02;

pub struct LabelledLog {
    pub test: String,
    pub text: String,
    /// `None` for a log with two faults, which belongs to either.
    pub bug: Option<String>,
}

/// Each fault's name and lines. A line that starts with `?` is printed half the time.
fn faults() -> Vec<(&'static str, Vec<&'static str>)> {
    let blocks = include_str!("faults.txt").split("== ").filter_map(|block| block.split_once('\n'));
    blocks.map(|(name, lines)| (name, lines.lines().collect())).collect()
}

/// With `families` above 1, each fault exists that many times over, in components of different names.
pub fn corpus(seed: u64, logs: usize, families: usize) -> Vec<LabelledLog> {
    let (mut rng, faults) = (ChaCha8Rng::seed_from_u64(seed), faults());
    let mut one = || {
        let test = format!(
            "{}/case_{}",
            ["brake", "radar", "ota"][rng.random_range(0..3)],
            rng.random_range(0..40)
        );
        let count = 1 + usize::from(rng.random_bool(DOUBLE_RATE));
        let planted: Vec<_> = faults.sample(&mut rng, count).collect();
        let family = rng.random_range(0..families);
        let component: String =
            format!("{family:03}").bytes().map(|digit| char::from(digit - b'0' + b'k')).collect();
        let mut lines = Vec::new();
        for (_, fault) in &planted {
            let printed = fault.iter().filter(|line| !line.starts_with('?') || rng.random());
            lines.extend(printed.map(|line| line.trim_start_matches('?').to_owned()));
        }
        if families > 1 {
            lines.insert(0, format!("{{ts}} FATAL in component {component}"));
        }
        let bench = format!(
            "hil-{}-{:02}",
            ["north", "south"][rng.random_range(0..2)],
            rng.random_range(0..20)
        );
        let text = console::write(
            &lines.iter().map(String::as_str).collect::<Vec<_>>(),
            &test,
            &bench,
            &mut rng,
        );
        LabelledLog {
            test,
            text,
            bug: (count == 1).then(|| format!("{} in {component}", planted[0].0)),
        }
    };
    (0..logs).map(|_| one()).collect()
}
