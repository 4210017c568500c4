//! What a test is about, in the words of its name and its message.
//!
//! In JUnit and its kin, a failed assertion shows no expression: "expected 1 but was 0" from a shared
//! helper looks the same for every bug. Such failures are one bug only if their tests are also
//! about the same thing.

use std::collections::BTreeSet;

use greenflag_events::{Digest, text};
use serde::{Deserialize, Serialize};

use crate::Features;

const MESSAGE_BYTES: usize = 400;
/// What each part adds to likeness when it matches in full. Neither a short message nor a class is
/// enough, even together.
const NAME: f32 = 1.5;
const MESSAGE: f32 = 0.5;
const CLASS: f32 = 0.3;
/// A message of this many different tokens tells enough by itself.
const TELLING_TOKENS: usize = 24;
const EMPTY_WORDS: [&str; 4] = ["test", "should", "issue", "bug"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    name: BTreeSet<Digest>,
    message: BTreeSet<Digest>,
    class: Digest,
    test: Digest,
}

fn jaccard(a: &BTreeSet<Digest>, b: &BTreeSet<Digest>) -> f32 {
    let shared = a.intersection(b).count();
    shared as f32 / (a.len() + b.len() - shared).max(1) as f32
}

impl Topic {
    /// `test` is `Class.method`, in any of its spellings.
    pub fn of(test: &str, message: &str) -> Self {
        let test = test.split('[').next().unwrap_or(test);
        let (class, method) = test.rsplit_once([':', '.', '#']).unwrap_or(("", test));
        let continues_word = |a: &u8, b: &u8| {
            a.is_ascii_alphabetic() && b.is_ascii_lowercase()
                || a.is_ascii_uppercase() && b.is_ascii_uppercase()
        };
        let words = method.as_bytes().chunk_by(continues_word).map(<[u8]>::to_ascii_lowercase);
        let words = words.filter(|word| {
            word.len() > 1 && !EMPTY_WORDS.iter().any(|empty| empty.as_bytes() == word)
        });

        let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
        let is_mark = |byte: &u8| byte.is_ascii_punctuation() && *byte != b'_';
        let tokens = text::head(message, MESSAGE_BYTES)
            .as_bytes()
            .chunk_by(|a, b| is_letter(a) && is_letter(b) || is_mark(a) && is_mark(b));
        Self {
            name: words.map(Digest::of).collect(),
            message: tokens
                .filter(|token| token.len() > 1 || is_mark(&token[0]))
                .map(Digest::of)
                .collect(),
            class: Digest::of(class.trim_end_matches(':')),
            test: Digest::of(test),
        }
    }

    /// 1 or more for two tests that are about the same thing.
    pub fn likeness(&self, other: &Self) -> f32 {
        let name = if self.test == other.test { 1.0 } else { jaccard(&self.name, &other.name) };
        let is_same_story = self.message.len() >= TELLING_TOKENS && self.message == other.message;
        let message =
            if is_same_story { 1.0 } else { MESSAGE * jaccard(&self.message, &other.message) };
        NAME * name + message + CLASS * f32::from(self.class == other.class)
    }

    pub fn digest(&self) -> Digest {
        self.test.and_number(self.message_digest().0)
    }

    pub fn message_digest(&self) -> Digest {
        self.message.iter().fold(Digest::default(), |digest, token| digest.and_number(token.0))
    }

    /// The words that LSH samples.
    pub fn words(&self) -> Features {
        Features::new(
            self.name
                .iter()
                .chain(self.name.is_empty().then_some(&self.test))
                .map(|&word| (word, 1.0))
                .collect(),
        )
    }
}
