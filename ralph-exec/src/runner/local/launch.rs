//! One launch of an agent, from a fresh worktree to a saved commit.

use std::path::PathBuf;
use std::time::Duration;

use jiff::SignedDuration;
use ralph_core::CommitId;
use ralph_core::text::{head, one_line, tail};
use tokio::runtime::Handle;

use crate::agent::{Agent, Launch, MAX_MESSAGE_BYTES, Reply, read_report};
use crate::error::Result;
use crate::git::Repo;
use crate::model::{AgentPhase, AgentRequest, AgentResult, Continuation, Ending, JobId, Step};
use crate::os::process::ProcessMark;
use crate::runner::submission::test_paths;
use crate::store::Log;
use crate::workspace::{
    Environments, Installation, Lease, Occupant, PreparedWorktree, Purpose, RunningServices,
    Screenshots, Shell, Worktrees, WrittenTests,
};

/// How long an agent gets to return once it has been told to stop.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// Enough for a report with all its fields.
const MAX_LAST_WORDS_BYTES: usize = 4000;
const MAX_TITLE_BYTES: usize = 4000;
const MAX_QUOTED_LOG_BYTES: usize = 600;

pub struct Launcher<'a> {
    pub repo: &'a Repo,
    pub worktrees: &'a Worktrees,
    pub environments: &'a Environments,
    pub shell: Shell<'a>,
    pub agent: &'a dyn Agent,
    pub kept_screenshots: PathBuf,
}

impl<'a> Launcher<'a> {
    pub fn run(&self, job: JobId, request: &AgentRequest) -> Result<AgentResult> {
        let candidate = &request.candidate;
        let tests = test_paths(&request.rules)?;
        // A referee sees only the tests.
        let start = match request.phase {
            AgentPhase::Disputing => candidate.frozen.clone(),
            _ => candidate.head.clone(),
        };
        let mut lease = self
            .worktrees
            .pool
            .lease(Purpose::Agent, Some(&request.task));
        // A snapshot that failed, as on a full disk, has left work here that is saved nowhere else.
        self.worktrees.save_interrupted(&lease.folder, &tests)?;

        // A conversation can go on only with the model that wrote the tests, in the same worktree.
        let (continuation, holds_start) = match lease.written_tests.take() {
            Some(tests)
                if tests.agent == self.agent.name()
                    && tests.model == request.model
                    && request.role != Step::Audit =>
            {
                (request.continuation.as_ref(), tests.commit == start)
            }
            _ => (None, false),
        };
        lease.keeps_home = continuation.is_some();
        let mut place = self.prepare(&lease, request, &start, holds_start)?;
        let screenshots = (request.role == Step::Audit).then_some(Screenshots {
            project: &place.worktree.project,
        });
        if let Some(screenshots) = &screenshots {
            screenshots.create()?;
            let folder = screenshots.folder().to_string_lossy().into();
            place.env.push(("RALPH_SCREENSHOTS".into(), folder));
        }

        let occupant = Occupant {
            job,
            base: candidate.base.clone(),
            known: vec![candidate.frozen.clone(), start],
            named: request.scope.files.clone(),
            task: format!("on {}: {}", request.task, head(&request.title, 100)),
        };
        let services = RunningServices::start(&request.rules.services, &place, &self.shell)?;
        occupant.write(&place.worktree.folder)?;
        let reply = Handle::current().block_on(self.converse(request, &place, continuation));
        let failed_services = services.failures.clone();
        // A service may be writing files.
        drop(services);
        let log = self.shell.log;
        let message = tail(&log.redact(&reply.message), MAX_MESSAGE_BYTES);
        let mut report = read_report(&message);
        if let Some(screenshots) = screenshots {
            screenshots.collect(&mut report.answers, job, &self.kept_screenshots)?;
        }
        let snapshot = self
            .worktrees
            .save_work_under_ref(&place.worktree, &occupant, &tests)?;

        let left_out = self.worktrees.left_out(job, &snapshot);
        if request.phase == AgentPhase::Testing && left_out.is_none() {
            lease.written_tests = Some(WrittenTests {
                task: request.task.clone(),
                agent: self.agent.name().into(),
                model: request.model.clone(),
                commit: snapshot.commit.clone(),
            });
        }
        let activity = Activity {
            changed_files: snapshot.is_new,
            said_something: !message.trim().is_empty(),
            may_be_idle: request.attempt.follows_refusal
                || request.role == Step::Audit
                || candidate.head != candidate.frozen,
        };
        Ok(AgentResult {
            head: snapshot.commit,
            ending: settle_ending(reply.ending, &activity, log),
            report,
            last_words: tail(message.trim(), MAX_LAST_WORDS_BYTES),
            session: reply.session,
            usage: reply.usage,
            left_out,
            failed_services,
        })
    }

