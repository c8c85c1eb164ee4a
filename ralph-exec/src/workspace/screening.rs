//! Gathering the facts that say whether a file of a worktree may land.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ralph_core::CommitId;
use ralph_core::evidence::{AddedSecret, MAX_NEW_FILE_BYTES};
use ralph_core::files::secrets_in;

use crate::error::{AtPath, Result};
use crate::git::{Repo, Worktree};
use crate::os::secrets::Secrets;

const CHUNK_BYTES: u64 = 1 << 20;
/// More than any secret has, so that one which spans two chunks is whole in the second.
const OVERLAP_BYTES: usize = 8 << 10;

/// The size that a file of `bytes` has in git. It differs only behind a filter, such as LFS.
pub fn stored_bytes(worktree: &Worktree, path: &Path, bytes: u64) -> Result<u64> {
    if bytes <= MAX_NEW_FILE_BYTES {
        return Ok(bytes);
    }
    let path = path.to_string_lossy();
    let filter = worktree.git.run(&["check-attr", "filter", "--", &path])?;
    if filter.ends_with(": unspecified") {
        return Ok(bytes);
    }
    let blob = worktree.git.run(&["hash-object", "-w", "--", &path])?;
    let size = worktree.git.run(&["cat-file", "-s", &blob])?;
    Ok(size.parse().unwrap_or(bytes))
}

/// The worst secret that is in `file` and nowhere in `base`.
pub fn added_secret(
    repo: &Repo,
    file: &Path,
    base: &CommitId,
    secrets: &Secrets,
) -> Result<Option<AddedSecret>> {
    let mut reader = File::open(file).at(file)?;
    let mut chunk = vec![];
    let mut worst = None;
    loop {
        chunk.drain(..chunk.len().saturating_sub(OVERLAP_BYTES));
        let read = reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
        if read.at(file)? == 0 {
            return Ok(worst);
        }
        let text = String::from_utf8_lossy(&chunk);
        let own = secrets.found_in(&text);
        let own = own.map(|secret| (secret, AddedSecret::OfTheUser));
        let by_form = secrets_in(&text).map(|secret| (secret, AddedSecret::ByItsForm));
        for (secret, kind) in own.chain(by_form) {
            if Some(kind) > worst && !repo.holds_text(base, secret)? {
                worst = Some(kind);
            }
        }
    }
}
