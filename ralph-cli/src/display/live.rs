//! A run as it goes: progress bars in a terminal, plain lines in a pipe, or JSON lines.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use ralph_exec::{Event, JobId, Record, RunRef, Stage, State, Step, WaitCause};

use super::{events, log_file};
use crate::format::{json_line, rounded_duration};
use crate::logging;
use crate::terminal::{outln, ring_bell};

const REFRESH: Duration = Duration::from_millis(500);
const TOTAL_TEMPLATE: &str = "{bar:24} {pos} of {len} done  {wide_msg}";
const JOB_TEMPLATE: &str = "{spinner} {prefix:18!} {elapsed:>4}  {activity:.dim}";
/// What a job's row needs for everything but its activity.
const JOB_LABEL_COLUMNS: usize = 32;
const DEFAULT_COLUMNS: u16 = 80;
const ACTIVITY_BYTES: u64 = 400;

pub enum LiveDisplay {
    Json,
    Lines,
    Bars(Box<Bars>),
}

impl LiveDisplay {
    /// Bars where they can be drawn, and otherwise lines.
    pub fn for_people(run: &RunRef) -> Self {
        let target = ProgressDrawTarget::stdout();
        if !io::stdout().is_terminal() || target.is_hidden() {
            return Self::Lines;
        }
        // Bars are redrawn in place, which would overwrite lines of the log.
        if logging::is_on_screen() {
            return Self::Lines;
        }
        Self::Bars(Box::new(Bars::new(run.clone(), target)))
    }

    pub fn show(&mut self, record: &Record, state: &State) {
        match self {
            Self::Json => outln!("{}", json_line(&serde_json::json!(record))),
            Self::Lines => events::print(record, state),
            Self::Bars(bars) => bars.show(record, state),
        }
    }
}

/// A row for each job that is running, above a bar for the whole run.
pub struct Bars {
    run: RunRef,
    rows: MultiProgress,
    total: ProgressBar,
    jobs: HashMap<JobId, ProgressBar>,
}

impl Bars {
    fn new(run: RunRef, target: ProgressDrawTarget) -> Self {
        let rows = MultiProgress::with_draw_target(target);
        let total = rows.add(ProgressBar::new(0).with_style(style(TOTAL_TEMPLATE)));
        Self {
            run,
            rows,
            total,
            jobs: HashMap::new(),
        }
    }

    fn show(&mut self, record: &Record, state: &State) {
        if let Some(line) = events::line(record, state) {
            self.print_above(line);
        }
        self.update_total(state);
        match &record.event {
            Event::Started {
                job, task, step, ..
            } => self.add_job(*job, task.as_deref(), *step),
            Event::Finished { job, .. } => {
                if let Some(row) = self.jobs.remove(job) {
                    row.finish_and_clear();
                }
            }
            Event::Ended { .. } => self.total.finish_and_clear(),
            _ => {}
        }
        if needs_attention(&record.event) {
            ring_bell();
        }
    }

    fn print_above(&self, mut line: String) {
        // This does not go through `anstream`, so the styles are stripped here.
        if AutoStream::choice(&io::stdout()) == ColorChoice::Never {
            line = anstream::adapter::strip_str(&line).to_string();
        }
        if let Err(error) = self.rows.println(line) {
            // The terminal has closed, and the run must still save its work.
            tracing::debug!(%error, "cannot print an event");
        }
    }

    fn update_total(&self, state: &State) {
        let (done, total) = state.progress();
        self.total.set_length(total as u64);
        self.total.set_position(done as u64);
        let mut message = format!("cost {}", state.usage.cost_text());
        if let Some(seconds) = state.seconds_left() {
            message += &format!(", about {} left", rounded_duration(seconds));
        }
        self.total.set_message(message);
    }

    fn add_job(&mut self, job: JobId, task: Option<&str>, step: Step) {
        let row = ProgressBar::new_spinner()
            .with_style(job_style(self.run.log(job)))
            .with_prefix(format!("{} {step}", task.unwrap_or("")));
        let row = self.rows.insert_before(&self.total, row);
        row.enable_steady_tick(REFRESH);
        self.jobs.insert(job, row);
    }
}

fn needs_attention(event: &Event) -> bool {
    match event {
        Event::Ended { .. } => true,
        Event::Moved { stage, .. } => matches!(stage, Stage::Parked { .. }),
        Event::Waiting { cause, .. } => *cause == WaitCause::UsageLimit,
        _ => false,
    }
}

fn job_style(log: PathBuf) -> ProgressStyle {
    let write_activity = move |_: &ProgressState, row: &mut dyn std::fmt::Write| {
        row.write_str(&activity(&log))
            .expect("a row is built in memory");
    };
    style(JOB_TEMPLATE).with_key("activity", write_activity)
}

/// The last line of a job's log, cut to fit its row.
fn activity(log: &Path) -> String {
    let columns = match ratatui::crossterm::terminal::size() {
        Ok((columns, _rows)) => columns,
        Err(_) => DEFAULT_COLUMNS,
    };
    let width = usize::from(columns).saturating_sub(JOB_LABEL_COLUMNS);
    log_file::last_line(log, ACTIVITY_BYTES)
        .chars()
        .take(width)
        .collect()
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}
