//! Getting the goal from an argument, a file, standard input or an issue.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use ralph_core::files::{MAX_BYTES, read_text};
use ralph_core::regex;
use ralph_core::text::count;
use ralph_exec::forge::{Discussion, Tracker};

use crate::failure::{Failure, OrCannot, Result};
use crate::settings::{self, Flags};
use crate::terminal::print_warning;
use crate::{forge, project};

const MAX_GOAL_BYTES: usize = 200_000;
const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn read(argument: Option<&str>) -> Result<String> {
    let text = match argument {
        None if io::stdin().is_terminal() => String::new(),
        None | Some("-") => {
            io::read_to_string(io::stdin().take(MAX_BYTES)).or_cannot("read the goal from stdin")?
        }
        Some(path) if names_a_file(path) => read_text(Path::new(path))?,
        Some(words) => words.to_owned(),
    };
    tidy(&text)
}

pub async fn issue(number: u64, flags: &Flags) -> Result<Discussion> {
    let project = project::current()?;
    let patience = forge::patience(&settings::load_without_trust(&project, flags)?);
    let discussion = Tracker::of_origin(&project, patience)
        .await?
        .discussion(number)
        .await?;
    if discussion.left_out > 0 {
        let comments = count(discussion.left_out, "comment");
        print_warning(format!(
            "issue {number} is taken without {comments} that neither its author nor a maintainer wrote"
        ));
    }
    Ok(discussion)
}

pub fn tidy(text: &str) -> Result<String> {
    let goal = text.trim_start_matches(BYTE_ORDER_MARK).trim();
    if goal.is_empty() {
        return Err(Failure::new(
            "there is no goal. Give one, as in `ralph plan \"add CSV export\"`",
        ));
    }
    if goal.len() > MAX_GOAL_BYTES {
        return Err(Failure::new(format!(
            "the goal is over the limit of {MAX_GOAL_BYTES} bytes. Put it in the repository and refer to it"
        )));
    }
    Ok(goal.replace("\r\n", "\n"))
}

/// A mistyped `idea.md` counts too, so that it is an error and not a goal of one word.
fn names_a_file(argument: &str) -> bool {
    Path::new(argument).is_file() || regex!(r"^\S+\.(md|txt)$").is_match(argument)
}
