//! What GitHub and Gitea each do in a way of their own. `repository` is always `owner/name`.

use async_trait::async_trait;
use jiff::Timestamp;

use super::api::Api;
use super::resources::{Comment, Issue, Pull, Review, Status, User};
use crate::error::Result;

/// How much of the end of a CI job's log an agent is shown.
pub const MAX_LOG_BYTES: usize = 12_000;

#[async_trait]
pub trait Forge: Send + Sync {
    fn api(&self) -> &Api;

    /// Whether this user may push to the repository.
    async fn may_push(&self, repository: &str, login: &str) -> Result<bool>;

    /// It may hold pull requests, and issues without the label.
    async fn open_issues(&self, repository: &str, label: Option<&str>) -> Result<Vec<Issue>>;

    /// Oldest first.
    async fn changes(&self, repository: &str, issue: u64) -> Result<Vec<Change>>;

    async fn last_edit(&self, repository: &str, issue: &Issue) -> Result<LastEdit>;

    /// Its sub-issues, and the issues that block it.
    async fn prerequisites(&self, repository: &str, issue: &Issue) -> Result<Vec<Issue>>;

    /// Those of an issue, or of a pull request's conversation. Oldest first.
    async fn comments(&self, repository: &str, issue: u64) -> Result<Vec<Comment>>;

    /// It may hold those of other branches than `head`, which is `owner:branch`.
    async fn open_pulls(&self, repository: &str, head: &str) -> Result<Vec<Pull>>;

    /// The reviews of a pull request, and the comments on its lines.
    async fn reviews(&self, repository: &str, pull: u64) -> Result<(Vec<Review>, Vec<Comment>)>;

    /// Whether a comment on a line can be answered beneath it.
    fn has_replies(&self) -> bool;

    /// The latest of each context.
    async fn statuses(&self, repository: &str, commit: &str) -> Result<Vec<Status>>;

    /// The forge's own CI jobs that have failed on a commit.
    async fn failed_jobs(&self, repository: &str, commit: &str) -> Result<Vec<FailedJob>>;
}

/// Something that was done to an issue.
pub struct Change {
    pub what: Changed,
    pub by: User,
    pub at: Timestamp,
}

#[derive(PartialEq)]
pub enum Changed {
    Labelled(String),
    Title,
}

/// When an issue's text was last edited.
pub enum LastEdit {
    Never,
    At(Timestamp),
    /// The forge does not say.
    Unknown,
}

pub struct FailedJob {
    pub name: String,
    pub url: String,
    pub summary: String,
    /// The id under which its log is, if the forge has that.
    pub log: Option<u64>,
}
