//! Everything that people read. Displays only consume events and state.

pub mod events;
pub mod live;
pub mod report;
pub mod status;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use ralph_core::text::printable;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();

/// Prints a line of results. A reader that has gone away is no reason to stop a run.
macro_rules! say {
    ($($part:tt)*) => {{ _ = std::io::Write::write_all(&mut anstream::stdout(), (format!($($part)*) + "\n").as_bytes()); }};
}

/// Prints a line about the work, on standard error.
macro_rules! tell {
    ($($part:tt)*) => {{ _ = std::io::Write::write_all(&mut anstream::stderr(), (format!($($part)*) + "\n").as_bytes()); }};
}

pub(crate) use {say, tell};

/// Whether somebody can answer a question.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Rings the terminal's bell, past the filter that strips control characters where colour is off.
pub fn ring() {
    let mut terminal = std::io::stdout();
    if terminal.is_terminal() {
        _ = terminal.write_all(b"\x07").and_then(|()| terminal.flush());
    }
}

/// A path as short as it can be from here.
pub fn path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(&path.strip_prefix(here).ok().filter(|inside| *inside != "").unwrap_or(path).to_string_lossy())
}

/// A length of time in its two largest units.
pub fn rough(seconds: f64) -> String {
    match seconds.max(0.0).round() as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn exact(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}

/// A moment in local time.
pub fn local(at: Timestamp, format: &str) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}

/// The end of a log file.
pub fn log_tail(path: &Path, bytes: u64) -> String {
    use std::io::{Read, Seek, SeekFrom};
    let mut tail = vec![];
    _ = std::fs::File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
        file.take(bytes).read_to_end(&mut tail)
    });
    printable(&String::from_utf8_lossy(&tail))
}

/// The difference between two texts, in colour.
pub fn diff(name: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new).unified_diff().header(name, name).to_string();
    let paint = |line: &str| {
        let style = [('+', GOOD), ('-', BAD), ('@', FAINT)]
            .into_iter()
            .find(|(sign, _)| line.starts_with(*sign))
            .map_or(Style::new(), |(_, style)| style);
        format!("{style}{line}{style:#}\n")
    };
    printable(&diff).lines().map(paint).collect()
}
