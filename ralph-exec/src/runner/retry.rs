//! Giving a job to a runner until it has an outcome.

use tokio_util::sync::CancellationToken;

use super::interface::{Runner, RunnerError};
use crate::machine::JobEnd;
use crate::model::{Job, JobId, Limits};

/// `notify` is told of each failure that will be tried again.
pub async fn run_with_retries(
    runner: &dyn Runner,
    id: JobId,
    job: &Job,
    limits: &Limits,
    cancel: &CancellationToken,
    notify: impl Fn(String),
) -> JobEnd {
    let mut failures = 0;
    loop {
        let cause = match runner.run(id, job, cancel).await {
            Ok(outcome) if outcome.answers(job) => return outcome.into(),
            Ok(_) => {
                return JobEnd::Failed(format!(
                    "the runner answered job {id} with the result of another kind of job. \
                     Mend the runner"
                ));
            }
            Err(RunnerError::Cancelled) if cancel.is_cancelled() => return JobEnd::Cancelled,
            // Left to the machine, a job that nobody stopped would start again at once, for ever.
            Err(RunnerError::Cancelled) => "it was cancelled on the runner's side".to_owned(),
            Err(RunnerError::Retryable(cause)) => cause,
            Err(RunnerError::Fatal(reason)) => return JobEnd::Failed(reason),
        };
        if failures >= Limits::MAX_OUTAGES {
            return JobEnd::Failed(format!(
                "the runner keeps failing: {cause}. Mend that, then run the same command again"
            ));
        }
        notify(format!("job {id} will be tried again: {cause}"));
        let wait = tokio::time::sleep(limits.wait_after(failures));
        if cancel.run_until_cancelled(wait).await.is_none() {
            return JobEnd::Cancelled;
        }
        failures += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use async_trait::async_trait;
    use parking_lot::Mutex;
    use ralph_core::Usage;

    use super::*;
    use crate::model::{GreenGateResult, Outcome, ReplanRequest, ReplanResult};

    /// Gives its answers in turn, and then the last one for ever.
    struct Scripted(Mutex<Vec<Result<Outcome, RunnerError>>>);

    #[async_trait]
    impl Runner for Scripted {
        async fn run(
            &self,
            _: JobId,
            _: &Job,
            _: &CancellationToken,
        ) -> Result<Outcome, RunnerError> {
            let mut answers = self.0.lock();
            if answers.len() > 1 {
                answers.remove(0)
            } else {
                answers[0].clone()
            }
        }
    }

    #[tokio::test]
    async fn only_what_may_pass_is_tried_again_and_not_for_ever() {
        let job = Job::Replan(ReplanRequest {
            tip: "tip".into(),
            task: String::new(),
            context: String::new(),
            failures: vec![],
            diff: String::new(),
            notes: vec![],
            time_limit: Duration::ZERO,
        });
        let answer = Ok(Outcome::Replan(ReplanResult {
            advice: Err("none".into()),
            usage: Usage::default(),
        }));
        let wrong_answer = Ok(Outcome::GreenGate(GreenGateResult::NeedsAudit(vec![])));
        let down = Err(RunnerError::Retryable("down".into()));
        let limits = Limits {
            back_off: Duration::ZERO,
            ..Limits::default()
        };
        for (answers, expected, retries) in [
            (vec![down.clone(), down.clone(), answer.clone()], "Done(", 2),
            (vec![Err(RunnerError::Cancelled), answer], "Done(", 1),
            (vec![down], "keeps failing: down", 20),
            (
                vec![Err(RunnerError::Fatal("no disk".into()))],
                "no disk",
                0,
            ),
            (vec![wrong_answer], "another kind of job", 0),
        ] {
            let runner = Scripted(Mutex::new(answers));
            let notices = Mutex::new(vec![]);
            let notify = |notice| notices.lock().push(notice);
            let cancel = CancellationToken::new();
            let end = run_with_retries(&runner, JobId(1), &job, &limits, &cancel, notify).await;
            assert!(format!("{end:?}").contains(expected), "{end:?}");
            assert_eq!(notices.lock().len(), retries, "{expected}");
        }
    }
}
