//! A run and its tasks at one moment. These types are also the format of `ralph status --json`.

use jiff::Timestamp;
use ralph_core::Usage;
use ralph_core::text::{one_line, some_of};
use ralph_exec::{
    End, Health, Holdup, RunRef, Selection, Stage, State, Step, TaskState, WaitCause, forge,
};
use serde::Serialize;

use super::phase::{RunPhase, TaskPhase};
use super::workers::worker_line;
use super::{events, log_file};
use crate::format::{local_time, rounded_duration};

const ACTIVITY_BYTES: u64 = 200;

#[derive(Clone, Default, Serialize)]
pub struct RunStatus {
    pub name: String,
    pub id: String,
    pub project: String,
    pub branch: String,
    #[serde(rename = "state")]
    pub phase: RunPhase,
    pub done: usize,
    pub total: usize,
    /// Tasks that have landed, and whose auditor left something for a person to accept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsure: Vec<String>,
    pub usage: Usage,
    pub seconds_left: Option<u64>,
    /// What the open tasks will still spend, going by the landed ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage_left: Option<Usage>,
    pub seconds_since_heartbeat: Option<u64>,
    /// The supervisor's process.
    pub pid: Option<u32>,
    /// What each job is doing.
    pub activity: Vec<String>,
    /// That of a job which belongs to no task, if there is one.
    #[serde(skip)]
    pub own_activity: String,
    /// What each of its other machines is doing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<String>,
    /// Why it ended before it had finished, if it did.
    #[serde(skip)]
    pub cause: Option<String>,
    /// Each agent that cannot be used, and until when.
    pub waiting: Vec<String>,
    /// Each sink that has not taken a message, and why.
    pub undelivered: Vec<String>,
    pub tasks: Vec<TaskStatus>,
}

#[derive(Clone, Default, Serialize)]
pub struct TaskStatus {
    pub id: String,
    pub title: String,
    pub done: bool,
    pub phase: TaskPhase,
    /// Why it is in that phase, or what to do about it. May be empty.
    pub detail: String,
    pub failed_attempts: u32,
}

impl RunStatus {
    pub fn of(run: &RunRef, state: &State) -> Self {
        let now = Timestamp::now();
        let is_live = run.health(state) == Health::Running;
        let waiting = waiting_agents(state, now);
        let (done, total) = state.progress();
        let mut status = Self {
            name: run.name.clone(),
            id: run.id.clone(),
            project: one_line(&run.project.to_string_lossy()),
            branch: run.branch.clone(),
            phase: run_phase(state, is_live, &waiting),
            done,
            total,
            unsure: state
                .tasks
                .iter()
                .filter(|task| task.is_in_doubt())
                .map(|task| task.entry.id.to_string())
                .collect(),
            cause: state.ended.as_ref().and_then(cause),
            usage: state.usage,
            pid: run.supervisor(),
            undelivered: undelivered_messages(run),
            tasks: state
                .tasks
                .iter()
                .filter(|task| task.entry.selection != Selection::Removed)
                .map(|task| {
                    if is_live {
                        TaskStatus::live(task, run, state)
                    } else {
                        TaskStatus::of(task, state)
                    }
                })
                .collect(),
            ..Self::default()
        };
        // A crashed run's journal still lists jobs and waits, but none of them is going on.
        if is_live {
            status.seconds_left = state.seconds_left().map(|seconds| seconds as u64);
            status.usage_left = Some(state.usage_left()).filter(|left| *left != Usage::default());
            status.activity = job_activity(run, state, now);
            if let Some(index) = state.jobs.values().position(|job| job.task.is_none()) {
                status.own_activity = status.activity[index].clone();
            }
            status.waiting = waiting;
            let line = |worker| worker_line(worker, Some(state));
            status.workers = state.workers.iter().map(line).collect();
        }
        if state.is_open()
            && let Some(heartbeat) = run.heartbeat()
        {
            let age = now.duration_since(heartbeat).as_secs();
            status.seconds_since_heartbeat = Some(age.max(0).cast_unsigned());
        }
        status
    }

