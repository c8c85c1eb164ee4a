//! `ralph watch`. It only reads journals and gives the same orders as the command line, so closing it affects no run.

mod view;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ralph_core::text::one_line;
use ralph_exec::{Event, Follower, RunRef};
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use crate::display::status::RunStatus;
use crate::display::{is_interactive, log_tail};
use crate::failure::{Doing, Failure, Result};
use crate::runs;
use view::{Pane, Screen};

const REFRESH: Duration = Duration::from_millis(500);
const MAX_DIFF_BYTES: usize = 200_000;

struct Watched {
    run: RunRef,
    follower: Follower,
    /// The latest job of each task.
    jobs: HashMap<String, u64>,
}

#[derive(Default)]
struct Dashboard {
    watched: Vec<Watched>,
    screen: Screen,
    /// The diff that was shown last, by its two commits.
    diff: ((String, String), String),
}

pub fn run(name: Option<&str>) -> Result<()> {
    if !is_interactive() {
        return Err(Failure::new("the dashboard needs a terminal. Use `ralph status` or `ralph logs -f`"));
    }
    let first = if name.is_some() { Some(runs::find(name)?) } else { runs::find(None).ok() };
    let mut dashboard = Dashboard::default();
    dashboard.screen.has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    dashboard.add(first);
    dashboard.refresh();
    dashboard.select_busy_task();
    let mut terminal = ratatui::try_init().doing("set up the terminal")?;
    let shown = dashboard.show(&mut terminal);
    ratatui::restore();
    shown.doing("draw the dashboard")
}

impl Dashboard {
    fn show(&mut self, terminal: &mut ratatui::DefaultTerminal) -> std::io::Result<()> {
        let mut refreshed = Instant::now();
        loop {
            self.fill_pane();
            terminal.draw(|frame| self.screen.draw(frame))?;
            if event::poll(REFRESH)?
                && let event::Event::Key(key) = event::read()?
                && key.kind == KeyEventKind::Press
                && !self.press(key)
            {
                return Ok(());
            }
            if refreshed.elapsed() >= REFRESH {
                refreshed = Instant::now();
                self.refresh();
            }
        }
    }

    fn add(&mut self, runs: impl IntoIterator<Item = RunRef>) {
        for run in runs {
            if self.watched.iter().all(|known| known.run.id != run.id) {
                self.watched.push(Watched { follower: run.follow(), run, jobs: HashMap::new() });
            }
        }
    }

    fn refresh(&mut self) {
        self.add(runs::all());
        for Watched { follower, jobs, .. } in &mut self.watched {
            let read = follower.catch_up(|record, _| {
                if let Event::Started { job, task: Some(task), step, .. } = &record.event
                    && *step != ralph_exec::Step::Land
                {
                    jobs.insert(task.clone(), *job);
                }
            });
            read.unwrap_or_else(|error| self.screen.message = error.to_string());
        }
        self.screen.runs =
            self.watched.iter().map(|watched| RunStatus::of(&watched.run, &watched.follower.state)).collect();
    }

    fn select_busy_task(&mut self) {
        self.screen.task = self
            .screen
            .runs
            .get(self.screen.run)
            .and_then(|run| run.tasks.iter().position(|task| !task.done))
            .unwrap_or(0);
    }

    fn fill_pane(&mut self) {
        let Some((watched, id)) =
            self.watched.get(self.screen.run).zip(self.screen.selected().map(|task| task.id.clone()))
        else {
            return;
        };
        let Some(task) = watched.follower.state.task(&id) else { return };
        self.screen.text = match self.screen.pane {
            Pane::Output => {
                watched.jobs.get(&id).map(|job| log_tail(&watched.run.log(*job), 32_000)).unwrap_or_default()
            }
            Pane::Failure => task
                .failures
                .last()
                .map(|failure| format!("{}\n\n{}", failure.reason, failure.output))
                .unwrap_or_default(),
            Pane::Diff => {
                let landed =
                    task.landing().map(|landing| (format!("{}^", landing.commit), landing.commit.clone()));
                let ends = landed
                    .or(task.stage.draft().map(|draft| (draft.base.clone(), draft.head.clone())))
                    .unwrap_or_default();
                if ends != self.diff.0 {
                    self.diff = (
                        ends.clone(),
                        watched.run.diff(&ends.0, &ends.1, MAX_DIFF_BYTES).unwrap_or_default(),
                    );
                }
                self.diff.1.clone()
            }
        };
    }

    /// Whether to go on.
    fn press(&mut self, key: KeyEvent) -> bool {
        let screen = &mut self.screen;
        screen.message.clear();
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            return false;
        }
        if let Some(mut typed) = screen.typing.take() {
            match key.code {
                KeyCode::Esc => return true,
                KeyCode::Enter => {
                    self.order("tell", Some(&typed));
                    return true;
                }
                KeyCode::Backspace => drop(typed.pop()),
                code => typed.extend(code.as_char()),
            }
            screen.typing = Some(typed);
            return true;
        }
        let (runs, tasks) =
            (screen.runs.len().max(1), screen.runs.get(screen.run).map_or(0, |run| run.tasks.len()));
        let scroll = std::mem::take(&mut screen.scroll);
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Down | KeyCode::Char('j') => {
                screen.task = (screen.task + 1).min(tasks.saturating_sub(1))
            }
            KeyCode::Up | KeyCode::Char('k') => screen.task = screen.task.saturating_sub(1),
            KeyCode::Left | KeyCode::Right => {
                screen.run = (screen.run + if key.code == KeyCode::Right { 1 } else { runs - 1 }) % runs;
                self.select_busy_task();
            }
            KeyCode::PageDown => screen.scroll = scroll + 8,
            KeyCode::PageUp => screen.scroll = scroll - 8,
            KeyCode::Tab => screen.pane = screen.pane.next(),
            KeyCode::Char('t') => screen.typing = Some(String::new()),
            KeyCode::Char('p') => {
                let is_paused =
                    self.watched.get(screen.run).is_some_and(|watched| watched.follower.state.paused);
                self.order(if is_paused { "resume" } else { "pause" }, None);
            }
            KeyCode::Char('r') => self.order("retry", None),
            KeyCode::Char('s') => self.order("skip", None),
            KeyCode::Char('o') => self.order("take", None),
            KeyCode::Char('b') => self.order("hand-back", None),
            _ => {}
        }
        true
    }

    fn order(&mut self, command: &str, text: Option<&str>) {
        let Some((run, task)) = self.screen.runs.get(self.screen.run).zip(self.screen.selected()) else {
            return;
        };
        let target = if matches!(command, "pause" | "resume") {
            vec![run.id.as_str()]
        } else {
            vec!["--run", &run.id, "--", &task.id]
        };
        let output = std::env::current_exe().and_then(|program| {
            std::process::Command::new(program).arg(command).args(target).args(text).output()
        });
        self.screen.message = output.map_or_else(
            |error| error.to_string(),
            |output| one_line(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat())),
        );
        self.refresh();
    }
}
