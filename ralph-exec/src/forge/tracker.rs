//! Reading the issues of the forge that `origin` names.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ralph_core::checklist::visible_text;
use ralph_core::text::one_line;
use serde::{Deserialize, Serialize};

use super::api::Patience;
use super::connection::Connection;
use super::resources::{Issue, Repository};
use super::wording::is_ralphs;
use crate::error::{Error, Result};

/// An agent is shown a little more of a spec than this.
pub const MAX_TEXT_BYTES: usize = 80_000;

pub fn is_too_long(issue: &Issue) -> bool {
    issue.body.len() > MAX_TEXT_BYTES
}

/// The issues of a project. Nothing is ever written through it.
pub struct Tracker {
    pub(super) connection: Connection,
    pub(super) repository: Repository,
    pub(super) project: PathBuf,
}

/// An issue as it read at one moment, with the comments of its author and of maintainers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Discussion {
    /// Where it is.
    pub url: String,
    /// One line.
    pub title: String,
    /// Its own text, without what the forge does not show.
    pub body: String,
    /// Each comment, after a line that says who wrote it.
    pub comments: Vec<String>,
    /// How many comments were left out: for who wrote them, or when, or for their length.
    pub left_out: usize,
}

impl Discussion {
    /// Its body and its comments.
    pub fn text(&self) -> String {
        [std::slice::from_ref(&self.body), &self.comments]
            .concat()
            .join("\n\n")
    }
}

impl Tracker {
    /// A fork that keeps no issues has those of its parent.
    pub async fn of_origin(project: &Path, patience: Patience) -> Result<Self> {
        let (connection, mut repository) =
            Connection::to_remote(project, "origin", patience).await?;
        if repository.has_issues == Some(false)
            && let Some(parent) = repository.parent.take()
        {
            repository = *parent;
        }
        Ok(Self {
            connection,
            repository,
            project: project.into(),
        })
    }

    /// The issue that the user has named, as it reads now.
    pub async fn discussion(&self, number: u64) -> Result<Discussion> {
        let name = &self.repository.full_name;
        match self.issue(number).await? {
            Some(issue) if is_too_long(&issue) => Err(Error::Forge(format!(
                "{name}#{number} is over the limit of {MAX_TEXT_BYTES} bytes. Shorten it"
            ))),
            Some(issue) if issue.pull_request.is_none() => {
                self.discussion_until(&issue, Timestamp::MAX).await
            }
            Some(_) => Err(Error::Forge(format!(
                "{name}#{number} is a pull request. Name an issue"
            ))),
            None => Err(Error::Forge(format!(
                "{name} has no issue {number}. Check its number"
            ))),
        }
    }

    pub(super) async fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let path = format!("{}/issues/{number}", self.repository.full_name);
        self.connection.api().find(self.connection.url(&path)).await
    }

    /// What its author has written since `approved` is left out, unless they are a maintainer.
    pub(super) async fn discussion_until(
        &self,
        issue: &Issue,
        approved: Timestamp,
    ) -> Result<Discussion> {
        let repository = &self.repository.full_name;
        let mut discussion = Discussion {
            url: issue.html_url.clone(),
            title: one_line(&visible_text(&issue.title)),
            body: visible_text(&issue.body),
            comments: vec![],
            left_out: 0,
        };
        if issue.comments == Some(0) {
            return Ok(discussion);
        }
        let mut bytes = discussion.body.len();
        for comment in self
            .connection
            .forge
            .comments(repository, issue.number)
            .await?
        {
            if is_ralphs(&comment.body) {
                continue;
            }
            let is_authors =
                !comment.user.login.is_empty() && comment.user.login == issue.user.login;
            let writer = if self
                .connection
                .is_maintainer(repository, &comment.user)
                .await?
            {
                Some("A maintainer")
            } else {
                (is_authors && comment.updated_at < approved).then_some("The issue's author")
            };
            let text = visible_text(&comment.body);
            match writer {
                Some(writer) if bytes + text.len() <= MAX_TEXT_BYTES => {
                    bytes += text.len();
                    discussion
                        .comments
                        .push(format!("{writer} commented:\n\n{text}"));
                }
                _ => discussion.left_out += 1,
            }
        }
        Ok(discussion)
    }
}
