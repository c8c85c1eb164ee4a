//! Turning failed CI and maintainers' review comments into tasks.

use ralph_core::TaskId;
use ralph_core::checklist::visible_text;
use ralph_core::prompts::{code, fenced};
use ralph_core::text::{head, one_line, some_of, tail, without_closing_words};

use super::api::unless_refused;
use super::interface::{FailedJob, MAX_LOG_BYTES};
use super::ledger::{Ledger, Request};
use super::pull_request::{Published, PullRequest, STATUS_CONTEXT};
use super::resources::{Comment, Pull, User};
use super::wording::is_ralphs;
use crate::error::Result;
use crate::machine::State;
use crate::model::{Order, Selection, Stage};

/// Most of a conversation asks for nothing, so a comment there must begin with this.
const SUMMONS: &str = "/ralph";
const MAX_TITLE_BYTES: usize = 120;
const MAX_HUNK_BYTES: usize = 3000;
/// The jobs of a matrix mostly fail in one way.
const MAX_QUOTED_JOBS: usize = 5;

/// What has become of a pull request.
#[non_exhaustive]
pub struct Feedback {
    /// Whether it is still open.
    pub published: Published,
    /// The tasks from its feedback that agents have yet to finish or give up.
    pub open_tasks: Vec<TaskId>,
    /// The comments that did not become tasks, each with the reason.
    pub passed_over: Vec<String>,
}

/// Something that is to become a task.
struct Wish {
    key: String,
    subject: String,
    thread: Option<u64>,
    title: String,
    detail: String,
}

/// A comment of any kind.
struct Remark<'a> {
    key: String,
    url: &'a str,
    user: &'a User,
    text: &'a str,
    on_line: Option<&'a Comment>,
}

impl PullRequest {
    /// Adds a task to the run for each piece of feedback that has none yet. It writes nothing to the forge.
    pub async fn take_feedback(&self) -> Result<Feedback> {
        let run = &self.run;
        let _lock = Ledger::lock(&run.folder).await?;
        let mut ledger = Ledger::required(run)?;
        let pull = self.known_pull(&mut ledger).await?;
        let mut feedback = Feedback {
            published: pull.as_ref().map_or(Published::NotYet, Published::of),
            open_tasks: vec![],
            passed_over: vec![],
        };
        let Some(pull) = pull.filter(|_| !ledger.is_closed) else {
            return Ok(feedback);
        };

        self.take_in(&mut ledger, &pull).await?;
        let mut wishes = self
            .wishes_of_people(&ledger, &pull, &mut feedback.passed_over)
            .await?;
        // A forge takes a moment to see a push, and what failed before that may be mended.
        if self
            .branch(&ledger)
            .tip()?
            .is_some_and(|tip| tip == pull.head.sha)
        {
            wishes.extend(self.failure_of_ci(&ledger, &pull).await?);
        }

        let mut state = run.state()?;
        for wish in wishes {
            let known = ledger
                .requests
                .iter()
                .find(|request| request.key == wish.key);
            let task =
                known.map_or_else(|| free_id(&ledger, &state), |request| request.task.clone());
            if known.is_none() {
                let Wish {
                    key,
                    subject,
                    thread,
                    ..
                } = wish;
                ledger.requests.push(Request {
                    key,
                    task: task.clone(),
                    subject,
                    thread,
                    is_added: false,
                });
                ledger.write(&run.folder)?;
            }
            let (title, detail) = (wish.title, wish.detail);
            run.steer(Order::AddFeedback {
                task: task.clone(),
                title,
                detail,
            })?;
            for request in ledger
                .requests
                .iter_mut()
                .filter(|request| request.task == task)
            {
                request.is_added = true;
            }
            ledger.write(&run.folder)?;
            state = run.state()?;
        }

        let tasks = ledger
            .requests
            .iter()
            .filter_map(|request| state.task(&request.task));
        let open = tasks.filter(|task| {
            task.entry.selection == Selection::Open
                && (task.stage == Stage::Waiting || task.is_under_way())
        });
        feedback.open_tasks = open.map(|task| task.entry.id.clone()).collect();
        Ok(feedback)
    }

    async fn wishes_of_people(
        &self,
        ledger: &Ledger,
        pull: &Pull,
        passed_over: &mut Vec<String>,
    ) -> Result<Vec<Wish>> {
        let forge = &self.connection.forge;
        let (reviews, on_lines) = forge.reviews(&ledger.base, pull.number).await?;
        let conversation = forge.comments(&ledger.base, pull.number).await?;

        let mut remarks = vec![];
        for review in reviews.iter().filter(|review| review.stands()) {
            if review.state == "APPROVED" && after_summons(&review.body).is_none() {
                let has_words = !review.body.trim().is_empty();
                passed_over
                    .extend(has_words.then(|| format!("{} is an approval", review.html_url)));
                continue;
            }
            remarks.push(Remark {
                key: format!("review-{}", review.id),
                url: &review.html_url,
                user: &review.user,
                text: &review.body,
                on_line: None,
            });
        }
        let is_withdrawn = |comment: &Comment| {
            let review = reviews
                .iter()
                .find(|review| Some(review.id) == comment.pull_request_review_id);
            comment.resolver.is_some() || review.is_some_and(|review| !review.stands())
        };
        for comment in on_lines.iter().filter(|comment| !is_withdrawn(comment)) {
            remarks.push(Remark {
                on_line: Some(comment),
                ..Remark::of(comment, "line")
            });
        }
        for comment in conversation
            .iter()
            .filter(|comment| !is_ralphs(&comment.body))
        {
            if after_summons(&comment.body).is_some() {
                remarks.push(Remark::of(comment, "comment"));
            } else {
                passed_over.push(format!(
                    "{} is no review, and does not begin with `{SUMMONS}`",
                    comment.html_url
                ));
            }
        }

        let mut wishes = vec![];
        for remark in remarks {
            let text = visible_text(after_summons(remark.text).unwrap_or(remark.text));
            if text.is_empty() || is_ralphs(remark.text) || ledger.has_task_for(&remark.key) {
                continue;
            }
            // From a fork, the user is no maintainer.
            if self
                .connection
                .is_maintainer(&ledger.base, remark.user)
                .await?
                || self.connection.own_login().await?.as_ref() == Some(&remark.user.login)
            {
                wishes.push(remark.wish(&text, forge.has_replies()));
            } else {
                passed_over.push(format!(
                    "{} is not by a maintainer, as far as this token can see",
                    remark.url
                ));
            }
        }
        Ok(wishes)
    }

