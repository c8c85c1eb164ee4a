//! Gitea's ways.

use async_trait::async_trait;
use jiff::Timestamp;
use ralph_core::regex;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::api::{Api, unless_absent, unless_refused, with_query};
use super::interface::{Change, Changed, FailedJob, Forge, LastEdit};
use super::resources::{
    CombinedStatus, Comment, Issue, Label, Pull, Review, Status, User, or_default,
};
use crate::error::{Error, Result};

/// The status with which a person's repository answers for its teams.
const NO_ORGANISATION: u16 = 405;

pub struct Gitea(pub Api);

#[derive(Deserialize)]
struct Team {
    id: u64,
    units_map: Value,
}

impl Team {
    fn may_push(&self) -> bool {
        allows_push(&self.units_map["repo.code"])
    }
}

fn allows_push(access: &Value) -> bool {
    matches!(access.as_str(), Some("write" | "admin" | "owner"))
}

#[derive(Deserialize)]
struct TimelineEvent {
    r#type: String,
    #[serde(deserialize_with = "or_default")]
    user: User,
    /// For a label, `1` if it was added.
    body: String,
    created_at: Timestamp,
    label: Option<Label>,
}

/// What the menu of an issue's earlier versions is made from.
#[derive(Deserialize)]
struct History {
    #[serde(deserialize_with = "or_default")]
    results: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    name: String,
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Option<Vec<WorkflowRun>>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Option<Vec<Job>>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    html_url: String,
    conclusion: Option<String>,
}

impl Gitea {
    fn listing(&self, path: &str) -> Url {
        with_query(self.0.url(&format!("repos/{path}")), &[("limit", "50")])
    }

    /// Null if there is no such thing, or the token may not know.
    async fn ask(&self, path: &str) -> Result<Value> {
        Ok(unless_refused(self.0.get(self.0.url(path)).await)?.unwrap_or_default())
    }

    /// Several of its lists have pages and no `Link` header.
    async fn list<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        self.0.numbered_pages(url, |page| page).await
    }

    /// For the lists that come whole if no page is asked for.
    async fn whole_list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let items: Option<Vec<T>> = self.0.get(self.0.url(&format!("repos/{path}"))).await?;
        Ok(items.unwrap_or_default())
    }
}

#[async_trait]
impl Forge for Gitea {
    fn api(&self) -> &Api {
        &self.0
    }

    /// Only an admin may ask for a user's rights, and is not told of those that come from a team.
    /// So several things are asked, and whoever none of them shows to have the right lacks it.
    async fn may_push(&self, repository: &str, login: &str) -> Result<bool> {
        let assignees = self
            .whole_list::<User>(&format!("{repository}/assignees"))
            .await?;
        if assignees.iter().all(|user| user.login != login) {
            return Ok(false);
        }
        // The assignees are those who may push, and the members of most teams.
        let teams = match self
            .whole_list::<Team>(&format!("{repository}/teams"))
            .await
        {
            Err(Error::ForgeRefused {
                status: NO_ORGANISATION,
                ..
            }) => return Ok(true),
            teams => unless_refused(teams)?,
        };
        if teams
            .as_ref()
            .is_some_and(|teams| teams.iter().all(Team::may_push))
        {
            return Ok(true);
        }
        for team in teams.iter().flatten().filter(|team| team.may_push()) {
            if !self
                .ask(&format!("teams/{}/members/{login}", team.id))
                .await?
                .is_null()
            {
                return Ok(true);
            }
        }
        let owner = repository.split('/').next().unwrap_or("");
        let own = self
            .ask(&format!(
                "repos/{repository}/collaborators/{login}/permission"
            ))
            .await?;
        Ok(allows_push(&own["permission"])
            || self
                .ask(&format!("users/{login}/orgs/{owner}/permissions"))
                .await?["is_owner"]
                == true)
    }

    async fn open_issues(&self, repository: &str, label: Option<&str>) -> Result<Vec<Issue>> {
        let mut query = vec![("state", "open"), ("type", "issues")];
        query.extend(label.map(|label| ("labels", label)));
        self.list(with_query(
            self.listing(&format!("{repository}/issues")),
            &query,
        ))
        .await
    }

