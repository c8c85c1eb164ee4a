//! Giving tasks their ids and their order, and refusing a plan that cannot run.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::{Checklist, Graph, Task};
use crate::text::one_line;
use crate::{Diagnostic, Diagnostics, nearest};

/// More faults than this are not worth finding: each hint searches the whole plan.
const MAX_FAULTS: usize = 20;

pub fn link(plan: &mut Checklist) -> Result<(), Diagnostics> {
    let mut faults = name(&mut plan.tasks);
    let ids: HashMap<String, String> =
        plan.tasks.iter().map(|task| (task.id.to_lowercase(), task.id.clone())).collect();
    expand_families(plan, &ids);
    for task in &mut plan.tasks {
        resolve_needs(task, &ids, &mut faults);
        if task.title.is_empty() && faults.len() < MAX_FAULTS {
            plan.warnings
                .push(task.fault("this box has no title", "write the task after the box, or remove it"));
            task.optional = true;
        }
    }
    if !faults.is_empty() {
        return Err(Diagnostics(faults));
    }
    follow_mentions(plan, &ids);
    follow_file_order(&mut plan.tasks);
    match Graph::of_tasks(&plan.tasks) {
        Ok(_) => Ok(()),
        Err(cycle) => {
            let ids: Vec<_> =
                cycle.iter().chain(&cycle[..1]).map(|index| plan.tasks[*index].id.as_str()).collect();
            let message = format!("these tasks wait on each other: {}", ids.join(" → "));
            Err(plan.tasks[cycle[0]].fault(message, "remove one of these needs").into())
        }
    }
}

/// Makes every id unique. Mere numbering may restart in each section, but a name may not repeat in one file.
fn name(tasks: &mut [Task]) -> Vec<Diagnostic> {
    let mut faults = vec![];
    let mut taken: HashMap<String, usize> = HashMap::new();
    let referenced: HashSet<String> =
        tasks.iter().flat_map(|task| &task.needs).map(|need| need.to_lowercase()).collect();
    let mut unnamed = vec![];
    for index in 0..tasks.len() {
        tasks[index].id = one_line(&tasks[index].id);
        let (task, key) = (&tasks[index], tasks[index].id.to_lowercase());
        let Some(first) = taken.get(&key).map(|first| &tasks[*first]) else {
            if key.is_empty() {
                unnamed.push(index)
            } else {
                _ = taken.insert(key, index)
            }
            continue;
        };
        let is_name = key.contains(char::is_alphabetic) && first.file == task.file;
        if (is_name || referenced.contains(&key)) && faults.len() < MAX_FAULTS {
            let hint = format!("line {} has it too; give one of them another id", first.line);
            faults.push(task.fault(format!("the id `{}` is used twice", task.id), hint));
        }
        unnamed.push(index);
    }
    for index in unnamed {
        let (task, mut id) = (&mut tasks[index], format!("T{}", index + 1));
        while taken.contains_key(&id.to_lowercase()) {
            id.push('b');
        }
        (task.id, task.has_own_id) = (id, false);
    }
    faults
}

fn resolve_needs(task: &mut Task, ids: &HashMap<String, String>, faults: &mut Vec<Diagnostic>) {
    let mut needs = vec![];
    for need in &task.needs {
        match ids.get(&need.to_lowercase()) {
            Some(id) => needs.push(id.clone()),
            None if faults.len() < MAX_FAULTS => {
                let hint = match nearest(need, ids.values().map(String::as_str).filter(|id| *id != task.id)) {
                    Some(id) => format!("did you mean `{id}`?"),
                    None => "name a task by its id, or write `needs: none`".into(),
                };
                faults.push(
                    task.fault(format!("task `{}` needs `{need}`, which is not in the plan", task.id), hint),
                );
            }
            None => {}
        }
    }
    task.needs = needs;
}

