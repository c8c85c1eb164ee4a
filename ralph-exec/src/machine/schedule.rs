//! Which jobs start now, and when the run is over.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use ralph_core::checklist::Kind;
use ralph_core::text::count;

use super::{Basis, Draft, End, Event, Footing, Machine, Origin, Stage, Standing, Step, TaskState, Word};

const MAX_PARKED_IN_A_ROW: u32 = 3;
const MAX_REVIEWS: u32 = 2;
/// A gate that is over within this time is not worth giving its task's agent to less urgent work.
const GATE_GRACE: SignedDuration = SignedDuration::from_millis(500);

impl Machine {
    pub(super) fn schedule(&mut self) {
        if self.now >= self.deadline() {
            self.stop(End::Stopped {
                reason: "the time limit was reached; raise `--max-time`, or run the same command again"
                    .into(),
            });
        }
        if let Some(end) = self.state.stopping.clone() {
            return if self.state.jobs.is_empty() {
                self.emit(Event::Ended { end })
            };
        }
        if self.state.baseline.footing == Footing::Unchecked {
            return match self.state.jobs.is_empty() {
                true if self.has_work() || self.wants_review() => self.start(None, Step::Baseline, None),
                true => self.emit(Event::Ended { end: self.verdict() }),
                false => {}
            };
        }
        self.start_gates();
        let exhausted = self.exhausted();
        if exhausted.is_none() && !self.state.paused {
            self.start_agents();
            self.start_gates();
        }
        if !self.state.jobs.is_empty() || (exhausted.is_none() && self.has_work()) {
            return;
        }
        match (self.verdict(), exhausted) {
            (End::Finished, None) if self.wants_review() => self.start(None, Step::Review, None),
            (End::Stopped { .. }, Some(reason)) => self.emit(Event::Ended { end: End::Stopped { reason } }),
            (end, _) => self.emit(Event::Ended { end }),
        }
    }

    /// When time alone could next change a decision.
    pub fn next_deadline(&self) -> Timestamp {
        let graces =
            self.state.tasks.iter().filter(|task| is_at_gate(task)).map(|task| task.since + GATE_GRACE);
        let moments = self.state.waits.values().map(|(until, _)| *until).chain(graces);
        moments.chain([self.deadline()]).filter(|moment| *moment > self.now).min().unwrap_or(Timestamp::MAX)
    }

    fn deadline(&self) -> Timestamp {
        self.state.started.unwrap_or(self.now).checked_add(self.limits.max_time).unwrap_or(Timestamp::MAX)
    }

    /// Why no more agents may start, if that is so. Work that is paid for still goes through the gates.
    fn exhausted(&self) -> Option<String> {
        let (spent, limits) = (&self.state.spent, &self.limits);
        let reason = if spent.cost.zip(limits.max_cost).is_some_and(|(spent, most)| spent >= most) {
            "the cost limit was reached; run the same command again to allow as much again"
        } else if spent.tokens.zip(limits.max_tokens).is_some_and(|(spent, most)| spent >= most) {
            "the token limit was reached; run the same command again to allow as many again"
        } else if self.state.parked_in_a_row >= MAX_PARKED_IN_A_ROW {
            "three tasks in a row were parked, which points to one cause behind them all"
        } else {
            return None;
        };
        Some(reason.into())
    }

    fn verdict(&self) -> End {
        match self.state.progress() {
            (done, total) if done == total => End::Finished,
            (done, total) => End::Stopped {
                reason: format!("no agent can go further with the {} left", count(total - done, "task")),
            },
        }
    }

    fn has_work(&self) -> bool {
        self.state.tasks.iter().any(TaskState::is_under_way) || !self.ready().is_empty()
    }

    fn wants_review(&self) -> bool {
        let is_whole = self.state.tasks.iter().all(|task| task.entry.standing != Standing::Unchosen);
        self.limits.review
            && self.state.unreviewed
            && self.state.reviews < MAX_REVIEWS
            && is_whole
            && self.state.base != self.state.tip
    }

