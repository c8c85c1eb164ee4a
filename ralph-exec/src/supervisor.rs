//! The loop that feeds the state machine, journals what it decides, and only then carries that out.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::job::{Job, Outcome, Runner};
use crate::journal::{Journal, Record};
use crate::local::Local;
use crate::machine::{End, Event, Input, Machine, Standing, State};
use crate::plan::Plan;
use crate::resume;
use crate::wake::{Courier, Happening, Wake};

/// How often the inbox, the plan and the clock are looked at.
const POLL: Duration = Duration::from_millis(200);
const BEAT: Duration = Duration::from_secs(1);
/// The run stops while there is still room to save the agents' work.
const MIN_FREE_BYTES: u64 = 128 << 20;

type Observer = Box<dyn FnMut(&Record, &State) + Send>;

pub(crate) struct Supervisor<'a> {
    local: &'a Local,
    plan: Plan,
    courier: &'a Courier,
    observe: Observer,
    journal: Journal,
    machine: Machine,
    jobs: HashMap<u64, CancellationToken>,
    outcomes: Sender<Input>,
}

impl<'a> Supervisor<'a> {
    pub fn run(
        local: &'a Local,
        mut plan: Plan,
        courier: &'a Courier,
        observe: Observer,
        cancel: &CancellationToken,
    ) -> Result<State> {
        let (journal, state) = Journal::open(&local.run.folder)?;
        local.run.register(&local.options.data)?;
        let mut opening = resume::open(local, &mut plan, &state)?;
        if state.is_open() && state.stopping.is_none() {
            courier.post(&Wake::new(Happening::Restarted, &local.run.name, &state));
            opening.insert(1, Event::Notice { text: "the run was restarted after a crash".into() });
        }
        let agents = local.options.agents().map(|agent| agent.name().to_owned()).collect();
        let machine = Machine::new(state, local.options.limits.clone(), agents);
        let (outcomes, inputs) = mpsc::channel();
        let (stop, stopper) = (cancel.clone(), outcomes.clone());
        let forward = Handle::current().spawn(async move {
            stop.cancelled().await;
            stopper.send(Input::Stop(End::Interrupted))
        });
        let mut supervisor =
            Self { local, plan, courier, observe, journal, machine, jobs: HashMap::new(), outcomes };
        let ran = std::thread::scope(|scope| {
            // However the loop ends, the scope can only close once every job has been told to stop.
            let ran = catch_unwind(AssertUnwindSafe(|| supervisor.drive(scope, opening, &inputs)));
            supervisor.jobs.values().for_each(CancellationToken::cancel);
            ran.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        forward.abort();
        local.close();
        if ran.is_err() {
            courier.post(&Wake::failed(&local.run, &supervisor.machine.state));
        }
        ran.map(|()| supervisor.machine.state)
    }

    fn drive<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, 'a>,
        opening: Vec<Event>,
        inputs: &mpsc::Receiver<Input>,
    ) -> Result<()> {
        self.local.run.beat();
        self.step(scope, Input::Facts(opening))?;
        let (mut beaten, mut deadline) = (Instant::now(), self.machine.next_deadline());
        while self.machine.state.is_open() {
            let received = inputs.recv_timeout(POLL).ok();
            let mut inputs: Vec<Input> = self.follow_plan().into_iter().chain(received).collect();
            if beaten.elapsed() >= BEAT {
                beaten = Instant::now();
                self.local.run.beat();
                inputs.extend(self.low_disk());
            }
            inputs.extend((Timestamp::now() >= deadline).then_some(Input::Tick));
            let letters = self.local.run.inbox();
            let orders = letters.iter().map(|(_, order)| Input::Steer(order.clone()));
            for input in orders.chain(inputs) {
                self.step(scope, input)?;
                deadline = self.machine.next_deadline();
            }
            letters.iter().for_each(|(letter, _)| _ = std::fs::remove_file(letter));
        }
        Ok(())
    }

    fn step<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>, input: Input) -> Result<()> {
        let now = Timestamp::now();
        let mut events = self.machine.handle(input, now);
        if let Some(ended) = events.pop_if(|event| matches!(event, Event::Ended { .. })) {
            events.extend(self.leave_branch());
            events.push(ended);
        }
        let records = self.journal.number(events, now);
        let state = &self.machine.state;
        // Posted first: a crash between the two then repeats a message instead of losing it.
        let wakes = records.iter().filter_map(|record| {
            Wake::of(&self.local.run, record, state, self.local.options.wake_on_landing)
        });
        wakes.for_each(|wake| self.courier.post(&wake));
        self.journal.append(&records)?;
        for record in &records {
            (self.observe)(record, &self.machine.state);
            match record.event {
                Event::Started { job, .. } => self.start(scope, job),
                Event::Finished { job, .. } => drop(self.jobs.remove(&job)),
                _ => {}
            }
        }
        self.courier.nudge();
        self.cancel_unwanted();
        Ok(())
    }

