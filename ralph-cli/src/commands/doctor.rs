//! `ralph doctor`.

use std::path::Path;
use std::process::{Command, ExitCode};

use ralph_core::checklist::Checklist;
use ralph_exec::{Agent, AgentProgram, Confinement, RunRef, project};

use crate::args::Flags;
use crate::display::{BAD, GOOD, WARY, say};
use crate::failure::{Failure, Result};
use crate::settings::Settings;
use crate::{planner, runs};

/// Whether everything that a run cannot do without has been found so far.
struct Examination(bool);

impl Examination {
    fn finding(&mut self, subject: &str, is_required: bool, result: Result<String>) {
        self.0 &= result.is_ok() || !is_required;
        let ((style, word), text) = match result {
            Ok(text) => ((GOOD, "ok"), text),
            Err(failure) => {
                (if is_required { (BAD, "failed") } else { (WARY, "absent") }, failure.to_string())
            }
        };
        say!(
            "{style}{word:7}{style:#}{subject:10}{}",
            ralph_core::text::printable(&text).replace('\n', "\n               ")
        );
    }
}

pub async fn run() -> Result<ExitCode> {
    let (project, mut examination) = (runs::project()?, Examination(true));
    let (loaded, settings) = match Settings::load(&project, &Flags::default()) {
        Ok(settings) => (Ok("valid".into()), settings),
        Err(failure) => (Err(failure), Settings::default()),
    };
    examination.finding("settings", true, loaded);
    examination.finding("git", true, git(&project));
    examination.finding(
        "tmux",
        false,
        output(&project, "tmux", &["-V"]).ok_or_else(|| Failure::new("install tmux to use `--detach`")),
    );
    let is_confined = settings.sandbox.unwrap_or(true);
    examination.finding(
        "sandbox",
        is_confined,
        Confinement::probe().await.map(|()| "works".into()).map_err(Failure::from),
    );
    let chosen = settings.agent.as_deref().unwrap_or("codex");
    let others = AgentProgram::BUILT_IN
        .into_iter()
        .filter(|name| which::which(name).is_ok())
        .chain(settings.agents.keys().map(String::as_str));
    for name in [chosen].into_iter().chain(others.filter(|name| *name != chosen)) {
        let found = async { Ok(settings.program(name)?.preflight(is_confined).await?) }.await;
        examination.finding(if name == chosen { "agent" } else { "also" }, name == chosen, found);
    }
    examination.finding("planner", false, planner::choose(&settings).await.map(|model| model.name()));
    // An empty project needs no checks yet.
    let none = || Failure::new("none found. Unless the project is still empty, set `checks` in ralph.toml");
    let found = checks(&project, &settings);
    examination.finding("checks", found.is_some(), found.unwrap_or_else(|| Err(none())));
    Ok(super::verdict(examination.0))
}

fn git(project: &Path) -> Result<String> {
    RunRef::of_project(project)?;
    let anonymous = || {
        Failure::new(
            "git does not know who you are. Set `user.name` and `user.email` with `git config --global`",
        )
    };
    output(project, "git", &["var", "GIT_COMMITTER_IDENT"])
        .and(output(project, "git", &["--version"]))
        .ok_or_else(anonymous)
}

fn checks(project: &Path, settings: &Settings) -> Option<Result<String>> {
    let plan = runs::plan(project, None).ok().and_then(|plan| Checklist::load(plan, None).ok());
    let detected = project::detect(project);
    let sources =
        [settings.checks.clone(), plan.map(|plan| plan.checks).unwrap_or_default(), detected.checks];
    let checks = sources.into_iter().find(|checks| !checks.is_empty())?;
    // A set-up command may be what installs the program.
    let mut programs = checks
        .iter()
        .filter_map(|check| check.split_whitespace().next())
        .filter(|_| detected.setup.is_none());
    let is_missing = |program: &&str| {
        !program.contains('=') && output(project, "sh", &["-c", "command -v \"$1\"", "sh", program]).is_none()
    };
    Some(match programs.find(is_missing) {
        Some(program) => Err(Failure::new(format!(
            "`{program}` is not on PATH. Install it, or set other `checks` in ralph.toml"
        ))),
        None => Ok(checks.join("\n  ")),
    })
}

fn output(folder: &Path, program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).current_dir(folder).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
