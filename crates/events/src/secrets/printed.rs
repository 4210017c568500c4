//! Masks credentials in what tests print, while the text is still escaped as JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::compile;

/// The one group of each alternative is what stays. No secret takes in half of an escape, so the JSON stays whole.
/// Words start in just three spellings, since with more the regex crate gives up its vectorised search.
static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x-u)
        ((?: (?:[Pp]as|PAS)(?i:sword|swd|sphrase) | (?:[Ss]ec|SEC)(?i:ret(?:[_-]?key)?) | [Pp]sk | PSK
            | (?:[Aa]pi | API | (?:[Aa]cc|ACC)(?i:ess) | (?:[Pp]ri|PRI)(?i:vate))[_-]?(?i:key)
        )(?:(?:\\\\)?\\"|')?(?:\ |\\t)*(?:=>|[:=])(?:\ |\\t)*
            | _PASS= | _PWD= | SSHPASS= )
            (?:b?(?:\\\\)?\\"[^"\\]+(?:\\\\)?\\"|b?'[^'"\\]+'|[^\s"'\\&,;:=][^\s"'\\&,;]{3,})
        | ((?:[Tt]ok|TOK)(?i:en)(?:(?:\\\\)?\\"|')?(?:\ |\\t)*[:=](?:\ |\\t)*(?:b?(?:\\\\)?\\"|b?')?)[\w.~+/=-]{12,}
        | ((?:[Aa]ut|AUT)(?i:horization)(?:\\"|')?:\ ?(?:\\"|')?[A-Za-z]+\ |Bearer\ )[\w.~+/=-]{8,}
        | (:(?://|\\/\\/)[^\s/:@"\\]*:)[^\s/"\\]+@
        | (<password>)[^<"\\]+
        | ([Cc]ookie:\ [\w-]+=)[^"\\]+
        | (gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hooks\.slack\.com/services/)[\w/-]{16,}
        | (A[KS]IA)[A-Z0-9]{16}
        | (eyJ)[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+
        | (PRIVATE\ KEY-----)(?:
            # A console may put a time before each line.
            (?:(?:\\[nr])+[^"\\]*(?:\\/|[\w+/=]){40,})+(?:(?:(?:\\[nr])+(?:\\/|[^"\\])*?){1,2}?-----END[A-Z\ ]*)
            | (?:(?:\\[nr])+[^"\\]+[^\w+/="\\](?:\\/|[\w+/=]){40,})+
            | (?:\\[nr]|\s)+[\w+/=]{16,}(?:\\[nr/]|[\w+/=])*
        )
        "#,
    )
});

/// Passwords in a command line, whether a shell or a program's list of arguments shows it. The groups
/// are as in `SECRET`, and it is a pattern of its own so that both keep the vectorised search.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r#"(?:\ +|(?:\\"|'),\ ?(?:\\"|')??)"#;
    // The bound keeps the search linear on a long line.
    let other_arguments = format!(r#"{gap}(?:(?:[^\s"\\|;]|\\")+{gap}){{0,24}}?"#);
    compile(&format!(
        r#"(?x-u)
        ( sshpass {gap} (?:-v{gap})? -p {gap}?
        | (?:mysql|mariadb)[a-z-]* {other_arguments} -p
        | (?:docker|podman|helm|skopeo|oras) {gap} (?:registry{gap})? login {other_arguments} -p {gap}
        | (?:ipmitool|mosquitto_[ps]ub) {other_arguments} -P {gap}?
        | (?:plink|pscp|psftp)(?:\.exe)? {other_arguments} -pw {gap}
        | redis-cli {other_arguments} -a {gap}
        | nmcli {other_arguments} (?:password|wifi-sec\.psk) {gap}
        | wpa_passphrase {gap} (?:[^\s"'\\]+|'[^'"\\]+'|\\"[^"\\]+\\") {gap}
        | curl {other_arguments} (?:-[a-zA-Z]*u|--(?:proxy-)?user) (?:=|{gap})? (?:\\"|')? [^\s:"'\\]+:
        | smbclient {other_arguments} (?:-U|--user) (?:=|{gap})? (?:\\"|')? [^\s%"'\\]+%
        | -pass(?:in|out)? {gap} (?:\\"|')? pass:
        | (?:-pass(?:word|wd|phrase)|-(?:store|key)pass|--pass|--token|--secret|--api-key) (?:=|{gap})
        )
        (?: \\"[^"\\]+\\" | '[^'"\\]+' | [^\s"'\\-][^\s"'\\]* )
        "#
    ))
});

/// A terminal's control sequence. Its ESC is raw, escaped once or twice, or spelt as report writers spell it.
const COLOUR_CODE: &str = r"(?:\x1b|\\u001[bB]|\\\\(?:u001[bB]|x1[bB]|033|e)|#x1[bB]|\^\[|\xe2\x90\x9b|\xef\xbf\xbd)(?:\[[0-9;:?]*[A-Za-z]|\(B)";

static COLOUR: LazyLock<Regex> = LazyLock::new(|| compile(&format!("(?-u){COLOUR_CODE}")));

/// Matching each escaped backslash keeps a code from starting in the middle of one.
static COLOUR_OR_BACKSLASH: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"(?-u){COLOUR_CODE}|\\\\")));

fn strip_colours(text: &[u8]) -> Cow<'_, [u8]> {
    if !COLOUR.is_match(text) {
        return text.into();
    }
    let (mut plain, mut copied_to) = (Vec::with_capacity(text.len()), 0);
    for code in COLOUR_OR_BACKSLASH.find_iter(text).filter(|found| found.as_bytes() != br"\\") {
        plain.extend_from_slice(&text[copied_to..code.start()]);
        copied_to = code.end();
    }
    plain.extend_from_slice(&text[copied_to..]);
    plain.into()
}

fn matches_secret(plain: &[u8]) -> bool {
    SECRET.is_match(plain) || ARGUMENT.is_match(plain)
}

pub fn has_secret(text: &[u8]) -> bool {
    matches_secret(&strip_colours(text))
}

fn replace_secret(found: &Captures) -> Vec<u8> {
    let kept = found.iter().skip(1).flatten().next().map_or(&[][..], |kept| kept.as_bytes());
    let is_url = kept.starts_with(b":");
    [kept, b"[masked]", if is_url { b"@" } else { b"" }].concat()
}

/// A text that holds a credential also loses its colour codes, which may stand anywhere around or in one.
pub fn mask(text: &[u8]) -> Cow<'_, [u8]> {
    let plain = strip_colours(text);
    if !matches_secret(&plain) {
        return text.into();
    }
    let masked = ARGUMENT.replace_all(&plain, replace_secret);
    SECRET.replace_all(&masked, replace_secret).into_owned().into()
}
