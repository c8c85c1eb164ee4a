//! What the dashboard shows, and how it is drawn.

use ralph_core::text::printable;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Table, TableState, Wrap};

use crate::display::phase::{RunPhase, TaskPhase};
use crate::display::status::{RunStatus, TaskStatus};
use crate::format::rounded_duration;

const KEYS: &str =
    "↑↓ task ←→ run Tab view  p pause r retry s skip t tell o take b hand back q quit";
const MAX_RUN_ROWS: usize = 4;
const MAX_FOOTER_ROWS: usize = 4;

/// What is shown of the selected task.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pane {
    #[default]
    Output,
    Diff,
    Failure,
}

impl Pane {
    const ALL: [Self; 3] = [Self::Output, Self::Diff, Self::Failure];

    pub fn next(self) -> Self {
        match self {
            Self::Output => Self::Diff,
            Self::Diff => Self::Failure,
            Self::Failure => Self::Output,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Output => "output",
            Self::Diff => "diff",
            Self::Failure => "last failure",
        }
    }
}

#[derive(Default)]
pub struct Screen {
    pub runs: Vec<RunStatus>,
    pub run_index: usize,
    pub task_index: usize,
    pub pane: Pane,
    pub pane_text: Option<String>,
    /// Lines from where the pane starts by itself: the end of output, and the top of the others.
    pub scroll: isize,
    /// What is being typed for `ralph tell`.
    pub guidance: Option<String>,
    /// The reply to the last order, or an error.
    pub message: String,
    pub has_colour: bool,
}

impl Screen {
    pub fn selected_run(&self) -> Option<&RunStatus> {
        self.runs.get(self.run_index)
    }

    pub fn selected_task(&self) -> Option<&TaskStatus> {
        self.tasks().get(self.task_index)
    }

    pub fn select_next_run(&mut self) {
        self.run_index += 1;
        if self.run_index >= self.runs.len() {
            self.run_index = 0;
        }
        self.select_first_open_task();
    }

    pub fn select_previous_run(&mut self) {
        let last = self.runs.len().saturating_sub(1);
        self.run_index = self.run_index.checked_sub(1).unwrap_or(last);
        self.select_first_open_task();
    }

    pub fn select_first_open_task(&mut self) {
        self.task_index = self.tasks().iter().position(|task| !task.done).unwrap_or(0);
    }

    pub fn select_next_task(&mut self) {
        let last = self.tasks().len().saturating_sub(1);
        self.task_index = (self.task_index + 1).min(last);
    }

    pub fn select_previous_task(&mut self) {
        self.task_index = self.task_index.saturating_sub(1);
    }

    fn tasks(&self) -> &[TaskStatus] {
        self.selected_run().map_or(&[], |run| &run.tasks)
    }

    fn selected_task_id(&self) -> &str {
        self.selected_task().map_or("", |task| &task.id)
    }

    pub fn draw(&self, frame: &mut Frame) {
        let area = frame.area();
        let Some(run) = self.selected_run() else {
            let notice = Line::from("There are no runs yet. `ralph exec` starts one; q quits.");
            frame.render_widget(notice, area);
            return;
        };
        let footer = self.footer(run);
        // Each table has one more row, for its heading.
        let run_rows = self.runs.len().min(MAX_RUN_ROWS) + 1;
        let task_rows = (run.tasks.len() + 1).min(usize::from(area.height) * 2 / 5);
        let footer_rows = footer.chars().count().div_ceil(columns(area));
        let layout = Layout::vertical([
            Length(run_rows as u16),
            Length(task_rows as u16),
            Fill(1),
            Length(footer_rows.min(MAX_FOOTER_ROWS) as u16),
            Length(1),
        ]);
        let [runs_area, tasks_area, pane_area, footer_area, keys_area] = layout.areas(area);

        self.draw_runs(frame, runs_area);
        self.draw_tasks(frame, tasks_area, run);
        self.draw_pane(frame, pane_area);
        let footer = Paragraph::new(footer).wrap(Wrap { trim: true }).bold();
        frame.render_widget(footer, footer_area);
        frame.render_widget(Line::from(KEYS).dim(), keys_area);
    }

    /// The most pressing thing that there is to say.
    fn footer(&self, run: &RunStatus) -> String {
        if let Some(guidance) = &self.guidance {
            format!("Tell {}: {guidance}_", self.selected_task_id())
        } else if !self.message.is_empty() {
            self.message.clone()
        } else if let Some(problem) = run.waiting.first().or(run.undelivered.first()) {
            problem.clone()
        } else if run.own_activity.is_empty() && !run.workers.is_empty() {
            format!("Workers  {}", run.workers.join("; "))
        } else {
            run.own_activity.clone()
        }
    }

