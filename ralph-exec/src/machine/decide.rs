//! What follows from the outcome of a job.

use jiff::SignedDuration;
use ralph_core::Usage;
use ralph_core::checklist::{Identity, Kind};
use ralph_core::evidence::Refusal;
use ralph_core::text::{head, one_line};

use super::{
    Baseline, Basis, Draft, End, Entry, Event, Footing, Machine, NewTask, Origin, Penalty, Stage, Standing,
    Step, TaskState, Wait, Word,
};
use crate::advisor::Advice;
use crate::agent::{Claim, Ending};
use crate::job::{AgentWork, Outcome};

const MAX_REPAIRS: u32 = 3;
/// With the back-off below, about an hour.
const MAX_OUTAGES: u32 = 20;
const MAX_FAULTS: u32 = 2;
const LONGEST_BACKOFF: i64 = 300;
/// How long to wait on a usage limit that states no reset.
pub(crate) const UNSTATED_LIMIT: SignedDuration = SignedDuration::from_mins(15);

impl Machine {
    pub(super) fn conclude(&mut self, job: u64, outcome: Outcome) {
        let Some(active) = self.state.jobs.get(&job).cloned() else { return };
        let task =
            active.task.and_then(|id| self.state.task(&id)).filter(|task| task.job == Some(job)).cloned();
        let (usage, served) = match &outcome {
            Outcome::Worked(work) => (work.usage, work.ending == Ending::Done),
            Outcome::Advised { usage, .. } | Outcome::Reviewed { usage, .. } => (*usage, false),
            _ => (Usage::default(), false),
        };
        let cut_short = matches!(&outcome, Outcome::Worked(work) if matches!(work.ending, Ending::Failed(_)));
        self.emit(Event::Finished { job, usage, served, cut_short });
        match (outcome, task) {
            (Outcome::Broke(reason), _) => self.stop(End::Failed { reason }),
            (Outcome::Checked { baseline, red }, _) => self.after_baseline(baseline, red),
            (Outcome::Reviewed { findings, .. }, _) => self.after_review(findings),
            (Outcome::Worked(work), Some(task)) => {
                self.after_agent(&task, &active.agent.unwrap_or_default(), *work)
            }
            (Outcome::Advised { advice, .. }, Some(task)) => self.after_replan(&task, advice),
            (outcome, Some(task)) => self.after_gate(&task, outcome),
            (_, None) => {}
        }
    }

    fn after_baseline(&mut self, mut baseline: Baseline, red: Option<Refusal>) {
        let Some(refusal) = red else { return self.emit(Event::Checked { baseline }) };
        if !self.limits.mend {
            return self.stop(End::Refused { refusal });
        }
        baseline.footing = Footing::Red;
        self.emit(Event::Checked { baseline });
        if !self
            .state
            .tasks
            .iter()
            .any(|task| matches!(task.entry.origin, Origin::Mend(_)) && task.is_required() && !task.is_in())
        {
            let detail = format!(
                "Before any work, {}. Mend the cause, and weaken no check.\n\n{}",
                refusal.reason, refusal.output
            );
            self.add(
                "M",
                NewTask { title: "Make the checks pass".into(), detail, kind: Kind::Refactor },
                Origin::Mend,
                vec![],
                None,
            );
        }
    }

    fn after_agent(&mut self, task: &TaskState, agent: &str, work: AgentWork) {
        let id = &task.entry.id;
        if !work.left_out.is_empty() {
            let text =
                format!("left out as a secret or too large: {}", ralph_core::text::some_of(&work.left_out));
            self.emit(Event::Noted { task: id.clone(), note: text.clone() });
            self.notice(format!("{id}: {text}"));
        }
        if work.ending == Ending::Done {
            return self.after_report(task, work);
        }
        let stage = task.stage.resumed_at(work.head);
        self.move_to(id, stage.clone());
        match work.ending {
            Ending::Failed(reason) => {
                let draft = stage.draft().or(task.stage.draft()).cloned().unwrap_or_default();
                self.refuse(task, draft, Refusal::new(reason));
            }
            Ending::UsageLimit { until, message } => {
                // A reset that has passed already must not turn into a busy loop.
                let soonest = self.now + SignedDuration::from_secs(1);
                let until = until
                    .filter(|until| *until + SignedDuration::from_secs(5) > self.now)
                    .unwrap_or(self.now + UNSTATED_LIMIT);
                self.wait(agent, until.max(soonest), Wait::UsageLimit, message);
            }
            Ending::Outage(message) => self.back_off(agent, Wait::Outage, MAX_OUTAGES, message),
            Ending::Fault(message) => self.back_off(agent, Wait::Fault, MAX_FAULTS, message),
            Ending::Fatal(reason) => self.stop(End::Failed { reason }),
            Ending::Done | Ending::Cancelled => {}
        }
    }

