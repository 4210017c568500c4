//! Masks the credentials of URLs in names. A name is an identity, so each credential becomes a keyed digest
//! of itself: equal names stay equal in every event, and different names stay different.

use std::sync::LazyLock;

use hmac::{Hmac, KeyInit, Mac};
use regex::{Captures, Regex};
use serde_json::Value;
use sha2::Sha256;

/// The fields, at any depth of an input event, that hold a test's name or a part or a copy of it.
const NAME_FIELDS: [&str; 14] = [
    "test",
    "tests",
    "test_names",
    "variant",
    "variants",
    "id",
    "result",
    "name",
    "after",
    "matrix",
    "exclude",
    "parameters",
    "split_tests",
    "split_results",
];
const DIGEST_BYTES: usize = 6;

/// An installation's secret. Without it, a guess at a credential cannot be checked against its digest.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct NameKey(pub u64);

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

/// The start of a matrix parameter, as in `case[axis=1,other=2]`.
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| compile(r"[,\[][\w .-]+="));
/// A password, or a user name so long that it is a token.
static USER_INFO: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(://[^\s/:@"]*:)([^\s/"]+)(@)|(://)([\w-]{20,})(@)"#));
static QUERY_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"([?&](?i-u:[\w-]*(?:password|passwd|pwd|secret|token|api[_-]?key|signature)|sig)=)([^\s&#,'"*()\[\]]+)()"#,
    )
});

/// Each alternative has three groups, of which the second is the credential.
fn replace_credential(found: &Captures, key: Option<NameKey>) -> String {
    let groups: Vec<&str> = found.iter().skip(1).flatten().map(|group| group.as_str()).collect();
    let (before, credential, after) = (groups[0], groups[1], groups[2]);
    let is_wildcard = credential.bytes().all(|byte| byte == b'*');
    if is_wildcard || credential.starts_with("[masked") {
        return found[0].to_owned();
    }
    let Some(NameKey(key)) = key else { return format!("{before}[masked]{after}") };
    let mac = Hmac::<Sha256>::new_from_slice(&key.to_le_bytes()).expect("a key of any length");
    let digest = hex::encode(&mac.chain_update(credential).finalize().into_bytes()[..DIGEST_BYTES]);
    format!("{before}[masked-{digest}]{after}")
}

fn mask_urls(text: &str, key: Option<NameKey>) -> String {
    let Some(start) = text.find("://") else { return text.to_owned() };
    let (before, urls) = text.split_at(start);
    let replace = |found: &Captures| replace_credential(found, key);
    let masked = USER_INFO.replace_all(urls, replace);
    let masked = QUERY_VALUE.replace_all(&masked, replace);
    format!("{before}{masked}")
}

/// No other name changes.
pub fn has_url(name: &str) -> bool {
    name.contains("://")
}

/// Masks each matrix parameter by itself, so that a case made of masked values has the masked name.
/// Without `key` it writes no digest, for text that is no identity.
pub fn mask_name(name: &str, key: Option<NameKey>) -> String {
    if !has_url(name) {
        return name.to_owned();
    }
    let (mut masked, mut copied_to) = (String::new(), 0);
    for parameter in PARAMETER.find_iter(name) {
        masked += &mask_urls(&name[copied_to..parameter.start()], key);
        copied_to = parameter.start();
    }
    masked + &mask_urls(&name[copied_to..], key)
}

pub fn has_credential(name: &str) -> bool {
    has_url(name) && mask_name(name, None) != name
}

/// Masks the strings under `NAME_FIELDS`, and returns whether any changed.
pub fn mask_name_fields(value: &mut Value, is_name: bool, key: NameKey) -> bool {
    let mut has_changed = false;
    match value {
        Value::String(name) if is_name => {
            let masked = mask_name(name, Some(key));
            has_changed = masked != *name;
            *name = masked;
        }
        Value::Array(items) => {
            for item in items {
                has_changed |= mask_name_fields(item, is_name, key);
            }
        }
        Value::Object(fields) => {
            for (field_name, field) in fields {
                let is_name = is_name || NAME_FIELDS.contains(&&**field_name);
                has_changed |= mask_name_fields(field, is_name, key);
            }
        }
        _ => {}
    }
    has_changed
}
