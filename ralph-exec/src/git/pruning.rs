//! Living with `git gc --prune=now`, which may take any new object before it has a ref.

use std::time::{Duration, Instant};

use nix::sys::signal::kill;
use nix::unistd::Pid;
use ralph_core::CommitId;

use super::repo::Repo;
use crate::error::{Error, Result};
use crate::os::files;

const TRIES: u32 = 3;
const LONGEST_GC: Duration = Duration::from_mins(2);
const PAUSE: Duration = Duration::from_millis(20);

/// Gives `commit` a ref, so that `git gc` spares it. Fails if a part of it was pruned before that,
/// and then leaves no ref, since a broken one would stop the user's own git.
pub fn keep(repo: &Repo, name: &str, commit: &CommitId) -> Result<()> {
    repo.set_ref(name, commit, None)?;
    // One that is under way may have listed the refs already.
    wait_for_gc(repo)?;
    let own_objects = format!("{commit}^!");
    let is_whole = repo
        .git
        .run(&["rev-list", "--objects", "--quiet", &own_objects]);
    if is_whole.is_err() {
        repo.git.run(&["update-ref", "--no-deref", "-d", name])?;
    }
    is_whole.map(drop)
}

/// Does `work`, and again if git fails in it. It is told whether it has been tried before.
pub fn again_if_pruned<T>(repo: &Repo, work: impl Fn(bool) -> Result<T>) -> Result<T> {
    let mut tries = 1;
    loop {
        match work(tries > 1) {
            Err(error @ (Error::Git { .. } | Error::UnreadableObject { .. })) if tries < TRIES => {
                tracing::warn!(%error, "trying again, as objects may have been pruned");
                wait_for_gc(repo)?;
                tries += 1;
            }
            result => return result,
        }
    }
}

/// `git gc` writes its process and its host to this file while it runs.
fn wait_for_gc(repo: &Repo) -> Result<()> {
    let began = Instant::now();
    while let Some(owner) = files::read_text(&repo.common_dir.join("gc.pid"))? {
        let pid = owner.split(' ').next().and_then(|pid| pid.parse().ok());
        let is_running = pid.is_some_and(|pid| kill(Pid::from_raw(pid), None).is_ok());
        if !is_running || began.elapsed() > LONGEST_GC {
            break;
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}
