//! The jobs that a runner is working on.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Sender;
use std::thread::Scope;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::machine::{ActiveJob, Input, JobEnd, State};
use crate::model::{Event, Job, JobId, Limits, Selection, Step};
use crate::runner::{Runner, run_with_retries};

/// Each job has a thread of its own, so that a runner which blocks holds up nothing else. Dropping
/// this tells them all to stop, which lets their scope close however the loop has ended.
pub struct RunningJobs<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    runner: &'env dyn Runner,
    limits: &'env Limits,
    inputs: Sender<Input>,
    cancellations: HashMap<JobId, CancellationToken>,
}

impl<'scope, 'env> RunningJobs<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        runner: &'env dyn Runner,
        limits: &'env Limits,
        inputs: Sender<Input>,
    ) -> Self {
        Self {
            scope,
            runner,
            limits,
            inputs,
            cancellations: HashMap::new(),
        }
    }

    pub fn start(&mut self, id: JobId, step: Step, job: Job) {
        let cancel = CancellationToken::new();
        self.cancellations.insert(id, cancel.clone());
        let runner = self.runner;
        let limits = self.limits;
        let inputs = self.inputs.clone();
        let runtime = Handle::current();
        self.scope.spawn(move || {
            let _span = tracing::info_span!("job", %id, %step).entered();
            let notify = |text| send(&inputs, Input::Facts(vec![Event::Notice { text }]));
            let work = run_with_retries(runner, id, &job, limits, &cancel, notify);
            let end = catch_unwind(AssertUnwindSafe(|| runtime.block_on(work)));
            let end = end.unwrap_or_else(|_panic| {
                JobEnd::Failed(format!(
                    "the {step} job panicked, which is a bug. Run the same command again"
                ))
            });
            send(&inputs, Input::JobEnded(id, Box::new(end)));
        });
    }

    /// For a job that needed no runner.
    pub fn end_at_once(&self, id: JobId, end: JobEnd) {
        send(&self.inputs, Input::JobEnded(id, Box::new(end)));
    }

    /// Tells the jobs that the run no longer wants to stop, and forgets those that have ended.
    pub fn follow(&mut self, state: &State) {
        let is_over = |id: &JobId, _: &mut _| !state.jobs.contains_key(id);
        for (id, _) in self.cancellations.extract_if(is_over) {
            self.runner.forget(id);
        }
        for (id, cancel) in &self.cancellations {
            if !is_wanted(*id, &state.jobs[id], state) {
                cancel.cancel();
            }
        }
    }
}

impl Drop for RunningJobs<'_, '_> {
    fn drop(&mut self) {
        for cancel in self.cancellations.values() {
            cancel.cancel();
        }
    }
}

fn is_wanted(id: JobId, job: &ActiveJob, state: &State) -> bool {
    if state.stopping.is_some() {
        return false;
    }
    let Some(task) = &job.task else {
        return true;
    };
    state
        .task(task)
        .is_some_and(|task| task.job == Some(id) && task.entry.selection == Selection::Open)
}

/// If the loop has failed, nobody is listening. The next start finds the job's work by its ref.
pub fn send(inputs: &Sender<Input>, input: Input) {
    if inputs.send(input).is_err() {
        tracing::debug!("the supervisor has gone");
    }
}
