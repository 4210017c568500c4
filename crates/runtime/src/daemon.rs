//! What a daemon's threads share with its signal handler and its health endpoints.

use greenflag_machine::Delivery;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[derive(Default)]
pub struct Daemon {
    stopping: AtomicBool,
    started: AtomicBool,
    /// Set when there is new work, or a stop.
    is_nudged: Mutex<bool>,
    nudges: Condvar,
    courier: OnceLock<Box<dyn Fn(Delivery) + Send + Sync>>,
    /// Each part that is not ready, and why.
    obstacles: Mutex<BTreeMap<String, String>>,
}

impl Daemon {
    /// Tasks commit the batch in hand and return.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.nudge();
    }

    pub fn employ(&self, courier: impl Fn(Delivery) + Send + Sync + 'static) {
        self.courier.get_or_init(|| Box::new(courier));
    }

    /// Without a courier they get no receipt, and the notifier tries again.
    pub fn deliver(&self, deliveries: &mut Vec<Delivery>) {
        deliveries
            .drain(..)
            .for_each(|delivery| self.courier.get().map_or((), |courier| courier(delivery)));
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Cuts a pause short.
    pub fn nudge(&self) {
        *self.is_nudged.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.nudges.notify_all();
    }

    /// Sleeps, until a nudge or a stop at most.
    pub fn pause(&self, span: Duration) {
        let is_nudged = self.is_nudged.lock().unwrap_or_else(PoisonError::into_inner);
        let woken = self.nudges.wait_timeout_while(is_nudged, span, |is_nudged| !*is_nudged);
        *woken.unwrap_or_else(PoisonError::into_inner).0 = self.is_stopping();
    }

    fn obstacles(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.obstacles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_unready(&self, part: &str, why: impl ToString) {
        self.obstacles().insert(part.to_owned(), why.to_string());
        self.started.store(true, Ordering::Relaxed);
    }

    pub fn set_ready(&self, part: &str) {
        self.obstacles().remove(part);
    }

    /// Empty when the daemon is ready.
    pub fn why_unready(&self) -> Vec<String> {
        if self.is_stopping() {
            vec!["stopping".into()]
        } else if !self.started.load(Ordering::Relaxed) {
            vec!["starting".into()]
        } else {
            self.obstacles().iter().map(|(part, why)| format!("{part}: {why}")).collect()
        }
    }
}
