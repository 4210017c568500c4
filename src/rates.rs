//! Rates, confidences and seconds as people type and read them.

const SHARE: &str = "give a fraction such as 0.01 or a percentage such as 1%, between 0 and 100%";

pub fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let seconds =
        text.trim_end_matches('s').parse().ok().filter(|seconds| (0.001..=1e8).contains(seconds));
    seconds.ok_or("give a number of seconds above 0, such as 30 or 0.5")
}

/// "0.01" or "1%", from 0 to 1.
pub fn parse_share(text: &str) -> Result<f64, String> {
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => from_percent(percent),
        None => text.trim().parse().ok(),
    };
    share.filter(|share| (0.0..=1.0).contains(share)).ok_or(SHARE.into())
}

/// The same, without either end.
pub fn parse_rate(text: &str) -> Result<f64, String> {
    parse_share(text).ok().filter(|rate| (1e-6..=1.0 - 1e-6).contains(rate)).ok_or(SHARE.into())
}

/// "0.95", "95" or "95%".
pub fn parse_confidence(text: &str) -> Result<f64, String> {
    let confidence = parse_rate(text).ok().or_else(|| from_percent(text));
    confidence
        .filter(|confidence| (0.5..=0.999_999).contains(confidence))
        .ok_or("give a confidence from 50 to 99.9999, or from 0.5 to 0.999999".into())
}

/// Moves the point in the text, since 99.9 / 100 is not 0.999.
fn from_percent(percent: &str) -> Option<f64> {
    format!("{}e-2", percent.trim()).parse().ok()
}

/// With all the digits that were typed, and no more: 99.9%, 1%.
pub fn exact_percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e10).round() / 1e8)
}

pub fn percent(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}

pub fn percent_range([lower, upper]: [f64; 2]) -> String {
    format!("{} to {}", percent(lower), percent(upper))
}