    /// If the slot `holds_start` already, its files are left as they are, ignored ones too.
    fn prepare(
        &self,
        lease: &Lease,
        request: &AgentRequest,
        start: &CommitId,
        holds_start: bool,
    ) -> Result<PreparedWorktree<'a>> {
        let worktree = match self.worktrees.find(&lease.folder)? {
            Some(worktree) if holds_start => worktree,
            _ => {
                let caches = self.environments.caches_of(lease.purpose);
                let head = &request.candidate.base;
                self.worktrees
                    .check_out_warm(&lease.folder, caches, start, head)?
            }
        };
        let mut place = self.environments.prepare(
            self.repo,
            worktree,
            lease,
            start,
            &request.candidate.base,
        )?;
        place.assign_ports(&request.rules.services);
        let installation = Installation {
            repo: self.repo,
            worktrees: self.worktrees,
            environments: self.environments,
            place: &place,
            commit: start,
        };
        // If it fails, the agent may be the one to mend it. If it does not, the gates refuse its work.
        installation.run(&self.shell, &request.rules.setup)?;
        Ok(place)
    }

    async fn converse(
        &self,
        request: &AgentRequest,
        place: &PreparedWorktree<'_>,
        continuation: Option<&Continuation>,
    ) -> Reply {
        let env = [place.env.clone(), task_variables(request)].concat();
        let run_stopped = self.shell.cancel;
        let stop_agent = run_stopped.child_token();
        let launch = Launch {
            task: &request.task,
            role: request.role,
            questions: match request.phase {
                AgentPhase::Auditing(questions) => questions,
                _ => 0,
            },
            model: request.model.as_deref(),
            attempt: request.attempt.number,
            is_last_attempt: request.attempt.is_last,
            prompt: continuation.map_or(&request.prompt, |continuation| &continuation.prompt),
            folder: &place.worktree.project,
            env: &env,
            resume: continuation.map(|continuation| &continuation.session),
            budget: request.budget,
            heartbeat: request.heartbeat,
            confinement: &place.confinement,
            log: self.shell.log,
            cancel: &stop_agent,
            whole_prompt: &request.prompt,
            mark: ProcessMark::new(self.shell.run_id),
            schema: None,
            scratch: &place.worktree.folder,
            worktree: Some(&place.worktree),
        };
        // An agent of an embedder's own may never return.
        let give_up = async {
            tokio::select! {
                () = tokio::time::sleep(request.time_limit) => stop_agent.cancel(),
                () = stop_agent.cancelled() => {}
            }
            tokio::time::sleep(STOP_GRACE).await;
        };
        let mut reply = tokio::select! {
            reply = self.agent.run(&launch) => reply,
            () = give_up => Reply::ended(Ending::Cancelled),
        };
        if stop_agent.is_cancelled() && !run_stopped.is_cancelled() {
            let limit = SignedDuration::try_from(request.time_limit).unwrap_or(SignedDuration::MAX);
            reply.ending = Ending::Failed(format!("the agent ran out of time after {limit:#}"));
        }
        reply
    }
}

fn task_variables(request: &AgentRequest) -> Vec<(String, String)> {
    let title = head(&request.title, MAX_TITLE_BYTES);
    let mut variables = vec![
        ("RALPH_TASK_ID".into(), request.task.to_string()),
        ("RALPH_TASK_TITLE".into(), title),
        ("RALPH_ATTEMPT".into(), request.attempt.number.to_string()),
        ("RALPH_ROLE".into(), request.role.to_string()),
    ];
    if let AgentPhase::Auditing(questions) = request.phase {
        variables.push(("RALPH_QUESTIONS".into(), questions.to_string()));
    }
    variables
}

/// What can be seen of a launch, apart from how the agent says that it ended.
struct Activity {
    changed_files: bool,
    said_something: bool,
    /// After a refusal an agent may give up, saved work may be complete already, and a silent
    /// auditor is simply asked again.
    may_be_idle: bool,
}

/// An agent that did nothing at all is badly set up, which is no fault of the task. One that
/// changed files did start, so its failure counts as an attempt.
fn settle_ending(ending: Ending, activity: &Activity, log: &Log) -> Ending {
    let was_idle = !activity.changed_files && !activity.said_something;
    match ending {
        Ending::Done if was_idle && !activity.may_be_idle => {
            let printed = log.end(MAX_QUOTED_LOG_BYTES);
            let fault = format!("it ended without doing or saying anything {printed}");
            Ending::Fault(one_line(&fault))
        }
        Ending::Fault(text) if !activity.changed_files => Ending::Fault(log.redact(&text)),
        Ending::Fault(text) | Ending::Failed(text) => Ending::Failed(log.redact(&text)),
        Ending::Outage(text) => Ending::Outage(log.redact(&text)),
        Ending::Fatal(text) => Ending::Fatal(log.redact(&text)),
        Ending::Done | Ending::UsageLimit { .. } | Ending::Cancelled => ending,
    }
}