    fn draw_runs(&self, frame: &mut Frame, area: Rect) {
        let header = Row::new(["Run", "State", "Done", "Cost", "Left", "Heartbeat"]).bold();
        let widths = [
            Fill(1),
            Length(11),
            Length(9),
            Length(8),
            Length(8),
            Length(9),
        ];
        let rows = self.runs.iter().map(|run| self.run_row(run));
        let table = Table::new(rows, widths)
            .header(header)
            .highlight_symbol("> ");
        let mut selection = TableState::new().with_selected(self.run_index);
        frame.render_stateful_widget(table, area, &mut selection);
    }

    fn run_row(&self, run: &RunStatus) -> Row<'static> {
        Row::new([
            Cell::from(run.name.clone()),
            Cell::from(run.phase.to_string()).style(self.style(run_colour(run.phase))),
            Cell::from(format!("{}/{}", run.done, run.total)),
            Cell::from(run.usage.cost_text().replace("at least ", "≥")),
            duration_cell(run.seconds_left),
            duration_cell(run.seconds_since_heartbeat),
        ])
    }

    fn draw_tasks(&self, frame: &mut Frame, area: Rect, run: &RunStatus) {
        let widths = [Length(7), Length(12), Length(3), Fill(1)];
        let rows = run.tasks.iter().map(|task| self.task_row(task));
        let title = match run.spending_left() {
            Some(spending) => format!("{}, {spending}", run.branch),
            None => run.branch.clone(),
        };
        let table = Table::new(rows, widths)
            .block(section(&title))
            .highlight_symbol("> ")
            .row_highlight_style(Style::new().bold());
        let mut selection = TableState::new().with_selected(self.task_index);
        frame.render_stateful_widget(table, area, &mut selection);
    }

    fn task_row(&self, task: &TaskStatus) -> Row<'static> {
        let failures = match task.failed_attempts {
            0 => String::new(),
            attempts => format!("✗{attempts}"),
        };
        let title = Line::from(vec![
            Span::from(task.title.clone()),
            Span::from(format!("  {}", task.detail)).dim(),
        ]);
        Row::new([
            Cell::from(task.id.clone()),
            Cell::from(task.phase.to_string()).style(self.style(task_colour(task.phase))),
            Cell::from(failures),
            Cell::from(title),
        ])
    }

    fn draw_pane(&self, frame: &mut Frame, area: Rect) {
        let tabs = Pane::ALL.map(|pane| self.tab(pane)).join(" ");
        let block = section(&format!("{} {tabs}", self.selected_task_id()));
        let height = usize::from(block.inner(area).height);
        let lines = self.pane_lines(columns(area));

        let last_page = lines.len().saturating_sub(height);
        let unscrolled = match self.pane {
            Pane::Output => last_page,
            Pane::Diff | Pane::Failure => 0,
        };
        let top = unscrolled.saturating_add_signed(self.scroll).min(last_page);
        let visible: Vec<Line> = lines.into_iter().skip(top).take(height).collect();
        frame.render_widget(Paragraph::new(visible).block(block), area);
    }

    fn tab(&self, pane: Pane) -> String {
        if pane == self.pane {
            format!("[{}]", pane.name())
        } else {
            pane.name().to_owned()
        }
    }

    /// Wrapped here and not by the widget, because scrolling needs the number of rows.
    fn pane_lines(&self, width: usize) -> Vec<Line<'static>> {
        let text = match &self.pane_text {
            Some(text) if !text.trim().is_empty() => printable(text).replace('\t', "    "),
            _ => "(nothing yet)".to_owned(),
        };
        let mut lines = Vec::new();
        for line in text.lines() {
            let style = match self.pane {
                Pane::Diff => self.style(diff_colour(line)),
                Pane::Output | Pane::Failure => Style::new(),
            };
            lines.extend(
                wrap(line, width)
                    .into_iter()
                    .map(|row| Line::styled(row, style)),
            );
        }
        lines
    }

    fn style(&self, colour: Option<Color>) -> Style {
        match colour {
            Some(colour) if self.has_colour => Style::new().fg(colour),
            _ => Style::new(),
        }
    }
}

/// At least one, so that it can be divided by.
fn columns(area: Rect) -> usize {
    usize::from(area.width.max(1))
}

