//! Which comments a run is to have on the forge, given how far it is.

use ralph_core::text::stable_hash;

use super::comments::{Note, Place};
use super::ledger::Ledger;
use super::links::Link;
use super::resources::Pull;
use super::wording;
use crate::machine::{State, TaskState};
use crate::model::Stage;

/// The comment on each issue, and the answer to each reviewer.
pub fn notes(
    branch: &str,
    ledger: &Ledger,
    state: &State,
    links: &[Link],
    pull: Option<&Pull>,
) -> Vec<Note> {
    let mut notes = vec![];
    for link in links {
        // A long queue would otherwise begin with a comment on every issue in it.
        let has_begun = |task: &&TaskState| task.stage != Stage::Waiting;
        let is_open = |task: &&TaskState| !task.is_done();
        if link.tasks.iter().any(has_begun) || (!state.is_open() && link.tasks.iter().any(is_open))
        {
            notes.push(Note {
                place: Place::Issue(link.number),
                // An issue that is reopened keeps the record of the earlier run.
                key: format!("progress {:x}", stable_hash(branch)),
                text: wording::issue_comment(link, state, pull.map(|pull| pull.html_url.as_str())),
            });
        }
    }
    let Some(pull) = pull else {
        return notes;
    };
    for request in &ledger.requests {
        let is_settled = |task: &&TaskState| task.stage != Stage::Waiting && !task.is_under_way();
        if let Some(task) = state.task(&request.task).filter(is_settled) {
            notes.push(Note {
                place: match request.thread {
                    Some(comment) => Place::Thread {
                        pull: pull.number,
                        comment,
                    },
                    None => Place::Issue(pull.number),
                },
                key: request.key.clone(),
                text: format!(
                    "Ralph's work on {} {}.",
                    request.subject,
                    wording::progress_of(task, state)
                ),
            });
        }
    }
    notes
}
