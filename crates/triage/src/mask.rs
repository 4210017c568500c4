//! Masks what varies between runs of one bug, and keeps what tells bugs apart.

use std::borrow::Cow;

use regex::Regex;

/// A number after one of these is a code rather than a measurement.
const CODE_WORDS: [&str; 22] = [
    "ora", "sqlstate", "error", "err", "errno", "errcode", "code", "status", "rc", "ret", "retval",
    "returned", "signal", "reason", "http", "exit", "dtc", "nrc", "mcause", "exccause", "cause",
    "hresult",
];
/// A number before one of these is a measurement, whatever stands in front of it.
const UNITS: [&str; 12] =
    ["bytes", "ms", "us", "s", "mm", "cm", "m", "deg", "dbm", "mv", "v", "ppm"];
/// The digits after one of these are part of a name: "sha256", "ipv6".
const NUMBERED_NAMES: [&str; 9] = ["sha", "md", "crc", "ipv", "utf", "aes", "rsa", "int", "uint"];
/// What follows one of these in a path is one run's own folder.
const TEMPORARY_FOLDERS: [&str; 3] = ["tmp", "temp", "scratch"];
const CALENDAR_WORDS: [&str; 19] = [
    "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Jan", "Feb", "Mar", "Apr", "May", "Jun",
    "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];
const MASK: u8 = b'#';

/// A project's own patterns for what varies.
#[derive(Default)]
pub struct Masks {
    own: Option<Regex>,
    /// Nothing at all is masked, to measure what masking is worth.
    pub(crate) is_off: bool,
}

impl Masks {
    pub fn new(patterns: &[String]) -> Result<Self, regex::Error> {
        // Only the syntax is checked here. Compiling each pattern would take 64 times the size limit.
        for pattern in patterns {
            if let Err(error @ regex::Error::Syntax(_)) =
                regex::RegexBuilder::new(pattern).size_limit(0).build()
            {
                return Err(error);
            }
        }
        let any =
            patterns.iter().map(|pattern| format!("(?:{pattern})")).collect::<Vec<_>>().join("|");
        Ok(Self {
            own: (!patterns.is_empty()).then(|| Regex::new(&any)).transpose()?,
            is_off: false,
        })
    }

    pub fn off() -> Self {
        Self { own: None, is_off: true }
    }

    pub(crate) fn apply<'a>(&self, line: &'a str) -> Cow<'a, str> {
        self.own.as_ref().map_or(Cow::Borrowed(line), |masks| masks.replace_all(line, "0"))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Also masks text in quotes and in angle brackets.
    pub masks_quoted: bool,
    /// For asserted expressions, where `==` and `!=` are different bugs.
    pub keeps_operators: bool,
}