    async fn changes(&self, repository: &str, issue: u64) -> Result<Vec<Change>> {
        let events = self
            .whole_list(&format!("{repository}/issues/{issue}/timeline"))
            .await?;
        let change = |event: TimelineEvent| {
            let what = match event.r#type.as_str() {
                "label" if event.body == "1" => Changed::Labelled(event.label?.name),
                "change_title" => Changed::Title,
                _ => return None,
            };
            Some(Change {
                what,
                by: event.user,
                at: event.created_at,
            })
        };
        Ok(events.into_iter().filter_map(change).collect())
    }

    /// The API does not have this. The issue's page does, if anybody may read it.
    async fn last_edit(&self, repository: &str, issue: &Issue) -> Result<LastEdit> {
        let path = format!(
            "../../{repository}/issues/{}/content-history/list",
            issue.number
        );
        let url = self.0.url("").join(&path).expect("a path joins any URL");
        let history = match self.0.get::<History>(url).await {
            Ok(history) => history,
            Err(Error::ForgeRefused { .. } | Error::Forge(_)) => return Ok(LastEdit::Unknown),
            Err(error) => return Err(error),
        };
        // A version's time comes after its author's name, which could hold another.
        let time_of = |version: &Version| -> Option<Timestamp> {
            let times = regex!(r#"datetime="([^"]+)""#).captures_iter(&version.name);
            times.last()?[1].parse().ok()
        };
        let times: Option<Vec<_>> = history.results.iter().map(time_of).collect();
        Ok(match times.map(|times| times.into_iter().max()) {
            Some(Some(time)) => LastEdit::At(time),
            Some(None) => LastEdit::Never,
            None => LastEdit::Unknown,
        })
    }

    /// It has no sub-issues, and a repository may have switched dependencies off.
    async fn prerequisites(&self, repository: &str, issue: &Issue) -> Result<Vec<Issue>> {
        let url = self.listing(&format!(
            "{repository}/issues/{}/dependencies",
            issue.number
        ));
        Ok(unless_absent(self.list(url).await)?.unwrap_or_default())
    }

    async fn comments(&self, repository: &str, issue: u64) -> Result<Vec<Comment>> {
        self.whole_list(&format!("{repository}/issues/{issue}/comments"))
            .await
    }

    async fn open_pulls(&self, repository: &str, _head: &str) -> Result<Vec<Pull>> {
        let url = self.listing(&format!("{repository}/pulls"));
        self.list(with_query(url, &[("state", "open")])).await
    }

    async fn reviews(&self, repository: &str, pull: u64) -> Result<(Vec<Review>, Vec<Comment>)> {
        let path = format!("{repository}/pulls/{pull}/reviews");
        let reviews: Vec<Review> = self.list(self.listing(&path)).await?;
        let mut comments = vec![];
        for review in reviews.iter().filter(|review| review.stands()) {
            comments.extend(
                self.whole_list(&format!("{path}/{}/comments", review.id))
                    .await?,
            );
        }
        Ok((reviews, comments))
    }

    fn has_replies(&self) -> bool {
        false
    }

    async fn statuses(&self, repository: &str, commit: &str) -> Result<Vec<Status>> {
        let url = self.listing(&format!("{repository}/commits/{commit}/status"));
        self.0
            .numbered_pages(url, |page: CombinedStatus| page.statuses)
            .await
    }

    /// Each also has a status. So nothing but its log is lost where Actions cannot be asked.
    async fn failed_jobs(&self, repository: &str, commit: &str) -> Result<Vec<FailedJob>> {
        let path = format!("{repository}/actions/runs");
        let url = with_query(self.listing(&path), &[("head_sha", commit)]);
        let runs = self
            .0
            .numbered_pages(url, |page: WorkflowRuns| page.workflow_runs)
            .await;
        let mut failed = vec![];
        for run in unless_refused(runs)?.into_iter().flatten() {
            let url = self.listing(&format!("{path}/{}/jobs", run.id));
            let jobs = self.0.numbered_pages(url, |page: Jobs| page.jobs).await?;
            let has_failed = |job: &Job| job.conclusion.as_deref() == Some("failure");
            failed.extend(jobs.into_iter().filter(has_failed).map(|job| FailedJob {
                name: job.name,
                url: job.html_url,
                summary: String::new(),
                log: Some(job.id),
            }));
        }
        Ok(failed)
    }
}
