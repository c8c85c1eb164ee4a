//! Running the checks as a run would before any work, without starting one.

use std::sync::Arc;

use ralph_core::checklist::Kind;
use ralph_core::commit_message::Change;
use ralph_core::evidence::TestPaths;
use tokio_util::sync::CancellationToken;

use super::options::Options;
use crate::error::Result;
use crate::git::{self, Repo};
use crate::model::{BaselineRequest, BaselineResult, JobId};
use crate::os::{blocking, files, lock};
use crate::runner::LocalRunner;
use crate::store::RunFolder;
use crate::{branch, ops};

/// Names the rehearsal's folders. No branch is made.
const NAME: &str = "ralph/rehearsal";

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

        let folder = RunFolder::new(&repo, NAME);
        folder.create()?;
        let _lock = lock::take(&folder.supervisor_lock())?;
        let runner = LocalRunner::new(repo.clone(), options.for_local_runner(NAME))?;
        runner.recover(&TestPaths::default())?;
        let request = BaselineRequest {
            rules: options.rules(),
            tip,
            earlier: None,
            ticked_tests: vec![],
        };
        let result = runner.check_baseline(JobId::NONE, &request, &cancel);

        let worktrees = folder.worktrees(&options.data);
        for worktree in files::entries(&worktrees)? {
            git::remove_worktree(&repo.git, &worktree)?;
        }
        files::remove(&worktrees)?;
        files::remove(&folder.path)?;
        result.map(Some)
    })
    .await
}
