//! Masks credentials in input records, while they are still JSON, so that they are never stored as they came.

mod names;
mod printed;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde::de::IgnoredAny;

pub use names::{NameKey, has_credential, has_url, mask_name};
pub use printed::mask;

use crate::{Topic, limits, to_json};

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

/// Without the key's opening quote, at which the search would stop a dozen times a record, or the
/// value's closing one, which a record that was cut short lacks.
static PRINTED: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?-u)(?:text|message|url)"\s*:\s*"(?:[^"\\\n]|\\.)*"#));

/// A producer's own field, which no service reads and the input topic would keep.
static CREDENTIAL_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"(?-u)((?:[pP]assword|[sS]ecret|[tT]oken|api_key)"[ \t]*:[ \t]*")(?:[^"\\\n]|\\.)+"#)
});

/// A cheap test for what `mask_name` might change, so that few records have to be parsed.
static SUSPECT_URL: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"(?-u):(?://|\\/\\/)(?:[^"\\\n]|\\[^n])*?(?:[@=]|\\u00(?:40|3[dD]))"#)
});

/// For text that is not JSON.
pub fn mask_text(text: &str) -> String {
    serde_json::from_slice(&mask(&to_json(&text))).expect("masking keeps JSON whole")
}

fn mask_printed_fields(topic: Topic, records: &[u8]) -> Cow<'_, [u8]> {
    let has_secret = match topic {
        Topic::Logs => printed::has_secret(records),
        Topic::Results => {
            PRINTED.find_iter(records).any(|field| printed::has_secret(field.as_bytes()))
        }
        _ => false,
    };
    if !has_secret {
        return records.into();
    }
    PRINTED.replace_all(records, |field: &Captures| mask(&field[0]).into_owned())
}

fn mask_values(topic: Topic, records: &[u8]) -> Cow<'_, [u8]> {
    let masked = mask_printed_fields(topic, records);
    if matches!(topic, Topic::Results | Topic::Logs) && CREDENTIAL_FIELD.is_match(&masked) {
        return CREDENTIAL_FIELD.replace_all(&masked, b"${1}[masked]").into_owned().into();
    }
    masked
}

fn may_have_secret_name(topic: Topic, records: &[u8]) -> bool {
    matches!(topic, Topic::Results | Topic::Logs | Topic::Builds | Topic::Commands)
        && SUSPECT_URL.is_match(records)
}

/// `None` if no name in `record` changes.
fn mask_names(topic: Topic, record: &[u8], key: NameKey) -> Option<Vec<u8>> {
    if !may_have_secret_name(topic, record) {
        return None;
    }
    let is_within_limit = record.len() <= limits::RECORD_BYTES;
    if is_within_limit && let Ok(mut event) = serde_json::from_slice(record) {
        return names::mask_name_fields(&mut event, false, key).then(|| to_json(&event));
    }
    // It has no fields to tell apart, but stays on its topic after it has become a dead letter.
    let text = str::from_utf8(record).ok()?;
    let masked = mask_name(text, Some(key));
    let is_still_refused =
        masked.len() > limits::RECORD_BYTES || serde_json::from_str::<IgnoredAny>(&masked).is_err();
    (masked != text && is_still_refused).then(|| masked.into_bytes())
}

/// Masks one record, which may span lines. It is borrowed if nothing changes.
pub fn mask_record(topic: Topic, record: &[u8], key: NameKey) -> Cow<'_, [u8]> {
    let masked = mask_values(topic, record);
    mask_names(topic, &masked, key).map_or(masked, Cow::Owned)
}

