//! Bringing a run's pull request, its commit status and Ralph's comments up to date.

use ralph_core::CommitId;
use reqwest::Method;
use serde_json::{Value, json};

use super::api::unless_refused;
use super::comments::Poster;
use super::connection::Connection;
use super::ledger::Ledger;
use super::links::{links, plan_of};
use super::notes::notes;
use super::remote_branch::{RemoteBranch, count_unpublished};
use super::resources::{Pull, Repository};
use super::wording;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::machine::State;
use crate::os::blocking;
use crate::run::RunRef;

pub const STATUS_CONTEXT: &str = "ralph/evidence";

/// Gives the text of a run's pull request, in markdown.
pub type Describe = fn(&RunRef) -> Result<String>;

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
        // Whoever held the lock may have written just now.
        self.connection.api().put_off_writing();
        let mut ledger = Ledger::required(run)?;
        let mut pull = self.known_pull(&mut ledger).await?;
        if let Some(open) = pull.as_ref().filter(|_| !ledger.is_closed) {
            self.take_in(&mut ledger, open).await?;
        }
        let own = run.clone();
        let read = move || Ok((own.state()?, plan_of(&own)?, describe(&own)?));
        let (state, plan, brief) = blocking(read).await?;
        if let Some(closed) = pull.take_if(|_| ledger.is_closed) {
            let is_replaced = ledger.replace_closed_pull(&state);
            ledger.write(&run.folder)?;
            if !is_replaced {
                return Ok(Published::of(&closed));
            }
        }

        let links = links(&plan, &state, &ledger.site, &ledger.base);
        // The branch is read after the journal, so it has every commit that is spoken of.
        if let (Some(title), Some(tip)) = (wording::title(&state), self.branch(&ledger).tip()?) {
            self.push(&mut ledger, &state, &tip, pull.as_ref()).await?;
            let open = match pull {
                Some(known) => known,
                None => {
                    let body = wording::body("", &brief, &links);
                    self.find_or_open(&ledger, &state, &title, &body).await?
                }
            };
            ledger.note_open_pull(&open);
            ledger.write(&run.folder)?;
            let body = wording::body(&open.body, &brief, &links);
            self.renew_body(&ledger, &open, body).await?;
            self.set_status(&mut ledger, &state, &tip, &open).await?;
            pull = Some(open);
        }

        let notes = notes(&run.branch, &ledger, &state, &links, pull.as_ref());
        let poster = Poster::new(&self.connection, &run.folder);
        poster.post(&mut ledger, notes).await?;
        Ok(pull.as_ref().map_or(Published::NotYet, Published::of))
    }

    async fn push(
        &self,
        ledger: &mut Ledger,
        state: &State,
        tip: &CommitId,
        pull: Option<&Pull>,
    ) -> Result<()> {
        let is_there =
            ledger.pushed.as_ref() == Some(tip) || pull.is_some_and(|pull| *tip == pull.head.sha);
        if !is_there {
            self.require_consent(ledger, state, tip)?;
            self.branch(ledger)
                .push(tip, ledger.pushed.as_ref())
                .await?;
        }
        ledger.note_push(tip, state);
        ledger.write(&self.run.folder)
    }

    /// Takes in what others have pushed to its branch, so that a run which is about to start builds on that.
    pub async fn catch_up(&self) -> Result<()> {
        let _lock = Ledger::lock(&self.run.folder).await?;
        let mut ledger = Ledger::required(&self.run)?;
        match self.known_pull(&mut ledger).await? {
            Some(pull) if !ledger.is_closed => self.take_in(&mut ledger, &pull).await,
            _ => Ok(()),
        }
    }

    pub(super) fn branch(&self, ledger: &Ledger) -> RemoteBranch<'_> {
        RemoteBranch {
            run: &self.run,
            remote: ledger.remote.clone(),
            token: &self.connection.token,
        }
    }

    pub(super) async fn take_in(&self, ledger: &mut Ledger, pull: &Pull) -> Result<()> {
        let (branch, theirs) = (self.branch(ledger), pull.head.sha.as_str().into());
        if ledger.pushed.as_ref() == Some(&theirs) || branch.holds(&theirs)? {
            return Ok(());
        }
        if let Some(tip) = branch.take_in(ledger.pushed.as_ref()).await? {
            ledger.pushed = Some(tip);
        }
        ledger.write(&self.run.folder)
    }

    /// A run that is started again takes in the user's latest commits, which may not be meant for others.
    fn require_consent(&self, ledger: &Ledger, state: &State, tip: &CommitId) -> Result<()> {
        let repo = Repo::open(&self.run.project)?;
        let Some(from) = &state.from else {
            return Ok(());
        };
        let taken_in = match repo.branch(from)? {
            Some(users) => repo.merge_base(&users.tip, tip)?,
            None => state.base.clone(),
        };
        let agreed = Vec::from_iter(ledger.users_tip.iter().chain(&ledger.pushed));
        if let Some(commit) = taken_in
            && count_unpublished(&repo, &commit, &agreed)? > 0
        {
            let objection = "the run has taken in commits of yours that are on no remote, so it is not \
                             pushed. Make sure that they may be published";
            return Err(Error::Forge(objection.into()));
        }
        Ok(())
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
            Some(from) if connection.tip(&repository, Some(from)).await?.is_some() => from,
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
