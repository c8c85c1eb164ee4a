//! `ralph status`, `ralph logs` and `ralph wait`.

use std::collections::VecDeque;
use std::io::{Read, Seek, SeekFrom, Write};
use std::process::ExitCode;
use std::time::Duration;

use ralph_core::text::{head, printable};
use ralph_exec::unattended::Health;
use ralph_exec::{Event, RunRef};
use tokio::time::sleep;

use crate::display::status::RunStatus;
use crate::display::{FAINT, STRONG, WARY, events, say, tell};
use crate::failure::Result;
use crate::runs;

const POLL: Duration = Duration::from_millis(200);

pub fn status(name: Option<&str>, json: bool) -> Result<()> {
    let runs = if name.is_some() { vec![runs::find(name)?] } else { runs::all() };
    let read = |run: &RunRef| {
        run.state()
            .inspect_err(|error| tell!("{}: {error}", run.name))
            .ok()
            .map(|state| RunStatus::of(run, &state))
    };
    let statuses: Vec<RunStatus> = runs.iter().filter_map(read).collect();
    if json {
        say!("{}", serde_json::json!({"runs": statuses}));
        return Ok(());
    }
    if runs.is_empty() {
        say!("There are no runs on this machine. `ralph exec` starts one.");
    }
    for status in &statuses {
        let is_unique = statuses.iter().filter(|other| other.name == status.name).count() == 1;
        say!(
            "{STRONG}{}{STRONG:#}  {}\n  {FAINT}{}{FAINT:#}",
            if is_unique { &status.name } else { &status.id },
            status.summary(),
            status.project
        );
        status.activity.iter().for_each(|job| say!("  {}", head(job, 110)));
        status.waiting.iter().for_each(|wait| say!("  {WARY}{wait}{WARY:#}"));
        status.undelivered.iter().for_each(|sink| say!("  {WARY}not delivered to the {sink}{WARY:#}"));
        for task in status
            .tasks
            .iter()
            .filter(|task| name.is_some() || ["parked", "blocked"].contains(&task.phase.as_str()))
        {
            say!(
                "  {:6} {:12} {}  {FAINT}{}{FAINT:#}",
                task.id,
                task.phase,
                head(&task.title, 60),
                head(&task.detail, 200)
            );
        }
    }
    Ok(())
}

pub async fn wait(run: &RunRef) -> Result<ExitCode> {
    let mut follower = run.follow();
    loop {
        let is_held = run.supervisor().or(run.watchdog()).is_some();
        follower.catch_up(|_, _| {})?;
        if !is_held {
            crate::display::ring();
            return super::exec::summarise(run, &follower.state);
        }
        sleep(POLL / 4).await;
    }
}

pub async fn logs(run: &RunRef, task: Option<&str>, follow: bool) -> Result<()> {
    let task = task.map(|task| super::steer::known_id(run, task)).transpose()?;
    let (mut follower, mut jobs, mut printed) = (run.follow(), VecDeque::new(), None);
    loop {
        follower.catch_up(|record, state| match (&task, &record.event) {
            (None, _) => events::line(record, state).into_iter().for_each(|line| say!("{line}")),
            (Some(task), Event::Started { job, task: Some(own), step, .. }) if own == task => {
                jobs.push_back((*job, *step))
            }
            _ => {}
        })?;
        let is_live = run.health(&follower.state) == Health::Running;
        while let Some((job, step)) = jobs.front() {
            if printed.is_none() && run.log(*job).exists() {
                say!("{STRONG}── {step} ({}){STRONG:#}", run.log(*job).display());
                printed = Some(0);
            }
            printed = printed.map(|offset| print_from(&run.log(*job), offset));
            if is_live && follower.state.jobs.contains_key(job) {
                break;
            }
            (_, printed) = (jobs.pop_front(), None);
        }
        if !follow || !is_live {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

/// Prints what a log has gained, and gives its length. One that has shrunk was started anew.
fn print_from(path: &std::path::Path, offset: u64) -> u64 {
    let (mut news, mut start) = (vec![], offset);
    _ = std::fs::File::open(path).and_then(|mut file| {
        start = file.seek(SeekFrom::Start(if file.metadata()?.len() < offset { 0 } else { offset }))?;
        file.read_to_end(&mut news)
    });
    _ = std::io::stdout().write_all(printable(&String::from_utf8_lossy(&news)).as_bytes());
    start + news.len() as u64
}
