//! What must hold in the repository before anything is spent.

use super::Local;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::project::is_prose;

impl Local {
    pub fn preflight(&self, plan: &Plan) -> Result<()> {
        let (repo, branch) = (&self.repo, &self.run.branch);
        if repo
            .git
            .ask(&["var", "GIT_COMMITTER_IDENT"])
            .and(repo.git.ask(&["var", "GIT_AUTHOR_IDENT"]))
            .is_none()
        {
            let cure = "Run `git config --global user.name \"Your Name\"` and `git config --global user.email you@example.com`";
            return Err(Error::unready("git does not know who you are", cure));
        }
        if repo.git.ask(&["check-ref-format", &format!("refs/heads/{branch}")]).is_none()
            || branch.starts_with('-')
        {
            return Err(Error::unready(
                format!("`{branch}` is not a valid name for a branch"),
                "Choose another with `--branch`",
            ));
        }
        if repo.current_branch().as_ref() == Some(branch) {
            return Err(self.checked_out(&repo.root));
        }
        if let Some(other) = crate::RunRef::at(&self.run.folder)
            .ok()
            .filter(|other| other.plan != self.run.plan && other.plan.exists())
        {
            let cause = format!("the branch {branch} belongs to the run of {}", other.plan.display());
            return Err(Error::unready(cause, "Choose another with `--branch`"));
        }
        self.require_free_branch()?;
        let plan_paths = plan.brief(&crate::State::default(), None, crate::Step::Baseline).plan_paths;
        let start = self.start_point();
        if repo.head().is_none()
            && has_code(&repo.git.run(&["ls-files", "-z", "-co", "--exclude-standard"])?, &plan_paths)
        {
            return Err(Error::unready(
                "this repository has files but no commit, and agents start from a commit",
                "Run `git add -A && git commit`",
            ));
        }
        if let Some(start) = start.filter(|start| self.commands(start).checks.is_empty())
            && !self.is_empty(&start, &plan_paths)?
        {
            let cure = "Give a command that runs its tests with `--check CMD`, as `checks` in ralph.toml, or under `## Checks` in the plan";
            return Err(Error::unready("there is no check, and without one nothing can be verified", cure));
        }
        if let Some(missing) =
            self.options.copy.iter().find(|path| {
                !repo.project().join(path).is_file() || path.contains("..") || path.starts_with('/')
            })
        {
            return Err(Error::unready(
                format!("`{missing}` in `copy` is not a file within the project"),
                "Create it, or take it out of ralph.toml",
            ));
        }
        if self.signs {
            repo.commit(&repo.objects.empty_tree()?, &[], "Test the signing key", true)?;
        }
        self.check_prompts()
    }

    /// Whether `commit` has no project yet: nothing but prose and the plan.
    pub(super) fn is_empty(&self, commit: &str, plan_paths: &[String]) -> Result<bool> {
        let project = if self.repo.prefix.is_empty() { "." } else { &self.repo.prefix };
        Ok(!has_code(
            &self.repo.git.run(&[
                "--literal-pathspecs",
                "ls-tree",
                "-r",
                "-z",
                "--name-only",
                commit,
                project,
            ])?,
            plan_paths,
        ))
    }
}

fn has_code(listing: &str, plan_paths: &[String]) -> bool {
    let is_setting = |path: &str| {
        path.split('/').any(|part| {
            part.starts_with('.') || part == "ralph.toml" || part == ralph_core::prompts::OVERRIDES
        })
    };
    listing.split('\0').any(|path| {
        !path.is_empty() && !is_prose(path) && !is_setting(path) && !plan_paths.iter().any(|own| own == path)
    })
}
