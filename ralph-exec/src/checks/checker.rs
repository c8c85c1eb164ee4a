//! Running checks on a commit, in a worktree that no agent has used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use ralph_core::checks::{Check, Instrumented, Role};
use ralph_core::ecosystem::{Pick, Variable};
use ralph_core::evidence::Refusal;
use ralph_core::results::{CheckRun, Exit};
use ralph_core::{CommitId, RepoPath};

use super::reports::Reports;
use super::stored::{RunKey, StoredResults};
use crate::error::{BestEffort, Error, Result};
use crate::git::{self, Repo};
use crate::model::Rules;
use crate::os::files::{read_text, regular_file_within};
use crate::workspace::{
    Environments, Installation, Lease, PreparedWorktree, Purpose, RunningServices, Shell, Spared,
    Worktrees,
};

/// Runs the checks of one job, all in one worktree.
pub struct Checker<'a> {
    pub repo: &'a Repo,
    pub worktrees: &'a Worktrees,
    pub environments: &'a Environments,
    shell: Shell<'a>,
    rules: &'a Rules,
    stored: &'a StoredResults,
    /// The time limit of a check, which mutants shorten.
    pub time_limit: Cell<Duration>,
    /// Results that may say more about the machine than about the tree, and so last only for this job.
    passing_faults: RefCell<HashMap<RunKey, CheckRun>>,
    checkout: RefCell<Option<Checkout<'a>>>,
    /// Taken when it is first needed. It is the last field, so that it is returned last.
    lease: OnceCell<Lease<'a>>,
}

/// What the worktree holds.
struct Checkout<'a> {
    commit: CommitId,
    /// They come before the place that they run in, so that they are stopped first.
    services: RunningServices,
    place: PreparedWorktree<'a>,
    failed_set_up: Option<CheckRun>,
    /// The checks that have run since it was clean.
    has_run: Vec<Check>,
}

impl<'a> Checker<'a> {
    pub fn new(
        repo: &'a Repo,
        worktrees: &'a Worktrees,
        environments: &'a Environments,
        shell: Shell<'a>,
        rules: &'a Rules,
        stored: &'a StoredResults,
    ) -> Self {
        Self {
            repo,
            worktrees,
            environments,
            shell,
            rules,
            stored,
            time_limit: Cell::new(shell.time_limit),
            passing_faults: RefCell::default(),
            checkout: RefCell::default(),
            lease: OnceCell::new(),
        }
    }

    pub(super) fn result(
        &self,
        commit: &CommitId,
        check: &Check,
        pick: &Pick,
        nth: u32,
    ) -> Result<CheckRun> {
        let key = RunKey::new(&self.repo.objects.tree_of(commit)?, check, pick, nth);
        let _claim = self.stored.claim(&key, self.shell.cancel)?;
        let known = self.passing_faults.borrow().get(&key).cloned();
        if let Some(run) = known.or_else(|| self.stored.read(&key)) {
            return Ok(run);
        }

        // Nothing that one run of a check left may be what makes the next pass.
        let is_fit =
            |checkout: &Checkout| checkout.commit == *commit && !checkout.has_run.contains(check);
        let fit = self.checkout.take().filter(is_fit);
        let mut checkout = match fit {
            Some(checkout) => checkout,
            None => self.check_out(commit)?,
        };
        let run = match checkout.failed_set_up.clone() {
            Some(run) => run,
            None => {
                for earlier in self.prerequisites(check) {
                    if !checkout.has_run.contains(earlier) {
                        self.run_in(&mut checkout, earlier, &Pick::All)?;
                    }
                }
                self.run_in(&mut checkout, check, pick)?
            }
        };
        self.checkout.replace(Some(checkout));

        let lacked_service = !run.failed_services.is_empty() && !run.is_clean();
        if run.is_failed_set_up || run.exit == Exit::TimedOut || lacked_service {
            self.passing_faults.borrow_mut().insert(key, run.clone());
        } else {
            self.stored.write(&key, &run);
        }
        Ok(run)
    }

    /// Lets new worktrees start with what the checks so far have installed and compiled.
    pub fn make_template(&self) {
        if let Some(mut checkout) = self.checkout.take() {
            // A service may be writing files.
            checkout.services = RunningServices::default();
            self.installation(&checkout.place, &checkout.commit)
                .make_template(&self.shell, &self.rules.setup)
                .or_warn("keep an install for other worktrees");
        }
    }

    /// Sets `commit` up and starts its services, which run for as long as this checker lasts.
    /// Gives the port of each.
    pub fn serve(&self, commit: &CommitId) -> Result<Vec<u16>> {
        let checkout = self.check_out(commit)?;
        if let Some(run) = &checkout.failed_set_up {
            return Err(Error::Unready {
                cause: format!("{}\n{}", Refusal::of_check(run), run.output),
                cure: "Mend the `setup` command".into(),
            });
        }
        if let Some(failure) = checkout.services.failures.first() {
            return Err(Error::ServiceFailed(failure.clone()));
        }
        let indexes = 0..self.rules.services.len();
        let ports = indexes
            .map(|index| checkout.place.service_port(index))
            .collect();
        self.checkout.replace(Some(checkout));
        Ok(ports)
    }

