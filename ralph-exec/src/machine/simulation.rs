//! The machine against a simulated runner that answers at random, with crashes and orders in between.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ralph_core::checklist::Kind;
use ralph_core::evidence::{Evidence, RedProof, Refusal};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::advisor::Advice;
use crate::agent::{Claim, Ending, Report};
use crate::job::{AgentWork, Brief, Job, Runner};

/// Answers each job by the next of its dice. Once they run out, everything goes well.
struct Simulated(Mutex<Vec<u8>>);

impl Simulated {
    fn roll(&self, sides: u8) -> u8 {
        self.0.lock().unwrap().pop().map_or(u8::MAX, |die| die % sides)
    }

    fn agent(&self, head: String) -> AgentWork {
        let mut report = Report::default();
        let ending = match self.roll(16) {
            0 | 1 => Ending::Failed("crashed".into()),
            2 => Ending::UsageLimit { until: None, message: String::new() },
            3 => Ending::Outage("down".into()),
            die => {
                report.blocked = (die == 4).then(|| "why?".into());
                report.claim = [(5, Claim::Kind(Kind::Chore)), (6, Claim::Done(vec![]))]
                    .into_iter()
                    .find(|(own, _)| *own == die)
                    .map(|(_, claim)| claim);
                Ending::Done
            }
        };
        AgentWork { head, ending, report, ..AgentWork::default() }
    }
}

impl Runner for Simulated {
    fn run(&self, job: &Job, _: &CancellationToken) -> Outcome {
        let (commit, draft, usage) =
            (format!("commit {}", job.id), job.draft(), ralph_core::Usage::default());
        let refused = |proposal: Option<&str>| Outcome::Refused {
            refusal: Refusal::new("no"),
            proposal: proposal.map(String::from),
        };
        match (job.step, self.roll(6)) {
            (Step::Baseline, _) => Outcome::Checked {
                baseline: Baseline { footing: Footing::Firm, ..Baseline::default() },
                red: None,
            },
            (Step::Tests | Step::Build | Step::Repair, _) => Outcome::Worked(Box::new(self.agent(commit))),
            (Step::RedGate | Step::GreenGate, 0) => refused(None),
            (Step::RedGate, _) => Outcome::Red { commit, proof: RedProof::default() },
            (Step::GreenGate, 1) if matches!(draft.basis, Basis::Red { .. }) => refused(Some("an edit")),
            (Step::GreenGate, 2 | 3) if draft.base != job.tip => {
                let merged = Draft { conflicts: Some(vec![]), ..Draft::at(&job.tip, draft.basis) };
                Outcome::Clashed { merged, refusal: Refusal::new("clash") }
            }
            (Step::GreenGate, _) => {
                assert_ne!(draft.basis, Basis::Pending, "work without any grounds reached the queue");
                let commit = format!("{commit} on {}", job.tip.split(" on ").next().unwrap());
                Outcome::Green(Landing {
                    commit,
                    evidence: Evidence::RedGreen,
                    word: None,
                    tests: vec![],
                    changed: vec![],
                    removed: vec![],
                    put_back: vec![],
                    flaky: vec![],
                })
            }
            (Step::Land, _) => Outcome::Landed { notice: None },
            (Step::Replan, 0) => Outcome::Advised { advice: Err("down".into()), usage },
            (Step::Replan, _) => Outcome::Advised {
                advice: Ok(Advice::Retry { guidance: String::new(), first: vec![NewTask::default()] }),
                usage,
            },
            (Step::Review, die) => {
                Outcome::Reviewed { findings: Ok(vec![NewTask::default(); usize::from(die == 0)]), usage }
            }
        }
    }
}

struct World {
    machine: Machine,
    journal: Vec<(Event, Timestamp)>,
    now: Timestamp,
    running: BTreeMap<u64, Job>,
    landed: HashSet<String>,
}

/// Through JSON, as the journal and a remote runner would have it.
fn carried<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

