//! Asking once before a `ralph.toml` that somebody else wrote reaches outside the sandbox.

use std::path::{Path, PathBuf};
use std::process::Command;

use ralph_core::files::write_atomically;
use ralph_core::text::{printable, stable_hash};
use ralph_exec::Options;

use super::layers::{Layer, project_layer};
use crate::display::{is_interactive, tell};
use crate::failure::{Doing, Failure, Result};

/// The settings that run a command unconfined, send something away, or loosen the sandbox.
const POWERS: [&str; 7] = ["wake", "webhooks", "openclaw", "agents", "sandbox", "caches", "pass-env"];

pub fn require(project: &Path, layer: &Layer) -> Result<()> {
    let asked = powers(layer);
    if asked.is_empty()
        || std::fs::read_to_string(record(project)).is_ok_and(|trusted| trusted == asked)
        || is_users_own(project)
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
    let asked = powers(&project_layer(project)?);
    write_atomically(&record(project), &asked).doing("record the trust")?;
    Ok(printable(&asked))
}

fn powers(layer: &Layer) -> String {
    let asked = layer
        .iter()
        .filter(|(name, value)| POWERS.contains(&name.as_str()) && **value != (*name == "sandbox"));
    asked.map(|(name, value)| format!("  {name} = {value}\n")).collect()
}

fn record(project: &Path) -> PathBuf {
    Options::default_data()
        .join("trusted")
        .join(format!("{:016x}", stable_hash(project.as_os_str().as_encoded_bytes())))
}

/// A file is the user's own if nobody else committed it and no commit of it came from a remote.
/// An author's name alone proves nothing, since anyone can commit under any.
fn is_users_own(project: &Path) -> bool {
    let git = |args: &[&str]| {
        let output = Command::new("git").args(args).current_dir(project).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let Some(remotes) = git(&["remote"]) else { return false };
    let authors = |range: &[&str]| {
        git(&[
            &["log", "--no-show-signature", "--full-history", "--format=%ae"],
            range,
            &["--", "ralph.toml"],
        ]
        .concat())
        .unwrap_or_default()
    };
    let (all, user) = (authors(&["HEAD"]), git(&["var", "GIT_AUTHOR_IDENT"]).unwrap_or_default());
    all.lines().all(|author| user.contains(&format!("<{author}>")))
        && (remotes.is_empty() || all == authors(&["HEAD", "--not", "--remotes"]))
}
