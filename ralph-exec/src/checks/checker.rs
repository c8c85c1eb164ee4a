//! Running checks on a commit, in a worktree that no agent has used.

use std::path::PathBuf;

use ralph_core::checks::Check;
use ralph_core::results::{CheckRun, Exit, Suite};
use ralph_core::{CommitId, ecosystem};

use super::reports::ReportPlaces;
use super::stored::{CheckResult, StoredResult};
use crate::error::{BestEffort, GateError, Result};
use crate::git::{self, Repo};
use crate::model::{BaselineStatus, Setup};
use crate::os::files::under_home;
use crate::workspace::{
    Environments, Lease, PreparedWorktree, Purpose, Shell, Worktrees, install_dependencies,
    setup_command,
};

/// Whether a check that fails is run once more, to find out if it is flaky.
#[derive(Clone, Copy)]
pub enum Rerun<'a> {
    Never,
    Always,
    If(&'a dyn Fn(&CheckRun) -> bool),
}

impl Rerun<'_> {
    fn is_due(self, run: &CheckRun) -> bool {
        if run.is_clean() || run.exit == Exit::TimedOut {
            return false;
        }
        match self {
            Self::Never => false,
            Self::Always => true,
            Self::If(may_be_flaky) => may_be_flaky(run),
        }
    }
}

/// Runs the checks of one job.
pub struct Checker<'a> {
    pub repo: &'a Repo,
    pub worktrees: &'a Worktrees,
    pub environments: &'a Environments,
    pub shell: Shell<'a>,
    pub setup: &'a Setup,
    /// The folder in which results are kept by tree.
    pub results: PathBuf,
}

/// A worktree for checks. The fields are dropped in order, so the slot is returned last.
struct CheckPlace<'a> {
    prepared: PreparedWorktree<'a>,
    _lease: Lease<'a>,
}

impl<'a> Checker<'a> {
    /// What `checks` say of `commit`. The refusal is that of a set-up command that failed.
    pub fn run(
        &self,
        commit: &CommitId,
        checks: &[Check],
        rerun: Rerun,
    ) -> Result<Suite, GateError> {
        let tree = self.repo.objects.tree_of(commit)?;
        let mut suite = Suite::default();
        // No worktree is needed if every result is known.
        let mut place: Option<CheckPlace> = None;
        for check in checks {
            let stored = StoredResult::new(&self.results, &tree, check);
            let result = match stored.read() {
                Some(result) => result,
                None => {
                    let place = match &place {
                        Some(place) => place,
                        None => place.insert(self.prepare(commit)?),
                    };
                    let result = self.run_with_rerun(&place.prepared, commit, check, rerun)?;
                    stored.write(&result);
                    result
                }
            };
            suite.runs.push(result.run);
            suite.flaky.extend(result.flaky);
        }
        Ok(suite)
    }

    /// What `checks` say of a commit of the run branch, which is nearly always known already.
    pub fn before_work(
        &self,
        commit: &CommitId,
        checks: &[Check],
        baseline: BaselineStatus,
    ) -> Result<Suite, GateError> {
        if baseline == BaselineStatus::EmptyProject {
            return Ok(Suite::default());
        }
        match self.run(commit, checks, Rerun::Always) {
            // A set-up command that fails may be the very thing that is being mended.
            Err(GateError::Refused(_)) if baseline == BaselineStatus::Red => Ok(Suite::default()),
            result => result,
        }
    }

    fn prepare(&self, commit: &CommitId) -> Result<CheckPlace<'a>, GateError> {
        let lease = self.worktrees.pool.lease(Purpose::Checks, None);
        let worktree = self.worktrees.check_out(&lease.folder, commit, commit)?;
        let prepared = self
            .environments
            .prepare(self.repo, worktree, lease.number, commit)?;
        if let Some(command) = setup_command(self.repo, commit, self.setup)? {
            install_dependencies(&prepared, &self.shell, &command)?;
        }
        Ok(CheckPlace {
            prepared,
            _lease: lease,
        })
    }

    fn run_with_rerun(
        &self,
        place: &PreparedWorktree,
        commit: &CommitId,
        check: &Check,
        rerun: Rerun,
    ) -> Result<CheckResult> {
        let first = self.run_once(place, commit, check)?;
        if !rerun.is_due(&first) {
            return Ok(CheckResult {
                run: first,
                flaky: vec![],
            });
        }
        // Nothing that the first run left may be what makes the second pass.
        self.worktrees.reset(&place.worktree, commit, commit)?;
        // Tests leave read-only folders there, which is no reason to end the run.
        place
            .empty_temporary_folder()
            .or_warn("empty a check's temporary folder");
        let (run, flaky) = first.with_rerun(self.run_once(place, commit, check)?);
        Ok(CheckResult { run, flaky })
    }

    fn run_once(
        &self,
        place: &PreparedWorktree,
        commit: &CommitId,
        check: &Check,
    ) -> Result<CheckRun> {
        let reports = place.reports();
        let script = git::read_project(self.repo, commit, |files| {
            check.instrument(files, &reports.to_string_lossy())
        })?;
        let mut confinement = place.confinement.clone();
        let logins = ecosystem::places(|places| places.registry_logins);
        confinement
            .hidden
            .extend(logins.into_iter().map(under_home));

        let report_places = ReportPlaces::before_run(&place.worktree.project, &reports)?;
        let mut run = self
            .shell
            .run(place, &confinement, &check.command, &script)?;
        report_places.read_into(&mut run.results)?;
        tracing::debug!(%commit, check = check.command, exit = ?run.exit, "checked");
        Ok(run)
    }
}
