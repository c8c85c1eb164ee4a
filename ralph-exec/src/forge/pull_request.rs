//! Bringing a run's pull request, its commit status and Ralph's comments up to date.

use ralph_core::CommitId;
use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Patience, unless_refused};
use super::comments::{Note, Place, Poster};
use super::connection::Connection;
use super::ledger::Ledger;
use super::links::{Link, issue_named_by, links, named_in, plan_of};
use super::push::push;
use super::resources::{Pull, Repository};
use super::wording;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::machine::{State, TaskState};
use crate::model::Stage;
use crate::os::blocking;
use crate::run::RunRef;

pub const STATUS_CONTEXT: &str = "ralph/evidence";

/// Gives the text of a run's pull request, in markdown.
pub type Describe = fn(&RunRef) -> Result<String>;

/// Where a pull request goes, as git remotes.
pub struct Destination<'a> {
    /// Where the run branch is pushed.
    pub remote: &'a str,
    /// Where the pull request is opened. By default that is `remote` or, for a fork, its parent.
    pub into: Option<&'a str>,
}

/// How things stand on the forge.
#[derive(Clone, Debug, PartialEq)]
pub enum Published {
    /// Nothing has landed, so there is no pull request yet.
    NotYet,
    /// It is up to date at this URL.
    Open(String),
    /// The one at this URL was merged, so nothing more is written.
    Merged(String),
    /// The one at this URL was closed, so nothing more is written.
    Closed(String),
}

impl Published {
    pub(super) fn of(pull: &Pull) -> Self {
        let url = pull.html_url.clone();
        match (pull.state.as_str(), pull.merged_at) {
            ("open", _) => Self::Open(url),
            (_, Some(_)) => Self::Merged(url),
            (_, None) => Self::Closed(url),
        }
    }
}

/// The one pull request of a run, which need not have been opened yet.
pub struct PullRequest {
    pub(super) run: RunRef,
    pub(super) connection: Connection,
}

impl PullRequest {
    /// Notes that the user wants one, and writes nothing to the forge yet. From then on, a run that
    /// has [the sink](super::sink) keeps it up to date. Gives warnings too.
    pub async fn ask_for(
        run: &RunRef,
        to: Destination<'_>,
        patience: Patience,
    ) -> Result<Vec<String>> {
        let (connection, head) = Connection::to_remote(&run.project, to.remote, patience).await?;
        let site = head.html_url.trim_end_matches(&head.full_name).to_owned();
        let plan = plan_of(run)?;
        let from = match run.state()?.from {
            Some(branch) => Some(branch),
            None => Repo::open(&run.project)?.current_branch()?,
        };
        let named = |repository: &str, closes: &String| {
            let issue = issue_named_by(closes, &site, "");
            issue.is_some_and(|(named, _)| named.eq_ignore_ascii_case(repository))
        };
        let closes_own_issue = named_in(&plan).any(|closes| named(&head.full_name, closes));
        let base = match (to.into, &head.parent) {
            (Some(into), _) => other_repository(run, into, &connection, patience).await?,
            (None, Some(parent)) if !closes_own_issue => {
                let is_only_in_fork = lacks(&connection, parent, &from).await?
                    && !lacks(&connection, &head, &from).await?;
                if is_only_in_fork {
                    head.clone()
                } else {
                    (**parent).clone()
                }
            }
            (None, _) => head.clone(),
        };

        run.files().create()?;
        let _lock = Ledger::lock(&run.folder).await?;
        let mut ledger = Ledger::new(connection.server.clone(), &site, to.remote, &head, &base);
        if let Some(earlier) = Ledger::read(&run.folder)?
            && let Some(number) = earlier.pull
        {
            let own = Connection::to(earlier.server.clone(), Some(patience)).await?;
            let is_open = own.pull(&earlier.base, number).await?.state == "open";
            // After it is closed, only new work is worth another.
            if is_open || earlier.pushed == tip_of(run)? {
                ledger = Ledger {
                    is_closed: !is_open,
                    ..earlier
                };
            }
        }
        ledger.write(&run.folder)?;

        let mut warnings = vec![];
        if ledger.base != base.full_name || ledger.remote != to.remote {
            warnings.push(format!(
                "the run has its pull request in {} already, from `{}`, and keeps that",
                ledger.base, ledger.remote
            ));
        } else if ledger.pull.is_none() && lacks(&connection, &base, &from).await? {
            warnings.push(format!(
                "{} does not have the branch that the run started from, so the pull request aims at {}",
                base.full_name, base.default_branch
            ));
        }
        let is_elsewhere =
            |closes: &&String| !closes.starts_with('#') && !named(&ledger.base, closes);
        warnings.extend(named_in(&plan).filter(is_elsewhere).map(|closes| {
            format!(
                "{closes} is no issue of {}, so it gets no comment and is not closed",
                ledger.base
            )
        }));
        Ok(warnings)
    }

