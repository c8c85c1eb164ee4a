//! Asking once before a `ralph.toml` that somebody else wrote reaches outside the sandbox.

use std::path::{Path, PathBuf};

use ralph_core::files::write_atomically;
use ralph_core::text::{printable, stable_hash};
use ralph_exec::{Options, project};

use super::layers::{Layer, project_layer, user_layer};
use crate::display::{is_interactive, tell};
use crate::failure::{Doing, Failure, Result};

/// The settings that run a command unconfined, send something away, or loosen the sandbox.
const POWERS: [&str; 8] = ["copy", "wake", "webhooks", "openclaw", "agents", "sandbox", "caches", "pass-env"];

/// The settings that need trust only to override the user's own choice.
const BOUNDS: [&str; 4] = ["offline", "max-cost", "max-tokens", "max-time"];

pub fn require(project: &Path, layer: &Layer) -> Result<()> {
    let asked = powers(layer)?;
    if asked.is_empty()
        || std::fs::read_to_string(record(project)).is_ok_and(|trusted| trusted == asked)
        || project::is_users_own(project, "ralph.toml")
    {
        return Ok(());
    }
    let request = format!(
        "this repository's ralph.toml asks for more than the sandbox allows:\n\n{}",
        printable(&asked)
    );
    if is_interactive() {
        tell!("{request}");
        if dialoguer::Confirm::new().with_prompt("Trust it?").default(false).interact()? {
            return grant(project).map(drop);
        }
    }
    Err(Failure::new(format!("{request}\nIf that is fine, run `ralph trust`")))
}

/// Trusts what the project's file asks for now, and gives it.
pub fn grant(project: &Path) -> Result<String> {
    let asked = powers(&project_layer(project)?)?;
    write_atomically(&record(project), &asked).doing("record the trust")?;
    Ok(printable(&asked))
}

fn powers(layer: &Layer) -> Result<String> {
    let own = user_layer()?;
    let is_asking = |(name, value): &(&String, &serde_json::Value)| {
        let overrides = BOUNDS.contains(&name.as_str()) && own.get(*name).is_some_and(|own| own != *value);
        overrides || (POWERS.contains(&name.as_str()) && **value != (*name == "sandbox"))
    };
    Ok(layer.iter().filter(is_asking).map(|(name, value)| format!("  {name} = {value}\n")).collect())
}

fn record(project: &Path) -> PathBuf {
    Options::default_data()
        .join("trusted")
        .join(format!("{:016x}", stable_hash(project.as_os_str().as_encoded_bytes())))
}