fn section(title: &str) -> Block<'static> {
    Block::new()
        .borders(Borders::TOP)
        .title(format!("─ {title} "))
}

fn duration_cell(seconds: Option<u64>) -> Cell<'static> {
    match seconds {
        Some(seconds) => Cell::from(rounded_duration(seconds as f64)),
        None => Cell::from("-"),
    }
}

/// Cuts `line` into rows of `width` characters. An empty line still takes a row.
fn wrap(line: &str, width: usize) -> Vec<String> {
    if line.is_empty() {
        return vec![String::new()];
    }
    let characters: Vec<char> = line.chars().collect();
    characters.chunks(width).map(String::from_iter).collect()
}

fn run_colour(phase: RunPhase) -> Option<Color> {
    match phase {
        RunPhase::Running => Some(Color::Cyan),
        RunPhase::Finished | RunPhase::Merged => Some(Color::Green),
        RunPhase::Paused | RunPhase::Stopped | RunPhase::Interrupted => Some(Color::Yellow),
        RunPhase::Failed | RunPhase::Crashed => Some(Color::Red),
        RunPhase::Waiting => None,
    }
}

fn task_colour(phase: TaskPhase) -> Option<Color> {
    match phase {
        TaskPhase::InProgress(_) => Some(Color::Cyan),
        TaskPhase::Landed | TaskPhase::Ticked => Some(Color::Green),
        TaskPhase::Blocked | TaskPhase::ForAPerson | TaskPhase::TakenOver | TaskPhase::Skipped => {
            Some(Color::Yellow)
        }
        TaskPhase::Parked => Some(Color::Red),
        TaskPhase::Waiting | TaskPhase::Optional | TaskPhase::NotChosen => None,
    }
}

fn diff_colour(line: &str) -> Option<Color> {
    match line.chars().next() {
        Some('+') => Some(Color::Green),
        Some('-') => Some(Color::Red),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use ralph_exec::Step;
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    fn screen() -> Screen {
        let task = |id: &str, phase: TaskPhase, title: &str, detail: &str| TaskStatus {
            id: id.into(),
            phase,
            title: title.into(),
            detail: detail.into(),
            ..TaskStatus::default()
        };
        let tasks = vec![
            task(
                "T1",
                TaskPhase::Landed,
                "Parse ISO dates",
                "red, then green",
            ),
            TaskStatus {
                failed_attempts: 1,
                ..task(
                    "T2",
                    TaskPhase::InProgress(Step::Build),
                    "Sort entries by date",
                    "tests failed: sorts_oldest_first",
                )
            },
            task(
                "T3",
                TaskPhase::Blocked,
                "Export entries",
                "Which separator?",
            ),
        ];
        let usage = ralph_core::Usage::of_call(Some(1), Some(1.5));
        let diary = RunStatus {
            name: "diary-prd".into(),
            branch: "ralph/prd".into(),
            phase: RunPhase::Running,
            done: 1,
            total: 3,
            usage,
            tasks,
            ..RunStatus::default()
        };
        let shop = RunStatus {
            name: "shop-prd".into(),
            phase: RunPhase::Finished,
            done: 9,
            total: 9,
            ..RunStatus::default()
        };
        let runs = vec![
            RunStatus {
                seconds_left: Some(400),
                seconds_since_heartbeat: Some(1),
                ..diary
            },
            shop,
        ];
        Screen {
            runs,
            task_index: 1,
            pane_text: Some("$ cargo test\n\x1b[31medit\x1b[0m src/sort.rs".into()),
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
        let is_plain = |backend: TestBackend| {
            backend
                .buffer()
                .content()
                .iter()
                .all(|cell| cell.fg == Color::Reset)
        };
        assert!(
            [(0, 0), (1, 1), (20, 5), (80, 24), (300, 90)]
                .into_iter()
                .all(|(width, height)| is_plain(drawn(&screen(), width, height)))
        );
        assert!(!is_plain(drawn(
            &Screen {
                has_colour: true,
                ..screen()
            },
            80,
            24
        )));
    }

    #[test]
    fn runs_wrap_around_and_tasks_do_not() {
        let mut screen = screen();
        screen.select_previous_run();
        assert_eq!(screen.run_index, 1);
        screen.select_next_run();
        assert_eq!(screen.run_index, 0);
        assert_eq!(screen.task_index, 0);
        screen.select_previous_task();
        assert_eq!(screen.task_index, 0);
        for _ in 0..5 {
            screen.select_next_task();
        }
        assert_eq!(screen.task_index, 2);
    }
}
