//! Merging the run branch into the user's checkout.

use ralph_core::checks::Check;
use ralph_core::evidence::{GateError, MergeFacts, judge_merge};
use ralph_core::{CommitId, RepoPath, TaskId};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::clean::remove_idle_worktrees;
use crate::branch::{self, MergeResult, RunBranch, Span};
use crate::checks::chosen_or_detected;
use crate::error::{Error, Result};
use crate::git::{self, Git, Repo};
use crate::machine::{State, TaskState};
use crate::model::{Event, JobId, Rules, TextFile};
use crate::os::Confinement;
use crate::runner::{LocalRunner, test_paths};
use crate::source::TaskSource;
use crate::store::{Journal, RunFolder};
use crate::workspace;

/// What a merge did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged {
    /// Where the user's branch now is.
    pub commit: CommitId,
    /// How many commits it gained.
    pub commits: usize,
    /// Whether it had commits that no gate had seen, so that the merged tree was checked.
    pub was_checked: bool,
    /// The tasks whose code is merged, and whose boxes stay open until a person accepts them.
    pub unsure: Vec<TaskId>,
}

/// What it takes to check the merged tree, on the user's own machine.
pub struct MergeChecks<'a> {
    pub runner: &'a LocalRunner,
    pub rules: &'a Rules,
    pub cancel: &'a CancellationToken,
}

pub fn merge(
    branch: &RunBranch,
    run: &RunFolder,
    source: &mut dyn TaskSource,
    checks: &MergeChecks,
) -> Result<Merged> {
    let repo = &branch.repo;
    let (mut journal, journaled) = Journal::open(run)?;
    let (Some(base), Some(tip)) = (journaled.base.clone(), branch.tip()?) else {
        let branch = branch.name.clone();
        return Err(Error::NothingToMerge { branch });
    };
    if repo.current_branch()?.is_none() {
        let origin = journaled.from;
        return Err(Error::MergeWhileDetached { origin });
    }
    branch.require_free()?;
    let head = repo.head()?;
    if let Some(head) = &head
        && journaled.merged
        && repo.is_ancestor(&tip, head)?
    {
        return Ok(Merged {
            commit: head.clone(),
            commits: 0,
            was_checked: false,
            unsure: tasks_in_doubt(&journaled),
        });
    }
    let base = branch::base_for_user(repo, &journaled, &tip)?.unwrap_or(base);
    let (events, state) = branch::settle(branch, source, &journaled, base.clone(), tip.clone())?;
    journal.write(events)?;

    let plan = source.files(&state);
    let span = Span {
        base,
        tip: tip.clone(),
    };
    let replayed = match &head {
        Some(head) if !repo.is_ancestor(&tip, head)? => {
            branch::replay(branch, &span, head, &source.paths())?
        }
        _ => None,
    };
    let commit = match &head {
        _ if let Some(replayed) = &replayed => replayed.tip.clone(),
        Some(head) if repo.is_ancestor(&tip, head)? => head.clone(),
        Some(head) if !repo.is_ancestor(head, &tip)? => {
            merge_commit(branch, plan.clone(), [head, &tip])?
        }
        _ => tip,
    };
    let mut was_checked = false;
    if let Some(head) = head.as_ref().filter(|head| **head != commit)
        && let Some(verified) = last_landing(&state).or(state.base.as_ref())
        && differs_beyond(repo, verified, &commit, &source.paths())?
    {
        was_checked = true;
        check_merge(
            branch,
            run,
            &state,
            &commit,
            &[head.clone(), verified.clone()],
            checks,
        )?;
    }
    if head.as_ref() != Some(&commit) {
        fast_forward(repo, &plan, &commit)?;
    }
    if let Some(Span { base, tip }) = replayed {
        branch.advance(&span.tip, &tip)?;
        journal.write(branch::settle(branch, source, &state, base, tip)?.0)?;
    }
    // Git has ticked a committed copy. This ticks one that is edited, untracked or elsewhere.
    source.tick_original(&state)?;
    journal.write(vec![Event::Merged {
        commit: commit.clone(),
    }])?;

    let (done, total) = state.progress();
    if done == total {
        remove_idle_worktrees(&repo.git, &branch.worktrees)?;
    }
    Ok(Merged {
        commits: commits_gained(repo, head.as_ref(), &commit)?,
        commit,
        was_checked,
        unsure: tasks_in_doubt(&state),
    })
}

fn tasks_in_doubt(state: &State) -> Vec<TaskId> {
    let in_doubt = state.tasks.iter().filter(|task| task.is_in_doubt());
    in_doubt.map(|task| task.entry.id.clone()).collect()
}

/// The last commit that passed the green gate.
fn last_landing(state: &State) -> Option<&CommitId> {
    let landed = state.tasks.iter().filter(|task| task.landing().is_some());
    Some(&landed.max_by_key(|task| task.since)?.landing()?.commit)
}

