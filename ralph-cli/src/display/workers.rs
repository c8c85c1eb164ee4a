//! The other machines of a run, one line each.

use ralph_core::text::{count, one_line};
use ralph_exec::{State, WorkerStatus};

/// With the `state` of a run, it says what the worker is doing for that.
pub fn worker_line(worker: &WorkerStatus, state: Option<&State>) -> String {
    let doing = match (&worker.problem, state) {
        (Some(problem), _) => format!("gets no jobs, since {problem}"),
        (None, None) if worker.agents.is_empty() => "no agent is ready, so only checks".into(),
        (None, None) => format!(
            "{} ({})",
            count(worker.jobs, "agent"),
            worker.agents.join(", ")
        ),
        (None, Some(state)) => {
            let jobs = state.jobs.values();
            let own = jobs.filter(|job| job.worker.as_ref() == Some(&worker.name));
            let (agents, gates): (Vec<_>, Vec<_>) = own.partition(|job| job.step.is_agent());
            let (seats, gates) = (count(worker.jobs, "agent"), count(gates.len(), "check"));
            format!("{} of {seats}, {gates}", agents.len())
        }
    };
    one_line(&format!("{}: {doing}", worker.name))
}