    /// Everything but the name, on one line.
    pub fn summary(&self) -> String {
        let cost = self.usage.cost_text();
        let mut summary = format!(
            "{}, {} of {} done, cost {cost}",
            self.phase, self.done, self.total
        );
        if !self.unsure.is_empty() {
            summary += &format!(", {} for you to accept", some_of(&self.unsure));
        }
        if let Some(seconds) = self.seconds_left {
            summary += &format!(", about {} left", rounded_duration(seconds as f64));
        }
        if let Some(spending) = self.spending_left() {
            summary += &format!(", {spending}");
        }
        if let Some(seconds) = self.seconds_since_heartbeat {
            summary += &format!(", heartbeat {} ago", rounded_duration(seconds as f64));
        }
        summary
    }

    /// In dollars where the agent reports those, and otherwise in tokens.
    pub fn spending_left(&self) -> Option<String> {
        let left = self.usage_left?;
        match left.cost {
            Some(cost) => Some(format!("about ${cost:.2} to come")),
            None => Some(format!("about {} tokens to come", left.tokens?)),
        }
    }
}

fn run_phase(state: &State, is_live: bool, waiting_agents: &[String]) -> RunPhase {
    if state.merged {
        RunPhase::Merged
    } else if let Some(end) = &state.ended {
        RunPhase::after(end)
    } else if !is_live {
        RunPhase::Crashed
    } else if state.paused {
        RunPhase::Paused
    } else if state.jobs.is_empty() && !waiting_agents.is_empty() {
        RunPhase::Waiting
    } else {
        RunPhase::Running
    }
}

fn waiting_agents(state: &State, now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    for (agent, wait) in &state.waits {
        if wait.until <= now {
            continue;
        }
        let problem = match wait.cause {
            WaitCause::UsageLimit => "is at its usage limit",
            _ => "is backing off",
        };
        lines.push(format!(
            "{agent} {problem} until {}",
            local_time(wait.until, "%a %T")
        ));
    }
    lines
}

fn job_activity(run: &RunRef, state: &State, now: Timestamp) -> Vec<String> {
    let mut lines = Vec::new();
    for (&id, job) in &state.jobs {
        let task = job.task.as_deref().unwrap_or("");
        let elapsed = rounded_duration(now.duration_since(job.since).as_secs_f64());
        let last_line = || log_file::last_line(&run.log(id), ACTIVITY_BYTES);
        let output = run.activity(id).unwrap_or_else(last_line);
        let place = job.worker.as_ref().map(|worker| format!(" on {worker}"));
        let place = place.as_deref().unwrap_or("");
        lines.push(one_line(&format!(
            "{task} {}{place} ({elapsed}) {output}",
            job.step
        )));
    }
    lines
}

fn cause(end: &End) -> Option<String> {
    match end {
        End::Stopped { reason } | End::Failed { reason } => Some(one_line(reason)),
        End::Refused { refusal } => Some(one_line(&format!("before any work, {}", refusal.reason))),
        End::Finished | End::Interrupted => None,
    }
}

fn undelivered_messages(run: &RunRef) -> Vec<String> {
    let mut lines = Vec::new();
    for message in run.undelivered() {
        let reason = message.error.as_deref().unwrap_or("it is on its way");
        let cure = match message.is_given_up {
            true if message.sink == forge::SINK_NAME => ". Then run `ralph pr`",
            true => ", so it is not tried again. Mend its URL",
            false => "",
        };
        lines.push(one_line(&format!("{}: {reason}{cure}", message.sink)));
    }
    lines.dedup();
    lines
}

impl TaskStatus {
    /// In a run that is going, which also says what the task waits for.
    fn live(task: &TaskState, run: &RunRef, state: &State) -> Self {
        let mut status = Self::of(task, state);
        if matches!(status.phase, TaskPhase::Waiting | TaskPhase::InProgress(_)) {
            let activity = task.job.and_then(|job| run.activity(job));
            if let Some(now) = activity.or_else(|| state.holdup(task).map(describe_holdup)) {
                status.detail = one_line(&now);
            }
        }
        status
    }

