//! A machine with a journal and running jobs, which checks what must always hold.

use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use ralph_core::evidence::Evidence;
use ralph_core::{CommitId, TaskId};

use super::runner::{Dice, StartedJob, answer, is_child_of};
use crate::machine::input::{Input, JobEnd};
use crate::machine::state::State;
use crate::machine::{LandingChain, Machine, TaskState};
use crate::model::{
    AgentResult, Ending, Event, GreenGateResult, JobId, Limits, Order, Origin, Outcome, Roles,
    Roster, Stage, Step, TaskEntry,
};

const MAX_TURNS: usize = 5000;

pub struct World {
    pub machine: Machine,
    pub journal: Vec<(Event, Timestamp)>,
    pub landed: HashSet<TaskId>,
    /// The commits on which the checks have passed.
    passed: HashSet<CommitId>,
    now: Timestamp,
    running: BTreeMap<JobId, StartedJob>,
}

impl World {
    pub fn new(tasks: Vec<TaskEntry>, limits: Limits) -> Self {
        let opened = Event::Opened {
            from: None,
            base: "base".into(),
            tip: "base".into(),
            jobs: limits.jobs,
            has_acceptance: limits.has_acceptance(),
        };
        let roster = Roster {
            agent: "first".into(),
            fallback: Some("second".into()),
            all: vec![],
            roles: Roles::default(),
        };
        let mut world = Self {
            machine: Machine::new(State::default(), limits, Some(roster)),
            journal: vec![],
            landed: HashSet::new(),
            passed: HashSet::new(),
            now: Timestamp::UNIX_EPOCH,
            running: BTreeMap::new(),
        };
        world.feed(Input::Facts(vec![opened, Event::Planned { tasks }]));
        world
    }

    /// Runs to the end. `faults` decide what goes wrong, and `order` which job ends next.
    pub fn run(&mut self, mut faults: Dice, mut order: Dice) {
        for _ in 0..MAX_TURNS {
            if !self.machine.state.is_open() {
                return;
            }
            self.now += SignedDuration::from_millis(200);
            let task = TaskId::from(format!("T{}", faults.roll(8).unwrap_or(0)));
            match faults.roll(40) {
                Some(0) => self.crash(),
                Some(1) => self.feed(Input::Order(Order::Skip { task })),
                Some(2) => self.feed(Input::Order(Order::Retry { task })),
                Some(3) => self.cut_and_paste(&task, &mut faults),
                Some(4) => self.feed(Input::Order(Order::Accept { task })),
                _ if self.running.is_empty() => self.wait(),
                _ => {
                    let choice = usize::from(order.roll(u8::MAX).unwrap_or(0));
                    let jobs: Vec<JobId> = self.running.keys().copied().collect();
                    self.end_job(jobs[choice % jobs.len()], &mut faults);
                }
            }
        }
        panic!("the run does not end");
    }

    /// Ends the running job of this kind for `task`, with nothing going wrong.
    pub fn finish(&mut self, task: Option<&str>, step: Step) {
        let mut jobs = self.machine.state.jobs.iter().rev();
        let found = jobs.find(|(_, job)| job.step == step && job.task.as_deref() == task);
        let (&id, _) = found.unwrap_or_else(|| panic!("no {step} of {task:?} is running"));
        self.end_job(id, &mut Dice::default());
    }

    /// Ends these jobs of `task`, one after the other.
    pub fn finish_all(&mut self, task: &str, steps: &[Step]) {
        for step in steps {
            self.finish(Some(task), *step);
        }
    }

    pub fn task(&self, id: &str) -> &TaskState {
        self.machine.state.task(id).unwrap()
    }

