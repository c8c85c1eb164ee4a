//! `ralph pr`.

mod follow;
mod through_gh;

use std::process::ExitCode;

use ralph_exec::forge::{Destination, Published, PullRequest, push_in_terminal, title};
use ralph_exec::{Error, RunRef};

use crate::args::PullRequestArgs;
use crate::background::spawn;
use crate::failure::{Failure, Result};
use crate::request::Request;
use crate::terminal::{is_interactive, outln};
use crate::{forge, outbox};

pub async fn run(run: &RunRef, args: &PullRequestArgs) -> Result<ExitCode> {
    let state = run.state()?;
    let title = title(&state);
    if title.is_none() && !state.is_open() {
        return Err(Failure::new(format!(
            "nothing has landed on {}. Run `ralph exec` first",
            run.branch
        )));
    }
    let request = Request::load_or_warn(run);
    let settings = request.usable_settings(run);
    let to = Destination {
        remote: &args.remote,
        into: args.into.as_deref(),
    };
    match (forge::ask_for_pull_request(run, to, &settings).await, title) {
        (Err(Error::NoForge { .. }), Some(title)) if !args.follow && which::which("gh").is_ok() => {
            through_gh::open(run, &args.remote, &title)?;
            return Ok(ExitCode::SUCCESS);
        }
        (asked, _) => asked?,
    }

    let pull_request = PullRequest::of(run).await?;
    let update = || pull_request.update(outbox::describe);
    let mut published = forge::patience(&settings).retry(update).await;
    // A key may need its passphrase, which only the terminal can be asked for.
    if matches!(published, Err(Error::PushNeedsLogin { .. }))
        && is_interactive()
        && push_in_terminal(run, &args.remote)?
    {
        published = update().await;
    }
    let outbox = outbox::of(run, &request);
    let published = match published {
        Err(error @ Error::ForgeUnavailable { .. }) => {
            outbox.post_progress();
            spawn::deliver_later(run)?;
            return Err(Failure::new(format!(
                "{error}. Ralph keeps trying in the background, and `ralph status` shows how that goes"
            )));
        }
        other => other?,
    };
    outbox.forget_progress();
    outln!("{}", forge::describe(&published));
    if args.follow && matches!(published, Published::Open(_) | Published::NotYet) {
        return follow::run(run, &pull_request, args).await;
    }
    Ok(ExitCode::SUCCESS)
}
