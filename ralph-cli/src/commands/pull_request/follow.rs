//! `ralph pr --follow`: rounds in which agents work on what CI and reviewers have found.

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ralph_core::Usage;
use ralph_core::text::{count, one_line, some_of};
use ralph_exec::forge::{Published, PullRequest};
use ralph_exec::notify::{Wake, WakeEvent};
use ralph_exec::{End, Error, Event, Limits, Run, RunRef, StartedBy};
use tokio_util::sync::CancellationToken;

use crate::args::PullRequestArgs;
use crate::background::spawn;
use crate::failure::{Failure, Result};
use crate::format::exact_duration;
use crate::request::Request;
use crate::settings::{self, Span};
use crate::terminal::{outln, print_warning};
use crate::{execution, exit, forge, outbox, runs, signals};

const USUAL_INTERVAL: Duration = Duration::from_secs(30);

/// Why following has ended.
enum Ending {
    Over(Published),
    /// The flag of the limit that was reached.
    Limit(&'static str),
    /// A round could not go on, and has said why.
    Failed,
}

struct Follower<'a> {
    run: &'a RunRef,
    pull_request: &'a PullRequest,
    /// The run's own, with the limits that were given for following.
    request: Request,
    limits: Limits,
    interval: Duration,
    began: Instant,
    rounds_left: u32,
    spent: Usage,
    has_just_worked: bool,
    /// What the user has been told of already.
    passed_over: HashSet<String>,
    cancel: CancellationToken,
}

pub async fn run(
    run: &RunRef,
    pull_request: &PullRequest,
    args: &PullRequestArgs,
) -> Result<ExitCode> {
    let mut follower = Follower::new(run, pull_request, args).await?;
    outln!(
        "Following it for {} and {} at most. Ctrl-C stops.",
        count(args.rounds.get() as usize, "round"),
        exact_duration(follower.limits.max_time)
    );
    let ending = follower.follow().await;

    let state = run.state()?;
    let (done, total) = state.progress();
    let event = match &ending {
        Ok(Ending::Over(_) | Ending::Limit(_)) if done == total => WakeEvent::Finished,
        Ok(Ending::Over(_) | Ending::Limit(_)) | Err(Failure::Interrupted) => WakeEvent::Stopped,
        Ok(Ending::Failed) | Err(_) => WakeEvent::Failed,
    };
    // A round that has just ended has told the user already.
    if !follower.has_just_worked {
        let outbox = outbox::of(run, &follower.request);
        outbox.post(&Wake::new(event, &run.name, &state));
        outbox.deliver().await;
    }
    spawn::deliver_later(run)?;
    match ending? {
        Ending::Over(published) => outln!("{}", forge::describe(&published)),
        Ending::Limit(flag) => {
            outln!("`{flag}` is reached, so Ralph follows it no longer. {done} of {total} done.")
        }
        Ending::Failed => {}
    }
    Ok(exit::success_if(event == WakeEvent::Finished))
}

impl<'a> Follower<'a> {
    async fn new(
        run: &'a RunRef,
        pull_request: &'a PullRequest,
        args: &PullRequestArgs,
    ) -> Result<Self> {
        let mut request = Request::load(run)?;
        request.exec.json = false;
        let flags = &mut request.exec.flags;
        flags.max_time = args.max_time.or(flags.max_time);
        flags.max_cost = args.max_cost.or(flags.max_cost);
        flags.max_tokens = args.max_tokens.or(flags.max_tokens);
        let settings = settings::load(&run.project, flags)?;
        // The first round may be hours away, and the user gone by then.
        let prepared = prepare(run, &request).await?;
        let limits = prepared.options().limits.clone();
        Ok(Self {
            run,
            pull_request,
            limits,
            request,
            interval: settings
                .follow_interval
                .map_or(USUAL_INTERVAL, Span::duration),
            began: Instant::now(),
            rounds_left: args.rounds.get(),
            spent: Usage::default(),
            has_just_worked: false,
            passed_over: HashSet::new(),
            cancel: signals::cancel_on_signal(run)?,
        })
    }

