//! GitHub's ways.

use async_trait::async_trait;
use jiff::Timestamp;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::api::{Api, unless_absent, unless_refused, with_query};
use super::interface::{Change, Changed, FailedJob, Forge, LastEdit};
use super::resources::{CombinedStatus, Comment, Issue, Label, Pull, Review, Status, User};
use crate::error::{Error, Result};

const LAST_EDIT_QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) \
    { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";

pub struct GitHub(pub Api);

/// Other kinds of event lack most of these.
#[derive(Deserialize)]
struct TimelineEvent {
    event: Option<String>,
    actor: Option<User>,
    created_at: Option<Timestamp>,
    label: Option<Label>,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    output: Value,
    #[serde(default)]
    app: Value,
}

impl GitHub {
    fn listing(&self, path: &str) -> Url {
        with_query(self.0.url(&format!("repos/{path}")), &[("per_page", "100")])
    }

    async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        let pages = self.0.linked_pages::<Vec<T>>(url).await?;
        Ok(pages.into_iter().flatten().collect())
    }

    /// It is beside the REST API, which an Enterprise Server has at `/api/v3`.
    fn graphql(&self) -> Url {
        let mut url = self.0.url("graphql");
        url.set_path(&url.path().replace("/v3/graphql", "/graphql"));
        url
    }
}

#[async_trait]
impl Forge for GitHub {
    fn api(&self) -> &Api {
        &self.0
    }

    async fn may_push(&self, repository: &str, login: &str) -> Result<bool> {
        let url = self.0.url(&format!(
            "repos/{repository}/collaborators/{login}/permission"
        ));
        match self.0.find::<Value>(url).await {
            Ok(Some(found)) => Ok(matches!(
                found["permission"].as_str(),
                Some("admin" | "write")
            )),
            Ok(None) => Ok(false),
            // Only those who may push are told that, and from a fork the user may not. Anybody may
            // ask who can be given an issue, which no stranger can.
            Err(Error::ForgeRefused { status: 403, .. }) => {
                let url = self.0.url(&format!("repos/{repository}/assignees/{login}"));
                Ok(self.0.find::<Value>(url).await?.is_some())
            }
            Err(error) => Err(error),
        }
    }

    async fn open_issues(&self, repository: &str, label: Option<&str>) -> Result<Vec<Issue>> {
        let mut query = vec![("state", "open")];
        query.extend(label.map(|label| ("labels", label)));
        self.list(with_query(
            self.listing(&format!("{repository}/issues")),
            &query,
        ))
        .await
    }

    async fn changes(&self, repository: &str, issue: u64) -> Result<Vec<Change>> {
        let url = self.listing(&format!("{repository}/issues/{issue}/timeline"));
        let change = |event: TimelineEvent| {
            let what = match event.event.as_deref()? {
                "labeled" => Changed::Labelled(event.label?.name),
                "renamed" => Changed::Title,
                _ => return None,
            };
            Some(Change {
                what,
                by: event.actor.unwrap_or_default(),
                at: event.created_at?,
            })
        };
        Ok(self
            .list(url)
            .await?
            .into_iter()
            .filter_map(change)
            .collect())
    }

    /// The REST API does not have this.
    async fn last_edit(&self, repository: &str, issue: &Issue) -> Result<LastEdit> {
        let (owner, name) = repository.split_once('/').unwrap_or(("", repository));
        let variables = json!({"owner": owner, "name": name, "number": issue.number});
        let query = json!({"query": LAST_EDIT_QUERY, "variables": variables});
        let answer = unless_refused(self.0.query::<Value>(self.graphql(), query).await)?;
        let time = answer
            .as_ref()
            .and_then(|it| it.pointer("/data/repository/issue/lastEditedAt"));
        Ok(match time.map(Option::<Timestamp>::deserialize) {
            Some(Ok(Some(time))) => LastEdit::At(time),
            Some(Ok(None)) => LastEdit::Never,
            Some(Err(_)) | None => LastEdit::Unknown,
        })
    }

    async fn prerequisites(&self, repository: &str, issue: &Issue) -> Result<Vec<Issue>> {
        let mut all = vec![];
        for (path, summary, count) in [
            ("sub_issues", &issue.sub_issues_summary, "total"),
            (
                "dependencies/blocked_by",
                &issue.issue_dependencies_summary,
                "total_blocked_by",
            ),
        ] {
            if summary.as_ref().is_some_and(|summary| summary[count] == 0) {
                continue;
            }
            let url = self.listing(&format!("{repository}/issues/{}/{path}", issue.number));
            // An older Enterprise Server has neither.
            all.extend(
                unless_absent(self.list::<Issue>(url).await)?
                    .into_iter()
                    .flatten(),
            );
        }
        Ok(all)
    }

    async fn comments(&self, repository: &str, issue: u64) -> Result<Vec<Comment>> {
        self.list(self.listing(&format!("{repository}/issues/{issue}/comments")))
            .await
    }

    async fn open_pulls(&self, repository: &str, head: &str) -> Result<Vec<Pull>> {
        let url = self.listing(&format!("{repository}/pulls"));
        self.list(with_query(url, &[("state", "open"), ("head", head)]))
            .await
    }

    async fn reviews(&self, repository: &str, pull: u64) -> Result<(Vec<Review>, Vec<Comment>)> {
        let listing = |what| self.listing(&format!("{repository}/pulls/{pull}/{what}"));
        Ok((
            self.list(listing("reviews")).await?,
            self.list(listing("comments")).await?,
        ))
    }

    fn has_replies(&self) -> bool {
        true
    }

    async fn statuses(&self, repository: &str, commit: &str) -> Result<Vec<Status>> {
        let url = self.listing(&format!("{repository}/commits/{commit}/status"));
        let pages = self.0.linked_pages::<CombinedStatus>(url).await?;
        Ok(pages
            .into_iter()
            .filter_map(|page| page.statuses)
            .flatten()
            .collect())
    }

    async fn failed_jobs(&self, repository: &str, commit: &str) -> Result<Vec<FailedJob>> {
        let url = self.listing(&format!("{repository}/commits/{commit}/check-runs"));
        let pages = self.0.linked_pages::<CheckRuns>(url).await?;
        let runs = pages.into_iter().flat_map(|page| page.check_runs);
        let has_failed =
            |run: &CheckRun| matches!(run.conclusion.as_deref(), Some("failure" | "timed_out"));
        let job = |run: CheckRun| {
            let output = ["title", "summary", "text"].map(|part| run.output[part].as_str());
            FailedJob {
                name: run.name,
                url: run.html_url.unwrap_or_default(),
                summary: Vec::from_iter(output.into_iter().flatten()).join("\n"),
                // A job of Actions has the id of its check run.
                log: (run.app["slug"] == "github-actions").then_some(run.id),
            }
        };
        Ok(runs.filter(has_failed).map(job).collect())
    }
}