/// To need an epic is to need the tasks under it.
fn expand_families(plan: &mut Checklist, ids: &HashMap<String, String>) {
    let members = |under: &Range<usize>| {
        plan.tasks[under.clone()].iter().filter(|task| !task.optional).map(|task| task.id.clone()).collect()
    };
    let families = plan.families.iter().filter(|(id, _)| !ids.contains_key(&id.to_lowercase()));
    let families: HashMap<String, Vec<String>> =
        families.map(|(id, under)| (id.to_lowercase(), members(under))).collect();
    for task in plan.tasks.iter_mut().filter(|_| !families.is_empty()) {
        task.needs = task
            .needs
            .iter()
            .flat_map(|need| {
                families.get(&need.to_lowercase()).cloned().unwrap_or_else(|| vec![need.clone()])
            })
            .collect();
    }
}

/// Prose names dependencies too, but is not trusted so far as to close a cycle.
fn follow_mentions(plan: &mut Checklist, ids: &HashMap<String, String>) {
    let stated: Vec<Vec<String>> = plan.tasks.iter().map(|task| task.needs.clone()).collect();
    let link = |tasks: &mut [Task], only_earlier: bool| {
        let mut earlier = HashSet::new();
        for (task, stated) in tasks.iter_mut().zip(&stated) {
            let mentioned = task.order.mentions.iter().filter_map(|word| ids.get(&word.to_lowercase()));
            let mentioned =
                mentioned.filter(|id| **id != task.id && (!only_earlier || earlier.contains(*id)));
            let mut seen = HashSet::new();
            task.needs = stated.iter().chain(mentioned).filter(|id| seen.insert(*id)).cloned().collect();
            earlier.extend(only_earlier.then(|| task.id.clone()));
        }
    };
    link(&mut plan.tasks, false);
    if plan.tasks.iter().any(|task| !task.order.mentions.is_empty())
        && let Err(cycle) = Graph::of_tasks(&plan.tasks)
    {
        let message =
            "the dependencies that the text mentions form a cycle, so only those on earlier tasks count";
        plan.warnings.push(plan.tasks[cycle[0]].fault(message, "state them with `needs:`"));
        link(&mut plan.tasks, true);
    }
}

/// A task waits for the one before it, or for the whole parallel batch before it.
fn follow_file_order(tasks: &mut [Task]) {
    /// Batches wait on each other task by task, so their size is bounded to keep that linear.
    const MAX_BATCH: usize = 64;
    let mut order: Vec<usize> = (0..tasks.len()).collect();
    if tasks.iter().all(|task| task.priority.is_some()) {
        order.sort_by_key(|index| tasks[*index].priority);
    }
    let (mut before, mut batch): (Vec<String>, Vec<String>) = (vec![], vec![]);
    let mut previous: Option<usize> = None;
    for index in order {
        let task = &tasks[index];
        let beside = |other: &Task| {
            other.order.parallel && other.group == task.group && other.ends_red == task.ends_red
        };
        if !(task.order.parallel
            && batch.len() < MAX_BATCH
            && previous.is_some_and(|other| beside(&tasks[other])))
        {
            before = std::mem::take(&mut batch);
        }
        batch.push(task.id.clone());
        if !task.order.stated {
            tasks[index].after = before.clone();
        }
        previous = Some(index);
    }
}

/// A spec is sent to models, so a plan from elsewhere must not make one of any file on the machine.
pub fn unusable_specs(plan: &Checklist) -> Vec<Diagnostic> {
    let fault = |task: &Task| {
        let path = task.spec_path()?;
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            let message = format!("the spec of task `{}` is missing: {}", task.id, task.spec.as_deref()?);
            return (!task.done).then(|| task.fault(message, "write that file, or remove the `spec` line"));
        };
        let folder = task.file.canonicalize().ok()?.parent()?.to_owned();
        let top: &Path = folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&folder);
        let is_sound = real.starts_with(top) && real.extension() == path.extension();
        (!is_sound).then(|| {
            task.fault(
                format!("the spec of task `{}` leads to {}", task.id, real.display()),
                "keep specs in the plan's repository or folder",
            )
        })
    };
    plan.tasks.iter().filter_map(fault).take(MAX_FAULTS).collect()
}
