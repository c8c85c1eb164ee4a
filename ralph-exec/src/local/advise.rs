//! Putting a stuck task or the finished work before the advisor.

use ralph_core::Usage;
use tokio::runtime::Handle;

use super::Work;
use super::pool::Purpose;
use super::worktree::Worktree;
use crate::advisor::{Finished, Stuck};
use crate::error::{Error, Result};
use crate::job::Outcome;
use crate::machine::Step;

const MAX_DIFF_BYTES: usize = 300_000;

impl Work<'_> {
    pub fn advise(&self) -> Result<Outcome> {
        let (local, job, brief) = (self.local, self.job, &self.job.brief);
        let Some(advisor) = &local.options.advisor else { return Ok(Outcome::Cancelled) };
        let mut lease = local.pool.lease(Purpose::Agent, "", usize::MAX);
        let folder = &Worktree::leased(local, &mut lease, &job.tip, &job.tip)?.project;
        // What was copied in is for the checks, and may hold secrets.
        local.options.copy.iter().for_each(|path| _ = std::fs::remove_file(folder.join(path)));
        if job.step == Step::Replan {
            let task = &format!(
                "{} {}\n{}\n{}\n{}",
                brief.id,
                brief.title,
                brief.detail,
                brief.spec,
                job.turn.guidance.join("\n")
            );
            let (advice, usage) = self.consult(advisor.replan(Stuck {
                folder,
                task,
                context: &brief.context,
                failures: &job.turn.failures,
            }))?;
            return Ok(Outcome::Advised { advice, usage });
        }
        let without_plan =
            brief.plan_paths.iter().map(|path| format!(":(top,exclude,literal){path}")).collect::<Vec<_>>();
        let diff = [
            "diff",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
            "--stat",
            "--patch",
            &job.base,
            &job.tip,
            "--",
            ".",
            ":!*.lock",
            ":!*-lock.*",
        ];
        let diff = &local.repo.git.run_head(
            &diff.into_iter().chain(without_plan.iter().map(String::as_str)).collect::<Vec<_>>(),
            MAX_DIFF_BYTES,
        )?;
        let (findings, usage) = self.consult(advisor.review(Finished {
            folder,
            plan: &brief.context,
            diff,
            weak: &job.turn.weak,
        }))?;
        Ok(Outcome::Reviewed { findings, usage })
    }

    fn consult<T>(
        &self,
        call: impl Future<Output = (Result<T, String>, Usage)>,
    ) -> Result<(Result<T, String>, Usage)> {
        let limited = async { tokio::time::timeout(self.local.options.attempt_time, call).await };
        let answer =
            Handle::current().block_on(self.cancel.run_until_cancelled(limited)).ok_or(Error::Cancelled)?;
        Ok(answer.unwrap_or_else(|_| (Err("the planner ran out of time".into()), Usage::of_call(None, None))))
    }
}
