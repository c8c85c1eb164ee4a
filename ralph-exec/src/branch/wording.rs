//! How the run's commits are worded.

use ralph_core::checklist::Kind;
use ralph_core::commit_message::{Change, Style};

use crate::error::Result;
use crate::git::Repo;

const SUBJECTS_READ: &str = "-30";

/// The user's template, or else the style of their branch's history.
pub fn choose_style(repo: &Repo, template: Option<&str>) -> Result<Style> {
    if let Some(template) = template {
        return Ok(Style::Template(template.into()));
    }
    let log = [
        "log",
        SUBJECTS_READ,
        "--no-merges",
        "--no-show-signature",
        "--format=%s",
    ];
    let subjects = repo.git.ask(&log)?;
    Ok(Style::of_history(
        subjects.iter().flat_map(|subjects| subjects.lines()),
    ))
}

/// `style`, if the user's hook takes it for these tasks. A history may be older than its hook, so
/// Conventional Commits are tried too.
pub fn style_that_hook_takes(repo: &Repo, style: Style, tasks: &[Change]) -> Result<Style> {
    // A hook may take seconds, so it sees only the first title and the longest.
    let longest = tasks.iter().skip(1).max_by_key(|task| task.title.len());
    let if_taken = |style: Style| {
        for task in tasks.first().into_iter().chain(longest) {
            repo.past_message_hook(&style.subject(task))?;
        }
        Ok(style)
    };
    let is_capitalised = false;
    match if_taken(style.clone()) {
        Err(refusal) if style == Style::Plain => {
            if_taken(Style::Conventional { is_capitalised }).or(Err(refusal))
        }
        verdict => verdict,
    }
}

/// The message of a commit that belongs to no task, for which `id` stands in. A merge keeps git's usual words.
pub fn own_message(repo: &Repo, style: &Style, id: &str, message: &str) -> Result<String> {
    if message.starts_with("Merge ") {
        return Ok(message.into());
    }
    let (title, body) = message.split_once("\n\n").unwrap_or((message, ""));
    let change = Change {
        id,
        title,
        kind: Kind::Chore,
    };
    repo.past_message_hook(format!("{}\n\n{body}", style.subject(&change)).trim_end())
}
