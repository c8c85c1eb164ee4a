//! `ralph clean`.

use ralph_exec::{Cleaned, Options, RunRef};

use crate::failure::Result;
use crate::request::Request;
use crate::runs;
use crate::terminal::outln;

pub async fn run(name: Option<&str>, all: bool, force: bool) -> Result<()> {
    let runs = if name.is_some() {
        vec![runs::find(name)?]
    } else if all {
        runs::all()
    } else {
        runs::in_current_repository()?.unwrap_or_default()
    };
    if runs.is_empty() {
        outln!("There is nothing to clean here. `--all` cleans every run on this machine.");
    }
    for run in &runs {
        clean(run, force).await?;
    }
    Ok(())
}

async fn clean(run: &RunRef, force: bool) -> Result<()> {
    let name = &run.name;
    if runs::holder(run).is_some() {
        outln!("{name}: running, so it is left alone");
        return Ok(());
    }
    if run.is_on_workers() {
        Request::load_or_warn(run).leave_workers(run).await;
    }
    match run.clean(&Options::default_data(), force)? {
        Cleaned::Removed => outln!("{name}: removed"),
        Cleaned::Undelivered => outln!(
            "{name}: worktrees and logs freed. A message has yet to be delivered; \
             `ralph clean {name} --force` drops it"
        ),
        Cleaned::HoldsLeftOut(folder) => outln!(
            "{name}: worktrees and logs freed. The files that were left out of its commits are kept \
             in {}; `ralph clean {name} --force` drops them",
            folder.display()
        ),
        Cleaned::Trimmed => outln!(
            "{name}: worktrees and logs freed. Its unmerged work is kept; \
             `ralph clean {name} --force` drops that too"
        ),
    }
    Ok(())
}
