//! What GitHub and Gitea answer with, as far as Ralph reads it. Gitea took most of its names from GitHub.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

/// For a field that is null where it might as well be empty.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

/// An account that was deleted has no name.
#[derive(Clone, Default, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Clone, Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub html_url: String,
    pub default_branch: String,
    pub has_issues: Option<bool>,
    /// What it is a fork of.
    pub parent: Option<Box<Repository>>,
}

impl Repository {
    /// What the URLs of all the forge's pages begin with.
    pub fn site(&self) -> &str {
        self.html_url.trim_end_matches(&self.full_name)
    }
}

#[derive(Clone, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub title: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: Vec<Label>,
    pub updated_at: Timestamp,
    /// How many it has.
    pub comments: Option<u64>,
    /// A list of issues holds pull requests too.
    pub pull_request: Option<serde_json::Value>,
    pub sub_issues_summary: Option<serde_json::Value>,
    pub issue_dependencies_summary: Option<serde_json::Value>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }
}

#[derive(Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub html_url: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    pub updated_at: Timestamp,
    /// The rest is only in a comment on a line of a pull request.
    pub path: Option<String>,
    pub diff_hunk: Option<String>,
    pub in_reply_to_id: Option<u64>,
    pub pull_request_review_id: Option<u64>,
    /// Who has marked it as resolved.
    pub resolver: Option<User>,
}

#[derive(Clone, Deserialize)]
pub struct Review {
    pub id: u64,
    pub html_url: String,
    pub state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    #[serde(default, deserialize_with = "or_default")]
    pub user: User,
    #[serde(default)]
    pub dismissed: bool,
}

impl Review {
    /// Whether it has been sent, and not been dismissed.
    pub fn stands(&self) -> bool {
        !self.dismissed
            && !matches!(
                self.state.as_str(),
                "PENDING" | "DISMISSED" | "REQUEST_REVIEW"
            )
    }
}

#[derive(Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub merged_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub body: String,
    pub merge_commit_sha: Option<String>,
    pub head: Head,
    pub base: Head,
}

/// A branch, as one side of a pull request.
#[derive(Clone, Deserialize)]
pub struct Head {
    pub sha: String,
    pub r#ref: String,
    /// `None` if it was deleted.
    pub repo: Option<Repository>,
}

#[derive(Clone, Deserialize)]
pub struct Status {
    pub context: String,
    #[serde(alias = "status")]
    pub state: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    #[serde(default, deserialize_with = "or_default")]
    pub target_url: String,
}

impl Status {
    pub fn has_failed(&self) -> bool {
        matches!(self.state.as_str(), "failure" | "error")
    }
}

/// The latest status of each context.
#[derive(Deserialize)]
pub struct CombinedStatus {
    pub statuses: Option<Vec<Status>>,
}