    /// That of a run for which one was asked for. No request through it is tried twice.
    pub async fn of(run: &RunRef) -> Result<Self> {
        let server = Ledger::required(run)?.server;
        Ok(Self {
            run: run.clone(),
            connection: Connection::to(server, None).await?,
        })
    }

    /// Pushes what has landed, and has the forge show the run as it is. After any failure, this can
    /// be repeated and posts nothing twice.
    pub async fn update(&self, describe: Describe) -> Result<Published> {
        let run = &self.run;
        let _lock = Ledger::lock(&run.folder).await?;
        let mut ledger = Ledger::required(run)?;
        let mut pull = self.known_pull(&mut ledger).await?;
        if let Some(closed) = pull.as_ref().filter(|_| ledger.is_closed) {
            return Ok(Published::of(closed));
        }

        // The branch is read after the journal, so it has every commit that is spoken of.
        let own = run.clone();
        let read = move || Ok((own.state()?, plan_of(&own)?, describe(&own)?, tip_of(&own)?));
        let (state, plan, brief, tip) = blocking(read).await?;
        let links = links(&plan, &state, &ledger.site, &ledger.base);
        if let (Some(title), Some(tip)) = (wording::title(&state), tip) {
            let is_there = pull.as_ref().is_some_and(|pull| tip == pull.head.sha);
            if !is_there && ledger.pushed.as_ref() != Some(&tip) {
                push(run, &ledger.remote, &tip, &self.connection.token).await?;
            }
            ledger.pushed = Some(tip.clone());
            ledger.write(&run.folder)?;

            let found = match pull {
                Some(known) => known,
                None => {
                    self.find_or_open(&ledger, &state, &title, &wording::body("", &brief, &links))
                        .await?
                }
            };
            ledger.pull = Some(found.number);
            ledger.pull_url = Some(found.html_url.clone());
            ledger.write(&run.folder)?;
            self.renew_body(&ledger, &found, wording::body(&found.body, &brief, &links))
                .await?;
            self.set_status(&mut ledger, &state, &tip, &found).await?;
            pull = Some(found);
        }

        let notes = notes(&ledger, &state, &links, pull.as_ref());
        Poster::new(&self.connection, &run.folder)
            .post(&mut ledger, notes)
            .await?;
        Ok(pull.as_ref().map_or(Published::NotYet, Published::of))
    }

    /// Also notes whether it has been closed.
    pub(super) async fn known_pull(&self, ledger: &mut Ledger) -> Result<Option<Pull>> {
        let Some(number) = ledger.pull else {
            return Ok(None);
        };
        let pull = self.connection.pull(&ledger.base, number).await?;
        ledger.is_closed = pull.state != "open";
        ledger.write(&self.run.folder)?;
        Ok(Some(pull))
    }

    async fn find_or_open(
        &self,
        ledger: &Ledger,
        state: &State,
        title: &str,
        body: &str,
    ) -> Result<Pull> {
        let Self { run, connection } = self;
        let owner = ledger.head.split('/').next().unwrap_or("");
        let head = format!("{owner}:{}", run.branch);
        let is_own = |pull: &Pull| {
            let repository = pull.head.repo.as_ref();
            pull.head.r#ref == run.branch
                && repository.is_some_and(|it| it.full_name == ledger.head)
        };
        let open = connection.forge.open_pulls(&ledger.base, &head).await?;
        if let Some(found) = open.into_iter().find(is_own) {
            return Ok(found);
        }

        let repository: Repository = connection.api().get(connection.url(&ledger.base)).await?;
        let base = match &state.from {
            Some(from) if !lacks(connection, &repository, &state.from).await? => from,
            _ => &repository.default_branch,
        };
        let head = if ledger.head == ledger.base {
            &run.branch
        } else {
            &head
        };
        let new = json!({"title": title, "body": body, "head": head, "base": base});
        let url = connection.url(&format!("{}/pulls", ledger.base));
        connection.api().write(Method::POST, url, new).await
    }

