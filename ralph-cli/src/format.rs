//! Paths, times, commands and diffs, written for people.

use std::path::Path;
use std::time::Duration;

use anstyle::Style;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use ralph_core::regex;
use ralph_core::text::printable;
use regex::Captures;
use serde::Serialize;

use crate::terminal::{DIM, ERROR, SUCCESS};

/// `path` relative to the current folder if it is inside that, and otherwise whole.
pub fn short_path(path: &Path) -> String {
    if let Ok(current) = std::env::current_dir()
        && let Ok(relative) = path.strip_prefix(current)
        && !relative.as_os_str().is_empty()
    {
        return printable(&relative.to_string_lossy());
    }
    printable(&path.to_string_lossy())
}

/// A length of time in its two largest units, such as `6m 40s`.
pub fn rounded_duration(seconds: f64) -> String {
    let seconds = seconds.max(0.0).round() as u64;
    let minutes = seconds / 60;
    let hours = minutes / 60;
    if hours > 0 {
        format!("{hours}h {:02}m", minutes % 60)
    } else if minutes > 0 {
        format!("{minutes}m {:02}s", seconds % 60)
    } else {
        format!("{seconds}s")
    }
}

/// A length of time as a setting would give it.
pub fn exact_duration(duration: Duration) -> String {
    let duration = SignedDuration::try_from(duration).unwrap_or(SignedDuration::MAX);
    format!("{duration:#}")
}

/// A moment in the system's time zone, laid out by a `strftime` pattern.
pub fn local_time(at: Timestamp, pattern: &str) -> String {
    at.to_zoned_datetime(TimeZone::system())
        .strftime(pattern)
        .to_string()
}

/// `word`, quoted if a shell needs that to take it as one argument.
pub fn shell_quote(word: &str) -> String {
    shlex::Quoter::new()
        .allow_nul(true)
        .quote(word)
        .expect("only a NUL can be refused, and that is allowed")
        .into_owned()
}

/// One line of JSON. JSON itself lets terminal controls and marks of direction stand as they are.
pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("what is printed is plain data");
    let escape = |found: &Captures| {
        found[0]
            .chars()
            .map(|c| format!("\\u{:04x}", u32::from(c)))
            .collect::<String>()
    };
    regex!(r"[\u{7f}-\u{9f}\u{61c}\u{200e}\u{200f}\u{2028}-\u{202e}\u{2066}-\u{2069}]")
        .replace_all(&json, escape)
        .into_owned()
}

/// The unified diff between two versions of the file `name`.
pub fn coloured_diff(name: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new)
        .unified_diff()
        .header(name, name)
        .to_string();
    printable(&diff).lines().map(coloured_diff_line).collect()
}

fn coloured_diff_line(line: &str) -> String {
    let style = match line.chars().next() {
        Some('+') => SUCCESS,
        Some('-') => ERROR,
        Some('@') => DIM,
        _ => Style::new(),
    };
    format!("{style}{line}{style:#}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_holds_no_raw_control_and_still_says_the_same() {
        let text = "a\u{9b}2J\u{202e}é\u{1b}";
        assert_eq!(json_line(&text), r#""a\u009b2J\u202eé\u001b""#);
        assert_eq!(
            serde_json::from_str::<String>(&json_line(&text)).unwrap(),
            text
        );
    }

    #[test]
    fn a_duration_keeps_its_two_largest_units() {
        for (seconds, expected) in [
            (-3.0, "0s"),
            (59.4, "59s"),
            (59.6, "1m 00s"),
            (3599.0, "59m 59s"),
            (3600.0, "1h 00m"),
            (90_061.0, "25h 01m"),
        ] {
            assert_eq!(rounded_duration(seconds), expected);
        }
    }
}