    fn start(&mut self, task: Option<usize>, step: Step, agent: Option<String>) {
        let task = task.map(|index| self.state.tasks[index].entry.id.clone());
        self.emit(Event::Started { job: self.state.last_job + 1, task, step, agent });
    }

    /// Started tasks that no job is working on and whose next step is among `steps`, most urgent first.
    fn idle(&self, steps: impl Fn(Step) -> bool) -> Vec<usize> {
        let tasks = &self.state.tasks;
        let is_idle = |index: &usize| {
            tasks[*index].is_under_way()
                && tasks[*index].job.is_none()
                && tasks[*index].stage.step().is_some_and(&steps)
        };
        let mut idle: Vec<usize> = (0..tasks.len()).filter(is_idle).collect();
        // Repaired work goes first, so that the tip does not move under it again.
        idle.sort_by_key(|index| (!is_mending(&tasks[*index]), Reverse(self.state.chains[*index])));
        idle
    }

    fn start_gates(&mut self) {
        let has_room = |machine: &Self| match machine.limits.jobs {
            1 => machine.state.jobs.is_empty(),
            _ => {
                machine.running(|step| matches!(step, Step::RedGate | Step::GreenGate))
                    < machine.limits.check_jobs
            }
        };
        let in_queue = |step| matches!(step, Step::GreenGate | Step::Land);
        for index in self.idle(|step| step == Step::Land) {
            // A task that left the plan and came back may have been passed by others.
            if let TaskState { entry, stage: Stage::Landing { draft, onto, .. }, .. } =
                self.state.tasks[index].clone()
                && onto != self.state.tip
            {
                self.move_to(&entry.id, Stage::Queued { draft });
            }
        }
        if self.running(in_queue) == 0 {
            if let Some(index) = self.idle(|step| step == Step::Land).first() {
                self.start(Some(*index), Step::Land, None);
            } else if let Some(index) = self.idle(in_queue).first().filter(|_| has_room(self)) {
                self.start(Some(*index), Step::GreenGate, None);
            }
        }
        for index in self.idle(|step| step == Step::RedGate) {
            if has_room(self) {
                self.start(Some(index), Step::RedGate, None);
            }
        }
    }

    fn start_agents(&mut self) {
        for index in self.idle(|step| step == Step::Replan) {
            if self.limits.jobs > 1 || self.state.jobs.is_empty() {
                self.start(Some(index), Step::Replan, None);
            }
        }
        let Some(agent) = self.agents.iter().find(|agent| !self.is_waiting(agent)).cloned() else { return };
        for index in self.idle(Step::is_agent) {
            if self.free_agents() > 0 {
                self.resume(index, &agent);
            }
        }
        if self.free_agents() == 0 {
            return;
        }
        for index in self.ready() {
            if self.free_agents() <= self.held_against(index) {
                break;
            }
            if self.may_join(index) {
                self.begin(index, &agent);
            }
        }
    }

    fn free_agents(&self) -> usize {
        let busy = if self.limits.jobs == 1 { self.state.jobs.len() } else { self.running(Step::is_agent) };
        self.limits.jobs.saturating_sub(busy)
    }

    /// How many agents are kept, for a moment, for work more urgent than `candidate` that a gate is about to release.
    fn held_against(&self, candidate: usize) -> usize {
        let holds = |(task, chain): &(&TaskState, &usize)| {
            let releases_more_urgent =
                matches!(task.stage, Stage::RedGate { .. }) || **chain > self.state.chains[candidate] + 1;
            is_at_gate(task) && self.now < task.since + GATE_GRACE && releases_more_urgent
        };
        self.state.tasks.iter().zip(&self.state.chains).filter(holds).count()
    }

