//! `ralph prompts`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ralph_core::files::{read_text, write_atomically};
use ralph_core::prompts::{BUILT_IN, OVERRIDES, Prompts};
use ralph_core::text::printable;
use ralph_exec::{PromptVariables, Run};

use crate::args::PromptAction;
use crate::failure::{Failure, OrCannot, Result};
use crate::files::is_absent;
use crate::format::{coloured_diff, short_path};
use crate::settings::{self, Flags};
use crate::terminal::{WARNING, outln};
use crate::{exit, project};

pub async fn run(action: Option<PromptAction>) -> Result<ExitCode> {
    let project = project::current()?;
    let prompts = Prompts::for_project(&project)?;
    let snapshots = project.join(OVERRIDES).join("snapshots");
    match action {
        None => list(&prompts),
        Some(PromptAction::Show { name, task, file }) => {
            let prompt = render(&project, &prompts, &name, task, file).await?;
            outln!("{}", prompt.trim_end());
        }
        Some(PromptAction::Copy { name }) => copy(&project, &name)?,
        Some(PromptAction::Test { update: true }) => update_snapshots(&snapshots, &prompts)?,
        Some(PromptAction::Test { update: false }) => return test_snapshots(&snapshots, &prompts),
    }
    Ok(ExitCode::SUCCESS)
}

fn list(prompts: &Prompts) {
    for (name, template) in BUILT_IN {
        // Each template opens with a comment that says what it is for.
        let comment = template.lines().next().unwrap_or("");
        let purpose = comment.trim_matches(['{', '}', '#', ' ']);
        if prompts.is_overridden(name) {
            outln!("{name:14}{purpose} {WARNING}(overridden){WARNING:#}");
        } else {
            outln!("{name:14}{purpose}");
        }
    }
}

fn copy(project: &Path, name: &str) -> Result<()> {
    let template = Prompts::source(name)?;
    let path = project.join(OVERRIDES).join(format!("{name}.md.j2"));
    let shown_path = short_path(&path);
    if path.exists() {
        return Err(Failure::new(format!(
            "{shown_path} exists already. Delete it to start from the built-in prompt again"
        )));
    }
    write_atomically(&path, template).or_cannot("copy the prompt")?;
    outln!("Wrote {shown_path}. Edit it, then run `ralph prompts test --update`.");
    Ok(())
}

/// An agent's prompt as it would be sent for a task, or one of the planner's with sample values.
async fn render(
    project: &Path,
    prompts: &Prompts,
    name: &str,
    task: Option<String>,
    file: Option<PathBuf>,
) -> Result<String> {
    // Refuses a name that is no prompt's.
    Prompts::source(name)?;
    let is_for_planner = !PromptVariables::PROMPTS.contains(&name);
    if is_for_planner {
        if task.is_some() {
            return Err(Failure::new(format!(
                "`{name}` is one of the planner's prompts, which are shown with sample values. Leave out `--task`"
            )));
        }
        return sample(prompts, name);
    }
    let settings = settings::load_without_trust(project, &Flags::default())?;
    let plan = project::find_plan(project, file)?;
    let run = Run::open(settings::run_options(&settings, project, plan)?).await?;
    let variables = run.prompt_variables(task.as_deref())?;
    Ok(printable(&prompts.render(name, variables)?))
}

/// A prompt with fixed variables, so that it changes only when its template does.
fn sample(prompts: &Prompts, name: &str) -> Result<String> {
    let prompt = match ralph_plan::sample_variables(name) {
        Some(planner_variables) => prompts.render(name, planner_variables)?,
        None => prompts.render(name, PromptVariables::sample())?,
    };
    Ok(prompt)
}

fn test_snapshots(folder: &Path, prompts: &Prompts) -> Result<ExitCode> {
    if is_absent(folder) {
        return Err(Failure::new(
            "there are no snapshots yet. Store them with `ralph prompts test --update`",
        ));
    }
    let mut differing = 0;
    for (name, _) in BUILT_IN {
        let path = snapshot_path(folder, name);
        let current = sample(prompts, name)?;
        let stored = read_snapshot(&path)?;
        if stored != current {
            differing += 1;
            outln!("{}", coloured_diff(&short_path(&path), &stored, &current));
        }
    }
    let total = BUILT_IN.len();
    if differing == 0 {
        outln!("All {total} prompts match their snapshots.");
    } else {
        outln!(
            "{differing} of {total} prompts differ. `ralph prompts test --update` accepts them."
        );
    }
    Ok(exit::success_if(differing == 0))
}

fn update_snapshots(folder: &Path, prompts: &Prompts) -> Result<()> {
    let mut updated = 0;
    for (name, _) in BUILT_IN {
        let path = snapshot_path(folder, name);
        let current = sample(prompts, name)?;
        // One that cannot be read is replaced like one that is out of date.
        let is_up_to_date = read_snapshot(&path).is_ok_and(|stored| stored == current);
        if !is_up_to_date {
            write_atomically(&path, &current).or_cannot("store a snapshot")?;
            updated += 1;
        }
    }
    outln!("{updated} of {} snapshots updated.", BUILT_IN.len());
    Ok(())
}

fn snapshot_path(folder: &Path, prompt: &str) -> PathBuf {
    folder.join(format!("{prompt}.md"))
}

/// A prompt that has no snapshot yet is compared with nothing, so that all of it shows as new.
fn read_snapshot(path: &Path) -> Result<String> {
    if is_absent(path) {
        return Ok(String::new());
    }
    Ok(read_text(path)?.replace("\r\n", "\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_prompt_has_a_snapshot() {
        for (name, _) in BUILT_IN {
            insta::assert_snapshot!(*name, sample(&Prompts::default(), name).unwrap());
        }
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../prompts")).unwrap();
        assert_eq!(files.count(), BUILT_IN.len());
    }

    #[test]
    fn the_other_paths_through_the_agent_prompts_have_snapshots() {
        for (snapshot, name, change) in [
            ("tests-coverage", "tests", json!({"kind": "coverage"})),
            ("build-continued", "build", json!({"continued": true})),
            (
                "build-refactor",
                "build",
                json!({"kind": "refactor", "clean_start": true}),
            ),
            (
                "build-founding",
                "build",
                json!({"kind": "chore", "founding": true, "failure": null}),
            ),
            ("repair-clash", "repair", json!({"conflicts": []})),
        ] {
            let mut variables = json!(PromptVariables::sample());
            variables
                .as_object_mut()
                .unwrap()
                .extend(change.as_object().cloned().unwrap());
            insta::assert_snapshot!(
                snapshot,
                Prompts::default().render(name, variables).unwrap()
            );
        }
    }
}
