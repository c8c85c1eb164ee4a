//! Carrying a run's commits through the remote `origin`, each under a ref of its own.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use ralph_core::text::one_line;
use ralph_core::{CommitId, regex};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::messages::Parcel;
use crate::error::{AtPath, Error, Result};
use crate::git::{self, NewCommit, Repo};
use crate::model::TextFile;
use crate::os::blocking;

/// The server refuses a message of 2 MB, and a log travels beside this.
const MAX_INLINE_BYTES: usize = 1 << 20;
const PARCEL_FILE: &str = "parcel.json";
const LISTING_TIME: Duration = Duration::from_mins(1);
const TRANSFER_TIME: Duration = Duration::from_mins(15);
/// The most refs that one command line names.
const BATCH: usize = 500;

/// Fails unless there is a remote, and commits are all that has to travel through it.
pub fn require_carriable(repo: &Repo) -> Result<()> {
    if repo.git.ask(&["remote", "get-url", "origin"])?.is_none() {
        return Err(Error::NoOrigin);
    }
    // A worker would keep a large file's content to itself, or push a secret file unencrypted.
    let filtered = [
        "grep",
        "-l",
        "-E",
        "^[^#]*[[:space:]]filter=",
        "--",
        ":(glob)**/.gitattributes",
    ];
    match repo.git.ask(&filtered)? {
        Some(files) => Err(Error::FilteredFiles(one_line(&files))),
        None => Ok(()),
    }
}

#[derive(Clone)]
pub struct Carrier {
    repo: Arc<Repo>,
    /// What the names of the run's refs on the remote begin with.
    prefix: String,
    /// The commits that have gone either way, and so are both here and there.
    carried: Arc<Mutex<HashSet<CommitId>>>,
}

impl Carrier {
    pub fn new(repo: Arc<Repo>, run: &str) -> Self {
        Self {
            repo,
            prefix: format!("refs/ralph/{run}/"),
            carried: Arc::default(),
        }
    }

    pub async fn send(&self, commits: Vec<&CommitId>) -> Result<()> {
        let new = self.not_carried(commits)?;
        let refs = new.iter().map(|id| format!("{id}:{}{id}", self.prefix));
        self.push(refs.collect()).await?;
        self.carried.lock().extend(new);
        Ok(())
    }

    /// The commits get no ref here. That is for the caller, whose repository may be the user's.
    pub async fn receive(&self, commits: Vec<&CommitId>) -> Result<()> {
        let new = self.not_carried(commits)?;
        // One that is here already may lack its files, while another job is fetching it.
        let refs = Vec::from_iter(new.iter().map(|id| format!("{}{id}", self.prefix)));
        if !refs.is_empty() {
            let fetch = [
                "fetch",
                "-q",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                "--no-auto-maintenance",
                "--refmap=",
            ];
            self.with_remote(&fetch, refs).await?;
        }
        self.carried.lock().extend(new);
        Ok(())
    }

    /// They come from another machine, and are about to be part of a command.
    fn not_carried(&self, commits: Vec<&CommitId>) -> Result<BTreeSet<CommitId>> {
        let is_id = |id: &str| regex!("^[0-9a-f]{40,64}$").is_match(id);
        if let Some(other) = commits.iter().find(|id| !is_id(id)) {
            return Err(Error::UnreadableObject {
                id: other.to_string(),
                cause: "that is not the id of a commit".into(),
            });
        }
        let carried = self.carried.lock();
        let new = commits.into_iter().filter(|id| !carried.contains(*id));
        Ok(new.cloned().collect())
    }

    pub async fn pack(&self, value: &impl Serialize) -> Result<Parcel> {
        let json = serde_json::value::to_raw_value(value).at(PARCEL_FILE)?;
        if json.get().len() <= MAX_INLINE_BYTES {
            return Ok(Parcel::Inline(json));
        }
        self.send_as_commit(json.get().into())
            .await
            .map(Parcel::InCommit)
    }

    /// Finds out whether the remote takes this machine's commits, before any is paid for.
    pub async fn try_push(&self) -> Result<()> {
        self.send_as_commit(Uuid::new_v4().to_string())
            .await
            .map(drop)
    }

    async fn send_as_commit(&self, text: String) -> Result<CommitId> {
        let file = TextFile {
            path: PARCEL_FILE.into(),
            text,
            is_executable: false,
        };
        let repo = self.repo.clone();
        let commit = blocking(move || {
            let commit = NewCommit {
                tree: &git::with_files(&repo.objects, &repo.objects.empty_tree()?, &[file])?,
                parents: &[],
                message: "A message between a run and its worker",
                sign: false,
            };
            commit.store(&repo.objects)
        })
        .await?;
        self.send(vec![&commit]).await?;
        Ok(commit)
    }

    pub async fn unpack<T: DeserializeOwned>(&self, parcel: &Parcel) -> Result<T> {
        let read = match parcel {
            Parcel::Inline(json) => serde_json::from_str(json.get()),
            Parcel::InCommit(commit) => {
                self.receive(vec![commit]).await?;
                let (git, file) = (self.repo.git.clone(), format!("{commit}:{PARCEL_FILE}"));
                let json = blocking(move || git.bytes(&["cat-file", "blob", &file], &[])).await?;
                serde_json::from_slice(&json)
            }
        };
        read.map_err(|error| Error::OtherBuild(error.to_string()))
    }

    /// The run's refs on the remote.
    pub async fn refs(&self) -> Result<Vec<String>> {
        let pattern = format!("{}*", self.prefix);
        let listing = self.with_remote(&["ls-remote"], vec![pattern]).await?;
        let names = listing.lines().filter_map(|line| line.split_once('\t'));
        let own = names.filter(|(_, name)| name.starts_with(&self.prefix));
        Ok(own.map(|(_, name)| name.into()).collect())
    }

    pub async fn clear(&self) -> Result<()> {
        for names in self.refs().await?.chunks(BATCH) {
            self.push(names.iter().map(|name| format!(":{name}")).collect())
                .await?;
        }
        self.carried.lock().clear();
        Ok(())
    }

    async fn push(&self, refspecs: Vec<String>) -> Result<()> {
        if refspecs.is_empty() {
            return Ok(());
        }
        let push = [
            "push",
            "-q",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ];
        let Err(error) = self.with_remote(&push, refspecs.clone()).await else {
            return Ok(());
        };
        // Two jobs may create the same ref at once. One fails, and then finds it there.
        tracing::debug!(%error, "pushing again, if the remote is within reach");
        self.refs().await?;
        match self.with_remote(&push, refspecs).await {
            Err(Error::RemoteUnreachable(cause)) => Err(Error::PushRefused(cause)),
            pushed => pushed.map(drop),
        }
    }

    async fn with_remote(&self, command: &[&'static str], refs: Vec<String>) -> Result<String> {
        let git = self.repo.git.clone();
        let git = git.with_setting("remote.origin.mirror=false");
        let command = command.to_vec();
        blocking(move || {
            let is_listing = command == ["ls-remote"];
            let limit = if is_listing {
                LISTING_TIME
            } else {
                TRANSFER_TIME
            };
            let mut args: Vec<&str> = command;
            args.push("origin");
            args.extend(refs.iter().map(String::as_str));
            let ran = git.run_within(&args, limit)?;
            if !ran.succeeded() {
                return Err(Error::RemoteUnreachable(one_line(&ran.complaint())));
            }
            Ok(ran.stdout)
        })
        .await
    }
}