    async fn follow(&mut self) -> Result<Ending> {
        loop {
            if let Some(flag) = self.reached_limit() {
                return Ok(Ending::Limit(flag));
            }
            self.has_just_worked = false;
            if spawn::has_stranded_messages(self.run) {
                outbox::of(self.run, &self.request).deliver().await;
            }
            let mut wait = self.interval;
            let looked = self
                .cancel
                .run_until_cancelled(self.pull_request.take_feedback())
                .await;
            match looked.ok_or(Failure::Interrupted)? {
                Ok(feedback)
                    if matches!(
                        feedback.published,
                        Published::Merged(_) | Published::Closed(_)
                    ) =>
                {
                    return Ok(Ending::Over(feedback.published));
                }
                Ok(feedback) => {
                    for reason in feedback.passed_over {
                        if self.passed_over.insert(reason.clone()) {
                            print_warning(format!("{}, so it becomes no task", one_line(&reason)));
                        }
                    }
                    // A run that is under way takes the tasks up by itself.
                    if !feedback.open_tasks.is_empty() && runs::holder(self.run).is_none() {
                        outln!("\nWorking on {}", some_of(&feedback.open_tasks));
                        match self.round().await? {
                            Some(End::Interrupted) => return Err(Failure::Interrupted),
                            Some(End::Failed { .. } | End::Refused { .. }) => {
                                return Ok(Ending::Failed);
                            }
                            Some(End::Finished | End::Stopped { .. }) | None => continue,
                        }
                    }
                }
                Err(error @ Error::ForgeUnavailable { wait: asked, .. }) => {
                    wait = wait.max(asked.unwrap_or_default());
                    forge::warn_of_wait(wait, &error);
                }
                Err(error) => return Err(error.into()),
            }
            let pause = tokio::time::sleep(wait.min(self.time_left()));
            self.cancel
                .run_until_cancelled(pause)
                .await
                .ok_or(Failure::Interrupted)?;
        }
    }

    fn time_left(&self) -> Duration {
        self.limits.max_time.saturating_sub(self.began.elapsed())
    }

    fn cost_left(&self) -> Option<f64> {
        Some(self.limits.max_cost? - self.spent.cost.unwrap_or(0.0))
    }

    fn tokens_left(&self) -> Option<u64> {
        Some(
            self.limits
                .max_tokens?
                .saturating_sub(self.spent.tokens.unwrap_or(0)),
        )
    }

    fn reached_limit(&self) -> Option<&'static str> {
        let limits = [
            ("--rounds", self.rounds_left == 0),
            ("--max-time", self.time_left().is_zero()),
            (
                "--max-cost",
                self.cost_left().is_some_and(|left| left <= 0.0),
            ),
            ("--max-tokens", self.tokens_left() == Some(0)),
        ];
        limits
            .into_iter()
            .find_map(|(flag, is_reached)| is_reached.then_some(flag))
    }

    /// Takes the run up, within what is left of the limits. Its outbox pushes the work and answers.
    async fn round(&mut self) -> Result<Option<End>> {
        let run = self.run;
        let mut request = self.request.clone();
        let flags = &mut request.exec.flags;
        flags.max_time = Some(Duration::from_secs(self.time_left().as_secs() + 1).into());
        flags.max_cost = self.cost_left();
        flags.max_tokens = self.tokens_left();
        let prepared = prepare(run, &request).await?;

        let mut journal = run.follow();
        journal.catch_up(|_, _| {})?;
        execution::execute(prepared, &request, None, self.cancel.clone()).await?;
        journal.catch_up(|record, _| {
            if let Event::Finished { usage, .. } = record.event {
                self.spent += usage;
            }
        })?;
        self.rounds_left -= 1;
        self.has_just_worked = true;
        Ok(journal.state.ended)
    }
}

/// As no person starts it, it takes in none of their commits, which it would then publish.
async fn prepare(run: &RunRef, request: &Request) -> Result<Run> {
    let plan = run.plan.clone();
    let (prepared, _) =
        execution::prepare_silently(&run.project, plan, request, StartedBy::Watchdog).await?;
    Ok(prepared)
}
