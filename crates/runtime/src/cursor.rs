//! A reader's position in a topic.

use std::collections::BTreeMap;
use std::fmt;

/// In a cursor's text, the partition number that stands for its `topic_id`. Clients treat it as any other.
const TOPIC_ID_KEY: i32 = -1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The next offset to read in each partition.
    pub offsets: BTreeMap<i32, i64>,
    /// On Kafka, tells the topic that `offsets` belong to from a later one of its name. Never negative.
    pub topic_id: Option<i64>,
}

impl Cursor {
    /// At the start of a topic.
    pub fn new() -> Self {
        Self::default()
    }

    /// In a topic with one partition.
    pub fn from_offset(offset: i64) -> Self {
        Self { offsets: [(0, offset)].into(), topic_id: None }
    }

    /// From text such as "0:17,1:4".
    pub fn parse(text: &str) -> Option<Self> {
        let parse_entry = |text: &str| {
            let (partition, offset) = text.split_once(':')?;
            partition.parse().ok().zip(offset.parse().ok().filter(|offset| *offset >= 0))
        };
        let mut offsets: BTreeMap<i32, i64> =
            text.split_terminator(',').map(parse_entry).collect::<Option<_>>()?;
        Some(Self { topic_id: offsets.remove(&TOPIC_ID_KEY), offsets })
    }

    /// Moves to the start if the cursor belongs to another topic than `topic_id`.
    pub fn bind_topic(&mut self, topic_id: i64) {
        if self.topic_id.replace(topic_id).is_some_and(|previous| previous != topic_id) {
            self.offsets.clear();
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let topic_id = self.topic_id.iter().map(|id| (&TOPIC_ID_KEY, id));
        let entries = self.offsets.iter().chain(topic_id);
        let entries: Vec<_> = entries.map(|(key, value)| format!("{key}:{value}")).collect();
        formatter.write_str(&entries.join(","))
    }
}
