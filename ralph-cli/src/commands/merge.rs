//! `ralph merge`.

use ralph_core::text::count;
use ralph_exec::{Merged, RunRef};

use crate::failure::Result;
use crate::format::shell_quote;
use crate::request::Request;
use crate::runs::Selector;
use crate::signals;
use crate::terminal::{announce_if_slow, outln};

pub async fn run(run: &RunRef, no_sandbox: bool) -> Result<()> {
    let mut request = Request::load(run)?;
    if no_sandbox {
        request.exec.flags.sandbox = Some(false);
    }
    // The whole branch is merged, and a task that `--only` named may have left the plan since.
    request.exec.only.clear();
    let reopened = request.reopen(run).await?;
    let doing = format!(
        "Merging {}, and checking the result if your branch has moved",
        run.branch
    );
    let merged = announce_if_slow(&doing, reopened.merge(signals::cancel_on_signal(run)?)).await?;
    let (done, total) = run.state()?.progress();
    outln!("{} {done} of {total} done.", describe(&merged, &run.branch));
    let selector = Selector::of(run).as_flag();
    for id in &merged.unsure {
        let command = format!("ralph accept {}{selector}", shell_quote(id));
        outln!(
            "{id} is not ticked: its auditor was unsure. `ralph report` says what to look at, and `{command}` ticks it."
        );
    }
    Ok(())
}

fn describe(merged: &Merged, branch: &str) -> String {
    if merged.commits == 0 {
        return format!("Your branch has all of {branch} already.");
    }
    let mut text = format!("Merged {} from {branch}.", count(merged.commits, "commit"));
    if merged.was_checked {
        text += " Your branch had moved, and the merged tree passed the checks.";
    }
    text
}
