//! Finds cycles among the `after` links of a suite.

use std::collections::BTreeMap;

use super::{Case, Flaw};

const MAX_REPORTED_CYCLES: usize = 100;
const MAX_NAMES_IN_MESSAGE: usize = 8;

#[derive(Clone, Copy)]
enum Visit {
    /// At this index of the search's path.
    OnPath(usize),
    Finished,
}

/// A depth-first search over names, so that cases that share a name do not multiply the links.
pub(super) fn find_cycles(suite: &[Case]) -> Vec<Flaw> {
    // By name: the index of a case, and a name in its `after`.
    let mut links: BTreeMap<&str, Vec<(usize, &str)>> = BTreeMap::new();
    for (index, case) in suite.iter().enumerate().filter(|(_, case)| !case.after.is_empty()) {
        let case_links = case.after.iter().map(|target| (index, target.as_str()));
        links.entry(&case.name).or_default().extend(case_links);
    }
    let mut flaws = Vec::new();
    let mut visits: BTreeMap<&str, Visit> = BTreeMap::new();
    for (&root, root_links) in &links {
        if visits.contains_key(root) {
            continue;
        }
        visits.insert(root, Visit::OnPath(0));
        let mut path = vec![(root, root_links.iter())];
        while let Some((name, remaining_links)) = path.last_mut() {
            let Some(&(case, target)) = remaining_links.next() else {
                visits.insert(name, Visit::Finished);
                path.pop();
                continue;
            };
            match (visits.get(target), links.get(target)) {
                (Some(&Visit::OnPath(start)), _) if flaws.len() < MAX_REPORTED_CYCLES => {
                    let cycle = path[start..].iter().take(MAX_NAMES_IN_MESSAGE);
                    let names: Vec<&str> = cycle.map(|(name, _)| *name).collect();
                    let message =
                        format!("after: a cycle, {} after {target}", names.join(" after "));
                    flaws.push(Flaw { case, field: "after", message });
                }
                (None, Some(target_links)) => {
                    visits.insert(target, Visit::OnPath(path.len()));
                    path.push((target, target_links.iter()));
                }
                _ => {}
            }
        }
    }
    flaws
}
