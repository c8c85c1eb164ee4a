//! How this program waits for a forge, asks it for a pull request, and says how that stands.

use std::time::Duration;

use ralph_core::text::one_line;
use ralph_exec::forge::{Destination, Patience, Published, PullRequest};
use ralph_exec::{Error, RunRef};

use crate::format::rounded_duration;
use crate::settings::Settings;
use crate::terminal::print_warning;

pub fn patience(settings: &Settings) -> Patience {
    Patience {
        back_off: settings.back_off(),
        on_wait: warn_of_wait,
    }
}

pub fn warn_of_wait(wait: Duration, cause: &Error) {
    let wait = rounded_duration(wait.as_secs_f64().ceil());
    print_warning(format!("{cause}. Trying again in {wait}"));
}

pub async fn ask_for_pull_request(
    run: &RunRef,
    to: Destination<'_>,
    settings: &Settings,
) -> ralph_exec::Result<()> {
    let warnings = PullRequest::ask_for(run, to, patience(settings)).await?;
    warnings.iter().for_each(print_warning);
    Ok(())
}

pub fn describe(published: &Published) -> String {
    match published {
        Published::NotYet => "The pull request opens when the first task has landed.".into(),
        Published::Open(url) => one_line(url),
        Published::Merged(url) => format!("{} is merged.", one_line(url)),
        Published::Closed(url) => format!("{} is closed. Reopen it there to go on.", one_line(url)),
    }
}
