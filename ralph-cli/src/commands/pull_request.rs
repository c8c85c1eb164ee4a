//! `ralph pr`.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use ralph_core::text::{head, one_line};
use ralph_exec::RunRef;

use crate::args::ReportFormat;
use crate::display::phase::TaskPhase;
use crate::failure::{Failure, OrCannot, Result};
use crate::report::{self, Length, Report};
use crate::terminal::print_warning;

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;
const MAX_TITLE_BYTES: usize = 200;

pub fn run(run: &RunRef, remote: &str) -> Result<()> {
    if which::which("gh").is_err() {
        return Err(Failure::new(
            "`gh` is not on PATH. Install GitHub's CLI and run `gh auth login`",
        ));
    }
    let report = Report::of(run, ReportFormat::Markdown)?;
    let title = title(run, &report)?;
    let body = body_file(report)?;
    let branch = &run.branch;

    let mut push = Command::new("git");
    push.args(["push", "--", remote])
        .arg(format!("refs/heads/{branch}:refs/heads/{branch}"));
    run_in(&run.project, push, "push the branch")?;

    let mut create = Command::new("gh");
    create
        .args(["pr", "create", "--head", branch, "--title", &title])
        .args(["--body-file", "-"])
        .stdin(body);
    if let Some(base) = base_on_remote(run, remote)? {
        create.args(["--base", &base]);
    }
    run_in(&run.project, create, "open the pull request")
}

/// The branch that the run started from, unless the remote is known to lack it.
fn base_on_remote(run: &RunRef, remote: &str) -> Result<Option<String>> {
    /// The status with which `git ls-remote` says that nothing matches.
    const NO_MATCH: i32 = 2;

    let Some(base) = run.state()?.from else {
        return Ok(None);
    };
    let listed = Command::new("git")
        .args(["ls-remote", "--exit-code", "--", remote])
        .arg(format!("refs/heads/{base}"))
        .current_dir(&run.project)
        .output()
        .or_cannot("ask the remote for its branches")?;
    if listed.status.code() == Some(NO_MATCH) {
        print_warning(format!(
            "the run started from {base}, which {remote} does not have, \
             so the pull request aims at the default branch"
        ));
        return Ok(None);
    }
    Ok(Some(base))
}

/// The title of the only task that has landed, or the plan's heading if several have.
fn title(run: &RunRef, report: &Report) -> Result<String> {
    let tasks = &report.status.tasks;
    let landed: Vec<_> = tasks
        .iter()
        .filter(|task| task.phase == TaskPhase::Landed)
        .collect();
    let title = match landed.as_slice() {
        [] => {
            return Err(Failure::new(format!(
                "nothing has landed on {}. Run `ralph exec` first",
                run.branch
            )));
        }
        [only] => only.title.clone(),
        [first, ..] => plan_heading(&run.plan).unwrap_or_else(|| first.title.clone()),
    };
    Ok(head(&one_line(&title), MAX_TITLE_BYTES))
}

fn plan_heading(plan: &Path) -> Option<String> {
    let text = match fs::read_to_string(plan) {
        Ok(text) => text,
        Err(error) => {
            // A plan may be a folder, or be gone by now. A task's title will do.
            tracing::debug!(%error, ?plan, "cannot read the plan's heading");
            return None;
        }
    };
    let heading = text.lines().find_map(|line| line.strip_prefix("# "))?;
    Some(heading.trim_start_matches("PRD: ").to_owned())
}

fn body_file(report: Report) -> Result<File> {
    let markdown = report::render(&[report], ReportFormat::Markdown, Length::Brief)?;
    let mut body = head(&markdown, MAX_BODY_BYTES);
    if markdown.len() > MAX_BODY_BYTES {
        body += "\n\nThe rest does not fit here. `ralph report` has all of it.";
    }
    let mut file = tempfile::tempfile().or_cannot("make a temporary file")?;
    file.write_all(body.as_bytes())
        .or_cannot("write the report")?;
    file.rewind().or_cannot("write the report")?;
    Ok(file)
}

/// The command shares this terminal, so it can ask for a password and explain its own failure.
fn run_in(folder: &Path, mut command: Command, purpose: &str) -> Result<()> {
    let status = command.current_dir(folder).status().or_cannot(purpose)?;
    if !status.success() {
        return Err(Failure::new(format!(
            "cannot {purpose}; the cause is above"
        )));
    }
    Ok(())
}
