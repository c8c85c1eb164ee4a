//! One launch of an agent, from a fresh worktree to a saved commit.

use std::time::Duration;

use jiff::SignedDuration;
use ralph_core::evidence::TestPaths;
use ralph_core::text::{head, one_line, tail};
use ralph_core::{CommitId, ProjectPath};
use tokio::runtime::Handle;

use crate::agent::{Agent, Launch, Reply, read_report};
use crate::error::{GateError, Result};
use crate::git::{self, Repo};
use crate::model::{AgentPhase, AgentRequest, AgentResult, Continuation, Ending, JobId};
use crate::os::process::ProcessMark;
use crate::runner::guard::{permitted_work, test_paths};
use crate::store::Log;
use crate::workspace::{
    Environments, Lease, Occupant, PreparedWorktree, Purpose, Shell, Worktrees, WrittenTests,
    install_dependencies, setup_command,
};

/// How long an agent gets to return once it has been told to stop.
const STOP_GRACE: Duration = Duration::from_secs(10);
const MAX_MESSAGE_BYTES: usize = 10_000;
const MAX_LAST_WORDS_BYTES: usize = 1000;
const MAX_TITLE_BYTES: usize = 4000;
const MAX_QUOTED_LOG_BYTES: usize = 600;

pub struct Launcher<'a> {
    pub repo: &'a Repo,
    pub worktrees: &'a Worktrees,
    pub environments: &'a Environments,
    pub shell: Shell<'a>,
    pub agent: &'a dyn Agent,
}

impl<'a> Launcher<'a> {
    pub fn run(&self, job: JobId, request: &AgentRequest) -> Result<AgentResult> {
        let candidate = &request.candidate;
        let tests = test_paths(&request.rules)?;
        let start = self.starting_commit(job, request)?;
        let mut lease = self
            .worktrees
            .pool
            .lease(Purpose::Agent, Some(&request.task));
        // A snapshot that failed, as on a full disk, has left work here that is saved nowhere else.
        self.worktrees.save_interrupted(&lease.folder, &tests)?;

        // A conversation can go on only with the agent that wrote the tests, in the same worktree.
        let (continuation, holds_start) = match lease.written_tests.take() {
            Some(tests) if tests.agent == self.agent.name() => {
                (request.continuation.as_ref(), tests.commit == start)
            }
            _ => (None, false),
        };
        let place = self.prepare(&lease, request, &start, holds_start)?;

        let occupant = Occupant {
            job,
            base: candidate.base.clone(),
            known: vec![candidate.frozen.clone(), start],
            named: request.scope.files.clone(),
        };
        occupant.write(&place.worktree.folder)?;
        let reply = Handle::current().block_on(self.converse(request, &place, continuation));
        let snapshot = self
            .worktrees
            .save_work_under_ref(&place.worktree, &occupant, &tests)?;

        let mut only_docs = false;
        if request.phase == AgentPhase::Testing {
            only_docs = self.changed_only_docs(request, &snapshot.commit, &tests)?;
            lease.written_tests = Some(WrittenTests {
                task: request.task.clone(),
                agent: self.agent.name().into(),
                commit: snapshot.commit.clone(),
            });
        }
        let log = self.shell.log;
        let message = log.redact(&tail(&reply.message, MAX_MESSAGE_BYTES));
        let activity = Activity {
            changed_files: snapshot.is_new,
            said_something: !message.trim().is_empty(),
            follows_refusal: request.attempt.follows_refusal,
        };
        Ok(AgentResult {
            head: snapshot.commit,
            ending: settle_ending(reply.ending, &activity, log),
            report: read_report(&message),
            last_words: tail(message.trim(), MAX_LAST_WORDS_BYTES),
            session: reply.session,
            usage: reply.usage,
            only_docs,
            left_out: snapshot.left_out,
        })
    }

    /// A referee sees only the tests.
    fn starting_commit(&self, job: JobId, request: &AgentRequest) -> Result<CommitId> {
        let candidate = &request.candidate;
        if request.phase == AgentPhase::Disputing {
            return Ok(candidate.frozen.clone());
        }
        permitted_work(self.repo, &request.rules, &request.scope, candidate, job)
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
            _ => self
                .worktrees
                .check_out(&lease.folder, start, &request.candidate.base)?,
        };
        let place = self
            .environments
            .prepare(self.repo, worktree, lease.number, start)?;
        if let Some(command) = setup_command(self.repo, start, &request.rules.setup)? {
            match install_dependencies(&place, &self.shell, &command) {
                // The agent may be the one to mend it. If it does not, the gates refuse its work.
                Ok(()) | Err(GateError::Refused(_)) => {}
                Err(GateError::Failed(error)) => return Err(error),
            }
        }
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
            mark: ProcessMark::new(self.shell.run_id),
            schema: None,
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

    fn changed_only_docs(
        &self,
        request: &AgentRequest,
        head: &CommitId,
        tests: &TestPaths,
    ) -> Result<bool> {
        if !request.scope.is_about_docs() {
            return Ok(false);
        }
        let objects = &self.repo.objects;
        let base = objects.tree_of(&request.candidate.base)?;
        let changed: Vec<ProjectPath> = git::diff(objects, &base, &objects.tree_of(head)?)?
            .iter()
            .map(|difference| self.repo.project.to_project(&difference.path))
            .collect();
        Ok(request.scope.changed_only_docs(&changed, tests))
    }
}

fn task_variables(request: &AgentRequest) -> Vec<(String, String)> {
    let title = head(&request.scope.title, MAX_TITLE_BYTES);
    vec![
        ("RALPH_TASK_ID".into(), request.task.to_string()),
        ("RALPH_TASK_TITLE".into(), title),
        ("RALPH_ATTEMPT".into(), request.attempt.number.to_string()),
        ("RALPH_ROLE".into(), request.role.to_string()),
    ]
}

/// What can be seen of a launch, apart from how the agent says that it ended.
struct Activity {
    changed_files: bool,
    said_something: bool,
    follows_refusal: bool,
}

/// An agent that did nothing at all is badly set up, which is no fault of the task. One that
/// changed files did start, so its failure counts as an attempt.
fn settle_ending(ending: Ending, activity: &Activity, log: &Log) -> Ending {
    let was_idle = !activity.changed_files && !activity.said_something;
    match ending {
        Ending::Done if was_idle && !activity.follows_refusal => {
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
