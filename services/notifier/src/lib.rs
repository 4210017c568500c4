//! Routes alerts to receivers. It only decides: the runtime hands each delivery to a courier once the batch
//! has committed, and the outcome comes back as a command.

mod conditions;
mod mailbox;
mod metrics;
mod subscription;
mod undelivered;

use std::collections::BTreeMap;
use std::time::Duration;

use conditions::Conditions;
use greenflag_events::{Alert, Command, Digest, Route, Source, Time, decode};
use greenflag_machine::commands::{self, Effect};
use greenflag_machine::{Context, Envelope, Key, Message, Result, Service, Store};
use mailbox::Mailbox;
use serde::{Deserialize, Serialize};
use subscription::Subscription;

#[derive(Default, Serialize, Deserialize)]
struct Post {
    routes: Vec<Route>,
    /// By receiver.
    mailboxes: BTreeMap<String, Mailbox>,
    /// By receiver, for those that track conditions.
    #[serde(default)]
    subscriptions: BTreeMap<String, Subscription>,
}

struct State {
    post: Post,
    conditions: Conditions,
}

#[derive(Default)]
pub struct Notifier(Option<State>);

impl Notifier {
    fn get_state(&mut self, store: &Store) -> Result<&mut State> {
        match &mut self.0 {
            Some(state) => Ok(state),
            unloaded => {
                let post = store.get(&Key::new("post"))?.unwrap_or_default();
                Ok(unloaded.insert(State { post, conditions: Conditions::load(store)? }))
            }
        }
    }
}

impl State {
    fn route_alert(&mut self, mut alert: Alert, cx: &mut Context) {
        // The service that raised it may have had a fast clock.
        alert.at = alert.at.min(cx.now);
        // The owners who were told of a condition are told of its end.
        if alert.is_resolution()
            && let Some(firing) = self.conditions.get_firing_alert(&alert)
        {
            alert.tests = firing.tests.clone();
        }
        self.conditions.apply_alert(&alert, cx);
        for route in self.post.routes.iter().filter(|route| route.takes(&alert)) {
            if route.repeat_s.is_none() || alert.status.is_none() {
                self.post.mailboxes.entry(route.receiver.clone()).or_default().add(&alert, cx.now);
            }
        }
    }

    fn replay_alerts(&mut self, dead_letter: Digest, store: &mut Store) -> Result<Effect> {
        let Some(mut delivery) = undelivered::load_delivery(dead_letter, store)? else {
            return Ok(Effect::unchanged(format!(
                "dead letter {dead_letter} has no undelivered alerts: they were replayed, or have expired"
            )));
        };
        let receiver = delivery.receiver.clone();
        if !self.post.routes.iter().any(|route| route.receiver == receiver) {
            return Ok(Effect::refused(format!(
                "receiver {receiver} is no longer in the --notify file"
            )));
        }
        undelivered::delete_delivery(dead_letter, store);
        delivery.alerts.retain(|alert| !self.conditions.contradicts(alert));
        if delivery.alerts.is_empty() {
            return Ok(Effect::unchanged("each alert's condition has changed since"));
        }
        self.post.mailboxes.entry(receiver).or_default().replay(delivery);
        Ok(Effect::APPLIED)
    }

    /// A courier's own commands have no result.
    fn apply_command(&mut self, record: &str, source: Source, cx: &mut Context) -> Result<()> {
        let post = &mut self.post;
        let Ok(command) = decode(record.as_bytes()) else { return Ok(()) };
        match command {
            Command::SetRoutes { routes } => {
                let is_routed =
                    |receiver: &String| routes.iter().any(|route| route.receiver == *receiver);
                post.mailboxes.retain(|receiver, _| is_routed(receiver));
                post.subscriptions.retain(|receiver, _| is_routed(receiver));
                // A courier sends the routes as it starts, so whatever the last one held is lost.
                post.mailboxes.values_mut().for_each(Mailbox::stop_waiting);
                post.subscriptions.values_mut().for_each(Subscription::repeat_now);
                post.routes = routes;
            }
            Command::Delivered { receiver, delivery, receipt } => {
                if let Some(mailbox) = post.mailboxes.get_mut(&receiver) {
                    mailbox.settle(&receiver, delivery, &receipt, cx);
                }
                if let Some(subscription) = post.subscriptions.get_mut(&receiver) {
                    subscription.apply_receipt(&receiver, delivery, &receipt, cx);
                }
            }
            Command::ReplayAlerts { dead_letter } => {
                commands::execute(record, source, cx, |_, cx| {
                    self.replay_alerts(dead_letter, &mut cx.store)
                })?
            }
            _ => {}
        }
        Ok(())
    }
}

impl Service for Notifier {
    fn receive(&mut self, Envelope { messages, .. }: Envelope, cx: &mut Context) -> Result<()> {
        let state = self.get_state(&cx.store)?;
        for message in messages {
            match message {
                Message::Alert(alert) => state.route_alert(*alert, cx),
                Message::Condition(alert) if state.conditions.contradicts(&alert) => {
                    state.conditions.apply_alert(&alert, cx)
                }
                Message::Merged(gone, kept) => {
                    state.post.mailboxes.values_mut().for_each(|mailbox| mailbox.merge(gone, kept))
                }
                Message::Command { record, source, .. } => {
                    state.apply_command(&record, source, cx)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn rewind_clock(&mut self, _previous_now: Time, cx: &mut Context) -> Result<()> {
        let State { post, conditions } = self.get_state(&cx.store)?;
        post.mailboxes.values_mut().for_each(|mailbox| mailbox.rewind_clock(cx.now));
        post.subscriptions.values_mut().for_each(Subscription::repeat_now);
        conditions.rewind_clock(cx);
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context) -> Result<()> {
        let State { post, conditions } = self.get_state(&cx.store)?;
        conditions.advance_time(cx);
        for route in &post.routes {
            let Some(repeat_s) = route.repeat_s else { continue };
            let subscription = post.subscriptions.entry(route.receiver.clone()).or_default();
            subscription.flush(route, Duration::from_secs(repeat_s.get().into()), conditions, cx);
        }
        post.mailboxes.iter_mut().for_each(|(receiver, mailbox)| mailbox.flush(receiver, cx));
        cx.store.put(Key::new("post"), post);
        Ok(())
    }
}
