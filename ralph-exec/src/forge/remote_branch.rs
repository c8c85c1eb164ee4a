//! The run branch on a remote: pushing it, which is never forced, and taking in what others pushed.

use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ralph_core::CommitId;
use ralph_core::text::{one_line, tail};

use super::address::Address;
use crate::error::{AtPath, Error, Result};
use crate::git::Repo;
use crate::os::lock;
use crate::os::process::{self, Captured};
use crate::run::RunRef;

/// The user's hook may run their tests.
const TIME_LIMIT: Duration = Duration::from_mins(30);
const MAX_COMPLAINT_BYTES: usize = 600;
const PUSH: [&str; 4] = ["push", "--porcelain", "--no-follow-tags", "--"];

pub struct RemoteBranch<'a> {
    pub run: &'a RunRef,
    pub remote: String,
    /// The forge's, for where git has no login.
    pub token: &'a str,
}

fn git(run: &RunRef, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(args).current_dir(&run.project);
    process::leave_outer_git(&mut command);
    command
}

/// Pushes the run branch with this process's terminal, where git can ask for a passphrase and
/// explain a failure. Says whether it could.
pub fn push_in_terminal(run: &RunRef, remote: &str) -> Result<bool> {
    let refspec = format!("refs/heads/{0}:refs/heads/{0}", run.branch);
    let mut command = git(run, &PUSH);
    let status = command
        .args([remote, &refspec])
        .stdout(Stdio::null())
        .status();
    Ok(status.at("git")?.success())
}

impl RemoteBranch<'_> {
    fn repo(&self) -> Result<Repo> {
        Repo::open(&self.run.project)
    }

    /// Where the run branch is here.
    pub fn tip(&self) -> Result<Option<CommitId>> {
        Ok(self
            .repo()?
            .branch(&self.run.branch)?
            .map(|branch| branch.tip))
    }

    /// Whether the run branch holds this commit.
    pub fn holds(&self, commit: &CommitId) -> Result<bool> {
        let repo = self.repo()?;
        match (repo.resolve(commit)?, self.tip()?) {
            (Some(commit), Some(tip)) => repo.is_ancestor(&commit, &tip),
            _ => Ok(false),
        }
    }

    /// `earlier` is what was pushed last.
    pub async fn push(&self, commit: &CommitId, earlier: Option<&CommitId>) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{}", self.run.branch);
        let pushed = self
            .with_login(&[&PUSH[..], &[&self.remote, &refspec]].concat())
            .await?;
        if !pushed.stdout.contains("[rejected]") {
            return self.require_success(&pushed);
        }
        match earlier {
            Some(earlier) if !self.holds(earlier)? => Err(self.rewritten()),
            _ => Err(self.diverged()),
        }
    }

    /// Moves the run branch from `pushed` to where others have moved it on the remote, and gives that
    /// commit. It gives none while the run is under way, when only its supervisor may move the branch.
    pub async fn take_in(&self, pushed: Option<&CommitId>) -> Result<Option<CommitId>> {
        let run = self.run;
        let _lock = match lock::take(&run.files().supervisor_lock()) {
            Err(Error::RunInProgress { .. }) => return Ok(None),
            taken => taken?,
        };
        let repo = self.repo()?;
        let unchanged = repo
            .branch(&run.branch)?
            .filter(|own| Some(&own.tip) == pushed && own.checkout.is_none());
        let Some(own) = unchanged else {
            return Err(self.diverged());
        };
        let name = format!("refs/heads/{}", run.branch);
        let fetched = format!("{}/fetched", run.refs());
        let refspec = format!("+{name}:{fetched}");
        let fetch = [
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            "--",
            &self.remote,
            &refspec,
        ];
        self.require_success(&self.with_login(&fetch).await?)?;
        let Some(theirs) = repo.resolve(&fetched)? else {
            return Ok(None);
        };
        // They may have rebased it.
        repo.set_ref(
            &format!("{}/pushed-{}", run.refs(), own.tip),
            &own.tip,
            None,
        )?;
        repo.set_ref(&name, &theirs, Some(&own.tip))?;
        repo.git.run(&["update-ref", "-d", &fetched])?;
        Ok(Some(theirs))
    }

    /// With the user's own login or else, over HTTP, with the forge's token.
    async fn with_login(&self, args: &[&str]) -> Result<Captured> {
        let unattended = || {
            let mut command = git(self.run, args);
            command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
            command
        };
        let first = process::capture(unattended(), None, TIME_LIMIT).await?;
        let address = Address::of_remote(&self.run.project, &self.remote).await?;
        if !lacks_login(&first) || address.is_ssh {
            return Ok(first);
        }
        // As a header in a variable, it is in no list of processes, and no credential helper stores it.
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token));
        let earlier = std::env::var("GIT_CONFIG_COUNT").ok();
        let index: usize = earlier.and_then(|count| count.parse().ok()).unwrap_or(0);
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
        process::capture(command, None, TIME_LIMIT).await
    }

    fn require_success(&self, ran: &Captured) -> Result<()> {
        if ran.succeeded() {
            return Ok(());
        }
        let remote = self.remote.clone();
        let cause = one_line(&tail(&ran.stderr, MAX_COMPLAINT_BYTES));
        if lacks_login(ran) {
            return Err(Error::PushNeedsLogin { remote, cause });
        }
        // Git gives up with this status when it cannot reach the remote, and with 1 when it is refused.
        if matches!(ran.code, Some(128) | None) {
            let host = format!("the remote `{remote}`");
            return Err(Error::ForgeUnavailable {
                host,
                cause,
                wait: None,
            });
        }
        Err(Error::Forge(format!(
            "{} cannot be pushed to `{remote}`: {cause}. Mend that, or push it yourself",
            self.run.branch
        )))
    }

    fn diverged(&self) -> Error {
        let (branch, remote) = (&self.run.branch, &self.remote);
        Error::Forge(format!(
            "{branch} on `{remote}` has commits that the run lacks, and Ralph never forces a push. Once the run \
             has ended, merge them with `git switch {branch}`, `git pull --no-rebase {remote} {branch}` and `git switch -`"
        ))
    }

    fn rewritten(&self) -> Error {
        let (branch, remote) = (&self.run.branch, &self.remote);
        Error::Forge(format!(
            "{branch} has been rewritten since it was pushed, and Ralph never forces a push. To replace \
             what is there, run `git push --force-with-lease {remote} {branch}`"
        ))
    }
}

fn lacks_login(ran: &Captured) -> bool {
    let signs = [
        "could not read",
        "Authentication failed",
        "error: 403",
        "Permission denied",
        "denied to",
        "Host key verification",
    ];
    ran.code == Some(128) && signs.iter().any(|sign| ran.stderr.contains(sign))
}

/// How many commits of the user's, up to `commit`, are on no remote and in none of `besides`.
pub fn count_unpublished(repo: &Repo, commit: &CommitId, besides: &[&CommitId]) -> Result<usize> {
    let mut args = vec!["rev-list", "--ignore-missing", commit, "--not", "--remotes"];
    args.extend(besides.iter().map(|commit| commit.as_str()));
    Ok(repo.git.run(&args)?.lines().count())
}