fn differs_beyond(
    repo: &Repo,
    one: &CommitId,
    other: &CommitId,
    plan_paths: &[RepoPath],
) -> Result<bool> {
    let objects = &repo.objects;
    let differences = git::diff(objects, &objects.tree_of(one)?, &objects.tree_of(other)?)?;
    Ok(differences
        .iter()
        .any(|difference| !plan_paths.contains(&difference.path)))
}

fn commits_gained(repo: &Repo, old: Option<&CommitId>, new: &CommitId) -> Result<usize> {
    let range = match old {
        Some(old) => format!("{old}..{new}"),
        None => new.to_string(),
    };
    let commits = repo.git.run(&["rev-list", "--no-merges", &range])?;
    Ok(commits.lines().count())
}

fn merge_commit(
    branch: &RunBranch,
    plan: Vec<TextFile>,
    parents: [&CommitId; 2],
) -> Result<CommitId> {
    let name = branch.name.clone();
    match branch.merge(parents, plan, &format!("Merge branch '{name}'"))? {
        MergeResult::Merged(commit) => Ok(commit),
        MergeResult::Conflicts(files) => Err(Error::MergeConflicts {
            branch: name,
            files,
        }),
    }
}

fn check_merge(
    branch: &RunBranch,
    run: &RunFolder,
    state: &State,
    merged: &CommitId,
    sides: &[CommitId],
    checks: &MergeChecks,
) -> Result<()> {
    let MergeChecks { runner, rules, .. } = checks;
    if runner.environments.confinement.enabled {
        Handle::current().block_on(Confinement::probe())?;
    }
    let chosen = if rules.checks.is_empty() {
        &state.baseline.checks
    } else {
        &rules.checks
    };
    let rules = Rules {
        checks: chosen_or_detected(&branch.repo, merged, chosen)?,
        ..Rules::clone(rules)
    };
    let landed = state.tasks.iter().filter(|task| task.landing().is_some());
    let verify: Vec<String> = landed
        .flat_map(|task: &TaskState| task.entry.verify.clone())
        .collect();
    let facts = MergeFacts {
        merged,
        sides,
        checks: &rules.checks,
        ticked_tests: &state.ticked_tests(),
        verify: &Check::each(&verify),
    };
    runner.recover(&test_paths(&rules)?)?;
    let log = runner.log(JobId(0));
    let checked = judge_merge(&runner.checker(&rules, &log, checks.cancel), &facts);
    workspace::close(run);
    checked.map_err(|error| match error {
        GateError::Failed(error) => error.into(),
        GateError::Refused(refusal) => Error::MergeFailsChecks {
            branch: branch.name.clone(),
            refusal,
        },
    })
}

/// Git refuses to overwrite local changes. So the plan's files are first staged as `commit` has
/// them, and git then leaves the user's own copies of them alone instead of refusing.
fn fast_forward(repo: &Repo, plan: &[TextFile], commit: &CommitId) -> Result<()> {
    let git = Git::as_user(&repo.root).with_variable("GIT_LITERAL_PATHSPECS", "1");
    let plan_paths: Vec<&str> = plan.iter().map(|file| file.path.as_str()).collect();
    let status_args = ["status", "--porcelain", "-z", "-uall", "--no-renames"];
    let status = list_for_paths(&git, &status_args, &plan_paths)?;
    // Each entry is two letters, a space and the path.
    let entries = status.split('\0');
    let edited: Vec<&str> = entries.filter_map(|entry| entry.get(3..)).collect();

    let staged_before = list_for_paths(&git, &["ls-files", "-s", "-z"], &edited)?;
    let incoming = list_for_paths(&git, &["ls-tree", "-r", "-z", commit], &edited)?;
    stage(&git, &incoming)?;
    let merge = [
        "merge",
        "-q",
        "--ff-only",
        "--no-autostash",
        "--no-overwrite-ignore",
        commit,
    ];
    let Err(error) = git.run(&merge) else {
        return Ok(());
    };

    let unstage = ["update-index", "-z", "--force-remove", "--stdin"];
    git.run_with_input(&unstage, edited.join("\0").as_bytes())?;
    stage(&git, &staged_before)?;
    Err(match error {
        Error::Git { message, .. } => Error::MergeBlocked(message),
        other => other,
    })
}

/// With no paths git would list everything, where nothing is meant.
fn list_for_paths(git: &Git, args: &[&str], paths: &[&str]) -> Result<String> {
    if paths.is_empty() {
        return Ok(String::new());
    }
    git.run(&[args, &["--"], paths].concat())
}

fn stage(git: &Git, entries: &str) -> Result<()> {
    git.run_with_input(&["update-index", "-z", "--index-info"], entries.as_bytes())?;
    Ok(())
}
