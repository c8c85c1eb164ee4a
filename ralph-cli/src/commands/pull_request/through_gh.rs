//! For a remote in which Ralph finds no forge, such as a mirror. `gh` has settings of its own that
//! may lead to one.

use std::io::{Seek, Write};
use std::process::Command;

use ralph_core::text::head;
use ralph_exec::RunRef;
use ralph_exec::forge::push_in_terminal;

use crate::failure::{Failure, OrCannot, Result};
use crate::report;
use crate::terminal::print_warning;

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 60_000;

pub fn open(run: &RunRef, remote: &str, title: &str) -> Result<()> {
    print_warning(format!(
        "Ralph finds no GitHub or Gitea at `{remote}`, so `gh` opens the pull request, and it is not kept up to date"
    ));
    if !push_in_terminal(run, remote)? {
        return Err(Failure::new("cannot push the branch; the cause is above"));
    }
    let brief = head(&report::brief(run)?, MAX_BODY_BYTES);
    let mut body = tempfile::tempfile().or_cannot("make a temporary file")?;
    let written = body
        .write_all(brief.as_bytes())
        .and_then(|()| body.rewind());
    written.or_cannot("write the report")?;

    let mut create = Command::new("gh");
    create.args([
        "pr",
        "create",
        "--head",
        &run.branch,
        "--title",
        title,
        "--body-file",
        "-",
    ]);
    if let Some(base) = run.state()?.from {
        create.args(["--base", &base]);
    }
    let status = create
        .stdin(body)
        .current_dir(&run.project)
        .status()
        .or_cannot("start `gh`")?;
    if !status.success() {
        return Err(Failure::new(
            "cannot open the pull request; the cause is above",
        ));
    }
    Ok(())
}
