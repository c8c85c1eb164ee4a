//! The tmux windows that show what each agent is doing.

use std::collections::BTreeMap;

use ralph_core::text::slug;
use ralph_exec::unattended::{Relaunch, Tmux};
use ralph_exec::{RunRef, State, TaskId};

const PREFIX: &str = "task-";

/// The windows that a run should have: by name, the task that each follows.
#[derive(Default, PartialEq)]
pub struct AgentWindows(BTreeMap<String, TaskId>);

impl AgentWindows {
    /// One for each task that an agent is working on.
    pub fn of(state: &State) -> Self {
        let windows = state
            .jobs
            .values()
            .filter(|job| job.step.is_agent())
            .filter_map(|job| job.task.clone())
            .map(|task| (format!("{PREFIX}{}", slug(&task)), task));
        Self(windows.collect())
    }

    /// Opens those that are missing, and closes those of other tasks.
    pub fn show(&self, run: &RunRef, relaunch: &Relaunch) {
        let tmux = Tmux::of(run);
        let open = tmux.windows();
        // The run outlives its tmux server.
        if open.is_empty() {
            return;
        }
        for window in &open {
            if window.starts_with(PREFIX) && !self.0.contains_key(window) {
                tmux.close(window);
            }
        }
        for (window, task) in &self.0 {
            if open.contains(window) {
                continue;
            }
            let arguments = ["logs", &run.id, "--follow", &format!("--task={task}")];
            if let Err(error) = tmux.open(relaunch, window, &arguments, false) {
                // The window is only a view; the agent works without it.
                tracing::warn!(%error, window, "cannot open an agent's window");
            }
        }
    }
}