fn is_among(word: &[u8], names: &[&str]) -> bool {
    names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

fn word_end(line: &[u8], start: usize) -> usize {
    line[start..]
        .iter()
        .position(|&byte| !is_word_byte(byte))
        .map_or(line.len(), |length| start + length)
}

/// The end of a name such as "hil-muc-03" or a UUID: three or more parts, of which the last has a digit.
fn serial_name_end(line: &[u8], mut end: usize) -> Option<usize> {
    let (mut parts, mut last_start) = (1, 0);
    while line.get(end) == Some(&b'-') && line.get(end + 1).is_some_and(|&byte| is_word_byte(byte))
    {
        (parts, last_start) = (parts + 1, end + 1);
        end = word_end(line, end + 1);
    }
    let last = &line[last_start..end];
    (parts >= 3
        && last.iter().all(u8::is_ascii_hexdigit)
        && (last.len() == 12 || last.iter().any(u8::is_ascii_digit)))
    .then_some(end)
}

/// Whether a word with digits names an error: "-110", "errno 5", "status 0x80" or "E1042".
fn is_code(word: &[u8], previous: &[u8], gap: &[u8], after: &[u8]) -> bool {
    let is_named = gap.len() <= 3 && is_among(previous, &CODE_WORDS);
    if let [b'T', b'S', digits @ ..] | [b'E' | b'P' | b'C' | b'U' | b'B' | b'F', digits @ ..] = word
    {
        return (3..=5).contains(&digits.len())
            && (is_named || digits.iter().all(u8::is_ascii_digit));
    }
    let is_fraction =
        matches!(after, [b'.' | b':' | b'/' | b'-', next, ..] if next.is_ascii_digit());
    let next = after.strip_prefix(b" ").map_or(&[][..], |rest| &rest[..word_end(rest, 0)]);
    let hex = word.strip_prefix(b"0x");
    if is_fraction
        || is_among(next, &UNITS)
        || hex.is_none() && !word.iter().all(u8::is_ascii_digit)
    {
        return false;
    }
    let follows_failure = is_among(previous, &["failed", "failure", "fail", "with"]);
    let is_negative = gap.len() > 1 && gap.ends_with(b"-");
    let is_errno = word.len() <= 3 + 3 * usize::from(hex.is_some())
        && if is_negative {
            follows_failure || gap.contains(&b'(') || gap.contains(&b':') && after.is_empty()
        } else {
            follows_failure && gap == b" (" && after.starts_with(b")") || previous == b"HTTPError"
        };
    // In "ERROR 17 frames dropped", the first word is only a log level.
    let counts_something = hex.is_none()
        && !gap.ends_with(b"-")
        && (previous == b"ERROR" || previous == b"ERR" || gap.starts_with(b":"))
        && matches!(after, [b' ', next, ..] if next.is_ascii_alphabetic());
    let is_windows_status =
        |digits: &[u8]| digits.len() == 8 && is_among(&digits[..3], &["800", "801", "887", "c00"]);
    let is_short =
        hex.map_or(word.len() <= 5, |digits| digits.len() <= 4 || is_windows_status(digits));
    is_errno || is_named && is_short && !counts_something
}

/// An address, a hash or a generated name, as opposed to a name with a number in it.
fn is_random(word: &[u8]) -> bool {
    let changes =
        word.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    word[0].is_ascii_digit()
        || word.len() >= 4 && word.iter().all(u8::is_ascii_hexdigit)
        || changes >= 3 && !word.contains(&b'_')
}

/// Writes the line's words to `out`, a space apart, with one `#` for each run of what varies.
pub fn mask(line: &str, style: Style, out: &mut Vec<u8>) {
    let line = line.as_bytes();
    let (mut at, mut previous) = (0, 0..0);
    out.clear();
    let push_mask = |out: &mut Vec<u8>| {
        if !out.ends_with(&[b' ', MASK]) {
            out.extend([b' ', MASK]);
        }
    };
    while at < line.len() {
        if !is_word_byte(line[at]) {
            let names_thread = &line[previous.clone()] == b"thread";
            let closer = match line[at] {
                b'<' if style.masks_quoted
                    && line.get(at + 1).is_some_and(|next| !b"= ".contains(next)) =>
                {
                    Some(b'>')
                }
                quote @ (b'"' | b'\'')
                    if (style.masks_quoted || names_thread)
                        && (at == 0 || !is_word_byte(line[at - 1])) =>
                {
                    Some(quote)
                }
                _ => None,
            };
            // Values in a message of several lines are not closed on this one.
            let is_value = at > 0 && line[at - 1] == b':';
            match closer.and_then(|closer| {
                memchr::memchr(closer, &line[at + 1..]).or(is_value.then_some(line.len()))
            }) {
                Some(length) => {
                    at = line.len().min(at + length + 2);
                    previous = at..at;
                    push_mask(out);
                }
                None => {
                    out.extend(
                        Some(line[at])
                            .filter(|byte| style.keeps_operators && b"=!<>&|".contains(byte)),
                    );
                    at += 1;
                }
            }
            continue;
        }
        let end = word_end(line, at);
        let (word, before, gap) =
            (&line[at..end], &line[previous.clone()], &line[previous.end..at]);
        previous = at..end;
        at = end;
        let is_in_temporary = matches!(gap, b"/" | b"\\") && is_among(before, &TEMPORARY_FOLDERS);
        let rest = &line[end..];
        let rest = &rest[..rest
            .iter()
            .take(64)
            .take_while(|byte| is_in_temporary && !b"/\\ \"':".contains(byte))
            .count()];
        // A file that lies right in the temporary folder was named by someone.
        let is_file = rest.contains(&b'.') && !line[end + rest.len()..].starts_with(b"/");
        if is_in_temporary && !is_file || word.len() >= 9 && word.starts_with(b"tmp") && gap == b"/"
        {
            at += rest.len();
            push_mask(out);
        } else if let Some(end) = serial_name_end(line, end) {
            at = end;
            push_mask(out);
        } else if !word.iter().any(u8::is_ascii_digit) {
            let is_hash = word.len() >= 6 && word.iter().all(u8::is_ascii_hexdigit);
            let is_byte = word.len() == 2
                && word.iter().all(u8::is_ascii_hexdigit)
                && (out.ends_with(&[MASK])
                    || line.get(end) == Some(&b':') && line.get(end + 3) == Some(&b':'));
            if is_hash
                || is_byte
                || word.len() == 3 && CALENDAR_WORDS.iter().any(|name| name.as_bytes() == word)
            {
                push_mask(out);
            } else {
                out.push(b' ');
                out.extend_from_slice(word);
            }
        } else if is_code(word, before, gap, &line[end..]) {
            out.push(b' ');
            out.extend_from_slice(word);
        } else if is_random(word) || word.len() == 2 && word.iter().all(u8::is_ascii_hexdigit) {
            push_mask(out);
        } else {
            out.push(b' ');
            for part in word.split(|&byte| byte == b'_') {
                let letters = part.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
                if is_among(&part[..letters], &NUMBERED_NAMES) {
                    out.extend_from_slice(part);
                } else if part.len() < 6 || !part.iter().any(u8::is_ascii_digit) || !is_random(part)
                {
                    out.extend(part.iter().filter(|byte| !byte.is_ascii_digit()));
                }
            }
        }
    }
}
