//! Pushing the run branch. It is never forced.

use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ralph_core::CommitId;
use ralph_core::text::{one_line, tail};

use super::address::Address;
use crate::error::{AtPath, Error, Result};
use crate::os::process::{self, Captured};
use crate::run::RunRef;

/// The user's hook may run their tests.
const PUSH_TIME: Duration = Duration::from_mins(30);
const MAX_COMPLAINT_BYTES: usize = 600;

fn command(run: &RunRef, remote: &str, source: &str) -> Command {
    let mut command = Command::new("git");
    command.current_dir(&run.project);
    process::leave_outer_git(&mut command);
    command.args(["push", "--porcelain", "--no-follow-tags", "--", remote]);
    command.arg(format!("{source}:refs/heads/{}", run.branch));
    command
}

/// Pushes the run branch with this process's terminal, where git can ask for a passphrase and
/// explain a failure. Says whether it could.
pub fn push_in_terminal(run: &RunRef, remote: &str) -> Result<bool> {
    let mut command = command(run, remote, &format!("refs/heads/{}", run.branch));
    let status = command.stdout(Stdio::null()).status().at("git")?;
    Ok(status.success())
}

/// With the user's own login or else, over HTTP, with the forge's token.
pub async fn push(run: &RunRef, remote: &str, commit: &CommitId, token: &str) -> Result<()> {
    let unattended = || {
        let mut command = command(run, remote, commit);
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        command
    };
    let mut pushed = process::capture(unattended(), None, PUSH_TIME).await?;
    let address = Address::of_remote(&run.project, remote).await?;
    if lacks_login(&pushed) && !address.is_ssh {
        // As a header in a variable, it is in no list of processes, and no credential helper stores it.
        let login = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        let index: usize = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse().ok())
            .unwrap_or(0);
        let mut command = unattended();
        command.env("GIT_CONFIG_COUNT", (index + 1).to_string());
        command.env(
            format!("GIT_CONFIG_KEY_{index}"),
            format!("http.{}.extraHeader", address.site),
        );
        command.env(
            format!("GIT_CONFIG_VALUE_{index}"),
            format!("Authorization: Basic {login}"),
        );
        pushed = process::capture(command, None, PUSH_TIME).await?;
    }
    if pushed.succeeded() {
        return Ok(());
    }

    let branch = &run.branch;
    let cause = one_line(&tail(&pushed.stderr, MAX_COMPLAINT_BYTES));
    if pushed.stdout.contains("[rejected]") {
        return Err(diverged(run, remote));
    }
    if lacks_login(&pushed) {
        let remote = remote.into();
        return Err(Error::PushNeedsLogin { remote, cause });
    }
    // Git gives up with this status when it cannot reach the remote, and with 1 when it is refused.
    if matches!(pushed.code, Some(128) | None) {
        return Err(Error::ForgeUnavailable {
            host: format!("the remote `{remote}`"),
            cause,
            wait: None,
        });
    }
    Err(Error::Forge(format!(
        "{branch} cannot be pushed to `{remote}`: {cause}. Mend that, or push it yourself"
    )))
}

fn lacks_login(pushed: &Captured) -> bool {
    let signs = [
        "could not read",
        "Authentication failed",
        "error: 403",
        "Permission denied",
        "denied to",
        "Host key verification",
    ];
    pushed.code == Some(128) && signs.iter().any(|sign| pushed.stderr.contains(sign))
}

pub fn diverged(run: &RunRef, remote: &str) -> Error {
    let branch = &run.branch;
    Error::Forge(format!(
        "{branch} on `{remote}` has commits that the run lacks, and Ralph never forces a push. \
         Take them in with `git fetch {remote} {branch}:{branch}` or by a merge, or else delete that branch there"
    ))
}
