//! Asking for a run's pull request, and settling where it goes.

use ralph_core::checklist::Checklist;
use ralph_core::text::count;

use super::api::Patience;
use super::connection::Connection;
use super::ledger::Ledger;
use super::links::{issue_named_by, named_in, plan_of};
use super::pull_request::PullRequest;
use super::remote_branch::{RemoteBranch, count_unpublished};
use super::resources::Repository;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::run::RunRef;

/// Where a pull request goes, as git remotes.
pub struct Destination<'a> {
    /// Where the run branch is pushed.
    pub remote: &'a str,
    /// Where the pull request is opened. By default that is `remote` or, for a fork, its parent.
    pub into: Option<&'a str>,
}

impl PullRequest {
    /// Notes that the user wants one, and writes nothing to the forge yet. From then on, a run that
    /// has [the sink](super::sink) keeps it up to date. Gives what the user should be warned of.
    pub async fn ask_for(
        run: &RunRef,
        to: Destination<'_>,
        patience: Patience,
    ) -> Result<Vec<String>> {
        let (connection, head) = Connection::to_remote(&run.project, to.remote, patience).await?;
        let repo = Repo::open(&run.project)?;
        let plan = plan_of(run)?;
        let state = run.state()?;
        let from = match state.from {
            Some(branch) => Some(branch),
            None => repo.current_branch()?,
        };
        let from = from.as_deref();
        let base = match to.into {
            Some(into) => other_repository(run, into, &connection, patience).await?,
            None => usual_base(&connection, &head, &plan, from).await?.clone(),
        };

        run.files().create()?;
        let _lock = Ledger::lock(&run.folder).await?;
        let mut ledger = match Ledger::read(&run.folder)? {
            Some(earlier) if earlier.pull.is_some() => earlier,
            _ => {
                require_own_branch(run, to.remote, &connection, &head).await?;
                Ledger::new(connection.server.clone(), to.remote, &head, &base)
            }
        };
        ledger.is_asked_anew = true;
        ledger.users_tip = match from {
            Some(from) => repo.branch(from)?.map(|branch| branch.tip).or(state.base),
            None => repo.head()?,
        };
        ledger.write(&run.folder)?;

        let mut warnings = vec![];
        if ledger.base != base.full_name || ledger.remote != to.remote {
            warnings.push(format!(
                "the run has its pull request in {} already, from `{}`, and keeps that",
                ledger.base, ledger.remote
            ));
        } else if ledger.pull.is_none() && connection.tip(&base, from).await?.is_none() {
            warnings.push(format!(
                "{} does not have the branch that the run started from, so the pull request aims at {}",
                base.full_name, base.default_branch
            ));
        }
        if let Some(tip) = &ledger.users_tip
            && let unpublished @ 1.. = count_unpublished(&repo, tip, &[])?
        {
            warnings.push(format!(
                "your branch has {} that you have not pushed. The pull request publishes all that the run builds on",
                count(unpublished, "commit")
            ));
        }
        let is_elsewhere = |closes: &&String| !closes.starts_with('#') && !is_in(closes, &base);
        warnings.extend(named_in(&plan).filter(is_elsewhere).map(|closes| {
            format!(
                "{closes} is no issue of {}, so it gets no comment and is not closed",
                ledger.base
            )
        }));
        Ok(warnings)
    }
}

fn is_in(closes: &str, repository: &Repository) -> bool {
    let issue = issue_named_by(closes, repository.site(), "");
    issue.is_some_and(|(named, _)| named.eq_ignore_ascii_case(&repository.full_name))
}

/// A fork's parent, unless the plan's issues or the branch that the run is `from` are the fork's own.
async fn usual_base<'a>(
    connection: &Connection,
    head: &'a Repository,
    plan: &Checklist,
    from: Option<&str>,
) -> Result<&'a Repository> {
    let Some(parent) = &head.parent else {
        return Ok(head);
    };
    let is_forks_own = named_in(plan).any(|closes| is_in(closes, head))
        || (connection.tip(parent, from).await?.is_none()
            && connection.tip(head, from).await?.is_some());
    Ok(if is_forks_own { head } else { parent })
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

/// Two people who run one plan get the same name for its branch.
async fn require_own_branch(
    run: &RunRef,
    remote: &str,
    connection: &Connection,
    head: &Repository,
) -> Result<()> {
    let Some(theirs) = connection.tip(head, Some(&run.branch)).await? else {
        return Ok(());
    };
    let branch = RemoteBranch {
        run,
        remote: remote.into(),
        token: &connection.token,
    };
    // A new run starts from the user's commit, into which an earlier one may have been merged.
    let is_merged = branch.tip()?.is_none() && Repo::open(&run.project)?.head_holds(&theirs)?;
    if is_merged || branch.holds(&theirs)? {
        return Ok(());
    }
    Err(Error::BranchTakenOnForge {
        branch: run.branch.clone(),
        repository: head.full_name.clone(),
    })
}
