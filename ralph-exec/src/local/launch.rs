//! One launch of an agent, from a fresh worktree to a saved commit.

use std::time::Duration;

use ralph_core::regex;
use ralph_core::text::{one_line, tail};
use tokio::runtime::Handle;

use super::pool::{Pending, Purpose};
use super::site::Site;
use super::snapshot::Occupant;
use super::worktree::Worktree;
use super::{Halt, Work, shared};
use crate::agent::{Agent, Ending, Launch, Reply, Report};
use crate::error::Result;
use crate::job::{AgentWork, Outcome};
use crate::machine::{Basis, Commit, Draft, Session, Stage};
use crate::project::is_prose;

/// How long an agent gets to return once it has been told to stop.
const STOP_GRACE: Duration = Duration::from_secs(10);

impl Work<'_> {
    pub fn launch(&self) -> Result<Outcome> {
        let (local, turn, draft) = (self.local, &self.job.turn, self.job.draft());
        let agent =
            local.options.agents().find(|agent| agent.name() == turn.agent).unwrap_or(&local.options.agent);
        let _seat = self.take_seat()?;
        if let Some(ending) = shared::known_limit(&local.options, agent.name()) {
            return Ok(Outcome::Worked(Box::new(AgentWork {
                head: draft.head,
                ending,
                ..AgentWork::default()
            })));
        }
        let start = self.start(&draft)?;
        let mut lease = local.pool.lease(Purpose::Agent, &self.job.brief.id, 2 * local.options.limits.jobs);
        // A snapshot that failed, as on a full disk, has left work here that is saved nowhere else.
        local.save_interrupted(&lease.folder)?;
        let pending = lease.pending.take().filter(|pending| pending.agent == agent.name());
        let session = if let Stage::Building { session, .. } = &turn.stage {
            session.as_ref().filter(|_| pending.is_some())
        } else {
            None
        };
        // Where the tests were just written, the files are left as they are, ignored ones too.
        let untouched = pending
            .filter(|pending| pending.commit == start)
            .and_then(|_| Worktree::find(local, &lease.folder));
        let site = self.site(
            untouched.map_or_else(|| Worktree::leased(local, &mut lease, &start, &draft.base), Ok)?,
            lease.number,
            &start,
            None,
        )?;
        match self.set_up(&site, &start) {
            // The agent may be the one to mend it, and the gates will refuse the work if it is not.
            Ok(()) | Err(Halt::Refused(_)) => {}
            Err(Halt::Broke(error)) => return Err(error),
        }
        let prompt = self.prompt(&draft, session.is_some())?;
        let known = vec![draft.frozen.clone(), start];
        let occupant = Occupant {
            job: self.job.id,
            base: draft.base.clone(),
            known,
            named: self.job.brief.files.clone(),
        };
        site.worktree.occupy(&occupant)?;
        let conversation = self.converse(agent.as_ref(), &site, &prompt, session);
        let camera = async {
            // The agent is started first, so that the camera gets ready while it works.
            tokio::task::yield_now().await;
            site.worktree.camera()
        };
        let (reply, camera) =
            Handle::current().block_on(async { tokio::join!(biased; conversation, camera) });
        shared::share_limit(&local.options, agent.name(), &reply.ending);
        let snapshot = site.worktree.vacate(&occupant, camera?)?;

        let is_testing = matches!(turn.stage, Stage::Testing { .. });
        lease.pending = is_testing.then(|| Pending {
            task: self.job.brief.id.clone(),
            agent: agent.name().into(),
            commit: snapshot.commit.clone(),
        });
        let message = self.log.redact(&tail(&reply.message, 10_000));
        Ok(Outcome::Worked(Box::new(AgentWork {
            only_docs: is_testing && self.is_docs_task(&draft, &snapshot.commit)?,
            head: snapshot.commit,
            ending: self.judged(reply.ending, snapshot.is_new, &message),
            report: Report::read(&message),
            last_words: tail(message.trim(), 1000),
            session: reply.session,
            usage: reply.usage,
            left_out: snapshot.left_out,
        })))
    }

    /// Has an agent's idle worktree cleaned and brought to `commit`, where the next task is likely to start.
    pub fn anticipate(&self, commit: &str) {
        if let Some(mut lease) = self.local.pool.lease_untidy()
            && self.local.save_interrupted(&lease.folder).is_ok()
            && let Some(worktree) = Worktree::find(self.local, &lease.folder)
        {
            worktree.tidy(&mut lease, commit, || None);
        }
    }

    fn start(&self, draft: &Draft) -> Result<Commit> {
        if draft.head == draft.frozen || matches!(self.job.turn.stage, Stage::Disputing { .. }) {
            return Ok(draft.frozen.clone());
        }
        self.commit_of(draft, &self.guard(draft)?.tree)
    }

    async fn converse(
        &self,
        agent: &dyn Agent,
        site: &Site<'_>,
        prompt: &str,
        resume: Option<&Session>,
    ) -> Reply {
        let (job, options) = (self.job, &self.local.options);
        let task = [
            ("RALPH_TASK_ID", job.brief.id.clone()),
            ("RALPH_TASK_TITLE", ralph_core::text::head(&job.brief.title, 4000)),
            ("RALPH_ATTEMPT", job.turn.attempt.to_string()),
            ("RALPH_ROLE", job.step.to_string()),
        ];
        let env: Vec<_> =
            site.env.iter().cloned().chain(task.map(|(name, value)| (name.into(), value))).collect();
        let cancel = self.cancel.child_token();
        let launch = Launch {
            task: &job.brief.id,
            role: job.step,
            attempt: job.turn.attempt,
            is_last_attempt: job.turn.is_last_attempt,
            prompt,
            folder: &site.worktree.project,
            env: &env,
            resume,
            budget: job.turn.budget,
            heartbeat: options.heartbeat,
            confinement: &site.confinement,
            log: &self.log,
            cancel: &cancel,
            mark: self.local.mark(),
            schema: None,
        };
        let give_up = async {
            _ = tokio::time::timeout(options.attempt_time, cancel.cancelled()).await;
            cancel.cancel();
            tokio::time::sleep(STOP_GRACE).await;
        };
        let mut reply = tokio::select! {
            reply = agent.run(&launch) => reply,
            () = give_up => Reply { ending: Ending::Cancelled, ..Reply::default() },
        };
        if cancel.is_cancelled() && !self.cancel.is_cancelled() {
            reply.ending = Ending::Failed(format!(
                "the agent ran out of time after {:#}",
                jiff::SignedDuration::try_from(options.attempt_time).unwrap_or_default()
            ));
        }
        reply
    }

    /// An agent that did nothing at all is badly set up, which is no fault of the task.
    fn judged(&self, ending: Ending, changed_files: bool, message: &str) -> Ending {
        let is_idle = !changed_files && message.trim().is_empty() && self.job.turn.failures.is_empty();
        let clean = |text: String| self.log.redact(&text);
        match ending {
            Ending::Done if is_idle => {
                let log = std::fs::read_to_string(self.local.run.log(self.job.id)).unwrap_or_default();
                Ending::Fault(one_line(&format!(
                    "it ended without doing or saying anything {}",
                    tail(&log, 600)
                )))
            }
            Ending::Fault(text) if !changed_files => Ending::Fault(clean(text)),
            Ending::Failed(text) | Ending::Fault(text) => Ending::Failed(clean(text)),
            Ending::Outage(text) => Ending::Outage(clean(text)),
            Ending::Fatal(text) => Ending::Fatal(clean(text)),
            other => other,
        }
    }

    fn is_docs_task(&self, draft: &Draft, head: &Commit) -> Result<bool> {
        let about_docs = regex!(
            r"(?ix) ^(document\s|docs?:) | ^(update|write|fix|add|improve|expand|rewrite|refresh|mention|describe|explain)\s.*
                \b(docs|documentation|readme|changelog|licen[cs]e|\S+\.md)`?(\.?$|\s(for|with|about|on|to|section|entry)\b)"
        );
        if draft.basis != Basis::Pending || !about_docs.is_match(&self.job.brief.title) {
            return Ok(false);
        }
        let changes = self.local.repo.objects.diff(&draft.base, head)?;
        let is_manual = |path: &str| {
            regex!(r"(?i)(^|/)(readme|changelog|licen[cs]e|docs?/)").is_match(path)
                || self.job.brief.title.contains(path)
        };
        let only_prose =
            changes.iter().all(|change| is_prose(&change.path) && !self.local.tests.contains(&change.path));
        Ok(only_prose && changes.iter().any(|change| is_manual(&change.path)))
    }
}
