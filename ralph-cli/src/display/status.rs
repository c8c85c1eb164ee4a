//! A run and its tasks at one moment, in words.

use jiff::Timestamp;
use ralph_core::Usage;
use ralph_core::text::{one_line, some_of};
use ralph_exec::unattended::Health;
use ralph_exec::{End, RunRef, Stage, Standing, State, TaskState, Wait};
use serde::Serialize;

use super::{local, log_tail, rough};

#[derive(Clone, Default, Serialize)]
pub struct RunStatus {
    pub name: String,
    pub id: String,
    pub project: String,
    pub branch: String,
    /// running, paused, waiting, crashed, finished, stopped, failed, interrupted or merged.
    pub state: &'static str,
    pub done: usize,
    pub total: usize,
    pub usage: Usage,
    pub seconds_left: Option<u64>,
    pub seconds_since_heartbeat: Option<u64>,
    pub pid: Option<u32>,
    /// What each job is doing, what the run waits for, and which messages have not been delivered.
    pub activity: Vec<String>,
    pub waiting: Vec<String>,
    pub undelivered: Vec<String>,
    pub tasks: Vec<TaskStatus>,
}

#[derive(Clone, Default, Serialize)]
pub struct TaskStatus {
    pub id: String,
    pub title: String,
    pub done: bool,
    pub phase: String,
    pub detail: String,
    pub failed_attempts: u32,
}

impl RunStatus {
    pub fn of(run: &RunRef, state: &State) -> Self {
        let (now, health, (done, total)) = (Timestamp::now(), run.health(state), state.progress());
        let is_live = health == Health::Running;
        let waits = state.waits.iter().filter(|(_, (until, _))| is_live && *until > now);
        let waiting: Vec<String> = waits
            .map(|(agent, (until, cause))| {
                format!(
                    "{agent} {} until {}",
                    if *cause == Wait::UsageLimit { "is at its usage limit" } else { "is backing off" },
                    local(*until, "%a %T")
                )
            })
            .collect();
        let doing = |(id, job): (&u64, &ralph_exec::ActiveJob)| {
            let (time, last) =
                (rough(now.duration_since(job.since).as_secs_f64()), log_tail(&run.log(*id), 200));
            one_line(&format!(
                "{} {} ({time}) {}",
                job.task.as_deref().unwrap_or_default(),
                job.step,
                last.lines().last().unwrap_or_default()
            ))
        };
        let failed = |letter: ralph_exec::wake::Undelivered| {
            one_line(&format!("{}: {}", letter.sink, letter.error.unwrap_or("not delivered yet".into())))
        };
        let mut undelivered: Vec<String> = run.undelivered().into_iter().map(failed).collect();
        undelivered.dedup();
        Self {
            name: run.name.clone(),
            id: run.id.clone(),
            project: one_line(&run.project.to_string_lossy()),
            branch: run.branch.clone(),
            state: match &state.ended {
                _ if state.merged => "merged",
                Some(end) => ending(end),
                None if !is_live => "crashed",
                None if state.paused => "paused",
                None if state.jobs.is_empty() && !waiting.is_empty() => "waiting",
                None => "running",
            },
            done,
            total,
            usage: state.usage,
            seconds_left: state.seconds_left().filter(|_| is_live).map(|seconds| seconds as u64),
            seconds_since_heartbeat: run
                .heartbeat()
                .filter(|_| state.is_open())
                .map(|beat| now.duration_since(beat).as_secs().max(0).cast_unsigned()),
            pid: run.supervisor(),
            activity: state.jobs.iter().filter(|_| is_live).map(doing).collect(),
            waiting,
            undelivered,
            tasks: state
                .tasks
                .iter()
                .filter(|task| task.entry.standing != Standing::Removed)
                .map(|task| TaskStatus::of(task, state))
                .collect(),
        }
    }

    /// Everything but the name, on one line.
    pub fn summary(&self) -> String {
        let left = self
            .seconds_left
            .map(|seconds| format!(", about {} left", rough(seconds as f64)))
            .unwrap_or_default();
        let beat = self
            .seconds_since_heartbeat
            .map(|seconds| format!(", heartbeat {} ago", rough(seconds as f64)))
            .unwrap_or_default();
        format!(
            "{}, {} of {} done, cost {}{left}{beat}",
            self.state,
            self.done,
            self.total,
            self.usage.cost_text()
        )
    }
}

impl TaskStatus {
    pub fn of(task: &TaskState, state: &State) -> Self {
        let (entry, failure) =
            (&task.entry, task.failures.last().map(|failure| failure.reason.clone()).unwrap_or_default());
        let (phase, detail) = match (&task.stage, entry.standing) {
            (Stage::Landed { .. }, _) if !task.is_done() => {
                ("for a person", format!("landed, but these need a person: {}", some_of(&entry.manual_steps)))
            }
            (Stage::Landed { landing }, _) => ("landed", landing.evidence.to_string()),
            (_, Standing::Ticked) => ("ticked", String::new()),
            (_, Standing::Manual) => ("for a person", "do it, then tick it in the plan".into()),
            (_, Standing::Optional) => ("optional", "`--optional` runs it".into()),
            (_, Standing::Unchosen | Standing::Removed) => ("not chosen", String::new()),
            (Stage::Parked { question: Some(question), .. }, _) => ("blocked", question.clone()),
            (Stage::Parked { .. }, _) => ("parked", failure),
            (Stage::Skipped, _) => ("skipped", format!("`ralph retry {}` takes it up again", entry.id)),
            (Stage::TakenOver { .. }, _) => {
                ("taken over", format!("`ralph hand-back {}` returns it", entry.id))
            }
            (Stage::Waiting, _) => (
                "waiting",
                Some(state.unmet_needs(&entry.id))
                    .filter(|needs| !needs.is_empty())
                    .map(|needs| format!("needs {}", some_of(&needs)))
                    .unwrap_or_default(),
            ),
            (stage, _) => (&*stage.step().map(|step| step.to_string()).unwrap_or_default(), failure),
        };
        let (id, title) = (entry.id.clone(), entry.identity.title.clone());
        Self {
            id,
            title,
            done: task.is_done(),
            phase: phase.into(),
            detail: one_line(&detail),
            failed_attempts: task.attempts,
        }
    }
}

pub fn ending(end: &End) -> &'static str {
    match end {
        End::Finished => "finished",
        End::Stopped { .. } => "stopped",
        End::Failed { .. } | End::Refused { .. } => "failed",
        End::Interrupted => "interrupted",
    }
}
