//! What the dashboard looks like.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Table, TableState, Wrap};

use crate::display::rough;
use crate::display::status::{RunStatus, TaskStatus};

const KEYS: &str = "↑↓ task ←→ run Tab view  p pause r retry s skip t tell o take b hand back q quit";
const MAX_RUN_ROWS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pane {
    #[default]
    Output,
    Diff,
    Failure,
}

impl Pane {
    pub fn next(self) -> Self {
        match self {
            Self::Output => Self::Diff,
            Self::Diff => Self::Failure,
            Self::Failure => Self::Output,
        }
    }
}

#[derive(Default)]
pub struct Screen {
    pub runs: Vec<RunStatus>,
    pub run: usize,
    pub task: usize,
    pub pane: Pane,
    pub text: String,
    /// Lines from where the pane starts by itself: the end of output, and the top of the others.
    pub scroll: isize,
    pub typing: Option<String>,
    pub message: String,
    pub has_colour: bool,
}

impl Screen {
    pub fn selected(&self) -> Option<&TaskStatus> {
        self.runs.get(self.run)?.tasks.get(self.task)
    }

    pub fn draw(&self, frame: &mut Frame) {
        let Some(run) = self.runs.get(self.run) else {
            return frame.render_widget(
                Line::from("There are no runs yet. `ralph exec` starts one; q quits."),
                frame.area(),
            );
        };
        let footer = match &self.typing {
            Some(typed) => format!("Tell {}: {typed}_", self.selected().map_or("", |task| &task.id)),
            None => [&self.message]
                .into_iter()
                .chain(&run.waiting)
                .chain(&run.undelivered)
                .find(|text| !text.is_empty())
                .cloned()
                .unwrap_or_default(),
        };
        let footer_rows = footer.chars().count().div_ceil(frame.area().width.max(1).into()).min(4);
        let task_rows = (run.tasks.len() + 1).min(usize::from(frame.area().height) * 2 / 5);
        let rows = |count: usize| Constraint::Length(count as u16);
        let areas = [
            rows(self.runs.len().min(MAX_RUN_ROWS) + 1),
            rows(task_rows),
            Constraint::Fill(1),
            rows(footer_rows),
            rows(1),
        ];
        let [runs, tasks, pane, message, keys] = Layout::vertical(areas).areas(frame.area());
        self.draw_runs(frame, runs);
        self.draw_tasks(frame, tasks, run);
        self.draw_pane(frame, pane);
        frame.render_widget(Paragraph::new(footer).wrap(Wrap { trim: true }).bold(), message);
        frame.render_widget(Line::from(KEYS).dim(), keys);
    }

    fn draw_runs(&self, frame: &mut Frame, area: Rect) {
        let seconds = |seconds: Option<u64>| seconds.map_or("-".into(), |seconds| rough(seconds as f64));
        let row = |run: &RunStatus| {
            let figures = [
                format!("{}/{}", run.done, run.total),
                run.usage.cost_text().replace("at least ", "≥"),
                seconds(run.seconds_left),
                seconds(run.seconds_since_heartbeat),
            ];
            Row::new(
                [Cell::from(run.name.clone()), self.word(run.state)]
                    .into_iter()
                    .chain(figures.map(Cell::from)),
            )
        };
        let widths = [Constraint::Fill(1)].into_iter().chain([11, 9, 8, 8, 9].map(Constraint::Length));
        let table = Table::new(self.runs.iter().map(row), widths)
            .header(Row::new(["Run", "State", "Done", "Cost", "Left", "Heartbeat"]).bold());
        frame.render_stateful_widget(
            table.highlight_symbol("> "),
            area,
            &mut TableState::new().with_selected(self.run),
        );
    }

    fn draw_tasks(&self, frame: &mut Frame, area: Rect, run: &RunStatus) {
        let row = |task: &TaskStatus| {
            let title = Line::from(vec![
                Span::from(task.title.clone()),
                Span::from(format!("  {}", task.detail)).dim(),
            ]);
            let failures =
                if task.failed_attempts > 0 { format!("✗{}", task.failed_attempts) } else { String::new() };
            Row::new([
                Cell::from(task.id.clone()),
                self.word(&task.phase),
                Cell::from(failures),
                Cell::from(title),
            ])
        };
        let widths = [7, 12, 3].map(Constraint::Length).into_iter().chain([Constraint::Fill(1)]);
        let table = Table::new(run.tasks.iter().map(row), widths)
            .block(Block::new().borders(Borders::TOP).title(format!("─ {} ", run.branch)));
        frame.render_stateful_widget(
            table.highlight_symbol("> ").row_highlight_style(Style::new().bold()),
            area,
            &mut TableState::new().with_selected(self.task),
        );
    }