impl World {
    fn new(tasks: Vec<Entry>, jobs: usize) -> Self {
        let machine = Machine::new(
            State::default(),
            Limits { jobs, ..Limits::default() },
            vec!["first".into(), "second".into()],
        );
        let mut world = Self {
            machine,
            journal: vec![],
            now: Timestamp::UNIX_EPOCH,
            running: BTreeMap::new(),
            landed: HashSet::new(),
        };
        world.feed(Input::Facts(vec![
            Event::Opened { from: None, base: "base".into(), tip: "base".into(), jobs },
            Event::Planned { tasks },
        ]));
        world
    }

    fn feed(&mut self, input: Input) {
        let tip = self.machine.state.tip.clone();
        for event in self.machine.handle(input, self.now) {
            let state = &self.machine.state;
            match &event {
                Event::Started { job, task, .. } => {
                    assert!(
                        task.iter().all(|id| state.unmet_needs(id).is_empty() && !self.landed.contains(id)),
                        "{event:?} came too early or too late"
                    );
                    self.running.insert(
                        *job,
                        carried(&Job::new(*job, state, &self.machine.limits, Brief::default())),
                    );
                }
                Event::Moved { task, stage: Stage::Landed { landing } } => {
                    assert!(self.landed.insert(task.clone()), "{task} landed twice");
                    assert!(
                        landing.commit.ends_with(&format!("on {}", tip.split(" on ").next().unwrap())),
                        "{task} was verified on another tip"
                    );
                }
                _ => {}
            }
            self.journal.push((carried(&event), self.now));
        }
        let (machine, limits) = (&self.machine, &self.machine.limits);
        assert!(machine.running(Step::is_agent) <= limits.jobs);
        assert!(machine.running(|step| matches!(step, Step::RedGate | Step::GreenGate)) <= limits.check_jobs);
        assert!(machine.running(|step| matches!(step, Step::GreenGate | Step::Land)) <= 1);
        assert!(machine.state.tasks.iter().all(|task| task.attempts <= limits.attempts));
    }

    /// All that survives is the journal.
    fn crash(&mut self) {
        let mut state = State::default();
        self.journal.iter().for_each(|(event, at)| state.apply(event, *at));
        assert_eq!(format!("{:?}", state.tasks), format!("{:?}", self.machine.state.tasks));
        let opened =
            Event::Opened { from: None, base: state.base.clone(), tip: state.tip.clone(), jobs: state.width };
        self.machine.state = state;
        self.running.clear();
        self.feed(Input::Facts(vec![opened]));
    }

    fn run(&mut self, runner: &Simulated) {
        for _ in 0..5000 {
            if !self.machine.state.is_open() {
                return;
            }
            self.now += SignedDuration::from_millis(200);
            let task = format!("T{}", runner.roll(8));
            match runner.roll(40) {
                0 => self.crash(),
                1 => self.feed(Input::Steer(Steer::Skip { task })),
                2 => self.feed(Input::Steer(Steer::Retry { task })),
                3 => self.cut_and_paste(&task, runner),
                _ if self.running.is_empty() => {
                    self.now = self
                        .now
                        .max(self.machine.next_deadline().min(self.now + SignedDuration::from_hours(1)));
                    self.feed(Input::Tick);
                }
                die => {
                    let id = *self.running.keys().nth(usize::from(die) % self.running.len()).unwrap();
                    let outcome = runner.run(&self.running.remove(&id).unwrap(), &CancellationToken::new());
                    self.feed(Input::Outcome(id, Box::new(carried(&outcome))));
                }
            }
        }
        panic!("the run does not end");
    }

