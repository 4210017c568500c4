//! Patterns of names: `*` stands for any text, and `\` escapes. Test names are full of the brackets that
//! globs would read. Matching takes linear time, where a backtracking matcher takes pattern times name.

use std::borrow::Cow;

/// The text before the first unescaped `*`, and what follows that `*`. `None` for an invalid escape.
fn split_literal(pattern: &str) -> Option<(Cow<'_, str>, Option<&str>)> {
    let mut literal = Cow::Borrowed("");
    let mut rest = pattern;
    while let Some(index) = rest.find(['*', '\\']) {
        literal += &rest[..index];
        if rest[index..].starts_with('*') {
            return Some((literal, Some(&rest[index + 1..])));
        }
        literal +=
            rest.get(index + 1..index + 2).filter(|escaped| ["*", "\\"].contains(escaped))?;
        rest = &rest[index + 2..];
    }
    Some((literal + rest, None))
}

pub fn is_pattern(text: &str) -> bool {
    let mut rest = Some(text);
    while let Some(pattern) = rest {
        let Some((_, remainder)) = split_literal(pattern) else { return false };
        rest = remainder;
    }
    true
}

/// An invalid `pattern` matches nothing.
pub fn fits(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = split_literal(pattern) else { return false };
    let Some(mut pattern) = rest else { return name == prefix };
    let Some(mut name) = name.strip_prefix(&*prefix) else { return false };
    // The leftmost match of each inner literal leaves the most room for the others.
    while let Some((literal, rest)) = split_literal(pattern) {
        let Some(rest) = rest else { return name.ends_with(&*literal) };
        let Some((_, remainder)) = name.split_once(&*literal) else { return false };
        name = remainder;
        pattern = rest;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_literals_wildcards_and_escapes() {
        let cases = [
            ("a", "a", true),
            ("a", "ab", false),
            ("*", "", true),
            ("a*a", "a", false),
            ("a**a", "aa", true),
            ("*ab*ba", "aba", false),
            ("*ab*ba", "xabyabba", true),
            ("é*[x=?]", "éè[x=?]", true),
            (r"a\*", "a*", true),
            (r"a\*", "ab", false),
            (r"a\\*", r"a\b", true),
            (r"*\é", r"\é", false),
        ];
        for (pattern, name, expected) in cases {
            assert_eq!(fits(pattern, name), expected, "{pattern} on {name}");
        }
        assert_eq!([r"*\\*\*", r"*\a", r"*\"].map(is_pattern), [true, false, false]);
    }
}
