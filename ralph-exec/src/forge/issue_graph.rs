//! The tasks for some issues, and which waits for which.

use std::collections::BTreeMap;

use ralph_core::checklist::{Graph, IssueTask, task_list};
use ralph_core::text::{some_of, stable_hash};
use ralph_core::{TaskId, regex};

use super::resources::Issue;
use super::tracker::{Discussion, Tracker};
use crate::error::Result;

/// A task for each of `taken`, and a wait for each open issue that they need and that is not among them.
pub async fn tasks_for(
    tracker: &Tracker,
    taken: &[(Issue, Discussion)],
    warnings: &mut Vec<String>,
) -> Result<Vec<IssueTask>> {
    let repository = &tracker.repository.full_name;
    let mut tasks = vec![];
    let mut needed = BTreeMap::new();
    for (issue, discussion) in taken {
        let mut prerequisites = tracker
            .connection
            .forge
            .prerequisites(repository, issue)
            .await?;
        let mut criteria = vec![];
        for item in task_list(&discussion.body) {
            match issue_named_by(tracker, &item).await? {
                Some(named) => prerequisites.push(named),
                None => criteria.push(item),
            }
        }
        prerequisites.retain(|other| other.is_open() && other.html_url != issue.html_url);
        let own = BTreeMap::from_iter(
            prerequisites
                .iter()
                .map(|other| (id_of(tracker, other), other.html_url.clone())),
        );
        tasks.push(IssueTask {
            id: id_of(tracker, issue),
            url: issue.html_url.clone(),
            words: Some((discussion.title.clone(), discussion.text())),
            criteria,
            needs: own.keys().cloned().collect(),
            done: false,
        });
        needed.extend(own);
    }
    for task in &tasks {
        needed.remove(&task.id);
    }
    for (id, url) in needed {
        warnings.push(format!(
            "{url} is open and not in this run, so the issues that need it wait"
        ));
        tasks.push(IssueTask {
            id,
            url,
            ..IssueTask::default()
        });
    }
    set_circles_aside(&mut tasks, warnings);
    Ok(tasks)
}

/// Issues that need each other become waits, so that the others can go on.
fn set_circles_aside(tasks: &mut [IssueTask], warnings: &mut Vec<String>) {
    while let Err(circle) = Graph::new(
        tasks
            .iter()
            .map(|task| (&task.id, &task.needs[..], &[][..])),
    ) {
        let urls = Vec::from_iter(circle.iter().map(|index| tasks[*index].url.clone()));
        warnings.push(format!(
            "these issues need each other, so they wait until that is mended: {}",
            some_of(&urls)
        ));
        for index in circle {
            tasks[index].needs.clear();
            tasks[index].words = None;
        }
    }
}

/// A box that holds only a number is how people list sub-issues where the forge has none.
async fn issue_named_by(tracker: &Tracker, item: &str) -> Result<Option<Issue>> {
    let as_number = item.replace(&format!("{}/issues/", tracker.repository.html_url), "#");
    match regex!("^#([0-9]+)$")
        .captures(&as_number)
        .map(|found| found[1].parse())
    {
        Some(Ok(number)) => tracker.issue(number).await,
        _ => Ok(None),
    }
}

fn id_of(tracker: &Tracker, issue: &Issue) -> TaskId {
    if issue
        .html_url
        .starts_with(&format!("{}/", tracker.repository.html_url))
    {
        format!("ISSUE-{}", issue.number).into()
    } else {
        // Its number may also be that of an issue here.
        format!("OTHER-{}", stable_hash(&issue.html_url) % 1_000_000).into()
    }
}
