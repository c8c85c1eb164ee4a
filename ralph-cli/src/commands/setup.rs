//! Setting a project up: `ralph init`, `trust` and `notify`.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use ralph_exec::State;
use ralph_exec::notify::{Sink, Wake, WakeEvent};
use ralph_exec::project::detect;

use crate::failure::{Failure, OrCannot, Result};
use crate::format::short_path;
use crate::settings::{self, Flags};
use crate::terminal::{ERROR, SUCCESS, outln};
use crate::{exit, project};

pub fn init() -> Result<()> {
    let project = project::current()?;
    let text = starter_settings(&project);
    let path = project.join("ralph.toml");
    let shown_path = short_path(&path);
    if path.exists() {
        return Err(Failure::new(format!(
            "{shown_path} exists already. Edit it, or delete it first"
        )));
    }
    let mut file = File::create_new(&path).or_cannot(format!("create {shown_path}"))?;
    file.write_all(text.as_bytes())
        .or_cannot("write ralph.toml")?;
    outln!("Wrote {shown_path}:\n\n{text}\nNext: `ralph doctor`, then `ralph plan \"your goal\"`");
    Ok(())
}

fn starter_settings(project: &Path) -> String {
    let mut detected = detect(project);
    if detected.checks.is_empty() {
        detected.checks.push("make test".into());
    }
    let checks = toml::Value::from(detected.checks);
    let setup = toml::Value::from(detected.setup.as_deref().unwrap_or("make deps"));
    format!(
        r#"# Settings for Ralph. `ralph schema` describes them all.

# codex, claude, opencode, gemini, qwen or copilot. Unless you set it: the first that is signed in.
# agent = "codex"

# A fresh agent audits each task. Another vendor's sees more, if you have both.
# audit-agent = "claude"

# What must pass before a task lands. Unless you set it: the plan's own list, or else this.
# checks = {checks}

# Installs dependencies in each worktree. Detected unless you set it.
# setup = {setup}

# Ignored files that the tests need. They are never committed.
# copy = [".env"]

# Paths that no agent may change.
# protect = ["migrations"]

# Agents at work at once.
# jobs = 3
"#
    )
}

pub fn trust() -> Result<()> {
    let trusted = settings::trust::grant(&project::current()?)?;
    if trusted.is_empty() {
        outln!("ralph.toml asks for nothing that needs trust.");
    } else {
        outln!("Trusted, until these change:\n{}", trusted.trim_end());
    }
    Ok(())
}

pub async fn notify(test: bool, wake: Option<String>) -> Result<ExitCode> {
    let project = project::current()?;
    let flags = Flags {
        wake,
        ..Flags::default()
    };
    let sinks = settings::load(&project, &flags)?.sinks()?;
    if test {
        return Ok(test_sinks(&sinks, &project).await);
    }
    for sink in sinks {
        outln!("{sink}");
    }
    Ok(ExitCode::SUCCESS)
}

async fn test_sinks(sinks: &[Sink], project: &Path) -> ExitCode {
    let message = Wake::new(WakeEvent::Test, "test", &State::default());
    let mut all_work = true;
    for sink in sinks {
        match sink.deliver(&message, project).await {
            Ok(()) => outln!("{SUCCESS}sent{SUCCESS:#}    {sink}"),
            Err(error) if sink.is_best_effort() => outln!("none    {sink}: {error}"),
            Err(error) => {
                all_work = false;
                outln!("{ERROR}failed{ERROR:#}  {sink}: {error}");
            }
        }
    }
    exit::success_if(all_work)
}