    fn start<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>, id: u64) {
        let state = &self.machine.state;
        let active = &state.jobs[&id];
        let job = Job::new(
            id,
            state,
            &self.machine.limits,
            self.plan.brief(state, active.task.as_deref(), active.step),
        );
        let (cancel, outcomes, runtime) =
            (CancellationToken::new(), self.outcomes.clone(), Handle::current());
        self.jobs.insert(id, cancel.clone());
        let runner: &dyn Runner = self.local;
        scope.spawn(move || {
            let _runtime = runtime.enter();
            let outcome = catch_unwind(AssertUnwindSafe(|| runner.run(&job, &cancel)));
            let outcome = outcome.unwrap_or_else(|_| {
                Outcome::Broke(format!(
                    "the {} job panicked, which is a bug. Run the same command again",
                    job.step
                ))
            });
            _ = outcomes.send(Input::Outcome(id, Box::new(outcome)));
        });
    }

    fn cancel_unwanted(&self) {
        let state = &self.machine.state;
        for (id, job) in &state.jobs {
            let is_wanted = |task: &String| {
                state
                    .task(task)
                    .is_some_and(|task| task.job == Some(*id) && task.entry.standing == Standing::Open)
            };
            if state.stopping.is_some() || !job.task.as_ref().is_none_or(is_wanted) {
                self.jobs.get(id).inspect(|cancel| cancel.cancel());
            }
        }
    }

    fn follow_plan(&mut self) -> Option<Input> {
        Some(Input::Facts(match self.plan.reload(&self.local.repo)? {
            Ok(plan) => {
                self.plan = plan;
                self.plan.adopt(&self.machine.state, &self.local.options)
            }
            Err(error) => vec![Event::Notice {
                text: format!("the edited plan cannot be used, so the last good one goes on: {error}"),
            }],
        }))
    }

    /// Leaves the run branch where the run put it, with the plan as it now is.
    fn leave_branch(&self) -> Option<Event> {
        let state = &self.machine.state;
        let secured = self.local.move_branch(&state.tip, &state.tip);
        let published =
            secured.and_then(|notice| self.local.publish_plan(&self.plan, state, &state.tip).map(|_| notice));
        published
            .unwrap_or_else(|error| Some(format!("the plan on the run branch was not updated: {error}")))
            .map(|text| Event::Notice { text })
    }

    fn low_disk(&self) -> Option<Input> {
        let is_low = |folder: &&std::path::PathBuf| {
            nix::sys::statvfs::statvfs(*folder).is_ok_and(|disk| {
                u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()) < MIN_FREE_BYTES.into()
            })
        };
        let folder = [&self.local.run.folder, &self.local.options.data].into_iter().find(is_low)?;
        let reason = format!(
            "the disk that holds {} is nearly full. Free some space, then run the same command again",
            folder.display()
        );
        Some(Input::Stop(End::Failed { reason }))
    }
}