    pub fn pass_seconds(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// Waits for the next agent, which ends like this.
    pub fn end_next_agent(&mut self, ending: Ending) {
        while self.running.is_empty() {
            self.wait();
        }
        let (id, job) = self.running.pop_first().unwrap();
        let end = Outcome::Agent(AgentResult::new(job.tip, ending)).into();
        self.feed(Input::JobEnded(id, Box::new(end)));
    }

    /// Ends the running job of `task` with `outcome`.
    pub fn end_with(&mut self, task: &str, outcome: Outcome) {
        let id = self.machine.state.task(task).unwrap().job.unwrap();
        self.running.remove(&id);
        self.feed(Input::JobEnded(id, Box::new(outcome.into())));
    }

    /// Each launch of an agent so far, as `T1 tests`.
    pub fn launches(&self) -> Vec<String> {
        let mut launches = vec![];
        for (event, _) in &self.journal {
            if let Event::Started {
                task: Some(task),
                step,
                ..
            } = event
                && step.is_agent()
            {
                launches.push(format!("{task} {step}"));
            }
        }
        launches
    }

    fn end_job(&mut self, id: JobId, faults: &mut Dice) {
        let job = self.running.remove(&id).unwrap();
        let end = answer(&job, faults);
        if let JobEnd::Done(outcome) = &end
            && let Outcome::GreenGate(GreenGateResult::Green { landing, .. }) = &**outcome
        {
            self.passed.insert(landing.commit.clone());
        }
        let onto = job.stage.onto();
        let is_behind_head = onto.is_some_and(|onto| !self.machine.state.has_landed(onto));
        let known_events = self.journal.len();
        self.feed(Input::JobEnded(id, Box::new(end)));
        let mut events = self.journal[known_events..].iter();
        let was_refused = events.any(|(event, _)| matches!(event, Event::Refused { .. }));
        assert!(
            !(is_behind_head && was_refused),
            "a failure behind the head was a verdict"
        );
    }

    fn wait(&mut self) {
        let in_an_hour = self.now + SignedDuration::from_hours(1);
        self.now = self.machine.next_deadline().clamp(self.now, in_an_hour);
        self.feed(Input::Tick);
    }

    pub fn feed(&mut self, input: Input) {
        let tip_before = self.machine.state.tip.clone();
        for event in self.machine.handle(input, self.now) {
            match &event {
                Event::Started { job, .. } => self.note_start(*job),
                Event::Moved {
                    task,
                    stage: Stage::Landed { landing },
                } => {
                    assert!(self.landed.insert(task.clone()), "{task} landed twice");
                    assert_eq!(landing.audit.is_some(), self.machine.limits.audit);
                    assert!(
                        landing.audit.is_some() || landing.evidence == Evidence::RedGreenExitCode,
                        "{task} landed on a claim"
                    );
                    let was_checked_on_tip =
                        is_child_of(&landing.commit, tip_before.as_ref().unwrap());
                    assert!(was_checked_on_tip, "{task} was verified on another tip");
                    assert!(
                        self.passed.contains(&landing.commit),
                        "{task} was not checked as itself"
                    );
                }
                _ => {}
            }
            self.journal.push((event, self.now));
        }
        self.check_limits();
    }

    fn note_start(&mut self, id: JobId) {
        let state = &self.machine.state;
        let job = &state.jobs[&id];
        let mut stage = Stage::Waiting;
        if let Some(task) = &job.task {
            let is_early = state.task(task).unwrap().is_early();
            let is_judged = matches!(
                job.step,
                Step::Experiments | Step::Audit | Step::Stack | Step::GreenGate | Step::Land
            );
            assert!(
                !(is_early && is_judged),
                "{task} is judged on unlanded work"
            );
            assert!(
                is_early || state.unmet_needs(task).is_empty(),
                "{task} came too early"
            );
            assert!(!self.landed.contains(task), "{task} has landed already");
            stage = state.task(task).unwrap().stage.clone();
        }
        let started = StartedJob {
            id,
            step: job.step,
            tip: state.opened_tip().clone(),
            stage,
            chain_end: LandingChain::of(state).end().clone(),
            is_audited: self.machine.limits.audit,
        };
        self.running.insert(id, started);
    }

    fn check_limits(&self) {
        let Machine { state, limits, .. } = &self.machine;
        assert!(state.running(Step::is_agent) <= limits.jobs);
        assert!(state.running(Step::is_gate) <= limits.check_jobs + 1);
        assert!(state.running(|step| step == Step::GreenGate) <= limits.check_jobs);
        assert!(state.running(|step| step == Step::Land) <= 1);
        for task in &state.tasks {
            assert!(task.attempts <= limits.attempts);
        }
    }

    /// All that survives is the journal.
    fn crash(&mut self) {
        let mut state = State::default();
        for (event, at) in &self.journal {
            state.apply(event, *at);
        }
        assert_eq!(state.tasks[..], self.machine.state.tasks[..]);
        let opened = Event::Opened {
            from: None,
            base: state.base.clone().unwrap(),
            tip: state.tip.clone().unwrap(),
            jobs: state.max_agents,
            has_acceptance: state.acceptance.is_wanted,
        };
        self.machine.state = state;
        self.running.clear();
        self.feed(Input::Facts(vec![opened]));
    }

    /// Takes a task that nothing needs out of the plan, lets some jobs end, and puts it back.
    fn cut_and_paste(&mut self, id: &TaskId, faults: &mut Dice) {
        let tasks = self.machine.state.tasks.iter();
        let whole_plan: Vec<TaskEntry> = tasks.map(|task| task.entry.clone()).collect();
        let is_simple =
            |entry: &TaskEntry| entry.origin == Origin::Plan && !entry.needs.contains(id);
        if !whole_plan.iter().all(is_simple) || self.landed.contains(id) {
            return;
        }
        let mut tasks = whole_plan.clone();
        tasks.retain(|entry| entry.id != *id);
        self.feed(Input::Facts(vec![Event::Planned { tasks }]));
        for _ in 0..6 {
            if let Some(&oldest) = self.running.keys().next() {
                self.end_job(oldest, faults);
            }
        }
        if self.machine.state.is_open() {
            self.feed(Input::Facts(vec![Event::Planned { tasks: whole_plan }]));
        }
    }
}
