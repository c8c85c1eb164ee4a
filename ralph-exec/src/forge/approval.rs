//! Whether a labelled issue still reads as it did when a maintainer labelled it.

use jiff::Timestamp;

use super::connection::Connection;
use super::interface::{Changed, LastEdit};
use super::resources::Issue;
use crate::error::Result;

pub enum Approval {
    /// A maintainer labelled it at this time.
    Given(Timestamp),
    /// Why not.
    Lacking(String),
}

pub fn is_same_label(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

pub async fn approval(
    connection: &Connection,
    repository: &str,
    issue: &Issue,
    label: &str,
) -> Result<Approval> {
    let lacking = |reason: &str| Ok(Approval::Lacking(reason.into()));
    let changes = connection.forge.changes(repository, issue.number).await?;
    let is_labelling =
        |what: &Changed| matches!(what, Changed::Labelled(name) if is_same_label(name, label));
    let Some(position) = changes
        .iter()
        .rposition(|change| is_labelling(&change.what))
    else {
        return lacking("the forge does not say who labelled it");
    };
    // An issue template can put a label on a stranger's issue, in the stranger's name.
    let labelling = &changes[position];
    if !connection.is_maintainer(repository, &labelling.by).await? {
        return lacking(&format!(
            "{} labelled it, who may not push as far as this token can see",
            labelling.by.login
        ));
    }
    // Besides maintainers, only its author can edit it.
    if connection.is_maintainer(repository, &issue.user).await? {
        return Ok(Approval::Given(labelling.at));
    }

    for renaming in changes[position..]
        .iter()
        .filter(|change| change.what == Changed::Title)
    {
        if !connection.is_maintainer(repository, &renaming.by).await? {
            return lacking("its title was changed after it was labelled");
        }
    }
    match connection.forge.last_edit(repository, issue).await? {
        // Times are in whole seconds, so an edit in the same one may be the later.
        LastEdit::At(time) if time >= labelling.at => {
            lacking("it was edited after it was labelled")
        }
        LastEdit::Unknown if issue.updated_at > labelling.at => {
            lacking("it has changed since it was labelled, and the forge does not say how")
        }
        LastEdit::Never | LastEdit::At(_) | LastEdit::Unknown => Ok(Approval::Given(labelling.at)),
    }
}