    /// One task for all that has failed on the pull request's latest commit.
    async fn failure_of_ci(&self, ledger: &Ledger, pull: &Pull) -> Result<Option<Wish>> {
        let commit = &pull.head.sha;
        let key = format!("ci-{commit}");
        if ledger.has_task_for(&key) {
            return Ok(None);
        }
        let forge = &self.connection.forge;
        let mut jobs = forge.failed_jobs(&ledger.base, commit).await?;
        for status in forge.statuses(&ledger.base, commit).await? {
            let is_of_job = |job: &FailedJob| {
                !status.target_url.is_empty() && job.url.ends_with(&status.target_url)
            };
            if status.has_failed()
                && status.context != STATUS_CONTEXT
                && !jobs.iter().any(is_of_job)
            {
                jobs.push(FailedJob {
                    name: status.context,
                    url: status.target_url,
                    summary: status.description,
                    log: None,
                });
            }
        }
        if jobs.is_empty() {
            return Ok(None);
        }

        let names = some_of(&Vec::from_iter(jobs.iter().map(|job| one_line(&job.name))));
        let mut detail = format!(
            "CI failed on the pull request, in {}.\n\nMend the cause, and weaken no check. If the cause \
             is in a workflow or not in this repository, report that you are blocked.\n",
            code(&names)
        );
        for job in jobs.iter().take(MAX_QUOTED_JOBS) {
            let mut output = format!("{}\n{}", job.url, head(&job.summary, MAX_LOG_BYTES));
            if let Some(id) = job.log {
                let url = self
                    .connection
                    .url(&format!("{}/actions/jobs/{id}/logs", ledger.base));
                let log = unless_refused(self.connection.api().end_of(url, MAX_LOG_BYTES).await)?;
                output += &format!("\n{}", log.as_deref().unwrap_or("Its log cannot be read."));
            }
            detail += &format!("\n{}\n\n{}\n", code(&job.name), fenced(output.trim()));
        }
        Ok(Some(Wish {
            key,
            subject: format!("the failure of CI on {commit}"),
            thread: None,
            title: as_title(&format!("Make CI pass: {names}")),
            detail,
        }))
    }
}

impl<'a> Remark<'a> {
    fn of(comment: &'a Comment, kind: &str) -> Self {
        Self {
            key: format!("{kind}-{}", comment.id),
            url: &comment.html_url,
            user: &comment.user,
            text: &comment.body,
            on_line: None,
        }
    }

    fn wish(&self, text: &str, has_replies: bool) -> Wish {
        let mut detail = format!(
            "A reviewer asked for it in {}\n\n{}\n",
            self.url,
            fenced(text)
        );
        if let Some(Comment {
            path: Some(path),
            diff_hunk,
            ..
        }) = self.on_line
        {
            let hunk = tail(diff_hunk.as_deref().unwrap_or(""), MAX_HUNK_BYTES);
            detail += &format!(
                "\nThat is about {}, at the end of this:\n\n{}\n",
                code(path),
                fenced(&hunk)
            );
        }
        let thread = self.on_line.filter(|_| has_replies);
        Wish {
            key: self.key.clone(),
            subject: format!("[this comment]({})", self.url),
            thread: thread.map(|comment| comment.in_reply_to_id.unwrap_or(comment.id)),
            title: as_title(&format!("Answer the review: {text}")),
            detail,
        }
    }
}

fn after_summons(text: &str) -> Option<&str> {
    let rest = text.trim_start().strip_prefix(SUMMONS)?;
    rest.strip_prefix(|c: char| c.is_whitespace() || c == ':' || c == ',')
}

/// It may become the subject of a commit.
fn as_title(text: &str) -> String {
    head(&without_closing_words(&one_line(text)), MAX_TITLE_BYTES)
}

fn free_id(ledger: &Ledger, state: &State) -> TaskId {
    let is_taken = |id: &TaskId| {
        state.task(id).is_some() || ledger.requests.iter().any(|request| request.task == *id)
    };
    let mut ids = (1..).map(|number| TaskId::from(format!("REVIEW-{number}")));
    ids.find(|id| !is_taken(id))
        .expect("numbers do not run out")
}
