//! One project: its rules, its mainline's history, and the recent builds that follow changes in either.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use greenflag_events::{Decision, Digest, Flakes, Policy, Time, Verdict};
use greenflag_machine::{Context, Key, Result, Store, codec, make_state_reset_key};
use greenflag_stats::{Boundary, Method};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::arrival_order::{Histories, combine_judgements};
use crate::catalog::Catalog;
use crate::dossier::Dossier;
use crate::footprint::Footprint;
use crate::judgement::{Judge, Judgement};
use crate::lineage::{Chain, Lineage, Milestone, Place};
use crate::past::{Case, Past, Sources};
use crate::rebuilds::{self, OpenFailures, Rebuilds};
use crate::rules::{Merges, Rules};
use crate::status::Status;
use crate::survey::survey;
use crate::waiver_clock::WaiverClock;
use crate::{alert, flakes, metrics};

/// How many builds are judged again when late history or a new rule arrives.
pub const RECENT_BUILDS: usize = 64;
const CACHED_PASTS: usize = 4;

#[derive(PartialEq, Serialize, Deserialize)]
struct Recent {
    place: Place,
    /// The digest of the history that it was judged against.
    history: Digest,
    turns_on_clusters: bool,
}

/// With the `at` of its build's [`Place`].
type TimedDecision = ((Time, u64), Decision);

/// What is needed to revert [`Ledger::decision`] if its build is later declared a pull request.
#[derive(Serialize, Deserialize)]
struct DecisionSource {
    build: String,
    previous: Option<TimedDecision>,
}

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    lineage: Lineage,
    /// The newest is last.
    recent: Vec<Recent>,
    /// How many builds have arrived.
    arrivals: u64,
    /// The digest of the last `flakes` event, and how many there have been.
    flakes: (Digest, u64),
    /// Of the newest mainline build that has been decided.
    decision: Option<TimedDecision>,
    /// The build of `decision`, and the value that it replaced.
    #[serde(default)]
    decision_source: Option<DecisionSource>,
    #[serde(default)]
    waiver_clock: WaiverClock,
}

pub struct Project {
    name: String,
    pub rules: Rules,
    merges: Merges,
    pub catalog: Catalog,
    ledger: Ledger,
    /// `ledger.lineage` in the order of arrival.
    arrival_lineage: Lineage,
    /// The task started again after its state was lost.
    has_lost_state: bool,
    boundary: Boundary,
    footprints: BTreeMap<String, Arc<Footprint>>,
    /// By the digest of their history and orders. The newest is last.
    pasts: VecDeque<(Digest, Arc<Past>)>,
    /// The builds to judge when the batch ends.
    pub due: BTreeSet<String>,
    pub has_new_commits: bool,
    has_new_history: bool,
    has_stale_flakes: bool,
    has_new_merges: bool,
    is_unsaved: bool,
}

fn key(project: &str) -> Key {
    Key::new("project").name(project)
}

fn boundary(policy: &Policy) -> Boundary {
    Boundary::new(policy.bar, policy.confidence, Method::Wilson)
}

impl Project {
    pub fn load(name: &str, store: &Store) -> Result<Self> {
        let rules: Rules = store.get(&Rules::key(name))?.unwrap_or_default();
        let ledger: Ledger = store.get(&key(name))?.unwrap_or_default();
        Ok(Self {
            name: name.to_owned(),
            boundary: boundary(&rules.policy),
            rules,
            merges: Merges::load(name, store)?,
            catalog: Catalog::load(name, store)?,
            arrival_lineage: ledger.lineage.order_by_arrival(name, store)?,
            ledger,
            has_lost_state: store.get(&make_state_reset_key())?.unwrap_or_default(),
            footprints: BTreeMap::new(),
            pasts: VecDeque::new(),
            due: BTreeSet::new(),
            has_new_commits: false,
            has_new_history: false,
            has_stale_flakes: false,
            has_new_merges: false,
            is_unsaved: false,
        })
    }

    /// Gives a new build its turn of arrival, and the time that its waivers must hold at.
    pub fn register_build(&mut self, status: &mut Status, cx: &Context) {
        self.ledger.arrivals += 1;
        self.is_unsaved = true;
        status.arrival = self.ledger.arrivals;
        let clock = &mut self.ledger.waiver_clock;
        clock.advance(cx);
        status.waiver_time = Some(clock.confirmed).filter(|&time| time > cx.now);
        status.unconfirmed_time = Some(clock.unconfirmed).filter(|&time| time > cx.now);
    }

