//! The diagnostic log, which `RALPH_LOG` turns on. It goes to standard error.
//!
//! The value is a list of levels and of `module=level`, as in `ralph_exec::git=trace,info`.
//! Only Ralph's own crates are ever logged, because an HTTP client's events can hold a webhook's
//! URL.

use std::env;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::MakeWriterExt;
use tracing_subscriber::layer::SubscriberExt;

use crate::failure::{Failure, OrCannot, Result};

pub const VARIABLE: &str = "RALPH_LOG";

/// As they appear in the log. The program's crate is named after its binary.
const OWN_CRATES: [&str; 4] = ["ralph", "ralph_core", "ralph_exec", "ralph_plan"];

static IS_MUTED: AtomicBool = AtomicBool::new(false);

/// Starts the log, if it is asked for.
pub fn init() -> Result<()> {
    let value = match env::var_os(VARIABLE) {
        Some(value) if !value.is_empty() => value,
        _ => return Ok(()),
    };
    let filter = parse_filter(&value.to_string_lossy()).map_err(|cause| {
        Failure::new(format!(
            "{VARIABLE} is not valid: {cause}. \
             Set it to `debug` or `ralph_exec::git=trace,info`, for example, or unset it"
        ))
    })?;
    let writer = io::stderr.with_filter(|_| !IS_MUTED.load(Ordering::Relaxed));
    // Colour would otherwise depend on which other crates are in the build.
    let lines = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .with_writer(writer);
    let subscriber = tracing_subscriber::registry().with(lines).with(filter);
    tracing::subscriber::set_global_default(subscriber).or_cannot("start the log")?;
    tracing::debug!(version = env!("CARGO_PKG_VERSION"), "starting");
    Ok(())
}

/// Whether lines of the log may appear on the screen at any moment.
pub fn is_on_screen() -> bool {
    LevelFilter::current() != LevelFilter::OFF && io::stderr().is_terminal()
}

/// Drops all events during `work`, which has the whole screen to itself.
pub fn muted<T>(work: impl FnOnce() -> T) -> T {
    IS_MUTED.store(true, Ordering::Relaxed);
    let result = work();
    IS_MUTED.store(false, Ordering::Relaxed);
    result
}

/// `Targets` has a parser of its own, but it applies a bare level to every crate, and takes a
/// mistyped one for the name of a module.
fn parse_filter(value: &str) -> Result<Targets, String> {
    let mut filter = Targets::new();
    for directive in value.split(',').map(str::trim) {
        filter = match directive.split_once('=') {
            Some((module, level)) => filter.with_target(parse_module(module)?, parse_level(level)?),
            None if is_own_module(directive) => {
                filter.with_target(parse_module(directive)?, LevelFilter::TRACE)
            }
            // A target is a prefix, and this one begins the name of each of the four crates.
            None => filter.with_target("ralph", parse_level(directive)?),
        };
    }
    Ok(filter)
}

fn parse_level(level: &str) -> Result<LevelFilter, String> {
    match level.to_lowercase().as_str() {
        "off" => Ok(LevelFilter::OFF),
        "error" => Ok(LevelFilter::ERROR),
        "warn" => Ok(LevelFilter::WARN),
        "info" => Ok(LevelFilter::INFO),
        "debug" => Ok(LevelFilter::DEBUG),
        "trace" => Ok(LevelFilter::TRACE),
        _ => Err(format!(
            "`{level}` is not one of off, error, warn, info, debug and trace"
        )),
    }
}

/// The prefix that selects the events of `module`.
fn parse_module(module: &str) -> Result<String, String> {
    if !is_own_module(module) {
        let crates = OWN_CRATES.join(", ");
        return Err(format!(
            "`{module}` is not in one of Ralph's crates ({crates})"
        ));
    }
    if module == "ralph" {
        // Without the colons, it would select the libraries too.
        return Ok("ralph::".to_owned());
    }
    Ok(module.to_owned())
}

fn is_own_module(module: &str) -> bool {
    let mut names = module.split("::");
    let is_in_own_crate = names
        .next()
        .is_some_and(|first| OWN_CRATES.contains(&first));
    is_in_own_crate && names.all(is_identifier)
}

fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_level_applies_to_ralphs_crates_and_no_others() {
        let filter = parse_filter("DEBUG").unwrap();
        for target in [
            "ralph::runs",
            "ralph_core",
            "ralph_exec::git",
            "ralph_plan::api",
        ] {
            assert!(filter.would_enable(target, &Level::DEBUG), "{target}");
            assert!(!filter.would_enable(target, &Level::TRACE), "{target}");
        }
        for target in ["reqwest::connect", "hyper_util::client", "async_openai"] {
            assert!(!filter.would_enable(target, &Level::ERROR), "{target}");
        }
    }

    #[test]
    fn a_module_has_its_own_level_in_any_order() {
        for value in ["ralph_exec::git=trace,info", "info, ralph_exec::git"] {
            let filter = parse_filter(value).unwrap();
            assert!(filter.would_enable("ralph_exec::git::repo", &Level::TRACE));
            assert!(filter.would_enable("ralph_exec::notify", &Level::INFO));
            assert!(!filter.would_enable("ralph_exec::notify", &Level::DEBUG));
            assert!(!filter.would_enable("reqwest", &Level::ERROR));
        }
    }

    #[test]
    fn naming_the_program_leaves_the_libraries_out() {
        let filter = parse_filter("ralph=debug").unwrap();
        assert!(filter.would_enable("ralph::runs", &Level::DEBUG));
        assert!(!filter.would_enable("ralph_exec::git", &Level::ERROR));
    }

    #[test]
    fn what_cannot_be_understood_is_refused() {
        for (value, cause) in [
            ("degub", "`degub` is not one of off, error"),
            ("ralph_exec=degub", "`degub` is not one of off, error"),
            ("ralph_exec=", "`` is not one of off, error"),
            ("reqwest=trace", "`reqwest` is not in one of Ralph's crates"),
            (
                "ralph_exce=debug",
                "`ralph_exce` is not in one of Ralph's crates",
            ),
            (
                "ralph_exec::git debug",
                "`ralph_exec::git debug` is not one of",
            ),
        ] {
            let error = parse_filter(value).unwrap_err();
            assert!(error.contains(cause), "{value}: {error}");
        }
    }
}
