//! Keys of stored chunks. A key is a prefix of exactly the keys that were built from it.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub(crate) Vec<u8>);

impl Key {
    pub fn new(table: &str) -> Self {
        Self(Vec::with_capacity(64)).name(table)
    }

    /// Ends with a byte that UTF-8 never holds, so no name can pose as two.
    #[must_use]
    pub fn name(mut self, name: &str) -> Self {
        self.0.extend_from_slice(name.as_bytes());
        self.0.push(0xff);
        self
    }

    /// Keys sort in the order of their numbers.
    #[must_use]
    pub fn number(mut self, number: u64) -> Self {
        self.0.extend_from_slice(&number.to_be_bytes());
        self
    }

    pub(crate) fn get_name_after(&self, prefix: &Key) -> String {
        let name = self.0[prefix.0.len()..].split(|&byte| byte == 0xff).next();
        String::from_utf8_lossy(name.unwrap_or_default()).into_owned()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
