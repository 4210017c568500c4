//! Finds the commit behind a regression, even when the test is flaky.

mod bisection;
mod probes;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use bisection::Bisection;
use greenflag_events::Digest;
use greenflag_machine::timers::{self, Timer};
use greenflag_machine::{Context, Envelope, Key, Message, Result, Service, Store};
use greenflag_reruns::Ledger;

/// A search that has not ended by then is undecided, and one that has is forgotten.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

struct Project {
    ledger: Ledger,
    searches: BTreeMap<Digest, Bisection>,
    is_touched: bool,
}

#[derive(Default)]
pub struct Bisector {
    projects: BTreeMap<String, Project>,
}

fn key(project: &str) -> Key {
    Key::new("search").name(project)
}

impl Bisector {
    fn touch(&mut self, name: &str, store: &Store) -> Result<&mut Project> {
        let project = match self.projects.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let searches = store
                    .all::<Bisection>(&key(name))?
                    .into_iter()
                    .map(|it| (it.search.id, it))
                    .collect();
                entry.insert(Project {
                    ledger: Ledger::load(name, store)?,
                    searches,
                    is_touched: false,
                })
            }
        };
        project.is_touched = true;
        Ok(project)
    }
}

impl Service for Bisector {
    fn receive(
        &mut self,
        Envelope { project: name, messages }: Envelope,
        cx: &mut Context,
    ) -> Result<()> {
        let Project { ledger, searches, .. } = self.touch(name, &cx.store)?;
        for message in messages {
            ledger.hear(&message, cx);
            match message {
                Message::Commit(commit) => {
                    let (id, is_news) = (
                        commit.commit.clone(),
                        greenflag_commits::insert(&mut cx.store, *commit, cx.now)?,
                    );
                    searches
                        .values_mut()
                        .filter(|_| is_news)
                        .for_each(|search| search.note_commit(&id));
                }
                Message::Search(search) => match searches.entry(search.id) {
                    Entry::Occupied(known) => known.into_mut().renew(*search),
                    Entry::Vacant(entry) => {
                        timers::set(&mut cx.store, cx.now + LIFETIME, name, &search.id.to_string());
                        entry.insert(Bisection::new(name, *search));
                    }
                },
                message => searches.values_mut().for_each(|search| search.hear(&message)),
            }
        }
        Ok(())
    }

    /// A timer is named by the digest of a search, or of a job subject.
    fn wake(&mut self, Timer { scope, name, .. }: &Timer, cx: &mut Context) -> Result<()> {
        let (Project { ledger, searches, .. }, Ok(digest)) =
            (self.touch(scope, &cx.store)?, name.parse::<Digest>())
        else {
            return Ok(());
        };
        ledger.forget(digest, &mut cx.store);
        if let Some(mut search) = searches.remove(&digest) {
            search.advance(true, ledger, cx)?;
            cx.store.delete(key(scope).number(digest.0));
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        for (name, Project { ledger, searches, .. }) in
            self.projects.iter_mut().filter(|(_, it)| it.is_touched)
        {
            // One that has ended stays, since a bad bench's evidence may yet be withdrawn.
            for (id, search) in searches.iter_mut().filter(|(_, search)| search.has_news()) {
                search.advance(false, ledger, cx)?;
                cx.store.put(key(name).number(id.0), search);
            }
            ledger.save(cx);
        }
        self.projects.retain(|_, it| {
            std::mem::take(&mut it.is_touched) || it.searches.values().any(Bisection::is_open)
        });
        Ok(())
    }
}
