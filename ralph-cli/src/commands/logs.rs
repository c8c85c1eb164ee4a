//! `ralph logs`.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use ralph_exec::{Event, Health, JobId, RunRef, Step};
use tokio::time::sleep;

use crate::display::events;
use crate::display::log_file::LogReader;
use crate::failure::Result;
use crate::runs;
use crate::terminal::{BOLD, outln, print_warning, write_stdout};

const POLL: Duration = Duration::from_millis(200);
/// It is no task, but its logs are asked for in the same way.
const ACCEPTANCE: &str = "acceptance";

pub async fn run(run: &RunRef, task: Option<&str>, follow: bool) -> Result<()> {
    match task {
        Some(ACCEPTANCE) => print_task_logs(run, ACCEPTANCE, follow).await,
        Some(typed) => print_task_logs(run, &runs::find_task(run, typed)?, follow).await,
        None => print_events(run, follow).await,
    }
}

async fn print_events(run: &RunRef, follow: bool) -> Result<()> {
    let mut follower = run.follow();
    loop {
        follower.catch_up(events::print)?;
        if !follow || run.health(&follower.state) != Health::Running {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

/// Prints the log of each of the task's jobs, one after the other.
async fn print_task_logs(run: &RunRef, id: &str, follow: bool) -> Result<()> {
    let mut follower = run.follow();
    let mut unfinished = VecDeque::new();
    loop {
        follower.catch_up(|record, _| {
            if let Event::Started {
                job, task, step, ..
            } = &record.event
                && (task.as_deref() == Some(id) || (*step == Step::Acceptance && id == ACCEPTANCE))
            {
                unfinished.push_back(JobLog::new(run, *job, *step));
            }
        })?;
        let is_live = run.health(&follower.state) == Health::Running;
        while let Some(log) = unfinished.front_mut() {
            log.print_new();
            let may_grow = is_live && follower.state.jobs.contains_key(&log.job);
            if may_grow {
                break;
            }
            unfinished.pop_front();
        }
        if !follow || !is_live {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

struct JobLog {
    job: JobId,
    step: Step,
    path: PathBuf,
    reader: LogReader,
    has_heading: bool,
    is_unreadable: bool,
}

impl JobLog {
    fn new(run: &RunRef, job: JobId, step: Step) -> Self {
        let path = run.log(job);
        Self {
            job,
            step,
            reader: LogReader::new(path.clone()),
            path,
            has_heading: false,
            is_unreadable: false,
        }
    }

    fn print_new(&mut self) {
        if self.is_unreadable {
            return;
        }
        let path = self.path.display();
        match self.reader.read_new() {
            Ok(Some(text)) => {
                if !self.has_heading {
                    outln!("{BOLD}── {} ({path}){BOLD:#}", self.step);
                    self.has_heading = true;
                }
                write_stdout(&text);
            }
            // The job has written nothing yet, or `ralph clean` has removed it.
            Ok(None) => {}
            Err(error) => {
                print_warning(format!(
                    "cannot read {path}: {error}. It is left out; check that file"
                ));
                self.is_unreadable = true;
            }
        }
    }
}
