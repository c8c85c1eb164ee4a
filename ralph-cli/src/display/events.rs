//! One line for each event that is worth one.

use anstyle::Style;
use ralph_core::text::{count, head, one_line, some_of};
use ralph_exec::{End, Event, Footing, Penalty, Record, Stage, State, Step, Wait};

use super::{BAD, FAINT, GOOD, WARY, local};

/// The line for `record`, given the state after it.
pub fn line(record: &Record, state: &State) -> Option<String> {
    let (style, text) = describe(&record.event, state)?;
    Some(format!(
        "{FAINT}{}{FAINT:#} {style}{}{style:#}",
        local(record.at, "%T"),
        head(&one_line(&text), 600)
    ))
}

fn describe(event: &Event, state: &State) -> Option<(Style, String)> {
    let plain = Style::new();
    let title = |id: &str| state.task(id).map_or("", |task| task.entry.identity.title.as_str());
    Some(match event {
        Event::Started { step: Step::Baseline, .. } => (FAINT, "running the checks before any work".into()),
        Event::Started { step: Step::Review, .. } => (plain, "the planner is reviewing the work".into()),
        Event::Started { task: Some(id), step, .. } if step.is_agent() || *step == Step::Replan => {
            let attempt = state
                .task(id)
                .filter(|task| task.attempts > 0 && step.is_agent())
                .map(|task| format!(" (attempt {})", task.attempts + 1));
            let is_dispute = state.task(id).is_some_and(|task| matches!(task.stage, Stage::Disputing { .. }));
            (
                plain,
                format!(
                    "{id} {}{}: {}",
                    if is_dispute { "referee".into() } else { step.to_string() },
                    attempt.unwrap_or_default(),
                    title(id)
                ),
            )
        }
        Event::Checked { baseline } => match baseline.footing {
            Footing::Empty => {
                (plain, "the project is empty, so the first task runs alone and founds it".into())
            }
            Footing::Red => (WARY, "the checks are red, so a first task mends them".into()),
            _ if !baseline.known_failures.is_empty() => (
                WARY,
                format!(
                    "failing already, and not held against any task: {}",
                    some_of(&baseline.known_failures)
                ),
            ),
            _ if !baseline.by_exit_code.is_empty() => (
                FAINT,
                format!(
                    "judged by exit code, for want of single test results: {}",
                    some_of(&baseline.by_exit_code)
                ),
            ),
            _ => return None,
        },
        Event::Moved { task, stage: Stage::Landed { landing } } => {
            let word = landing.word.map(|word| format!(", {word}")).unwrap_or_default();
            (GOOD, format!("{task} landed: {} ({}{word})", title(task), landing.evidence))
        }
        Event::Moved { task, stage: Stage::Parked { question: Some(question), .. } } => {
            (WARY, format!("{task} is blocked: {question}"))
        }
        Event::Moved { task, stage: Stage::Parked { .. } } => (BAD, format!("{task} is parked")),
        Event::Moved { task, stage: Stage::Skipped } => (WARY, format!("{task} is skipped")),
        Event::Moved { task, stage: Stage::TakenOver { .. } } => (WARY, format!("{task} is taken over")),
        Event::Refused { task, refusal, penalty: Penalty::Free } => {
            (WARY, format!("{task} needs a repair: {}", refusal.reason))
        }
        Event::Refused { task, refusal, .. } => (BAD, format!("{task} refused: {}", refusal.reason)),
        Event::Added { task, .. } => (plain, format!("{} added: {}", task.id, task.identity.title)),
        Event::Guided { task, text } => (plain, format!("{task} was told: {text}")),
        Event::Waiting { agent, until, cause, message } => {
            let cause = if *cause == Wait::UsageLimit { "is at its usage limit" } else { "failed" };
            (WARY, format!("{agent} {cause}, and rests until {} ({message})", local(*until, "%a %T")))
        }
        Event::Paused { paused } => (WARY, if *paused { "paused" } else { "resumed" }.into()),
        Event::Reviewed { findings, .. } => {
            (plain, format!("the review has {}", count(*findings, "finding")))
        }
        Event::Notice { text } => (WARY, text.clone()),
        Event::Stopping { end: End::Interrupted } => {
            (WARY, "saving the work and stopping; a second Ctrl-C stops at once".into())
        }
        Event::Ended { end } => {
            (if *end == End::Finished { GOOD } else { WARY }, super::status::ending(end).into())
        }
        _ => return None,
    })
}
