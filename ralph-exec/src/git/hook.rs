//! The user's own `commit-msg` hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_core::commit_message::shortened;

use super::command::Git;
use crate::error::{AtPath, Error, Result};

const TIME_LIMIT: Duration = Duration::from_mins(1);
const ADVISED_SUBJECT_WIDTH: usize = 50;

/// It runs in the user's checkout and unconfined, as it does for their own commits.
pub struct MessageHook {
    checkout: PathBuf,
    /// The branch that was checked out at the start. Any other may hold a hook that an agent wrote.
    branch: String,
}

impl MessageHook {
    /// `None` if there is no such hook, or the user is on no branch.
    pub(super) fn find(checkout: &Path) -> Result<Option<Self>> {
        let path = Git::as_user(checkout).run(&["rev-parse", "--git-path", "hooks/commit-msg"])?;
        if !checkout.join(path).is_file() {
            return Ok(None);
        }
        let branch = checked_out(checkout)?;
        let checkout = checkout.to_owned();
        Ok(branch.map(|branch| Self { checkout, branch }))
    }

    /// `message` as the hook leaves it, which may be with a trailer added.
    pub fn apply(&self, message: &str) -> Result<String> {
        if checked_out(&self.checkout)?.as_ref() != Some(&self.branch) {
            return Ok(message.into());
        }
        // Where a hook limits the length, the limit is seldom below git's own advice.
        let (subject, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
        let short = shortened(subject, ADVISED_SUBJECT_WIDTH);
        match self.run(message) {
            Err(refusal) if short != subject => self.run(&(short + rest)).or(Err(refusal)),
            verdict => verdict,
        }
    }

    fn run(&self, message: &str) -> Result<String> {
        let file = tempfile::NamedTempFile::new().at("a temporary file")?;
        std::fs::write(&file, format!("{message}\n")).at(&file)?;
        let run = [
            "hook",
            "run",
            "--ignore-missing",
            "commit-msg",
            "--",
            &file.path().to_string_lossy(),
        ];
        let ran = Git::as_user(&self.checkout).run_within(&run, TIME_LIMIT)?;
        if !ran.succeeded() {
            return Err(Error::MessageRefused {
                subject: message.lines().take(1).collect(),
                complaint: ran.complaint(),
            });
        }
        Ok(std::fs::read_to_string(&file).at(&file)?.trim_end().into())
    }
}

fn checked_out(checkout: &Path) -> Result<Option<String>> {
    Git::new(checkout).ask(&["symbolic-ref", "-q", "HEAD"])
}
