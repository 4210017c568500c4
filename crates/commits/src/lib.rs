//! A project's commit graph, read from a service's store. Commits may be missing or arrive late.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use greenflag_events::{Commit, limits, text};
use greenflag_machine::{Key, Result, Store};
use itertools::Itertools;

/// How many commits a walk visits before it gives up.
const LONGEST_WALK: usize = 100_000;
const KEPT_DAYS: u16 = 180;

fn key(project: &str, commit: &str) -> Key {
    Key::new("commit").name(project).name(commit)
}

pub fn get(store: &Store, project: &str, commit: &str) -> Result<Option<Commit>> {
    store.get(&key(project, commit))
}

/// Returns whether the graph changed. Of two accounts of one commit the fuller holds, whichever
/// came first: a shallow clone reports a commit without its parents.
pub fn insert(store: &mut Store, mut commit: Commit, now: greenflag_events::Time) -> Result<bool> {
    fn fullness(commit: &Commit) -> impl Ord {
        (commit.parents.len(), &commit.parents, &commit.author, &commit.subject, commit.at)
    }
    commit.subject =
        commit.subject.map(|subject| text::head(&subject, limits::NAME_BYTES).to_owned());
    let is_news = get(store, &commit.project, &commit.commit)?
        .is_none_or(|known| fullness(&commit) > fullness(&known));
    if is_news {
        store.put(key(&commit.project, &commit.commit), &commit);
        store.expire(key(&commit.project, &commit.commit), now, KEPT_DAYS);
    }
    Ok(is_news)
}

/// The proper ancestors of `commit`, the nearest first.
fn ancestors(store: &Store, project: &str, commit: &str) -> impl Iterator<Item = Result<String>> {
    let (mut seen, mut queue) =
        (BTreeSet::from([commit.to_owned()]), VecDeque::from([commit.to_owned()]));
    let walk = std::iter::from_fn(move || {
        let child = queue.pop_front()?;
        Some(get(store, project, &child).map(|known| {
            let parents = known.into_iter().flat_map(|known| known.parents);
            queue.extend(parents.filter(|parent| seen.insert(parent.clone())));
            child
        }))
    });
    // The first is the commit itself, unless it could not be read.
    walk.enumerate()
        .filter(|(step, found)| *step > 0 || found.is_err())
        .map(|(_, found)| found)
        .take(LONGEST_WALK)
}

/// The nearest proper ancestor of `commit` for which `find` has an answer.
pub fn nearest_ancestor<T>(
    store: &Store,
    project: &str,
    commit: &str,
    find: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    ancestors(store, project, commit)
        .find_map(|older| older.map(|older| find(&older)).transpose())
        .transpose()
}

/// Whether `commit` descends from `other`, or `None` if neither is known to descend from the other. It walks
/// back from both at once, since from the older alone it would read all of history.
pub fn is_newer(store: &Store, project: &str, commit: &str, other: &str) -> Result<Option<bool>> {
    let search = |from, to: &str, answer| {
        let to = to.to_owned();
        ancestors(store, project, from)
            .map(move |older| older.map(|older| (older == to).then_some(answer)))
    };
    search(commit, other, true)
        .interleave(search(other, commit, false))
        .find_map(Result::transpose)
        .transpose()
}

/// The parents of each commit that `new` reaches and `old` does not. A commit that has not arrived has none.
/// `None` while no known link leads from `new` to `old`.
pub fn between(
    store: &Store,
    project: &str,
    old: &str,
    new: &str,
) -> Result<Option<BTreeMap<String, Vec<String>>>> {
    let walk =
        |from: &str, is_outside: &dyn Fn(&str) -> bool| -> Result<BTreeMap<String, Vec<String>>> {
            let (mut found, mut queue) = (BTreeMap::new(), VecDeque::from([from.to_owned()]));
            while let Some(commit) = queue.pop_front().filter(|_| found.len() <= LONGEST_WALK) {
                if !is_outside(&commit) && !found.contains_key(&commit) {
                    let parents =
                        get(store, project, &commit)?.map_or(Vec::new(), |known| known.parents);
                    queue.extend(parents.iter().cloned());
                    found.insert(commit, parents);
                }
            }
            Ok(found)
        };
    let mut suspects = walk(new, &|commit| commit == old)?;
    // Only a merge can lead around `old`, so only then are its own ancestors read.
    if suspects.values().any(|parents| parents.len() > 1) {
        let older = walk(old, &|_| false)?;
        suspects = walk(new, &|commit| older.contains_key(commit))?;
    }
    Ok(suspects.values().flatten().any(|parent| parent == old).then_some(suspects))
}

/// The ancestor `steps` first parents back, or the oldest that is known.
pub fn back(store: &Store, project: &str, commit: &str, steps: usize) -> Result<String> {
    let mut commit = commit.to_owned();
    for _ in 0..steps {
        match get(store, project, &commit)?.and_then(|known| known.parents.into_iter().next()) {
            Some(parent) => commit = parent,
            None => break,
        }
    }
    Ok(commit)
}

#[cfg(test)]
mod tests {
    use greenflag_machine::ChunkMap;

    use super::*;

    fn add(store: &mut Store, commit: &str, parents: &[&str]) -> bool {
        let parents = parents.iter().map(|&parent| parent.into()).collect();
        insert(
            store,
            Commit {
                project: "p".into(),
                commit: commit.into(),
                parents,
                author: None,
                subject: None,
                at: None,
            },
            Default::default(),
        )
        .unwrap()
    }

    #[test]
    fn a_path_appears_once_its_last_link_arrives() {
        let committed = ChunkMap::default();
        let mut store = Store::new(&committed);
        add(&mut store, "merge", &["b", "side"]);
        add(&mut store, "b", &[]);
        assert_eq!(between(&store, "p", "a", "merge").unwrap(), None);
        assert!(add(&mut store, "b", &["a"]));
        assert!(!add(&mut store, "b", &[]));
        assert_eq!(
            between(&store, "p", "a", "merge").unwrap().unwrap().into_keys().collect::<Vec<_>>(),
            ["b", "merge", "side"]
        );
        let found = nearest_ancestor(&store, "p", "merge", |commit| {
            ["a", "side"].into_iter().find(|&c| c == commit)
        });
        assert_eq!(found.unwrap(), Some("side"));
    }

    #[test]
    fn a_cycle_ends_the_walk() {
        let committed = ChunkMap::default();
        let mut store = Store::new(&committed);
        add(&mut store, "a", &["b"]);
        add(&mut store, "b", &["a"]);
        assert_eq!(
            nearest_ancestor(&store, "p", "a", |commit| (commit == "a").then_some(())).unwrap(),
            None
        );
        assert_eq!(between(&store, "p", "z", "a").unwrap(), None);
    }
}
