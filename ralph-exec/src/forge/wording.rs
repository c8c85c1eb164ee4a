//! What Ralph says on a forge. Apart from the pull request's own title and text, none of it quotes
//! a plan or an agent.

use ralph_core::evidence::Evidence;
use ralph_core::text::{head, one_line, without_closing_words};

use super::links::{Link, is_finished};
use crate::machine::{State, TaskState};
use crate::model::{End, Stage};

const MARK: &str = "<!-- ralph: ";
const BEGIN: &str = "<!-- ralph: begin -->";
const END: &str = "<!-- ralph: end -->";
/// GitHub takes 65,536 characters, and a person may add some.
const MAX_BODY_BYTES: usize = 55_000;
const MAX_TITLE_BYTES: usize = 200;
const MAX_LISTED_TASKS: usize = 100;

/// What a comment of Ralph's begins with, by which it is found again.
pub fn mark(key: &str) -> String {
    format!("{MARK}{key} -->")
}

/// Ralph comments in the user's name, and must not take its own words for theirs.
pub fn is_ralphs(comment: &str) -> bool {
    comment.starts_with(MARK)
}

/// That of the run's only task, or else that of its plan. `None` if nothing has landed.
pub fn title(state: &State) -> Option<String> {
    let first = state.tasks.iter().find(|task| task.landing().is_some())?;
    let title = if state.progress().1 == 1 || state.title.is_empty() {
        first.entry.title()
    } else {
        state.title.trim_start_matches("PRD: ")
    };
    Some(head(
        &without_closing_words(&one_line(title)),
        MAX_TITLE_BYTES,
    ))
}

/// `existing` with Ralph's part of it renewed. What people wrote around that stays.
pub fn body(existing: &str, brief: &str, links: &[Link]) -> String {
    let mut part = format!("{BEGIN}\n");
    for link in links.iter().filter(|link| link.is_resolved) {
        part += &format!("Closes #{}\n", link.number);
    }
    // A check's output is quoted as it is.
    let brief = without_closing_words(&brief.replace(MARK, "<!- ralph: "));
    let room = MAX_BODY_BYTES.saturating_sub(part.len());
    part += &format!("\n{}\n\n", head(&brief, room));
    if brief.len() > room {
        part += "The rest does not fit here. The run's report has all of it.\n\n";
    }
    part += "Ralph checked these very commits. Squashing drops the evidence in their trailers, and \
             rebasing makes commits that it has not checked.\n";
    part += END;

    let around = existing
        .split_once(BEGIN)
        .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    match around {
        Some((before, after)) => format!("{before}{part}{after}"),
        None => format!("{existing}\n\n{part}").trim_start().into(),
    }
}

/// The state and the description of the commit status. `is_checked` says whether the commit has the
/// very code that the run left.
pub fn status(state: &State, is_checked: bool) -> (&'static str, String) {
    if !is_checked {
        return (
            "pending",
            "This has commits that Ralph has not checked".into(),
        );
    }
    let (done, total) = state.progress();
    let landings = || state.tasks.iter().filter_map(TaskState::landing);
    let is_red_green =
        |evidence| matches!(evidence, Evidence::RedGreen | Evidence::RedGreenExitCode);
    let mut description = format!(
        "{done} of {total} done; {} seen to fail and then pass, {} audited",
        landings()
            .filter(|landing| is_red_green(landing.evidence))
            .count(),
        landings().filter(|landing| landing.audit.is_some()).count()
    );
    let required = || state.tasks.iter().filter(|task| task.is_required());
    let for_person = required().filter(|task| task.awaits_person()).count();
    if for_person > 0 {
        description += &format!("; {for_person} left for a person");
    }
    let verdict = if is_finished(state) {
        "success"
    } else if matches!(state.ended, None | Some(End::Interrupted))
        || (for_person > 0 && done + for_person == total)
    {
        "pending"
    } else {
        "failure"
    };
    (verdict, description)
}

/// Where a task stands, to follow "The work".
pub fn progress_of(task: &TaskState, state: &State) -> String {
    let Some(landing) = task.landing() else {
        return match &task.stage {
            _ if task.is_done() => "was ticked by a person",
            _ if task.awaits_person() => "is left for a person",
            Stage::Parked { .. } => "is not done, and needs a person. The run's report says why",
            Stage::Skipped => "was set aside",
            Stage::TakenOver { .. } => "was taken over by a person",
            Stage::Waiting if !state.unmet_needs(&task.entry.id).is_empty() => {
                "waits for other work that it needs"
            }
            Stage::Waiting => "has not been started",
            _ => "has been started",
        }
        .into();
    };
    let audit = if landing.audit.is_some() {
        "; audited"
    } else {
        ""
    };
    let mut text = format!("landed in {} ({}{audit})", landing.commit, landing.evidence);
    if !task.is_done() {
        text += ", and a person must still confirm it";
    }
    text
}

pub fn issue_comment(link: &Link, state: &State, pull_url: Option<&str>) -> String {
    let mut text = match link.tasks.as_slice() {
        [only] => format!(
            "Ralph has taken this issue up. The work {}.\n",
            progress_of(only, state)
        ),
        tasks => {
            let done = tasks.iter().filter(|task| task.is_done()).count();
            let mut text = format!(
                "Ralph has taken this issue up. {done} of {} tasks are done.\n\n",
                tasks.len()
            );
            for (task, number) in tasks.iter().take(MAX_LISTED_TASKS).zip(1..) {
                text += &format!("- Task {number} {}.\n", progress_of(task, state));
            }
            text
        }
    };
    if let Some(url) = pull_url {
        text += &format!("\nThe pull request is {url}\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ralphs_part_of_a_body_is_renewed() {
        let first = body("", &format!("old {END}\n\n    fixes #3"), &[]);
        assert!(first.contains("fixes issue #3"), "{first}");
        let edited = format!("Above\n\n{first}\n\nBelow");
        let renewed = body(&edited, "new", &[]);
        assert_eq!(
            renewed,
            format!("Above\n\n{}\n\nBelow", body("", "new", &[]))
        );
    }

    #[test]
    fn a_long_brief_is_cut_and_closes_what_it_would_have() {
        let link = |number, is_resolved| Link {
            number,
            tasks: vec![],
            is_resolved,
        };
        let text = body("", &"é".repeat(70_000), &[link(1, true), link(2, false)]);
        assert!(text.len() < 60_000 && text.ends_with(END) && text.contains("does not fit"));
        assert!(text.contains("Closes #1\n") && !text.contains("#2"));
    }
}