    /// Returns the project's unconfirmed time, if the clock has gone back from it.
    pub fn record_policy_time(&mut self, cx: &Context) -> Option<Time> {
        self.ledger.waiver_clock.record_policy(cx);
        self.is_unsaved = true;
        Some(self.ledger.waiver_clock.unconfirmed).filter(|&time| time > cx.now)
    }

    /// Stores the rules after a change, and marks the recent builds for evaluation.
    pub fn save_rules(&mut self, store: &mut Store) {
        store.put(Rules::key(&self.name), &self.rules);
        (self.boundary, self.has_stale_flakes) = (boundary(&self.rules.policy), true);
        self.pasts.clear();
        self.due.extend(self.ledger.recent.iter().map(|recent| recent.place.build.clone()));
    }

    /// As of the newest mainline build, with every order.
    pub fn is_quarantined(&mut self, case: &Case, store: &Store) -> Result<bool> {
        Ok(self.load_latest_past(store)?.tracks.get(case).is_some_and(|track| track.is_quarantined))
    }

    pub fn merge(&mut self, gone: Digest, kept: Digest) {
        self.merges.add(gone, kept);
        (self.has_new_merges, self.has_stale_flakes) = (true, true);
        self.pasts.clear();
        let minding = self.ledger.recent.iter().filter(|recent| recent.turns_on_clusters);
        self.due.extend(minding.map(|recent| recent.place.build.clone()));
    }

