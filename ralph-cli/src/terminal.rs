//! Writing to standard output and standard error, and asking questions there.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::Once;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use ralph_core::text::one_line;

pub const SUCCESS: Style = AnsiColor::Green.on_default();
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();

/// Like `println!`, but it never panics, and it drops the styles where colour is off.
macro_rules! outln {
    ($($part:tt)*) => { $crate::terminal::write_stdout(&(format!($($part)*) + "\n")) };
}

/// Like `eprintln!`, but it never panics, and it drops the styles where colour is off.
macro_rules! errln {
    ($($part:tt)*) => { $crate::terminal::write_stderr(&(format!($($part)*) + "\n")) };
}

pub(crate) use {errln, outln};

/// Output that cannot be written is no reason to stop a run, so this does not fail.
pub fn write_stdout(text: &str) {
    static WARN_ONCE: Once = Once::new();
    match anstream::stdout().write_all(text.as_bytes()) {
        Ok(()) => {}
        // The reader has all that it wants, as in `ralph logs | head`.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            tracing::debug!(%error, "standard output is closed");
        }
        Err(error) => WARN_ONCE.call_once(|| {
            print_warning(format!(
                "cannot write to standard output: {error}. Some output is lost; send it elsewhere"
            ));
        }),
    }
}

pub fn write_stderr(text: &str) {
    // The log goes to the same stream, so there is nowhere left to report a failure.
    _ = anstream::stderr().write_all(text.as_bytes());
}

/// Reports, on standard error, a fault that the command goes on in spite of.
pub fn print_warning(warning: impl Display) {
    let warning = one_line(&warning.to_string());
    errln!("{WARNING}warning{WARNING:#}: {warning}");
}

/// Whether somebody can answer a question.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks for a yes or a no. Enter gives `default`.
pub fn confirm(question: &str, default: bool) -> dialoguer::Result<bool> {
    dialoguer::Confirm::new()
        .with_prompt(question)
        .default(default)
        .interact()
}

pub fn ring_bell() {
    // Not through `anstream`, which strips control characters where colour is off.
    let mut stdout = io::stdout();
    if !stdout.is_terminal() {
        return;
    }
    if let Err(error) = stdout.write_all(b"\x07").and_then(|()| stdout.flush()) {
        // The terminal has closed, so nobody is there to hear it.
        tracing::debug!(%error, "cannot ring the bell");
    }
}

/// Does `work`, and says what it is `doing` if that takes more than a second.
pub async fn announce_if_slow<T>(doing: &str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
        return done;
    }
    errln!("{DIM}{}…{DIM:#}", one_line(doing));
    work.await
}