/// Masks a block of JSON Lines. It is borrowed if nothing changes. Few blocks need `load_key`.
pub fn mask_records<E>(
    topic: Topic,
    records: &[u8],
    load_key: impl FnOnce() -> Result<NameKey, E>,
) -> Result<Cow<'_, [u8]>, E> {
    let records = mask_values(topic, records);
    if !may_have_secret_name(topic, &records) {
        return Ok(records);
    }
    let key = load_key()?;
    let mask_line = |line| mask_names(topic, line, key).map_or(Cow::Borrowed(line), Cow::Owned);
    let lines: Vec<Cow<[u8]>> = records.split(|&byte| byte == b'\n').map(mask_line).collect();
    if lines.iter().all(|line| matches!(line, Cow::Borrowed(_))) {
        return Ok(records);
    }
    Ok(lines.join(&b'\n').into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const KEY: NameKey = NameKey(7);

    fn mask_with_key(name: &str) -> String {
        mask_name(name, Some(KEY))
    }

    fn mask_block(topic: Topic, records: &[u8]) -> Cow<'_, [u8]> {
        mask_records(topic, records, || Ok::<_, ()>(KEY)).unwrap()
    }

    fn masked(text: &str) -> String {
        let record = json!({"test": "login[password=hunter2]", "text": text}).to_string();
        let log: Value =
            serde_json::from_slice(&mask_block(Topic::Logs, record.as_bytes())).unwrap();
        assert_eq!(log["test"], "login[password=hunter2]");
        log["text"].as_str().unwrap().to_owned()
    }

    #[test]
    fn urls_and_records_that_were_cut_short_are_masked_too() {
        let records =
            b"{\"url\":\"https://u:hunter2@h/\"}\n{\"text\":\"psk=hunter2\n{\"test\":\"psk=kept\"}";
        let expected = b"{\"url\":\"https://u:[masked]@h/\"}\n{\"text\":\"psk=[masked]\n{\"test\":\"psk=kept\"}";
        assert_eq!(&*mask_block(Topic::Logs, records), expected);
    }

    #[test]
    fn a_producers_own_credential_field_is_masked() {
        let record = br#"{"db_password": "hunter\"2", "test": "token", "id": "1"}"#;
        let expected = br#"{"db_password": "[masked]", "test": "token", "id": "1"}"#;
        assert_eq!(&*mask_block(Topic::Results, record), expected);
    }

    #[test]
    fn credentials_go_and_the_rest_stays() {
        let key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAhunter2x\nhunter2+/=\n-----END RSA PRIVATE KEY-----";
        let stamped = format!(
            "[00:00] -----BEGIN PRIVATE KEY-----\r\n[00:01] {0}\r\n[00:02] {0}\r\n[00:03] hunter2=\r\n[00:04] -----END PRIVATE KEY-----\r\nat {1}",
            "hunter2+".repeat(8),
            "f".repeat(40)
        );
        assert!(masked(&stamped).ends_with(&"f".repeat(40)));
        for text in [
            "DB_PASSWORD=hunter2\nnext",
            r#"{"api_key": "a hunter2"}"#,
            "psk='hunter2 x'",
            "mysql --password hunter2",
            "curl -s -u admin:hunter2 host",
            "DB_PASS=hunter2",
            r#"{\"password\":\"hunter2\"}"#,
            "<password>hunter2</password>",
            "password => 'hunter2'",
            "\x1b[1mpassword\x1b[0m=hunter2",
            "Cookie: session=hunter2",
            "https://u:p@hunter2@host/",
            "accessKey: hunter2",
            "PassWord=hunter2",
            "GET https://lab:hunter2@host/",
            "Authorization: Basic hunter2hunter2==",
            "CI_JOB_TOKEN=hunter2hunter2",
            "ghp_hunter2hunter2hunter2",
            "password = b'hunter2'",
            "password   =  hunter2",
            "token:\thunter2hunter2",
            "flash --token=hunter2",
            r#"body="{\"token\":\"hunter2hunter2\"}""#,
            "Command '['flash', '--token', 'hunter2']' returned non-zero exit status 1",
            r#"["flash", "--password", "hunter2"]"#,
            "password=\x1b[31mhunter2\x1b[0m",
            "\x1b[1mpassword:\x1b[0m \x1b[38;5;9mhunter2\x1b(B\x1b[m",
            "\x1b[01;31m\x1b[Kpass\x1b[m\x1b[Kword=hunter2",
            "\\\x1b[1mtoken\x1b[0m=\x1b[32m'hunter2hunter2'",
            "Authorization: \x1b[33mBearer\x1b[0m hunter2hunter2",
            "https://lab:\x1b[4mhunter2\x1b[0m@host/",
            r"b'password=\x1b[31mhunter2\x1b[0m'",
            "password: #x1B[1;31m hunter2#x1B[0m",
            "sshpass -p hunter2 ssh root@dut",
            "sshpass -phunter2 ssh root@dut",
            "sshpass -v -p 'a hunter2' ssh root@dut",
            "\x1b[1msshpass\x1b[0m -p \"a hunter2\" ssh root@dut",
            "Command '['sshpass', '-p', 'a hunter2', 'ssh']' failed",
            "SSHPASS=hunter2 sshpass -e ssh root@dut",
            "mysqldump -u root -phunter2 lab",
            "docker login -u ci -p hunter2 registry",
            "ipmitool -I lanplus -H bmc -U admin -P hunter2 power cycle",
            r#"["mosquitto_pub", "-u", "dut", "-P", "hunter2"]"#,
            "plink.exe -ssh -pw hunter2 dut",
            "redis-cli -h cache -a hunter2 ping",
            "nmcli dev wifi connect lab password hunter2",
            "wpa_passphrase 'lab net' hunter2",
            "curl -H 'Accept: text/plain' --user 'admin:hunter2' host",
            "curl -suadmin:hunter2 host",
            "smbclient //nas/logs -U lab%hunter2",
            "openssl rsa -passin pass:hunter2",
            "wget --http-password hunter2 host",
            "keytool -storepass hunter2",
            key,
            &stamped,
            &stamped[..stamped.find("[00:03").unwrap()],
        ] {
            assert!(
                !masked(text).contains("hunter2") && masked(text).contains("[masked]"),
                "{text}"
            );
        }
        assert_eq!(
            masked("ftp://lab:hunter2@host password=hunter2\nnext"),
            "ftp://lab:[masked]@host password=[masked]\nnext"
        );
        for text in [
            "SyntaxError: unexpected token: else",
            "http://host:8080/a@b",
            "assert password == other",
            "auth::secret::load failed",
            "\x1b[31mFAILED\x1b[0m \\e[0m",
            "sshpass -e ssh -p 2222 root@dut",
            "mysql -p --port 3306",
            "mkdir -p build",
            "docker login --password-stdin registry",
        ] {
            assert_eq!(masked(text), text);
        }
    }

    #[test]
    fn masked_names_stay_distinct_and_do_not_change_again() {
        let names = [
            "get[https://lab:hunter2@host/]",
            "get[https://lab:hunter2,b@host/]",
            "get[https://lab:p@hunter2@host/]",
            "get[https://hunter2hunter2hunter2@host/]",
            "get[https://host/?page=1,2&access_token=hunter2]",
            "get[https://host/?page=1,2&access_token=hunter22]",
        ];
        let masked = names.map(mask_with_key);
        assert_eq!(std::collections::BTreeSet::from(masked.clone()).len(), names.len());
        for name in masked {
            assert!(!name.contains("hunter2"), "{name}");
            assert_eq!(mask_with_key(&name), name);
        }
        for name in ["ssh://git@host/a", "get[a=http://host:80,b=me@lab]", "https://lab:*@host/*"] {
            assert_eq!(mask_with_key(name), name);
        }
    }

    #[test]
    fn a_masked_suite_expands_to_the_masked_names() {
        let urls = ["ftp://lab:hunter2@host", "http://host:80", "http://host/?token=hunter2"];
        let case = json!({"name": "get ftp://lab:hunter2@host", "duration_s": 1, "matrix": {"a": urls, "b": ["me@lab"]}});
        let record =
            json!({"project": "p", "build": "b", "commit": "c", "suite": [case]}).to_string();
        let list_names = |record: &[u8]| {
            let build: crate::Build = crate::decode(record).unwrap();
            crate::expand_suite(&build.suite.unwrap()).map(|case| case.name).collect::<Vec<_>>()
        };
        let expected: Vec<_> =
            list_names(record.as_bytes()).iter().map(|it| mask_with_key(it)).collect();
        assert_eq!(list_names(&mask_record(Topic::Builds, record.as_bytes(), KEY)), expected);
    }

    #[test]
    fn a_name_is_masked_alike_however_it_is_escaped() {
        let records = [r#"{"test":"ftp://u:é&b@h"}"#, r#"{"test": "ftp:\/\/u:\u00e9\u0026b@h"}"#];
        let [plain, escaped] = records.map(|it| mask_block(Topic::Results, it.as_bytes()));
        assert_eq!(plain, escaped);
        assert_ne!(plain, records[0].as_bytes());
    }
}