    fn resume(&mut self, index: usize, agent: &str) {
        let task = self.state.tasks[index].clone();
        if let Stage::Repairing { draft, unmerged } = &task.stage {
            // Repairs side by side would only conflict with each other again.
            if self
                .state
                .tasks
                .iter()
                .any(|other| is_mending(other) && (other.job.is_some() || is_at_gate(other)))
            {
                return;
            }
            if let Some(unmerged) = unmerged.as_ref().filter(|_| draft.base != self.state.tip) {
                return self.move_to(&task.entry.id, Stage::Queued { draft: (**unmerged).clone() });
            }
        }
        task.stage.step().into_iter().for_each(|step| self.start(Some(index), step, Some(agent.into())));
    }

    fn begin(&mut self, index: usize, agent: &str) {
        let entry = &self.state.tasks[index].entry;
        let basis = match entry.kind.unwrap_or_default() {
            _ if self.state.baseline.footing == Footing::Empty => {
                Basis::Kind { kind: Kind::Chore, word: Word::Ralph }
            }
            Kind::Behaviour => Basis::Pending,
            kind if matches!(entry.origin, Origin::Mend(_)) => Basis::Kind { kind, word: Word::Ralph },
            kind => Basis::Kind { kind, word: Word::Plan },
        };
        let draft = Draft::at(&self.state.tip, basis);
        let stage = if draft.basis == Basis::Pending {
            Stage::Testing { draft }
        } else {
            Stage::Building { draft, session: None }
        };
        self.move_to(&entry.id.clone(), stage);
        self.resume(index, agent);
    }

    fn may_join(&self, index: usize) -> bool {
        let files = &self.state.tasks[index].entry.files;
        let is_alone = self.limits.jobs == 1 || self.state.baseline.footing != Footing::Firm;
        let excludes = |other: &TaskState| {
            is_alone || other.entry.files.iter().any(|theirs| files.iter().any(|own| overlap(own, theirs)))
        };
        !self.state.tasks.iter().filter(|other| other.is_under_way()).any(excludes)
    }

    /// Unstarted tasks that wait for nothing, longest remaining chain first.
    fn ready(&self) -> Vec<usize> {
        let (tasks, graph) = (&self.state.tasks, &self.state.graph);
        // Whether a task cannot land in this run; and whether those behind it in the file may go on.
        let (mut stuck, mut passed) = (vec![false; tasks.len()], vec![false; tasks.len()]);
        let mut ready = vec![];
        for &index in &graph.order {
            let task = &tasks[index];
            let is_waiting = task.entry.standing == Standing::Open && task.stage == Stage::Waiting;
            let has_turn = graph.after[index].iter().all(|before| passed[*before]);
            stuck[index] = !task.is_in()
                && !task.is_under_way()
                && (!is_waiting || graph.needs[index].iter().any(|need| stuck[*need]));
            passed[index] = has_turn && (task.is_in() || stuck[index]);
            if is_waiting && has_turn && graph.needs[index].iter().all(|need| tasks[*need].is_in()) {
                ready.push(index);
            }
        }
        match self.state.baseline.footing {
            Footing::Red => ready.retain(|index| matches!(tasks[*index].entry.origin, Origin::Mend(_))),
            Footing::Empty if tasks.iter().any(|task| matches!(task.stage, Stage::Parked { .. })) => {
                ready.clear()
            }
            Footing::Empty => ready.truncate(1),
            // One job at a time takes as long in any order, so the plan's own is kept.
            _ if self.limits.jobs == 1 => {}
            _ => ready.sort_by_key(|index| Reverse(self.state.chains[*index])),
        }
        ready
    }
}

fn is_at_gate(task: &TaskState) -> bool {
    task.is_under_way()
        && matches!(task.stage, Stage::RedGate { .. } | Stage::Queued { .. } | Stage::Landing { .. })
}

fn is_mending(task: &TaskState) -> bool {
    task.is_under_way() && task.stage.draft().is_some_and(|draft| draft.conflicts.is_some())
}

/// Whether two paths, folders or patterns could name one file.
fn overlap(a: &str, b: &str) -> bool {
    let covers = |outer: &str, inner: &str| match outer.split_once(['*', '?', '{']) {
        Some((stem, _)) => inner.starts_with(stem),
        None => std::path::Path::new(inner).starts_with(outer),
    };
    covers(a, b) || covers(b, a)
}
