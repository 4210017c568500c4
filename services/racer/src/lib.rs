//! Races takes of one change on the benches.

mod heat;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use greenflag_events::{Command, Digest, RaceEdit};
use greenflag_machine::commands::{self, Effect};
use greenflag_machine::timers::{self, Timer};
use greenflag_machine::{Context, Envelope, Key, Message, Result, Service, Store};
use greenflag_reruns::Ledger;
use heat::Heat;

/// A race that has not ended by then is undecided, and its name is free again.
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
const MAX_RACES: usize = 200;

struct Project {
    ledger: Ledger,
    races: BTreeMap<Digest, Heat>,
    is_touched: bool,
}

#[derive(Default)]
pub struct Racer {
    projects: BTreeMap<String, Project>,
}

fn key(project: &str) -> Key {
    Key::new("race").name(project)
}

impl Racer {
    fn touch(&mut self, name: &str, store: &Store) -> Result<&mut Project> {
        let project = match self.projects.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let races = store
                    .all::<Heat>(&key(name))?
                    .into_iter()
                    .map(|heat| (Digest::of(&heat.name), heat))
                    .collect();
                entry.insert(Project {
                    ledger: Ledger::load(name, store)?,
                    races,
                    is_touched: false,
                })
            }
        };
        project.is_touched = true;
        Ok(project)
    }
}

fn apply_command(races: &mut BTreeMap<Digest, Heat>, command: Command, cx: &mut Context) -> Effect {
    let Command::EditRace { project, race, edit } = command else { return Effect::misrouted() };
    let (id, is_full) = (Digest::of(&race), races.len() >= MAX_RACES);
    match (races.entry(id), edit) {
        (Entry::Occupied(heat), edit) => heat.into_mut().edit(edit),
        (Entry::Vacant(_), RaceEdit::Start(_)) if is_full => Effect::refused(format!(
            "{project} has started {MAX_RACES} races in two weeks, which is the limit"
        )),
        (Entry::Vacant(entry), RaceEdit::Start(plan)) => {
            timers::set(&mut cx.store, cx.now + LIFETIME, &project, &id.to_string());
            entry.insert(Heat::new(&project, &race, *plan, cx.now));
            Effect::APPLIED
        }
        (Entry::Vacant(_), _) => Effect::refused(format!("{project} has no race called {race}")),
    }
}

impl Service for Racer {
    fn receive(
        &mut self,
        Envelope { project, messages }: Envelope,
        cx: &mut Context,
    ) -> Result<()> {
        let Project { ledger, races, .. } = self.touch(project, &cx.store)?;
        for message in messages {
            ledger.hear(&message, cx);
            message
                .lease()
                .inspect(|lease| races.values_mut().for_each(|heat| heat.note(lease.job.subject)));
            if let Message::Command { record, source, .. } = message {
                commands::execute(&record, source, cx, |command, cx| {
                    Ok(apply_command(races, command, cx))
                })?;
            }
        }
        Ok(())
    }

    /// A timer is named by the digest of a race's name, or of a job subject.
    fn wake(&mut self, Timer { scope, name, .. }: &Timer, cx: &mut Context) -> Result<()> {
        let (Project { ledger, races, .. }, Ok(digest)) =
            (self.touch(scope, &cx.store)?, name.parse::<Digest>())
        else {
            return Ok(());
        };
        ledger.forget(digest, &mut cx.store);
        if let Some(mut heat) = races.remove(&digest) {
            heat.is_stopped = true;
            heat.advance(ledger, cx);
            cx.store.delete(key(scope).number(digest.0));
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        for (name, Project { ledger, races, .. }) in
            self.projects.iter_mut().filter(|(_, it)| it.is_touched)
        {
            for (id, heat) in races.iter_mut().filter(|(_, heat)| heat.has_news) {
                heat.advance(ledger, cx);
                cx.store.put(key(name).number(id.0), heat);
            }
            ledger.save(cx);
        }
        self.projects.retain(|_, it| {
            std::mem::take(&mut it.is_touched) || it.races.values().any(Heat::is_running)
        });
        Ok(())
    }
}
