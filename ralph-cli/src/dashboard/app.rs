//! The dashboard's loop: read the journals, draw, and obey a key.

use std::io;
use std::time::{Duration, Instant};

use ralph_exec::RunRef;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::order::Order;
use super::view::{Pane, Screen};
use super::watched_run::{DiffCache, WatchedRun, last_failure};
use crate::display::status::RunStatus;
use crate::failure::{Failure, OrCannot, Result};
use crate::terminal::is_interactive;
use crate::{logging, runs};

const REFRESH: Duration = Duration::from_millis(500);
const LINES_PER_PAGE: isize = 8;

/// Shows every run until the user quits, starting at the one that is named or clearly meant.
pub fn run(name: Option<&str>) -> Result<()> {
    if !is_interactive() {
        return Err(Failure::new(
            "the dashboard needs a terminal. Use `ralph status` or `ralph logs -f`",
        ));
    }
    let mut dashboard = Dashboard::default();
    dashboard.screen.has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    match runs::find(name) {
        Ok(first) => dashboard.watch(first),
        Err(failure) if name.is_some() => return Err(failure),
        // All runs are listed anyway.
        Err(failure) => tracing::debug!(%failure, "starting at the latest run"),
    }
    dashboard.refresh();
    dashboard.screen.select_first_open_task();

    let mut terminal = ratatui::try_init().or_cannot("set up the terminal")?;
    let result = logging::muted(|| dashboard.run_until_quit(&mut terminal));
    ratatui::restore();
    result.or_cannot("draw the dashboard")
}

#[derive(Default)]
struct Dashboard {
    /// In the same order as the screen's runs.
    watched: Vec<WatchedRun>,
    screen: Screen,
    diffs: DiffCache,
    has_quit: bool,
}

impl Dashboard {
    fn run_until_quit(&mut self, terminal: &mut DefaultTerminal) -> io::Result<()> {
        let mut last_refresh = Instant::now();
        while !self.has_quit {
            if last_refresh.elapsed() >= REFRESH {
                last_refresh = Instant::now();
                self.refresh();
            }
            self.fill_pane();
            terminal.draw(|frame| self.screen.draw(frame))?;
            if let Some(key) = wait_for_key(REFRESH)? {
                self.handle_key(key);
            }
        }
        Ok(())
    }

    fn watch(&mut self, run: RunRef) {
        if !self.watched.iter().any(|watched| watched.run.id == run.id) {
            self.watched.push(WatchedRun::new(run));
        }
    }

    fn refresh(&mut self) {
        for run in runs::all() {
            self.watch(run);
        }
        for watched in &mut self.watched {
            if let Err(error) = watched.catch_up() {
                self.screen.message = error.to_string();
            }
        }
        self.screen.runs = self
            .watched
            .iter()
            .map(|watched| RunStatus::of(&watched.run, watched.state()))
            .collect();
    }

    fn fill_pane(&mut self) {
        if let Some(watched) = self.watched.get(self.screen.run_index)
            && let Some(selected) = self.screen.selected_task()
            && let Some(task) = watched.state().task(&selected.id)
        {
            self.screen.pane_text = match self.screen.pane {
                Pane::Output => watched.output(task),
                Pane::Diff => self.diffs.diff(&watched.run, task),
                Pane::Failure => last_failure(task),
            };
        }
    }

    fn handle_key(&mut self, key: KeyEvent) {
        self.screen.message.clear();
        if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
            self.has_quit = true;
        } else if let Some(guidance) = self.screen.guidance.take() {
            self.edit_guidance(guidance, key.code);
        } else {
            self.handle_shortcut(key.code);
        }
    }

    fn edit_guidance(&mut self, mut guidance: String, key: KeyCode) {
        match key {
            KeyCode::Esc => return,
            KeyCode::Enter => return self.give(Order::Tell(guidance)),
            KeyCode::Backspace => {
                guidance.pop();
            }
            KeyCode::Char(character) => guidance.push(character),
            _ => {}
        }
        self.screen.guidance = Some(guidance);
    }

    fn handle_shortcut(&mut self, key: KeyCode) {
        if !matches!(key, KeyCode::PageDown | KeyCode::PageUp) {
            self.screen.scroll = 0;
        }
        match key {
            KeyCode::Char('q') | KeyCode::Esc => self.has_quit = true,
            KeyCode::Down | KeyCode::Char('j') => self.screen.select_next_task(),
            KeyCode::Up | KeyCode::Char('k') => self.screen.select_previous_task(),
            KeyCode::Right => self.screen.select_next_run(),
            KeyCode::Left => self.screen.select_previous_run(),
            KeyCode::PageDown => self.screen.scroll += LINES_PER_PAGE,
            KeyCode::PageUp => self.screen.scroll -= LINES_PER_PAGE,
            KeyCode::Tab => self.screen.pane = self.screen.pane.next(),
            KeyCode::Char('t') => self.screen.guidance = Some(String::new()),
            KeyCode::Char('p') if self.is_paused() => self.give(Order::Resume),
            KeyCode::Char('p') => self.give(Order::Pause),
            KeyCode::Char('r') => self.give(Order::Retry),
            KeyCode::Char('s') => self.give(Order::Skip),
            KeyCode::Char('o') => self.give(Order::Take),
            KeyCode::Char('b') => self.give(Order::HandBack),
            _ => {}
        }
    }

    fn is_paused(&self) -> bool {
        let selected = self.watched.get(self.screen.run_index);
        selected.is_some_and(|watched| watched.state().paused)
    }

    fn give(&mut self, order: Order) {
        if let Some(run) = self.screen.selected_run()
            && let Some(task) = self.screen.selected_task()
        {
            self.screen.message = order.give(&run.id, &task.id);
            self.refresh();
        }
    }
}

fn wait_for_key(timeout: Duration) -> io::Result<Option<KeyEvent>> {
    if !event::poll(timeout)? {
        return Ok(None);
    }
    match event::read()? {
        Event::Key(key) if key.kind == KeyEventKind::Press => Ok(Some(key)),
        _ => Ok(None),
    }
}
