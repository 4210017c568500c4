//! Gathers events into blocks, so that a durable write is shared by thousands of them.

use std::collections::BTreeMap;
use std::ops::DerefMut;

use greenflag_events::{Log, Outcome, TestResult, Topic};
use greenflag_reports::Attempt;
use greenflag_runtime::{Client, Error, Result};
use serde::Serialize;

/// A daemon on SQLite takes turns with each block, so small ones would make small batches.
const BLOCK_BYTES: usize = 6 << 20;

/// `C` owns or borrows the client.
pub struct Publisher<C> {
    pub client: C,
    blocks: BTreeMap<Topic, Vec<u8>>,
}

impl<C: DerefMut<Target: Client>> Publisher<C> {
    pub fn new(client: C) -> Self {
        Self { client, blocks: BTreeMap::new() }
    }

    /// `result`, with the message, duration and log of its `attempt`.
    pub fn attempt(&mut self, result: TestResult, attempt: &Attempt) -> Result<()> {
        if attempt.outcome == Outcome::Fail {
            // Even an empty log is sent, which tells the clusterer not to wait for one.
            let TestResult { id, project, test, .. } = result.clone();
            let text = attempt.log.as_str().into();
            self.event(
                Topic::Logs,
                &Log { result: id, project, test: Some(test), text, url: None },
            )?;
        }
        let message = Some(attempt.message.as_str().into()).filter(|_| !attempt.message.is_empty());
        self.event(
            Topic::Results,
            &TestResult { message, duration_s: attempt.duration_s, ..result },
        )
    }

    pub fn event(&mut self, topic: Topic, event: &impl Serialize) -> Result<()> {
        serde_json::to_writer(self.blocks.entry(topic).or_default(), event)
            .map_err(Error::backend)?;
        self.line(topic, b"")
    }

    pub fn line(&mut self, topic: Topic, line: &[u8]) -> Result<()> {
        let block = self.blocks.entry(topic).or_default();
        block.extend_from_slice(line);
        block.push(b'\n');
        if block.len() >= BLOCK_BYTES { self.flush() } else { Ok(()) }
    }

    /// Topics go in their order, which puts logs before their results.
    pub fn flush(&mut self) -> Result<()> {
        for (&topic, block) in self.blocks.iter_mut().filter(|(_, block)| !block.is_empty()) {
            self.client.publish(topic, None, block)?;
            block.clear();
        }
        Ok(())
    }
}