    fn back_off(&mut self, agent: &str, cause: Wait, most: u32, message: String) {
        if self.is_waiting(agent) {
            return;
        }
        if self.state.setbacks >= most {
            let reason = format!(
                "{agent} keeps failing: {message}. Run it by hand to see why, then run the same command again"
            );
            return self.stop(End::Failed { reason });
        }
        let seconds = (1_i64 << self.state.setbacks).min(LONGEST_BACKOFF);
        self.wait(agent, self.now + SignedDuration::from_secs(seconds), cause, message);
    }

    fn wait(&mut self, agent: &str, until: jiff::Timestamp, cause: Wait, message: String) {
        if self.state.waits.get(agent).is_none_or(|(known, _)| *known + SignedDuration::from_secs(1) <= until)
        {
            self.emit(Event::Waiting { agent: agent.into(), until, cause, message });
        }
    }

    fn after_report(&mut self, task: &TaskState, work: AgentWork) {
        let id = &task.entry.id;
        let Some(earlier) = task.stage.draft().cloned() else { return };
        let draft = Draft { head: work.head.clone(), ..earlier.clone() };
        if let Some(note) = work.report.notes.clone() {
            self.emit(Event::Noted { task: id.clone(), note });
        }
        if let Some(question) = work.report.blocked {
            let draft = if matches!(task.stage, Stage::Disputing { .. }) { earlier } else { draft };
            return self.move_to(id, Stage::Parked { draft, question: Some(question) });
        }
        let claim = work.report.claim.filter(|_| task.may_claim());
        let judged_as = |kind: Kind, word: Word| Draft { basis: Basis::Kind { kind, word }, ..draft.clone() };
        let stage = match (&task.stage, claim) {
            (Stage::Testing { .. }, Some(Claim::Done(tests))) => {
                Stage::Queued { draft: Draft { basis: Basis::Done { tests }, ..draft } }
            }
            (Stage::Testing { .. }, Some(Claim::Kind(kind))) if draft.head == draft.base => {
                Stage::Building { draft: judged_as(kind, Word::Agent), session: None }
            }
            (Stage::Testing { .. }, Some(Claim::Kind(kind))) => {
                Stage::Queued { draft: judged_as(kind, Word::Agent) }
            }
            (Stage::Testing { .. }, None) if work.only_docs && task.entry.kind.is_none() => {
                Stage::Queued { draft: judged_as(Kind::Chore, Word::Ralph) }
            }
            (Stage::Disputing { .. }, _) if draft.head == draft.frozen => {
                return self.uphold_tests(task, earlier);
            }
            (Stage::Disputing { .. }, _) => {
                // The referee's tests are judged as new ones are, so nothing is frozen for them.
                let draft = Draft { head: draft.head, ..Draft::at(&draft.base, Basis::Pending) };
                Stage::RedGate { draft, session: None, built: Some(Box::new(earlier)) }
            }
            // A merge for repair may have become sound as it is, so only the gate can refuse it.
            _ if draft.head == draft.frozen && draft.conflicts.is_none() => {
                return self.refuse(
                    task,
                    draft,
                    Refusal { reason: "the agent changed nothing".into(), output: work.last_words },
                );
            }
            (Stage::Testing { .. }, _) => Stage::RedGate { draft, session: work.session, built: None },
            _ => Stage::Queued { draft },
        };
        self.move_to(id, stage);
    }

    fn uphold_tests(&mut self, task: &TaskState, built: Draft) {
        let output = task.failures.last().map(|failure| failure.output.clone()).unwrap_or_default();
        self.refuse(
            task,
            built,
            Refusal {
                reason: "a referee kept the frozen tests as they are: change the code to pass them".into(),
                output,
            },
        );
    }

    fn after_gate(&mut self, task: &TaskState, outcome: Outcome) {
        let id = &task.entry.id;
        let stage = match (task.stage.clone(), outcome) {
            (Stage::RedGate { draft, session, built }, Outcome::Red { commit, proof }) => {
                let red =
                    Draft { frozen: commit.clone(), head: commit, basis: Basis::Red { proof }, ..draft };
                match built {
                    Some(built) => Stage::Queued { draft: Draft { head: built.head, ..red } },
                    None => Stage::Building { draft: red, session },
                }
            }
            (Stage::RedGate { built: Some(built), .. }, Outcome::Refused { .. }) => {
                return self.uphold_tests(task, *built);
            }
            (Stage::Queued { draft }, Outcome::Refused { refusal, proposal: Some(proposal) })
                if !task.disputed && draft.conflicts.is_none() =>
            {
                self.emit(Event::Refused { task: id.clone(), refusal, penalty: Penalty::Dispute });
                Stage::Disputing { draft, proposal }
            }
            (Stage::RedGate { draft, .. } | Stage::Queued { draft }, Outcome::Refused { refusal, .. }) => {
                return self.refuse(task, draft, refusal);
            }
            (Stage::Queued { draft }, Outcome::Clashed { merged, refusal }) => {
                self.emit(Event::Refused { task: id.clone(), refusal, penalty: Penalty::Free });
                Stage::Repairing { draft: merged, unmerged: Some(Box::new(draft)) }
            }
            (Stage::Queued { draft }, Outcome::Green(landing)) => {
                Stage::Landing { draft, landing, onto: self.state.tip.clone() }
            }
            (Stage::Landing { landing, .. }, Outcome::Landed { notice }) => {
                notice.into_iter().for_each(|text| self.notice(text));
                Stage::Landed { landing }
            }
            _ => return,
        };
        self.move_to(id, stage);
    }

