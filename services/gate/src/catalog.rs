//! Numbers a project's test names, so that the set of tests that a build ran is a small bitmap. Only
//! the numbers stay in memory: a name is read when a verdict must say which tests were lost.

use std::collections::BTreeMap;

use greenflag_events::{Digest, Time};
use greenflag_machine::{Context, Key, Result, Store};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const PAGE_NAMES: usize = 4096;

/// Names with consecutive numbers.
#[derive(Serialize, Deserialize)]
struct Page {
    first: u32,
    written_at: Time,
    tests: Vec<Digest>,
}

pub struct Catalog {
    project: String,
    numbers: FxHashMap<Digest, u32>,
    /// When each page was written, and the number after its last, by its first.
    pages: BTreeMap<u32, (Time, u32)>,
    next: u32,
    unsaved: Vec<(Digest, String)>,
}

fn key(table: &str, project: &str, first: u32) -> Key {
    Key::new(table).name(project).number(first.into())
}

impl Catalog {
    pub fn load(project: &str, store: &Store) -> Result<Self> {
        let (mut numbers, mut pages, mut next) = (FxHashMap::default(), BTreeMap::new(), 0);
        for Page { first, written_at, tests } in store.all(&Key::new("tests").name(project))? {
            next = first + tests.len() as u32;
            pages.insert(first, (written_at, next));
            numbers.extend(tests.into_iter().zip(first..));
        }
        Ok(Self { project: project.to_owned(), numbers, pages, next, unsaved: Vec::new() })
    }

    pub fn number(&self, test: Digest) -> Option<u32> {
        self.numbers.get(&test).copied()
    }

    /// `test` is the digest of `name`.
    pub fn enter(&mut self, test: Digest, name: &str) -> u32 {
        *self.numbers.entry(test).or_insert_with(|| {
            self.unsaved.push((test, name.to_owned()));
            self.next += 1;
            self.next - 1
        })
    }

    pub fn save(&mut self, cx: &mut Context) {
        let mut first = self.next - self.unsaved.len() as u32;
        for page in std::mem::take(&mut self.unsaved).chunks(PAGE_NAMES) {
            let (tests, names): (Vec<Digest>, Vec<&str>) =
                page.iter().map(|(test, name)| (*test, name.as_str())).unzip();
            cx.store.put(
                key("tests", &self.project, first),
                &Page { first, written_at: cx.now, tests },
            );
            cx.store.put(key("names", &self.project, first), &names);
            self.pages.insert(first, (cx.now, first + page.len() as u32));
            first += page.len() as u32;
        }
    }

    pub fn name(&self, number: u32, store: &Store) -> Result<Option<String>> {
        let Some((&first, _)) = self.pages.range(..=number).next_back() else { return Ok(None) };
        let names: Vec<String> =
            store.get(&key("names", &self.project, first))?.unwrap_or_default();
        Ok(names.into_iter().nth((number - first) as usize).filter(|name| !name.is_empty()))
    }

    /// Forgets the old pages of which nothing is `in_use`. The last stays, so that no number is given twice.
    pub fn prune(
        &mut self,
        in_use: &RoaringBitmap,
        is_old: impl Fn(Time) -> bool,
        store: &mut Store,
    ) {
        let mut gone = RoaringBitmap::new();
        self.pages.retain(|&first, &mut (written_at, end)| {
            let stays =
                end == self.next || !is_old(written_at) || in_use.range_cardinality(first..end) > 0;
            if !stays {
                gone.insert_range(first..end);
                ["tests", "names"]
                    .into_iter()
                    .for_each(|table| store.delete(key(table, &self.project, first)));
            }
            stays
        });
        if !gone.is_empty() {
            self.numbers.retain(|_, number| !gone.contains(*number));
        }
    }
}
