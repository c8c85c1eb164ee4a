//! Running the checks or the services as a run would, without starting one.

use std::sync::Arc;

use ralph_core::CommitId;
use ralph_core::checklist::Kind;
use ralph_core::commit_message::Change;
use ralph_core::evidence::TestPaths;
use ralph_core::services::Service;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::options::Options;
use crate::error::{Error, Result};
use crate::git::{self, Repo};
use crate::model::{BaselineRequest, BaselineResult, JobId};
use crate::os::{blocking, files, lock};
use crate::runner::LocalRunner;
use crate::store::RunFolder;
use crate::{branch, ops};

/// Sets up a worktree of the user's last commit and runs the checks there. Only the options for the
/// project and the sandbox count. `None` if there is no commit yet.
pub async fn rehearse(
    options: Options,
    cancel: CancellationToken,
) -> Result<Option<BaselineResult>> {
    blocking(move || {
        let repo = Arc::new(Repo::open(&options.project)?);
        let Some(tip) = repo.head()? else {
            return Ok(None);
        };
        ops::require_copied_files(&repo, &options.copy)?;
        let style = branch::choose_style(&repo, options.commit_template.as_deref())?;
        // A template may need a real task's id, and there may be no plan yet.
        if options.commit_template.is_none() {
            let sample = Change {
                id: "T1",
                title: "Add a feature",
                kind: Kind::Behaviour,
            };
            branch::style_that_hook_takes(&repo, style, &[sample])?;
        }

        let request = BaselineRequest {
            rules: options.rules()?,
            tip,
            earlier: None,
            ticked_tests: vec![],
        };
        let check = |runner: &LocalRunner| runner.check_baseline(JobId::NONE, &request, &cancel);
        with_own_runner(&options, &repo, "ralph/rehearsal", check).map(Some)
    })
    .await
}

/// Runs the services on `commit` until `cancel` is set.
pub(super) fn serve(
    options: &Options,
    repo: &Arc<Repo>,
    commit: &CommitId,
    on_ready: impl FnOnce(&[(Service, u16)]),
    cancel: &CancellationToken,
) -> Result<()> {
    let rules = options.rules()?;
    if rules.services.is_empty() {
        return Err(Error::NoServices);
    }
    with_own_runner(options, repo, "ralph/serving", |runner| {
        let log = runner.log(JobId::NONE);
        let checker = runner.checker(&rules, &log, cancel);
        let ports = checker.serve(commit)?;
        on_ready(&Vec::from_iter(rules.services.iter().cloned().zip(ports)));
        Handle::current().block_on(cancel.cancelled());
        Ok(())
    })
}

/// Its folders are named as for a run on the branch `name`, and are removed afterwards. So it can
/// work beside a live run.
fn with_own_runner<T>(
    options: &Options,
    repo: &Arc<Repo>,
    name: &str,
    work: impl FnOnce(&LocalRunner) -> Result<T>,
) -> Result<T> {
    let folder = RunFolder::new(repo, name);
    folder.create()?;
    let _lock = lock::take(&folder.supervisor_lock())?;
    let runner = LocalRunner::new(repo.clone(), options.for_local_runner(name))?;
    runner.recover(&TestPaths::default())?;
    let result = work(&runner);

    let worktrees = folder.worktrees(&options.data);
    for worktree in files::entries(&worktrees)? {
        git::remove_worktree(&repo.git, &worktree)?;
    }
    files::remove(&worktrees)?;
    files::remove(&folder.path)?;
    result
}