    /// Spends one of the task's repairs or attempts, and decides where the next one starts.
    fn refuse(&mut self, task: &TaskState, draft: Draft, refusal: Refusal) {
        let id = &task.entry.id;
        let is_repair = draft.conflicts.is_some();
        if is_repair && task.repairs + 1 < MAX_REPAIRS {
            self.emit(Event::Refused { task: id.clone(), refusal, penalty: Penalty::Repair });
            return self.move_to(id, Stage::Repairing { draft, unmerged: None });
        }
        self.emit(Event::Refused { task: id.clone(), refusal, penalty: Penalty::Attempt });
        let follows_parked = task
            .entry
            .after
            .iter()
            .filter_map(|id| self.state.task(id))
            .any(|before| matches!(before.stage, Stage::Parked { .. }));
        let left = if follows_parked { 0 } else { self.limits.attempts.saturating_sub(task.attempts + 1) };
        let may_replan = self.limits.replan
            && !task.replanned
            && !follows_parked
            && !matches!(task.entry.origin, Origin::Split(_));
        let stage = match (left, &draft.basis) {
            (0, _) if may_replan && self.state.baseline.footing == Footing::Firm => {
                Stage::Replanning { draft }
            }
            (0, _) => Stage::Parked { draft, question: None },
            _ if is_repair => Stage::Waiting,
            (1, Basis::Pending) | (_, Basis::Done { .. }) => Stage::Waiting,
            (_, Basis::Pending) => Stage::Testing { draft },
            (1, _) => Stage::Building { draft: Draft { head: draft.frozen.clone(), ..draft }, session: None },
            _ => Stage::Building { draft, session: None },
        };
        self.move_to(id, stage);
    }

    fn after_replan(&mut self, task: &TaskState, advice: Result<Advice, String>) {
        let (id, draft) = (&task.entry.id, task.stage.draft().cloned().unwrap_or_default());
        match advice {
            Ok(Advice::Retry { guidance, first }) => {
                let mut needs = task.entry.needs.clone();
                for part in first.into_iter().take(Advice::MAX_PARTS) {
                    needs = vec![self.add(&format!("{id}."), part, Origin::Split, needs, Some(id.clone()))];
                }
                self.emit(Event::Guided { task: id.clone(), text: head(&one_line(&guidance), 4000) });
                self.emit(Event::Reset { task: id.clone() });
                self.move_to(id, Stage::Waiting);
            }
            Ok(Advice::Ask(question)) => {
                self.move_to(id, Stage::Parked { draft, question: Some(head(&one_line(&question), 1000)) })
            }
            Err(error) => {
                self.notice(format!("{id} could not be re-planned: {error}"));
                self.move_to(id, Stage::Parked { draft, question: None });
            }
        }
    }

    fn after_review(&mut self, findings: Result<Vec<NewTask>, String>) {
        let mut findings = findings.unwrap_or_else(|error| {
            self.notice(format!("the review could not be done: {error}"));
            vec![]
        });
        let left = findings.split_off(findings.len().min(Advice::MAX_FINDINGS));
        self.emit(Event::Reviewed {
            findings: findings.len(),
            left: left.iter().map(|finding| one_line(&finding.title)).collect(),
        });
        for finding in findings {
            self.add("R", finding, Origin::Review, vec![], None);
        }
    }

    fn add(
        &mut self,
        prefix: &str,
        new: NewTask,
        origin: fn(NewTask) -> Origin,
        needs: Vec<String>,
        before: Option<String>,
    ) -> String {
        let id = (1..)
            .map(|number| format!("{prefix}{number}"))
            .find(|id| self.state.task(id).is_none())
            .unwrap_or_default();
        let identity = Identity { title: head(&one_line(&new.title), 200), ..Identity::default() };
        let standing = if new.kind == Kind::Manual { Standing::Manual } else { Standing::Open };
        let task = Entry {
            id: id.clone(),
            identity,
            kind: Some(new.kind),
            needs,
            standing,
            origin: origin(new),
            ..Entry::default()
        };
        self.emit(Event::Added { task, before });
        id
    }

    pub(super) fn is_waiting(&self, agent: &str) -> bool {
        self.state.waits.get(agent).is_some_and(|(until, _)| *until > self.now)
    }

    pub(super) fn running(&self, counts: impl Fn(Step) -> bool) -> usize {
        self.state.jobs.values().filter(|job| counts(job.step)).count()
    }
}

impl TaskState {
    /// Whether its agent may say that it needs no failing test.
    pub(crate) fn may_claim(&self) -> bool {
        self.entry.kind.is_none() && self.failures.is_empty()
    }
}
