//! After a run: `ralph merge`, `report`, `pr` and `clean`.

use std::io::{Seek, Write};
use std::process::Command;

use ralph_core::text::{count, head};
use ralph_exec::{Cleaned, Options, RunRef};

use super::signals;
use crate::args::Format;
use crate::display::report::Report;
use crate::display::say;
use crate::failure::{Doing, Failure, Result};
use crate::runs::{self, Request};

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;

pub async fn merge(run: &RunRef, no_sandbox: bool) -> Result<()> {
    let mut request = Request::of(run);
    request.exec.flags.sandbox = if no_sandbox { Some(false) } else { request.exec.flags.sandbox };
    request.exec.only.clear();
    let merged = request.reopen(run).await?.merge(signals::interruption(Some(run.clone()))?).await?;
    let (done, total) = run.state()?.progress();
    match merged.commits {
        0 => say!("Your branch has all of {} already. {done} of {total} done.", run.branch),
        commits => {
            let checked = if merged.was_checked {
                " Your branch had moved, and the merged tree passed the checks."
            } else {
                ""
            };
            say!("Merged {} from {}.{checked} {done} of {total} done.", count(commits, "commit"), run.branch);
        }
    }
    Ok(())
}

pub fn report(runs: &[RunRef], format: Format) -> Result<()> {
    let reports = runs.iter().map(|run| Report::of(run, format)).collect::<Result<Vec<_>>>()?;
    say!("{}", Report::render(&reports, format, false)?);
    Ok(())
}

pub fn pull_request(run: &RunRef, remote: &str) -> Result<()> {
    which::which("gh")
        .map_err(|_| Failure::new("`gh` is not on PATH. Install GitHub's CLI and run `gh auth login`"))?;
    let report = Report::of(run, Format::Markdown)?;
    let landed: Vec<_> = report.status.tasks.iter().filter(|task| task.phase == "landed").collect();
    let heading = std::fs::read_to_string(&run.plan).ok().and_then(|plan| {
        Some(plan.lines().find_map(|line| line.strip_prefix("# "))?.trim_start_matches("PRD: ").to_owned())
    });
    let Some(first) = landed.first() else {
        return Err(Failure::new(format!("nothing has landed on {}. Run `ralph exec` first", run.branch)));
    };
    let title = head(
        &ralph_core::text::one_line(&heading.filter(|_| landed.len() > 1).unwrap_or(first.title.clone())),
        200,
    );
    let mut body = tempfile::tempfile().doing("make a temporary file")?;
    body.write_all(head(&Report::render(&[report], Format::Markdown, true)?, MAX_BODY_BYTES).as_bytes())
        .and_then(|()| body.rewind())
        .doing("write the report")?;
    let succeed =
        |command: &mut Command, what: &str| match command.current_dir(&run.project).status().doing(what)? {
            status if status.success() => Ok(()),
            _ => Err(Failure::new(format!("cannot {what}; the cause is above"))),
        };
    succeed(
        Command::new("git").args([
            "push",
            "--",
            remote,
            &format!("refs/heads/{0}:refs/heads/{0}", run.branch),
        ]),
        "push the branch",
    )?;
    succeed(
        Command::new("gh")
            .args(["pr", "create", "--head", &run.branch, "--title", &title, "--body-file", "-"])
            .stdin(body),
        "open the pull request",
    )
}

pub fn clean(name: Option<&str>, all: bool, force: bool) -> Result<()> {
    let runs = match name {
        Some(_) => vec![runs::find(name)?],
        None if all => runs::all(),
        None => runs::here(),
    };
    if runs.is_empty() {
        say!("There is nothing to clean here. `--all` cleans every run on this machine.");
    }
    for run in runs {
        if run.supervisor().or(run.watchdog()).is_some() {
            say!("{}: running, so it is left alone", run.name);
            continue;
        }
        match run.clean(&Options::default_data(), force)? {
            Cleaned::Removed => say!("{}: removed", run.name),
            Cleaned::Undelivered => say!(
                "{0}: worktrees and logs freed. A message has yet to be delivered; `ralph clean {0} --force` drops it",
                run.name
            ),
            Cleaned::Trimmed => say!(
                "{0}: worktrees and logs freed. Its unmerged work is kept; `ralph clean {0} --force` drops that too",
                run.name
            ),
        }
    }
    Ok(())
}
