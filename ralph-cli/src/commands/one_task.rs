//! `ralph do`, which keeps its task as a plan of one, outside the repository.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ralph_core::checklist::{Kind, TaskUnit};
use ralph_core::files::write_atomically;
use ralph_core::prompts::{fenced, inline};
use ralph_core::text::{head, one_line, slug, stable_hash};
use ralph_exec::Options;

use super::exec;
use crate::args::ExecArgs;
use crate::failure::{Failure, OrCannot, Result};
use crate::project;
use crate::request::Request;

const MAX_TITLE_BYTES: usize = 100;

pub async fn run(task: &str, kind: Option<Kind>, mut args: ExecArgs) -> Result<ExitCode> {
    let project = project::current()?;
    let first_line = task.trim().lines().next().unwrap_or("");
    let title = head(&one_line(first_line), MAX_TITLE_BYTES);
    if title.is_empty() {
        return Err(Failure::new(
            "the task is empty. Say what to do, as in `ralph do \"fix the login redirect\"`",
        ));
    }
    let plan = plan_path(&project, task, &title);
    write_atomically(&plan, plan_text(task, &title, kind)).or_cannot("save the task")?;
    // Neither the task's wording nor the settings may keep it from running, as one task.
    args.optional = true;
    args.flags.task_unit = Some(TaskUnit::Box);
    exec::start(&project, plan, &Request::as_typed(args)).await
}

/// The same task in the same project has the same path, so that repeating the command resumes it.
fn plan_path(project: &Path, task: &str, title: &str) -> PathBuf {
    let hash = stable_hash(format!("{}\n{task}", project.display()));
    let mut name = slug(title);
    if name.is_empty() {
        name = "task".into();
    }
    Options::default_data().join(format!("tasks/{hash:016x}/{name}.md"))
}

fn plan_text(task: &str, title: &str, kind: Option<Kind>) -> String {
    let mut text = format!("- [ ] T1 {}\n", inline(title));
    if let Some(kind) = kind {
        text += &format!("  - kind: {kind}\n");
    }
    text += "\n";
    if task.trim() != title {
        for line in fenced(task).lines() {
            text += &format!("  {line}\n");
        }
    }
    text
}