    /// The text of the file at `path` once `command` has run in its folder, if that succeeds. Nothing
    /// is installed first, since the command may be what makes that possible.
    pub fn regenerate(
        &self,
        commit: &CommitId,
        path: &RepoPath,
        command: &str,
    ) -> Result<Option<String>> {
        self.checkout.take();
        let place = self.place_with(commit)?;
        self.installation(&place, commit).fill_caches(&self.shell)?;
        let file = place.worktree.root.join(path.as_str());
        let folder = file.with_file_name("").to_string_lossy().into();
        let script = Instrumented {
            command: format!("cd \"$RALPH_CHECK_FOLDER\" && {command}"),
            variables: vec![Variable::Set("RALPH_CHECK_FOLDER", folder)],
            ..Instrumented::default()
        };
        let has_succeeded = self.shell.run(&place, command, &script)?.exit == Exit::Code(0);
        match regular_file_within(&file, &place.worktree.root) {
            Some(file) if has_succeeded => read_text(&file),
            _ => Ok(None),
        }
    }

    fn place_with(&self, commit: &CommitId) -> Result<PreparedWorktree<'a>> {
        let lease = self
            .lease
            .get_or_init(|| self.worktrees.pool.lease(Purpose::Checks, None));
        let caches = self.environments.caches_of(lease.purpose);
        let worktree = self
            .worktrees
            .check_out_warm(&lease.folder, caches, commit, commit)?;
        let mut place = self
            .environments
            .prepare(self.repo, worktree, lease, commit, commit)?;
        place.assign_ports(&self.rules.services);
        Ok(place)
    }

    fn installation<'b>(
        &'b self,
        place: &'b PreparedWorktree,
        commit: &'b CommitId,
    ) -> Installation<'b> {
        Installation {
            repo: self.repo,
            worktrees: self.worktrees,
            environments: self.environments,
            place,
            commit,
        }
    }

    fn check_out(&self, commit: &CommitId) -> Result<Checkout<'a>> {
        let place = self.place_with(commit)?;
        let installation = self.installation(&place, commit);
        let failed_set_up = installation.run(&self.shell, &self.rules.setup)?;
        let services = match failed_set_up {
            Some(_) => RunningServices::default(),
            None => RunningServices::start(&self.rules.services, &place, &self.shell)?,
        };
        Ok(Checkout {
            failed_set_up,
            services,
            commit: commit.clone(),
            place,
            has_run: vec![],
        })
    }

    /// The checks before `check` that it may build on. One that Ralph knows nothing of may even
    /// use what another put in a cache, as a script may run what `cargo build` made.
    fn prerequisites(&self, check: &Check) -> Vec<&'a Check> {
        let is_opaque =
            self.rules.checks.contains(check) && self.stored.role(check) != Some(Role::Tests);
        let earlier = self
            .rules
            .checks
            .iter()
            .take_while(|earlier| *earlier != check);
        let is_needed = |earlier: &&Check| match self.stored.role(earlier) {
            Some(Role::Build) => true,
            Some(Role::Other) => is_opaque,
            Some(Role::Tests) | None => false,
        };
        earlier.filter(is_needed).collect()
    }

    fn run_in(&self, checkout: &mut Checkout, check: &Check, pick: &Pick) -> Result<CheckRun> {
        let Checkout { commit, place, .. } = &*checkout;
        let reports = place.reports();
        let mut script = git::read_project(self.repo, commit, |files| {
            check.instrument(files, pick, &reports.to_string_lossy())
        })?;
        let folder = place.worktree.project.join(check.folder());
        let folder = Variable::Set("RALPH_CHECK_FOLDER", folder.to_string_lossy().into());
        script.variables.push(folder);

        // With one check there is nothing for another to build on.
        let is_unknown = self.rules.checks.len() > 1
            && self.rules.checks.contains(check)
            && self.stored.role(check).is_none();
        let outputs = || {
            self.worktrees
                .outputs(&place.worktree, Spared::SetUpOutputs)
        };
        let outputs_before = is_unknown.then(outputs).transpose()?;

        let shell = Shell {
            time_limit: self.time_limit.get(),
            ..self.shell
        };
        let reports = Reports::before_run(&place.worktree.project, &reports, &script.helpers)?;
        let mut run = shell.run(place, &check.command, &script)?;
        reports.read_into(&mut run.results, self.shell.log)?;
        run.results.place_under(check.folder());
        run.failed_services.clone_from(&checkout.services.failures);
        if !run.is_clean() {
            for failure in &checkout.services.failures {
                run.output += &format!("\n\nBefore this check, {failure}:\n{}", failure.output);
            }
        }
        tracing::debug!(%commit, check = check.command, ?pick, exit = ?run.exit, "checked");

        if let Some(before) = outputs_before {
            if run.is_per_test() {
                self.stored.set_role(check, Role::Tests);
            } else if run.is_clean() {
                let has_built = outputs()? != before;
                self.stored
                    .set_role(check, if has_built { Role::Build } else { Role::Other });
            }
        }
        checkout.has_run.push(check.clone());
        Ok(run)
    }
}
