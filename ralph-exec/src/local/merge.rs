//! Bringing the run branch home to the user's checkout.

use ralph_core::evidence::{self, Demand, Suite};
use ralph_core::files::write_atomically;
use ralph_core::text::some_of;
use tokio_util::sync::CancellationToken;

use super::{Halt, Local};
use crate::error::{At, Error, Result};
use crate::job::{Brief, Job};
use crate::journal::Journal;
use crate::machine::{Commit, Event, State};
use crate::plan::Plan;
use crate::resume;
use crate::sandbox::Confinement;

/// What a merge did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Merged {
    /// Where the user's branch now is.
    pub commit: Commit,
    /// How many commits it gained.
    pub commits: usize,
    /// Whether it had moved, so that the merged tree was checked.
    pub was_checked: bool,
}

impl Local {
    pub fn merge(&self, mut plan: Plan, cancel: &CancellationToken) -> Result<Merged> {
        let (repo, branch) = (&self.repo, &self.run.branch);
        let (mut journal, journaled) = Journal::open(&self.run.folder)?;
        let Some((tip, _)) = repo.branch(branch)?.filter(|_| !journaled.base.is_empty()) else {
            return Err(Error::unready(
                format!("there is no run on the branch {branch}"),
                "Run `ralph exec` first",
            ));
        };
        let head = repo.head();
        if journaled.merged
            && let Some(head) = head.clone().filter(|head| repo.is_ancestor(&tip, head))
        {
            return Ok(Merged { commit: head, commits: 0, was_checked: false });
        }
        let (events, state) = resume::settle(self, &mut plan, &journaled, &tip)?;
        journal.write(events)?;
        let commit = match &head {
            Some(head) if repo.is_ancestor(&tip, head) => head.clone(),
            Some(head) if !repo.is_ancestor(head, &tip) => {
                self.checked_merge(&plan, &state, head, &tip, cancel)?
            }
            _ => tip.clone(),
        };
        if head.as_ref() != Some(&commit) {
            self.fast_forward(&plan, &state, &commit)?;
        }
        // Git has ticked a committed copy. This ticks one that is edited, untracked, ignored or elsewhere.
        for (document, _) in plan.ticked(&state, None) {
            if std::fs::read_to_string(&document.path).ok().as_ref() != Some(&document.text) {
                write_atomically(&document.path, &document.text).at(&document.path)?;
            }
        }
        journal.write(vec![Event::Merged { commit: commit.clone() }])?;
        if state.progress().0 == state.progress().1 {
            super::clean::remove_pool(&repo.git, self.pool.root())?;
        }
        let range = head.as_ref().map_or(commit.clone(), |head| format!("{head}..{commit}"));
        let commits =
            repo.git.run(&["rev-list", "--count", "--no-merges", &range])?.parse().unwrap_or_default();
        Ok(Merged { was_checked: commit != tip && head.as_ref() != Some(&commit), commit, commits })
    }

    fn checked_merge(
        &self,
        plan: &Plan,
        state: &State,
        head: &Commit,
        tip: &Commit,
        cancel: &CancellationToken,
    ) -> Result<Commit> {
        let branch = &self.run.branch;
        let commit = self.merge_commit(plan.files(state), [head, tip], &format!("Merge branch '{branch}'"))?.map_err(|conflicts| {
            let cause = format!("your branch and {branch} conflict in {}", some_of(&conflicts));
            Error::unready(cause, format!("Nothing was changed. Run `git merge {branch}`, resolve them, then run `ralph merge` again"))
        })?;
        if self.options.sandbox {
            tokio::runtime::Handle::current().block_on(Confinement::probe())?;
        }
        self.recover()?;
        let checked = self.check_merged(state, &commit, [head, tip], cancel);
        self.close();
        match checked {
            Ok(()) => Ok(commit),
            Err(Halt::Broke(error)) => Err(error),
            Err(Halt::Refused(refusal)) => {
                let cause = format!(
                    "merged with your branch, {}:\n\n{}\n\nNothing was changed",
                    refusal.reason, refusal.output
                );
                Err(Error::unready(
                    cause,
                    format!("Mend it on your branch, or run `git merge {branch}` and mend the result"),
                ))
            }
        }
    }

    fn check_merged(
        &self,
        state: &State,
        commit: &Commit,
        parents: [&Commit; 2],
        cancel: &CancellationToken,
    ) -> Result<(), Halt> {
        let job = Job::aside(state, Brief::default());
        let work = self.work(&job, cancel);
        let checks = if self.options.checks.is_empty() && !job.checks.is_empty() {
            job.checks.clone()
        } else {
            self.commands(commit).checks
        };
        let now = work.check(commit, &checks, &|_| true)?.suite;
        if evidence::green(&Suite::default(), &now, Demand::default()).is_ok() {
            return Ok(());
        }
        // A test that fails on either side already is not the merge's doing.
        let mut before = Suite::default();
        for parent in parents {
            before.0.extend(work.check(parent, &checks, &|_| false)?.suite.0);
        }
        let removed: Vec<String> = before.tests().into_keys().collect();
        Ok(evidence::green(&before, &now, Demand { pass: &[], removed: &removed })?)
    }

    /// Git refuses to overwrite local changes. The plan's files are staged as `commit` has them, so that it leaves
    /// the user's own copies of them alone instead of refusing.
    fn fast_forward(&self, plan: &Plan, state: &State, commit: &Commit) -> Result<()> {
        let git = self.repo.git.clone().into_users().with("GIT_LITERAL_PATHSPECS", "1");
        let files = plan.files(state);
        let listed = |args: &[&str], paths: &[&str]| {
            git.feed(&[args, &["--"], paths].concat(), &[])
                .map(|listing| if paths.is_empty() { vec![] } else { listing })
        };
        let status = listed(
            &["status", "--porcelain", "-z", "-uall", "--no-renames"],
            &files.iter().map(|(path, _)| path.as_str()).collect::<Vec<_>>(),
        )?;
        let status = String::from_utf8_lossy(&status);
        let edited: Vec<&str> = status.split('\0').filter_map(|entry| entry.get(3..)).collect();
        let (staged, incoming) =
            (listed(&["ls-files", "-s", "-z"], &edited)?, listed(&["ls-tree", "-r", "-z", commit], &edited)?);
        let stage = |entries: &[u8]| git.feed(&["update-index", "-z", "--index-info"], entries).map(drop);
        stage(&incoming)?;
        if let Err(error) =
            git.run(&["merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit])
        {
            git.feed(&["update-index", "-z", "--force-remove", "--stdin"], edited.join("\0").as_bytes())?;
            stage(&staged)?;
            let said =
                if let Error::Git { message, .. } = &error { message.clone() } else { error.to_string() };
            return Err(Error::unready(
                format!("git would not merge:\n\n{said}\n\nNothing was changed"),
                "Commit or stash those changes, then run `ralph merge` again",
            ));
        }
        Ok(())
    }
}
