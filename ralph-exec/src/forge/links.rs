//! Which of a run's tasks resolve which issue.

use std::collections::{BTreeMap, HashMap};

use ralph_core::checklist::{Checklist, Identity};
use ralph_core::regex;

use crate::error::Result;
use crate::git::Repo;
use crate::machine::{State, TaskState};
use crate::model::{End, Origin, Selection};
use crate::run::RunRef;
use crate::source::{Reading, TakenPlan};

/// An issue that a plan closes.
pub struct Link<'a> {
    pub number: u64,
    pub tasks: Vec<&'a TaskState>,
    /// Whether every box that it waits for is ticked.
    pub is_resolved: bool,
}

/// The plan as the run last took it in, or as it is for a run that has not begun.
pub fn plan_of(run: &RunRef) -> Result<Checklist> {
    match TakenPlan::read(&run.files())? {
        Some(taken) => {
            Ok(Reading::of_taken(&Repo::open(&run.project)?, &taken, run.task_unit)?.checklist)
        }
        None => Ok(Checklist::load(&run.plan, run.task_unit)?),
    }
}

/// The repository and the number, unless the issue is on another site. `#12` is one of `usual`.
pub fn issue_named_by(closes: &str, site: &str, usual: &str) -> Option<(String, u64)> {
    if let Some(number) = closes.strip_prefix('#') {
        return Some((usual.into(), number.parse().ok()?));
    }
    let path =
        regex!(r"^([\w.-]+/[\w.-]+)/issues/([0-9]+)$").captures(closes.strip_prefix(site)?)?;
    Some((path[1].into(), path[2].parse().ok()?))
}

/// Every `closes` of the plan.
pub fn named_in(plan: &Checklist) -> impl Iterator<Item = &String> {
    let of_tasks = plan.tasks.iter().filter_map(|task| task.closes.as_ref());
    plan.closes.iter().chain(of_tasks)
}

/// The issues of `repository` that the plan closes. It may close none elsewhere, since a plan can
/// come from anybody.
pub fn links<'a>(
    plan: &Checklist,
    state: &'a State,
    site: &str,
    repository: &str,
) -> Vec<Link<'a>> {
    let number_in = |closes: &Option<String>| {
        let (named, number) = issue_named_by(closes.as_ref()?, site, repository)?;
        named.eq_ignore_ascii_case(repository).then_some(number)
    };
    let present = || {
        state
            .tasks
            .iter()
            .filter(|task| task.entry.selection != Selection::Removed)
    };
    let of_plan = present().filter(|task| task.entry.origin == Origin::Plan);
    let by_identity: HashMap<_, _> = of_plan
        .map(|task| (key_of(&task.entry.identity), task))
        .collect();

    let units = plan.units();
    let mut tasks_of: BTreeMap<u64, Vec<Option<&TaskState>>> = BTreeMap::new();
    for unit in &units {
        let task = by_identity.get(&key_of(&unit.task.identity())).copied();
        for number in plan.tasks[unit.members.clone()]
            .iter()
            .filter_map(|task| number_in(&task.closes))
        {
            tasks_of.entry(number).or_default().push(task);
        }
    }
    let whole = number_in(&plan.closes);
    if let Some(number) = whole {
        let wanted = present()
            .filter(|task| task.is_required() || task.entry.selection == Selection::Unchosen);
        tasks_of.insert(number, wanted.map(Some).collect());
    }

    let link = |(number, tasks): (u64, Vec<Option<&'a TaskState>>)| Link {
        number,
        // The acceptance may yet find the whole wanting.
        is_resolved: tasks
            .iter()
            .all(|task| task.is_some_and(TaskState::is_done))
            && (whole != Some(number) || is_finished(state)),
        tasks: tasks.into_iter().flatten().collect(),
    };
    tasks_of.into_iter().map(link).collect()
}

fn key_of(identity: &Identity) -> (Option<String>, String, u32) {
    (
        identity.label.clone(),
        identity.title.clone(),
        identity.place,
    )
}

/// A task can be added to a run that has finished.
pub fn is_finished(state: &State) -> bool {
    let (done, total) = state.progress();
    state.ended == Some(End::Finished) && done == total
}
