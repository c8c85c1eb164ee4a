//! A run as it goes: live progress in a terminal, plain lines in a pipe, or JSON lines.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use anstream::ColorChoice;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use ralph_exec::{Event, Record, RunRef, Stage, State, Wait};

use super::{events, log_tail, rough, say};

const REFRESH: Duration = Duration::from_millis(500);

pub enum Live {
    Json,
    Lines,
    Bars(Box<Bars>),
}

pub struct Bars {
    run: RunRef,
    all: MultiProgress,
    total: ProgressBar,
    jobs: HashMap<u64, ProgressBar>,
}

impl Live {
    pub fn new(run: &RunRef, json: bool) -> Self {
        let target = ProgressDrawTarget::stdout();
        if json || !std::io::stdout().is_terminal() || target.is_hidden() {
            return if json { Self::Json } else { Self::Lines };
        }
        let all = MultiProgress::with_draw_target(target);
        let total =
            all.add(ProgressBar::new(0).with_style(style("{bar:24} {pos} of {len} done  {wide_msg}")));
        Self::Bars(Box::new(Bars { run: run.clone(), all, total, jobs: HashMap::new() }))
    }

    pub fn show(&mut self, record: &Record, state: &State) {
        match self {
            Self::Json => say!("{}", serde_json::json!(record)),
            Self::Lines => events::line(record, state).into_iter().for_each(|line| say!("{line}")),
            Self::Bars(bars) => bars.show(record, state),
        }
    }
}

impl Bars {
    fn show(&mut self, record: &Record, state: &State) {
        if let Some(line) = events::line(record, state) {
            let is_plain = anstream::AutoStream::choice(&std::io::stdout()) == ColorChoice::Never;
            _ = self.all.println(if is_plain {
                anstream::adapter::strip_str(&line).to_string()
            } else {
                line
            });
        }
        let (done, total) = state.progress();
        self.total.set_length(total as u64);
        self.total.set_position(done as u64);
        let left = state
            .seconds_left()
            .map(|seconds| format!(", about {} left", rough(seconds)))
            .unwrap_or_default();
        self.total.set_message(format!("cost {}{left}", state.usage.cost_text()));
        match &record.event {
            Event::Started { job, task, step, .. } => {
                let log = self.run.log(*job);
                let last_line = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
                    let width =
                        usize::from(ratatui::crossterm::terminal::size().map_or(80, |(columns, _)| columns))
                            .saturating_sub(32);
                    _ = out.write_str(
                        &log_tail(&log, 400)
                            .lines()
                            .last()
                            .unwrap_or_default()
                            .chars()
                            .take(width)
                            .collect::<String>(),
                    );
                };
                let bar = ProgressBar::new_spinner().with_style(
                    style("{spinner} {prefix:18!} {elapsed:>4}  {activity:.dim}")
                        .with_key("activity", last_line),
                );
                let bar = self.all.insert_before(
                    &self.total,
                    bar.with_prefix(format!("{} {step}", task.as_deref().unwrap_or_default())),
                );
                bar.enable_steady_tick(REFRESH);
                self.jobs.insert(*job, bar);
            }
            Event::Finished { job, .. } => {
                self.jobs.remove(job).into_iter().for_each(|bar| bar.finish_and_clear())
            }
            Event::Ended { .. } => self.total.finish_and_clear(),
            _ => {}
        }
        if matches!(
            record.event,
            Event::Ended { .. }
                | Event::Moved { stage: Stage::Parked { .. }, .. }
                | Event::Waiting { cause: Wait::UsageLimit, .. }
        ) {
            super::ring();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a valid template")
}