    /// Takes a task that nothing needs out of the plan, lets the jobs under way end, and puts it back.
    fn cut_and_paste(&mut self, id: &str, runner: &Simulated) {
        let tasks: Vec<Entry> = self
            .machine
            .state
            .tasks
            .iter()
            .map(|task| task.entry.clone())
            .filter(|entry| entry.origin == Origin::Plan)
            .collect();
        if tasks.iter().any(|entry| entry.needs.iter().any(|need| need == id))
            || tasks.len() < self.machine.state.tasks.len()
            || self.landed.contains(id)
        {
            return;
        }
        self.feed(Input::Facts(vec![Event::Planned {
            tasks: tasks.iter().filter(|entry| entry.id != id).cloned().collect(),
        }]));
        for _ in 0..6 {
            if let Some((id, job)) = self.running.pop_first() {
                self.feed(Input::Outcome(id, Box::new(runner.run(&job, &CancellationToken::new()))));
            }
        }
        if self.machine.state.is_open() {
            self.feed(Input::Facts(vec![Event::Planned { tasks }]));
        }
    }

    fn started(&self) -> Vec<String> {
        let tests = |(event, _): &(Event, Timestamp)| {
            if let Event::Started { task, step: Step::Tests, .. } = event { task.clone() } else { None }
        };
        self.journal.iter().filter_map(tests).collect()
    }
}

fn entry(number: usize, needs: &[usize], files: &[&str]) -> Entry {
    let needs = needs.iter().map(|need| format!("T{need}")).collect();
    Entry {
        id: format!("T{number}"),
        needs,
        files: files.iter().map(|file| file.to_string()).collect(),
        ..Entry::default()
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_run_ends_and_lands_only_verified_work_once(
        shapes in prop::collection::vec((0..8_usize, 0..3_u8), 1..8),
        jobs in 1..5_usize,
        dice in prop::collection::vec(any::<u8>(), 0..600),
    ) {
        let task = |(number, (other, link)): (usize, &(usize, u8))| match link {
            0 if number > 0 => entry(number, &[other % number], &[]),
            1 if number > 0 => Entry { after: vec![format!("T{}", number - 1)], ..entry(number, &[], &[]) },
            _ => entry(number, &[], &[if other % 2 == 0 { "a" } else { "b" }]),
        };
        let is_lucky = dice.is_empty();
        let mut world = World::new(shapes.iter().enumerate().map(task).collect(), jobs);
        world.run(&Simulated(Mutex::new(dice)));
        let state = &world.machine.state;
        prop_assert_eq!(state.ended == Some(End::Finished), state.tasks.iter().all(|task| !task.is_required() || world.landed.contains(&task.entry.id)));
        let ran_out_of_time = matches!(&state.ended, Some(End::Stopped { reason }) if reason.contains("time limit"));
        prop_assert!(!ran_out_of_time && (!is_lucky || state.ended == Some(End::Finished)));
    }
}

#[test]
fn the_longest_chain_starts_first_and_shared_files_take_turns() {
    let tasks = vec![
        entry(0, &[], &["src/a.rs"]),
        entry(1, &[], &["docs"]),
        entry(2, &[], &["src/*.rs"]),
        entry(3, &[2], &[]),
        entry(4, &[], &[]),
    ];
    let mut world = World::new(tasks, 2);
    let checked = Simulated(Mutex::default()).run(&world.running[&1], &CancellationToken::new());
    world.feed(Input::Outcome(1, Box::new(checked)));
    assert_eq!(world.started(), ["T2", "T1"]);
}

#[test]
fn a_task_that_waits_for_a_slow_gate_holds_up_no_agent() {
    let (mut world, runner) =
        (World::new((0..3).map(|number| entry(number, &[], &[])).collect(), 2), Simulated(Mutex::default()));
    for job in [1, 2] {
        world
            .feed(Input::Outcome(job, Box::new(runner.run(&world.running[&job], &CancellationToken::new()))));
    }
    world.now = world.machine.next_deadline();
    world.feed(Input::Tick);
    assert_eq!(world.started(), ["T0", "T1", "T2"]);
    assert!(world.now < Timestamp::UNIX_EPOCH + SignedDuration::from_secs(1));
}
