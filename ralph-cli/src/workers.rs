//! Other machines: being one with `ralph worker`, and using them for a run.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ralph_core::text::{count, printable};
use ralph_exec::runner::RunnerOptions;
use ralph_exec::runner::temporal::{self, Server, Worker, WorkerOptions};
use ralph_exec::{Error, Options, RunRef, WorkerStatus};

use crate::args::WorkerArgs;
use crate::failure::{Failure, Result};
use crate::format::local_time;
use crate::settings::{self, Flags, RunnerKind, Settings};
use crate::signals;
use crate::terminal::{DIM, outln, print_warning};

pub async fn serve(args: WorkerArgs) -> Result<()> {
    let flags = Flags {
        jobs: args.jobs,
        runner: Some(RunnerKind::Local),
        no_login: args.no_login.then_some(true),
        sandbox: args.no_sandbox.then_some(false),
        ..Flags::default()
    };
    let own = settings::load_outside_project(&flags)?;
    let mut options = WorkerOptions::new(server(&own)?);
    options.name = args.name.unwrap_or(options.name);
    options.jobs = own.jobs.map_or(options.jobs, usize::from);
    options.check_jobs = own.check_jobs.map_or(options.check_jobs, usize::from);
    for url in args.repos {
        let data = Options::default_data();
        let clone = temporal::clone_for_worker(url, &options.name, &data).await?;
        outln!("Clone    {}", clone.display());
        options.repositories.push(options_for(&clone, &flags)?);
    }

    let (name, address) = (printable(&options.name), options.server.address());
    let seats = count(options.jobs, "agent");
    let worker = Worker::open(options).await?;
    for description in &worker.agents {
        outln!("Agent    {}", printable(description));
    }
    for (agent, error) in &worker.unready {
        let is_wanted = agent == own.agent_name() && worker.agents.is_empty();
        if is_wanted || !matches!(error, Error::AgentMissing { .. }) {
            print_warning(format!("{agent} is not offered: {error}"));
        }
    }
    let stop = signals::cancel_on_interrupt()?;
    outln!("{name} is waiting for jobs from {address}, for {seats} at once");
    let show = |line: String| {
        let time = local_time(Timestamp::now(), "%T");
        outln!("{DIM}{time}{DIM:#} {}", printable(&line));
    };
    worker.serve(show, stop).await;
    Ok(())
}

/// The settings of this machine's owner, with those of the clone's own `ralph.toml`.
fn options_for(clone: &Path, flags: &Flags) -> Result<RunnerOptions> {
    let settings = settings::load(clone, flags)
        .map_err(|failure| Failure::new(format!("in {}: {failure}", clone.display())))?;
    let mut options = settings::run_options(&settings, clone, PathBuf::new())?.for_local_runner("");
    // The chosen agent comes first, with its models, and again among all that there are.
    let mut names = std::collections::HashSet::new();
    options
        .agents
        .retain(|agent| names.insert(agent.name().to_owned()));
    Ok(options)
}

/// Has the run use the workers.
pub fn attach(options: &mut Options, settings: &Settings) -> Result<()> {
    options.temporal = Some(server(settings)?);
    Ok(())
}

/// The workers that are there now.
pub async fn list(settings: &Settings) -> Result<Vec<WorkerStatus>> {
    Ok(temporal::workers(&server(settings)?).await?)
}

/// Ends what a run that has crashed or ended still has on the workers.
pub async fn leave(run: &RunRef, settings: &Settings) -> Result<()> {
    Ok(run.leave_workers(server(settings)?).await?)
}

fn server(settings: &Settings) -> Result<Server> {
    let mut server = Server::from_environment()?;
    server.may_lack_login = settings.no_login;
    Ok(server)
}
