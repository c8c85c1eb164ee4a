//! Asking once before a `ralph.toml` that somebody else wrote reaches outside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::files::write_atomically;
use ralph_core::text::{printable, stable_hash};
use ralph_exec::Options;
use ralph_exec::project::{is_users_own, setup_opens_paths};
use serde_json::Value;

use super::files::{project_layer, user_layer};
use super::layer::Layer;
use crate::failure::{Failure, OrCannot, Result};
use crate::files::if_present;
use crate::terminal::{confirm, errln, is_interactive};

/// Fails unless the project's settings need no trust, have it already, or are given it now.
pub fn require(project: &Path, project_layer: &Layer) -> Result<()> {
    let requested = settings_needing_trust(project_layer, &user_layer()?);
    if requested.is_empty()
        || was_granted(project, &requested)
        || is_users_own(project, "ralph.toml")
    {
        return Ok(());
    }
    let explanation = format!(
        "this repository's ralph.toml asks for more than the sandbox allows:\n\n{}",
        printable(&requested)
    );
    if is_interactive() {
        errln!("{explanation}");
        if confirm("Trust it?", false)? {
            grant(project)?;
            return Ok(());
        }
    }
    Err(Failure::new(format!(
        "{explanation}\nIf that is fine, run `ralph trust`"
    )))
}

/// Trusts what the project's file asks for now, and returns that for display.
pub fn grant(project: &Path) -> Result<String> {
    let requested = settings_needing_trust(&project_layer(project)?, &user_layer()?);
    write_atomically(&record_path(project), &requested).or_cannot("record the trust")?;
    Ok(printable(&requested))
}

fn was_granted(project: &Path, requested: &str) -> bool {
    let path = record_path(project);
    match if_present(fs::read_to_string(&path)) {
        Ok(granted) => granted.as_deref() == Some(requested),
        Err(error) => {
            // Asking again is safe, and a yes replaces the record.
            tracing::warn!(%error, ?path, "cannot read what was trusted");
            false
        }
    }
}

fn record_path(project: &Path) -> PathBuf {
    let hash = stable_hash(project.as_os_str().as_encoded_bytes());
    Options::default_data().join(format!("trusted/{hash:016x}"))
}

/// One line for each. This text is also the stored record, so changing its form revokes all trust.
fn settings_needing_trust(project_layer: &Layer, user_layer: &Layer) -> String {
    project_layer
        .iter()
        .filter(|(name, value)| {
            loosens_confinement(name, value) || overrides_users_limit(name, value, user_layer)
        })
        .map(|(name, value)| format!("  {name} = {value}\n"))
        .collect()
}

/// Whether a setting runs a command unconfined, sends something away, or opens the sandbox.
fn loosens_confinement(name: &str, value: &Value) -> bool {
    match name {
        "sandbox" => value.as_bool() != Some(true),
        "setup" => value.as_str().is_some_and(setup_opens_paths),
        "runner" => value.as_str() != Some("local"),
        "openclaw" | "no-login" => value.as_bool() != Some(false),
        "copy" | "wake" | "webhooks" | "agents" | "read" | "caches" | "pass-env" => true,
        _ => false,
    }
}

/// A project may set these limits freely, unless the user has chosen otherwise.
fn overrides_users_limit(name: &str, value: &Value, user_layer: &Layer) -> bool {
    let is_limit = matches!(name, "offline" | "max-cost" | "max-tokens" | "max-time");
    is_limit && user_layer.get(name).is_some_and(|chosen| chosen != value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_widens_a_projects_reach_needs_trust() {
        let user: Layer = toml::from_str("max-cost = 5\njobs = 1").unwrap();
        for (project, record) in [
            ("sandbox = true", ""),
            ("sandbox = false", "  sandbox = false\n"),
            ("openclaw = false", ""),
            ("openclaw = true", "  openclaw = true\n"),
            ("wake = 'true'", "  wake = \"true\"\n"),
            ("copy = ['.env']", "  copy = [\".env\"]\n"),
            ("max-cost = 5", ""),
            ("max-cost = 50", "  max-cost = 50\n"),
            ("max-tokens = 9", ""),
            ("jobs = 9", ""),
            ("runner = 'local'", ""),
            ("runner = 'temporal'", "  runner = \"temporal\"\n"),
            ("no-login = true", "  no-login = true\n"),
        ] {
            let layer = toml::from_str(project).unwrap();
            assert_eq!(settings_needing_trust(&layer, &user), record, "{project}");
        }
    }
}
