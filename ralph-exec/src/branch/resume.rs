//! Taking up a run, whether it is new, has ended or has crashed.

use ralph_core::CommitId;

use super::locate::{Span, catch_up, locate};
use super::reconcile::{Corrections, ParkedTasks};
use super::replay::replay;
use super::run_branch::RunBranch;
use crate::error::Result;
use crate::git::Repo;
use crate::machine::State;
use crate::model::{Event, Limits};
use crate::source::TaskSource;
use crate::store::RunFolder;

/// Who has started a run, or started it again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StartedBy {
    /// Parked tasks get new attempts, and the person's new commits are taken in.
    #[default]
    Person,
    /// The run simply goes on.
    Watchdog,
}

/// Puts the plan on the run branch, and gives the events that open the run. `recovered` are the
/// refs under which the work in the worktrees has just been saved.
pub fn opening_events(
    branch: &RunBranch,
    run: &RunFolder,
    source: &mut dyn TaskSource,
    journaled: &State,
    recovered: &[String],
    limits: &Limits,
    started_by: StartedBy,
) -> Result<Vec<Event>> {
    let mut corrections = Corrections::to(journaled);
    resume_unfinished_jobs(&branch.repo, run, &mut corrections)?;
    for name in recovered {
        let text = format!("interrupted work was saved as {name}");
        corrections.emit(Event::Notice { text });
    }

    let mut span = locate(branch, journaled)?;
    let users_branch = branch.repo.current_branch()?;
    if started_by == StartedBy::Person
        && users_branch == journaled.from
        && users_branch.is_some()
        && let Some(head) = branch.repo.head()?
        && let Some(replayed) = replay(branch, &span, &head, &source.paths())?
    {
        branch.advance(&span.tip, &replayed.tip)?;
        span = replayed;
        let text = "your branch was rewritten, so the run's commits were carried over to it".into();
        corrections.emit(Event::Notice { text });
    }
    // Running the command again is how a person asks for another try.
    let parked = match started_by {
        StartedBy::Person => ParkedTasks::GetNewAttempts,
        StartedBy::Watchdog => ParkedTasks::Stay,
    };
    corrections.reconcile(branch, source, &span, parked)?;

    // Until work has landed, the run starts from whichever branch the user is on.
    let may_change_origin = journaled.from.is_none() || span.base == span.tip;
    let from = if may_change_origin {
        users_branch.clone()
    } else {
        journaled.from.clone()
    };
    // New commits are taken in only when a person resumes the run from the branch that it left.
    let should_catch_up = started_by == StartedBy::Person && from == users_branch;
    if should_catch_up {
        let state = &corrections.state;
        let caught_up = catch_up(branch, state, source.files(state), span)?;
        span = caught_up.span;
        if let Some(text) = caught_up.notice {
            corrections.emit(Event::Notice { text });
        }
    }

    // `Opened` goes first: it is what ends the jobs of the supervisor before.
    let mut events = vec![Event::Opened {
        from,
        base: span.base,
        tip: branch.publish_plan(&source.files(&corrections.state), &span.tip)?,
        jobs: limits.jobs,
        has_acceptance: limits.has_acceptance(),
    }];
    events.extend(corrections.events);
    Ok(events)
}

/// The next agent of a task whose job never finished starts from what that job had saved.
fn resume_unfinished_jobs(
    repo: &Repo,
    run: &RunFolder,
    corrections: &mut Corrections,
) -> Result<()> {
    let tasks = corrections.state.tasks.clone();
    for task in &tasks {
        if let Some(job) = task.job
            && let Some(head) = repo.resolve(&run.saved_work(job))?
        {
            corrections.move_to(&task.entry.id, task.stage.resumed_at(head));
        }
    }
    Ok(())
}

/// For a run that is not being taken up: the events that make its journal agree with the run
/// branch and the plan, and the state after them.
pub fn settle(
    branch: &RunBranch,
    source: &mut dyn TaskSource,
    journaled: &State,
    base: CommitId,
    tip: CommitId,
) -> Result<(Vec<Event>, State)> {
    let mut corrections = Corrections::to(journaled);
    corrections.reconcile(branch, source, &Span { base, tip }, ParkedTasks::Stay)?;
    Ok((corrections.events, corrections.state))
}
