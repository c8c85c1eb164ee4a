//! Where the run branch starts and ends, given what the user has done since the run last saw it.

use ralph_core::text::some_of;
use ralph_core::{CommitId, RepoPath};

use super::run_branch::{MergeResult, RunBranch};
use crate::error::Result;
use crate::git::{self, Repo};
use crate::machine::State;
use crate::model::TextFile;

/// The run's own commits are those after `base`, up to `tip`.
#[derive(Clone)]
pub struct Span {
    pub base: CommitId,
    pub tip: CommitId,
}

impl Span {
    fn empty_at(commit: CommitId) -> Self {
        Self {
            base: commit.clone(),
            tip: commit,
        }
    }
}

/// Finds the branch, and makes it if need be.
pub fn locate(branch: &RunBranch, state: &State) -> Result<Span> {
    let head = branch.repo.head()?;
    let tip = branch.tip()?;
    let span = match (&tip, head) {
        (Some(tip), head) => span_of_existing(branch, state, tip, head)?,
        (None, Some(head)) => Span::empty_at(head),
        (None, None) => {
            let nothing = branch.repo.objects.empty_tree()?;
            Span::empty_at(branch.commit(&nothing, &[], "Start the project")?)
        }
    };
    branch.point_at(&span.tip, tip.as_ref())?;
    Ok(span)
}

/// Where the run's own commits start. Those that were merged are its own again if the user is now on
/// a branch that lacks them, whose open boxes would otherwise ask for the same work twice.
pub fn base_for_user(repo: &Repo, state: &State, tip: &CommitId) -> Result<Option<CommitId>> {
    if state.merged
        && let (Some(base), Some(head)) = (&state.base, repo.head()?)
        && !repo.is_ancestor(base, &head)?
    {
        return repo.merge_base(&head, tip);
    }
    Ok(state.base.clone())
}

fn span_of_existing(
    branch: &RunBranch,
    state: &State,
    tip: &CommitId,
    head: Option<CommitId>,
) -> Result<Span> {
    let repo = &branch.repo;
    let known_base = match base_for_user(repo, state, tip)? {
        Some(base) if repo.is_ancestor(&base, tip)? => Some(base),
        _ => None,
    };
    if let Some(head) = &head
        && repo.is_ancestor(tip, head)?
    {
        // The user has all of the branch. If they merged it by hand, a plan outside git has yet to
        // get its ticks, so the run's commits stay its own.
        let base = match known_base {
            Some(base) if base != *tip && !state.merged => base,
            _ => head.clone(),
        };
        let tip = head.clone();
        return Ok(Span { base, tip });
    }

    let fork = match (known_base, &head) {
        (Some(base), _) => Some(base),
        (None, Some(head)) => repo.merge_base(head, tip)?,
        (None, None) => None,
    };
    let base = match fork {
        Some(base) => base,
        None => repo
            .git
            .run(&["rev-list", "--max-parents=0", "-1", tip])?
            .into(),
    };
    let tip = tip.clone();
    Ok(Span { base, tip })
}

/// The branch after it has tried to take in the user's latest commits.
pub struct CaughtUp {
    pub span: Span,
    /// Why it could not, if it could not.
    pub notice: Option<String>,
}

/// Takes in what the user has committed since the last run, such as a mended check or a task that
/// was done by hand.
pub fn catch_up(
    branch: &RunBranch,
    state: &State,
    plan: Vec<TextFile>,
    span: Span,
) -> Result<CaughtUp> {
    let repo = &branch.repo;
    let now_at = |span| Ok(CaughtUp { span, notice: None });
    let head = match repo.head()? {
        Some(head) if !repo.is_ancestor(&head, &span.tip)? => head,
        _ => return now_at(span),
    };
    if holds_only_the_plan(branch, state, &plan, &span)? {
        branch.advance(&span.tip, &head)?;
        return now_at(Span::empty_at(head));
    }
    match branch.merge([&span.tip, &head], plan, "Take in the latest commits")? {
        MergeResult::Merged(tip) => {
            branch.advance(&span.tip, &tip)?;
            // If the user has merged part of the run by hand, those commits are still the run's.
            let forks_at_base = repo.merge_base(&head, &span.tip)?.as_ref() == Some(&span.base);
            let base = if forks_at_base { head } else { span.base };
            now_at(Span { base, tip })
        }
        MergeResult::Conflicts(files) => {
            let notice = Some(format!(
                "your latest commits conflict with {} in {}, so the run goes on without them",
                branch.name,
                some_of(&files)
            ));
            Ok(CaughtUp { span, notice })
        }
    }
}

/// Such a branch has nothing to lose by starting anew from the user's commit.
fn holds_only_the_plan(
    branch: &RunBranch,
    state: &State,
    plan: &[TextFile],
    span: &Span,
) -> Result<bool> {
    let mut tasks = state.tasks.iter();
    if tasks.any(|task| task.stage.candidate().is_some() || task.landing().is_some()) {
        return Ok(false);
    }
    let objects = &branch.repo.objects;
    let base = objects.tree_of(&span.base)?;
    let differences = git::diff(objects, &base, &objects.tree_of(&span.tip)?)?;
    let is_plan = |path: &RepoPath| plan.iter().any(|file| file.path == *path);
    Ok(differences.iter().all(|changed| is_plan(&changed.path)))
}