    async fn renew_body(&self, ledger: &Ledger, pull: &Pull, body: String) -> Result<()> {
        if body != pull.body {
            let url = self
                .connection
                .url(&format!("{}/pulls/{}", ledger.base, pull.number));
            self.connection
                .api()
                .write::<Value>(Method::PATCH, url, json!({"body": body}))
                .await?;
        }
        Ok(())
    }

    async fn set_status(
        &self,
        ledger: &mut Ledger,
        state: &State,
        tip: &CommitId,
        pull: &Pull,
    ) -> Result<()> {
        // A tick by a person is a commit too, but changes only the plan.
        let checked = state.opened_tip();
        let is_checked = checked == tip || self.run.extent(checked, tip)?.files == 0;
        let (verdict, description) = wording::status(state, is_checked);
        let wanted = Some(format!("{tip} {verdict} {description}"));
        if ledger.status == wanted {
            return Ok(());
        }
        let status = json!({
            "context": STATUS_CONTEXT,
            "state": verdict,
            "description": description,
            "target_url": pull.html_url,
        });
        let set_in = async |repository: &str| -> Result<()> {
            let statuses = self.connection.forge.statuses(repository, tip).await?;
            let mut own = statuses
                .iter()
                .filter(|status| status.context == STATUS_CONTEXT);
            if !own.any(|status| status.state == verdict && status.description == description) {
                let url = self.connection.url(&format!("{repository}/statuses/{tip}"));
                self.connection
                    .api()
                    .write::<Value>(Method::POST, url, status.clone())
                    .await?;
            }
            Ok(())
        };
        // From a fork, few may set one in the parent.
        if ledger.base == ledger.head || unless_refused(set_in(&ledger.base).await)?.is_none() {
            set_in(&ledger.head).await?;
        }
        ledger.status = wanted;
        ledger.write(&self.run.folder)
    }
}

pub(super) fn tip_of(run: &RunRef) -> Result<Option<CommitId>> {
    Ok(Repo::open(&run.project)?
        .branch(&run.branch)?
        .map(|branch| branch.tip))
}

async fn other_repository(
    run: &RunRef,
    remote: &str,
    own: &Connection,
    patience: Patience,
) -> Result<Repository> {
    let (connection, repository) = Connection::to_remote(&run.project, remote, patience).await?;
    if connection.server != own.server {
        return Err(Error::Forge(format!(
            "`{remote}` is on another forge than the branch is pushed to. Name two remotes of one forge"
        )));
    }
    Ok(repository)
}

/// A run that started on no branch has none that a repository could have.
async fn lacks(
    connection: &Connection,
    repository: &Repository,
    branch: &Option<String>,
) -> Result<bool> {
    let Some(branch) = branch else {
        return Ok(true);
    };
    let url = connection.url(&format!("{}/branches/{branch}", repository.full_name));
    Ok(connection.api().find::<Value>(url).await?.is_none())
}

/// The comment on each issue, and the answer to each reviewer.
fn notes(ledger: &Ledger, state: &State, links: &[Link], pull: Option<&Pull>) -> Vec<Note> {
    let mut notes = vec![];
    for link in links {
        // A long queue would otherwise begin with a comment on every issue in it.
        let has_begun = |task: &&TaskState| task.stage != Stage::Waiting;
        let is_open = |task: &&TaskState| !task.is_done();
        if link.tasks.iter().any(has_begun) || (!state.is_open() && link.tasks.iter().any(is_open))
        {
            notes.push(Note {
                place: Place::Issue(link.number),
                key: "progress".into(),
                text: wording::issue_comment(link, pull.map(|pull| pull.html_url.as_str())),
            });
        }
    }
    let Some(pull) = pull else {
        return notes;
    };
    for request in &ledger.requests {
        let is_settled = |task: &&TaskState| task.stage != Stage::Waiting && !task.is_under_way();
        if let Some(task) = state.task(&request.task).filter(is_settled) {
            notes.push(Note {
                place: match request.thread {
                    Some(comment) => Place::Thread {
                        pull: pull.number,
                        comment,
                    },
                    None => Place::Issue(pull.number),
                },
                key: request.key.clone(),
                text: format!(
                    "Ralph's work on {} {}.",
                    request.subject,
                    wording::progress_of(task)
                ),
            });
        }
    }
    notes
}