    fn draw_pane(&self, frame: &mut Frame, area: Rect) {
        let tabs = [(Pane::Output, "output"), (Pane::Diff, "diff"), (Pane::Failure, "last failure")];
        let tabs = tabs
            .map(|(pane, name)| if pane == self.pane { format!("[{name}]") } else { name.into() })
            .join(" ");
        let block = Block::new()
            .borders(Borders::TOP)
            .title(format!("─ {} {tabs} ", self.selected().map_or("", |task| &task.id)));
        let (width, height) = (usize::from(area.width.max(1)), usize::from(block.inner(area).height));
        let text = ralph_core::text::printable(if self.text.trim().is_empty() {
            "(nothing yet)"
        } else {
            &self.text
        })
        .replace('\t', "    ");
        let wrap = |line: &str| {
            let colour = [('+', Color::Green), ('-', Color::Red)]
                .into_iter()
                .find(|(sign, _)| self.pane == Pane::Diff && line.starts_with(*sign));
            let characters: Vec<char> = if line.is_empty() { vec![' '] } else { line.chars().collect() };
            characters
                .chunks(width)
                .map(|part| {
                    Line::from(String::from_iter(part)).style(self.style(colour.map(|(_, colour)| colour)))
                })
                .collect::<Vec<_>>()
        };
        let lines: Vec<Line> = text.lines().flat_map(wrap).collect();
        let last_top = lines.len().saturating_sub(height);
        let top = if self.pane == Pane::Output { last_top } else { 0 }
            .saturating_add_signed(self.scroll)
            .min(last_top);
        frame.render_widget(
            Paragraph::new(lines.into_iter().skip(top).take(height).collect::<Vec<_>>()).block(block),
            area,
        );
    }

    fn word(&self, word: &str) -> Cell<'static> {
        let colour = match word {
            "landed" | "ticked" | "finished" | "merged" => Some(Color::Green),
            "parked" | "failed" | "crashed" => Some(Color::Red),
            "blocked" | "paused" | "stopped" | "interrupted" | "for a person" | "taken over" | "skipped" => {
                Some(Color::Yellow)
            }
            "waiting" | "optional" | "not chosen" => None,
            _ => Some(Color::Cyan),
        };
        Cell::from(word.to_owned()).style(self.style(colour))
    }

    fn style(&self, colour: Option<Color>) -> Style {
        colour.filter(|_| self.has_colour).map_or(Style::new(), |colour| Style::new().fg(colour))
    }
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    fn screen() -> Screen {
        let task = |id: &str, phase: &str, title: &str, detail: &str| TaskStatus {
            id: id.into(),
            phase: phase.into(),
            title: title.into(),
            detail: detail.into(),
            ..TaskStatus::default()
        };
        let tasks = vec![
            task("T1", "landed", "Parse ISO dates", "red, then green"),
            TaskStatus {
                failed_attempts: 1,
                ..task("T2", "build", "Sort entries by date", "tests failed: sorts_oldest_first")
            },
            task("T3", "blocked", "Export entries", "Which separator?"),
        ];
        let usage = ralph_core::Usage::of_call(Some(1), Some(1.5));
        let diary = RunStatus {
            name: "diary-prd".into(),
            branch: "ralph/prd".into(),
            state: "running",
            done: 1,
            total: 3,
            usage,
            tasks,
            ..RunStatus::default()
        };
        let shop = RunStatus {
            name: "shop-prd".into(),
            state: "finished",
            done: 9,
            total: 9,
            ..RunStatus::default()
        };
        let runs =
            vec![RunStatus { seconds_left: Some(400), seconds_since_heartbeat: Some(1), ..diary }, shop];
        Screen {
            runs,
            task: 1,
            text: "$ cargo test\n\x1b[31medit\x1b[0m src/sort.rs".into(),
            ..Screen::default()
        }
    }

    fn drawn(screen: &Screen, width: u16, height: u16) -> TestBackend {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| screen.draw(frame)).unwrap();
        terminal.backend().clone()
    }

    #[test]
    fn it_fits_80_by_24() {
        insta::assert_snapshot!(drawn(&screen(), 80, 24));
    }

    #[test]
    fn it_uses_colour_only_where_allowed_at_any_size() {
        let is_plain =
            |backend: TestBackend| backend.buffer().content().iter().all(|cell| cell.fg == Color::Reset);
        assert!(
            [(0, 0), (1, 1), (20, 5), (80, 24), (300, 90)]
                .into_iter()
                .all(|(width, height)| is_plain(drawn(&screen(), width, height)))
        );
        assert!(!is_plain(drawn(&Screen { has_colour: true, ..screen() }, 80, 24)));
    }
}
