//! One run as the dashboard follows it, and the text that each pane has for its tasks.

use std::collections::HashMap;

use ralph_exec::{Event, Follower, JobId, RunRef, State, Step, TaskId, TaskState};

use crate::display::log_file;

const MAX_OUTPUT_BYTES: u64 = 32_000;
const MAX_DIFF_BYTES: usize = 200_000;

pub struct WatchedRun {
    pub run: RunRef,
    follower: Follower,
    /// By task: the latest job that has output to show.
    latest_jobs: HashMap<TaskId, JobId>,
}

impl WatchedRun {
    pub fn new(run: RunRef) -> Self {
        Self {
            follower: run.follow(),
            run,
            latest_jobs: HashMap::new(),
        }
    }

    pub fn state(&self) -> &State {
        &self.follower.state
    }

    /// Reads what its journal has gained.
    pub fn catch_up(&mut self) -> ralph_exec::Result<()> {
        self.follower.catch_up(|record, _| {
            if let Event::Started {
                job,
                task: Some(task),
                step,
                ..
            } = &record.event
                && !matches!(step, Step::Rebase | Step::Stack | Step::Land)
            {
                self.latest_jobs.insert(task.clone(), *job);
            }
        })
    }

    pub fn output(&self, task: &TaskState) -> Option<String> {
        let job = self.latest_jobs.get(&task.entry.id)?;
        Some(log_file::tail(&self.run.log(*job), MAX_OUTPUT_BYTES))
    }
}

pub fn last_failure(task: &TaskState) -> Option<String> {
    let failure = task.failures.last()?;
    Some(format!("{}\n\n{}", failure.reason, failure.output))
}

/// Keeps the diff that was shown last, so that git does not run for each frame.
#[derive(Default)]
pub struct DiffCache {
    commits: Option<CommitRange>,
    text: String,
}

impl DiffCache {
    /// The diff of a task's work, if it has any.
    pub fn diff(&mut self, run: &RunRef, task: &TaskState) -> Option<String> {
        let commits = CommitRange::of(task)?;
        if self.commits.as_ref() != Some(&commits) {
            self.text = match run.diff(&commits.from, &commits.to, MAX_DIFF_BYTES) {
                Ok(diff) => diff,
                Err(error) => format!("(cannot show the diff: {error})"),
            };
            self.commits = Some(commits);
        }
        Some(self.text.clone())
    }
}

#[derive(PartialEq)]
struct CommitRange {
    from: String,
    to: String,
}

impl CommitRange {
    /// The commit that the task landed as, or else its work so far.
    fn of(task: &TaskState) -> Option<Self> {
        if let Some(landing) = task.landing() {
            return Some(Self {
                from: format!("{}^", landing.commit),
                to: landing.commit.to_string(),
            });
        }
        let candidate = task.stage.candidate()?;
        // A task can be parked before it has any commit.
        if candidate.head.is_empty() {
            return None;
        }
        Some(Self {
            from: candidate.base.to_string(),
            to: candidate.head.to_string(),
        })
    }
}