    pub fn of(task: &TaskState, state: &State) -> Self {
        let phase = task_phase(task);
        Self {
            id: task.entry.id.to_string(),
            title: task.entry.title().into(),
            done: task.is_done(),
            phase,
            detail: task_detail(task, phase, state)
                .map_or_else(String::new, |text| one_line(&text)),
            failed_attempts: task.attempts,
        }
    }
}

fn describe_holdup(holdup: Holdup) -> String {
    match holdup {
        Holdup::Needs(tasks) => format!("needs {}", some_of(&tasks)),
        Holdup::Follows(tasks) => format!(
            "follows {} in the plan, as it states no `needs`",
            some_of(&tasks)
        ),
        Holdup::SharesFiles(task) => format!("waits for {task}, which changes the same files"),
        Holdup::Checks => "waits until the project has checks that pass".into(),
        Holdup::Paused => "waits for `ralph resume`".into(),
        Holdup::Gate => "waits its turn to be checked".into(),
        _ => "waits for a free agent".into(),
    }
}

fn task_phase(task: &TaskState) -> TaskPhase {
    match (&task.stage, task.entry.selection) {
        (Stage::Landed { .. }, _) if task.is_done() => TaskPhase::Landed,
        _ if task.is_accepted => TaskPhase::Ticked,
        (Stage::Landed { .. }, _) | (_, Selection::Manual) => TaskPhase::ForAPerson,
        (_, Selection::Ticked) => TaskPhase::Ticked,
        (_, Selection::Optional | Selection::SeemsOptional) => TaskPhase::Optional,
        (stage, Selection::Open) => open_task_phase(stage),
        _ => TaskPhase::NotChosen,
    }
}

fn open_task_phase(stage: &Stage) -> TaskPhase {
    match stage {
        Stage::Parked { question, .. } if question.is_some() => TaskPhase::Blocked,
        Stage::Parked { .. } => TaskPhase::Parked,
        Stage::Skipped => TaskPhase::Skipped,
        Stage::TakenOver { .. } => TaskPhase::TakenOver,
        _ if stage.step() == Some(Step::Rebase) => TaskPhase::Waiting,
        Stage::Queued { .. } => TaskPhase::InProgress(Step::GreenGate),
        _ => stage
            .step()
            .map_or(TaskPhase::Waiting, TaskPhase::InProgress),
    }
}

fn task_detail(task: &TaskState, phase: TaskPhase, state: &State) -> Option<String> {
    let id = &task.entry.id;
    match phase {
        TaskPhase::Waiting => match state.unmet_needs(id).as_slice() {
            [] => None,
            needs => Some(describe_holdup(Holdup::Needs(needs.into()))),
        },
        TaskPhase::InProgress(_) | TaskPhase::Parked => {
            task.failures.last().map(|failure| failure.reason.clone())
        }
        TaskPhase::Blocked => match &task.stage {
            Stage::Parked { question, .. } => question.clone(),
            _ => None,
        },
        TaskPhase::Landed => task.landing().map(|landing| landing.evidence.to_string()),
        TaskPhase::ForAPerson => Some(left_for_person(task)),
        TaskPhase::Optional if task.is_required() => Some(
            "only its heading makes it seem so. End that with `(optional)`, or pass `--optional` to run it".into(),
        ),
        TaskPhase::Optional => Some("`--optional` runs it".into()),
        TaskPhase::Skipped => Some(format!("`ralph retry {id}` takes it up again")),
        TaskPhase::TakenOver => Some(format!("`ralph hand-back {id}` returns it")),
        TaskPhase::Ticked | TaskPhase::NotChosen => None,
    }
}

fn left_for_person(task: &TaskState) -> String {
    let Some(landing) = task.landing() else {
        return match task.entry.origin.new_task() {
            Some(added) => added.detail.clone(),
            None => "do it, then accept it or tick it in the plan".into(),
        };
    };
    let mut left = vec![];
    if task.is_in_doubt() {
        left.push(events::doubts(landing));
    }
    if !task.entry.manual_steps.is_empty() {
        left.push(format!(
            "these need a person: {}",
            task.entry.manual_steps.join(", ")
        ));
    }
    format!("landed, but {}", left.join("; and "))
}
