//! Decodes and validates one input record, or says what is wrong with it.

use std::fmt;

use serde::Deserialize;

use crate::limits;

/// An event that producers send.
pub trait Input<'a>: Deserialize<'a> {
    /// Checks what the types alone cannot.
    fn validate(&self) -> Result<(), Invalid>;
}

/// Why a record was refused, in words for whoever produced it.
#[derive(Debug, PartialEq, Eq)]
pub struct Invalid(pub String);

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Invalid {}

pub fn decode<'a, T: Input<'a>>(record: &'a [u8]) -> Result<T, Invalid> {
    if record.len() > limits::RECORD_BYTES {
        return Err(Invalid(format!(
            "the record is too large: the limit is {} bytes",
            limits::RECORD_BYTES
        )));
    }
    let text = str::from_utf8(record)
        .map_err(|error| Invalid(format!("the record is not UTF-8: {error}")))?;
    match text.trim_ascii_start().bytes().next() {
        None => return Err(Invalid("the record is empty".into())),
        Some(b'{') => {}
        Some(_) => return Err(Invalid("the record is not a JSON object".into())),
    }
    let event: T = serde_json::from_str(text).map_err(|error| explain::<T>(text, &error))?;
    event.validate()?;
    Ok(event)
}

/// Decodes a second time to name the field, so that good records do not pay for tracking it.
fn explain<'a, T: Deserialize<'a>>(text: &'a str, error: &serde_json::Error) -> Invalid {
    if !error.is_data() {
        return Invalid(format!("malformed JSON: {error}"));
    }
    let traced =
        serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
    Invalid(traced.err().map_or_else(|| error.to_string(), |traced| traced.to_string()))
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid(otherwise.into())) }
}

fn bounded(field: &str, value: &str, limit: usize) -> Result<(), Invalid> {
    if value.is_empty() {
        Err(Invalid(format!("{field}: must not be empty")))
    } else if value.len() > limit {
        Err(Invalid(format!("{field}: {} bytes is over the limit of {limit}", value.len())))
    } else {
        Ok(())
    }
}

pub(crate) fn name(field: &str, value: &str) -> Result<(), Invalid> {
    bounded(field, value, limits::NAME_BYTES)
}

pub(crate) fn long_name(field: &str, value: &str) -> Result<(), Invalid> {
    bounded(field, value, limits::LONG_NAME_BYTES)
}

/// An empty optional name means the same as none.
pub(crate) fn optional_name(field: &str, value: Option<&str>) -> Result<(), Invalid> {
    value.filter(|value| !value.is_empty()).map_or(Ok(()), |value| name(field, value))
}

pub(crate) fn names(field: &str, values: &[String], most: usize) -> Result<(), Invalid> {
    if values.len() > most {
        return Err(Invalid(format!(
            "{field}: {} entries is over the limit of {most}",
            values.len()
        )));
    }
    values.iter().try_for_each(|value| name(field, value))
}

/// Reads `null` as the default, for producers that write every field.
pub fn null_as_default<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(from).map(Option::unwrap_or_default)
}