    fn sources(&self) -> Sources<'_> {
        let Self { rules, merges, catalog, .. } = self;
        Sources { rules, merges, catalog, certifying: self.boundary.streak() }
    }

    fn window(&self) -> usize {
        self.rules.policy.history_builds.into()
    }

    fn find_histories(&self, place: &Place, store: &Store) -> Result<Histories> {
        let lineages = [&self.ledger.lineage, &self.arrival_lineage];
        Histories::find(&self.name, lineages, place, self.window(), store)
    }

    fn footprint(&mut self, build: &str, store: &Store) -> Result<Arc<Footprint>> {
        if !self.footprints.contains_key(build) {
            self.footprints
                .insert(build.to_owned(), Arc::new(Footprint::load(&self.name, build, store)?));
        }
        Ok(self.footprints[build].clone())
    }

    /// `orders` indexes those of the rules that apply.
    fn load_past(&mut self, chain: &Chain, orders: &[usize], store: &Store) -> Result<Arc<Past>> {
        let key = chain.digest.and(codec::encode(&orders));
        if let Some((_, cached)) = self.pasts.iter().find(|(known, _)| *known == key) {
            return Ok(cached.clone());
        }
        let footprints =
            chain.builds.iter().map(|build| self.footprint(build, store)).collect::<Result<_>>()?;
        let past = Arc::new(Past::of(footprints, orders, &self.sources()));
        self.pasts.push_back((key, past.clone()));
        self.pasts.drain(..self.pasts.len().saturating_sub(CACHED_PASTS));
        Ok(past)
    }

    fn load_latest_past(&mut self, store: &Store) -> Result<Arc<Past>> {
        let chain = Chain::new(&self.ledger.lineage.newest(self.window()));
        let orders: Vec<usize> = (0..self.rules.orders.len()).collect();
        self.load_past(&chain, &orders, store)
    }

    fn judge_against(
        &mut self,
        chain: &Chain,
        inherited: &OpenFailures,
        dossier: &mut Dossier,
        cx: &mut Context,
    ) -> Result<Judgement> {
        let orders = self.rules.orders_for(&dossier.build, dossier.judged_as_of());
        let past = self.load_past(chain, &orders, &cx.store)?;
        let survey = survey(dossier, &past, inherited, &self.sources(), self.has_lost_state);
        let rosters =
            survey.outstanding.is_empty().then(|| dossier.tally.rosters(&mut self.catalog));
        self.catalog.save(cx);
        let judge = Judge {
            dossier,
            past: &past,
            inherited,
            sources: &self.sources(),
            boundary: &self.boundary,
            rosters,
        };
        judge.judge(&survey, &cx.store)
    }

    /// Judges a build, and enters it in history if it belongs there.
    pub fn judge(&mut self, dossier: &mut Dossier, cx: &mut Context) -> Result<Judgement> {
        let place = dossier.place();
        let histories = self.find_histories(&place, &cx.store)?;
        let history = histories.get_digest();
        dossier.has_disputed_order = histories.by_arrival.is_some();
        self.due.remove(&place.build);
        let heirs = rebuilds::take_turn(dossier, &mut self.due, &mut cx.store)?;
        let inherited = rebuilds::inherited(&self.name, &place.build, &cx.store)?;
        let mut judgement =
            self.judge_against(&histories.by_declared_time, &inherited, dossier, cx)?;

        let inherited_by_arrival =
            rebuilds::add_inherited_by_arrival(&self.name, &place.build, &inherited, &cx.store)?;
        if histories.by_arrival.is_some() || inherited_by_arrival.is_some() {
            let chain = histories.by_arrival.unwrap_or(histories.by_declared_time);
            let inherited = inherited_by_arrival.unwrap_or(inherited);
            let by_arrival = self.judge_against(&chain, &inherited, dossier, cx)?;
            judgement = combine_judgements(judgement, by_arrival);
        }

        for heir in heirs {
            if rebuilds::hand_on(&self.name, &heir, &judgement.open_failures, &mut cx.store)? {
                self.due.insert(heir.build);
            }
        }
        let footprint = judgement.footprint.take();
        dossier.is_milestone =
            footprint.as_ref().is_some_and(|footprint| !footprint.notes.is_trials);

        self.enter(&place, footprint, &mut cx.store)?;

        let entry = Recent { place, history, turns_on_clusters: judgement.turns_on_clusters };
        let recent = &mut self.ledger.recent;
        match recent.iter_mut().find(|known| known.place.build == entry.place.build) {
            Some(known) if *known == entry => return Ok(judgement),
            Some(known) => *known = entry,
            None => recent.push(entry),
        }
        recent.drain(..recent.len().saturating_sub(RECENT_BUILDS));
        self.is_unsaved = true;
        Ok(judgement)
    }

    fn enter(
        &mut self,
        place: &Place,
        footprint: Option<Footprint>,
        store: &mut Store,
    ) -> Result<()> {
        let (build, known) = (&place.build, self.ledger.lineage.get(&place.build));
        let stored = known.map(|known| known.stamp).unwrap_or_default();
        let milestone = footprint.as_ref().map(|footprint| Milestone {
            place: place.clone(),
            stamp: footprint.save(&self.name, build, stored, store),
            is_trials: footprint.notes.is_trials,
        });
        if known == milestone.as_ref() {
            return Ok(());
        }
        self.footprints.extend(footprint.map(|footprint| (build.clone(), Arc::new(footprint))));
        // The recent builds' histories must not shrink as newer ones push the oldest out.
        let most = self.window() + RECENT_BUILDS;
        for gone in self.ledger.lineage.set(&self.name, build, milestone, most, store)? {
            Footprint::discard(&self.name, &gone, store);
            self.footprints.remove(&gone);
        }
        self.note_new_lineage(store)
    }

    fn note_new_lineage(&mut self, store: &Store) -> Result<()> {
        self.arrival_lineage = self.ledger.lineage.order_by_arrival(&self.name, store)?;
        (self.has_new_history, self.has_stale_flakes, self.is_unsaved) = (true, true, true);
        Ok(())
    }

    /// Marks as due the recent builds whose history is no longer what they were judged against.
    pub fn follow_history(&mut self, store: &Store) -> Result<()> {
        if std::mem::take(&mut self.has_new_commits) && !self.ledger.lineage.milestones().is_empty()
        {
            self.ledger.lineage.link(&self.name, store)?;
            self.note_new_lineage(store)?;
        }
        if std::mem::take(&mut self.has_new_history) {
            for recent in &self.ledger.recent {
                if self.find_histories(&recent.place, store)?.get_digest() != recent.history {
                    self.due.insert(recent.place.build.clone());
                }
            }
        }
        Ok(())
    }

    /// Alerts when the mainline turns from shipping to blocked, or back. Call it before the verdict is published.
    pub fn follow_verdict(&mut self, dossier: &Dossier, verdict: &Verdict, cx: &mut Context) {
        let previous = self.ledger.decision;
        self.update_decision(dossier, verdict, cx);
        if self.ledger.decision != previous {
            alert::update_condition(self.ledger.decision.map(|(_, it)| it), verdict, cx);
        }
    }

    fn update_decision(&mut self, dossier: &Dossier, verdict: &Verdict, cx: &mut Context) {
        let (at, declaration) = (dossier.place().at, &dossier.declaration);
        let is_own = |source: &DecisionSource| source.build == dossier.build;
        if declaration.is_pull_request()
            && let Some(source) = self.ledger.decision_source.take_if(|source| is_own(source))
        {
            self.ledger.decision = source.previous;
            self.is_unsaved = true;
        }
        // A decision that was stored without its source is matched by its time.
        if declaration.is_pull_request() && self.ledger.decision_source.is_none() {
            let retracted = self.ledger.decision.take_if(|(decided_at, _)| *decided_at == at);
            self.is_unsaved |= retracted.is_some();
        }
        // A time after `cx.now` came from a wrong clock.
        let newest_at = self.ledger.decision.map(|(at, _)| at).filter(|(at, _)| *at <= cx.now);
        // The last build to arrive may be the newest whatever its `at`, so its block is announced.
        let is_late_block = verdict.verdict == Decision::Block
            && dossier.status.arrival == self.ledger.arrivals
            && dossier.has_disputed_order;
        let is_current = self.ledger.decision_source.as_ref().is_some_and(is_own);
        let is_newest = Some(at) >= newest_at || is_late_block || is_current;
        let at = at.max(newest_at.unwrap_or(at));
        if verdict.verdict == Decision::Pending
            || declaration.is_trials
            || !declaration.is_mainline(&self.rules.policy)
            || !is_newest
        {
            return;
        }
        let before = self.ledger.decision.replace((at, verdict.verdict));
        self.is_unsaved |= before != self.ledger.decision;
        if !is_current {
            let source = DecisionSource { build: dossier.build.clone(), previous: before };
            self.ledger.decision_source = Some(source);
            self.is_unsaved = true;
        }
        if before.map_or(Decision::Ship, |(_, decision)| decision) != verdict.verdict
            && !verdict.backfill
        {
            cx.outbox.alert(alert::of_turn(verdict, dossier.status.revision, cx.now));
        }
    }

    /// The build is past its retention. Its footprint stays.
    pub fn expire(&mut self, build: &str, commit: Option<&str>, cx: &mut Context) -> Result<()> {
        if let Some(commit) = commit {
            Rebuilds::load(&self.name, commit, &cx.store)?.leave(build, &mut cx.store);
        }
        self.ledger.recent.retain(|recent| recent.place.build != build);
        self.is_unsaved = true;
        let mut in_use = RoaringBitmap::new();
        for milestone in self.ledger.lineage.milestones().to_vec() {
            let footprint = self.footprint(&milestone.place.build, &cx.store)?;
            footprint.rosters.values().for_each(|roster| in_use |= &roster.ran);
        }
        let (now, retention) = (cx.retention_time, self.rules.policy.retention());
        self.catalog.prune(&in_use, |written_at| now.since(written_at) >= retention, &mut cx.store);
        Ok(())
    }

    /// The ranking of flaky tests waits while reruns would change it at every turn.
    pub fn save(&mut self, is_rerunning: bool, cx: &mut Context) -> Result<()> {
        if !is_rerunning && std::mem::take(&mut self.has_stale_flakes) {
            let past = self.load_latest_past(&cx.store)?;
            let flakes = flakes::rank(&self.name, &past, &self.sources());
            cx.outbox.measure(&metrics::QUARANTINED, &[&self.name], flakes.quarantined as f64);
            let (digest, (published, count)) =
                (Digest::of(codec::encode(&flakes)), self.ledger.flakes);
            if digest != published {
                (self.ledger.flakes, self.is_unsaved) = ((digest, count + 1), true);
                let event_id = Digest::of("flakes").and(&self.name).and_number(count);
                cx.outbox.publish(&Flakes { event_id, ..flakes });
            }
        }
        self.catalog.save(cx);
        if std::mem::take(&mut self.has_new_merges) {
            cx.store.put(Merges::key(&self.name), &self.merges);
        }
        if std::mem::take(&mut self.is_unsaved) {
            cx.store.put(key(&self.name), &self.ledger);
        }
        Ok(())
    }
}
