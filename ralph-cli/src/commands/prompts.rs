//! `ralph prompts`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ralph_core::files::{read_text, write_atomically};
use ralph_core::prompts::{BUILT_IN, OVERRIDES, Prompts};
use ralph_exec::{PromptVariables, Run};

use crate::args::{Flags, PromptAction};
use crate::display::{self, WARY, say};
use crate::failure::{Doing, Failure, Result};
use crate::runs;
use crate::settings::Settings;

pub async fn run(action: Option<PromptAction>) -> Result<ExitCode> {
    let project = runs::project()?;
    let prompts = Prompts::for_project(&project)?;
    match action {
        None => BUILT_IN.iter().for_each(|(name, source)| {
            let purpose = source.lines().next().unwrap_or_default().trim_matches(['{', '}', '#', ' ']);
            say!(
                "{name:9}{purpose}{}",
                if prompts.is_overridden(name) {
                    format!(" {WARY}(overridden){WARY:#}")
                } else {
                    String::new()
                }
            );
        }),
        Some(PromptAction::Show { name, task, file }) => {
            say!("{}", show(&project, &prompts, &name, task, file).await?.trim_end())
        }
        Some(PromptAction::Copy { name }) => {
            let (source, path) =
                (Prompts::source(&name)?, project.join(OVERRIDES).join(format!("{name}.md.j2")));
            if path.exists() {
                return Err(Failure::new(format!(
                    "{} exists already. Delete it to start from the built-in prompt again",
                    display::path(&path)
                )));
            }
            write_atomically(&path, source).doing("copy the prompt")?;
            say!("Wrote {}. Edit it, then run `ralph prompts test --update`.", display::path(&path));
        }
        Some(PromptAction::Test { update }) => return test(&project, &prompts, update),
    }
    Ok(ExitCode::SUCCESS)
}

async fn show(
    project: &Path,
    prompts: &Prompts,
    name: &str,
    task: Option<String>,
    file: Option<PathBuf>,
) -> Result<String> {
    Prompts::source(name)?;
    if !PromptVariables::PROMPTS.contains(&name) {
        let refusal = || {
            Failure::new(format!(
                "`{name}` is one of the planner's prompts, which are shown with sample values. Leave out `--task`"
            ))
        };
        return if task.is_some() { Err(refusal()) } else { sample(prompts, name) };
    }
    let run =
        Run::open(Settings::peek(project, &Flags::default())?.options(project, runs::plan(project, file)?)?)
            .await?;
    Ok(ralph_core::text::printable(&prompts.render(name, run.prompt_variables(task.as_deref())?)?))
}

/// A prompt with fixed variables, so that it changes only when its template does.
fn sample(prompts: &Prompts, name: &str) -> Result<String> {
    Ok(ralph_plan::sample_variables(name).map_or_else(
        || prompts.render(name, PromptVariables::sample()),
        |variables| prompts.render(name, variables),
    )?)
}

fn test(project: &Path, prompts: &Prompts, update: bool) -> Result<ExitCode> {
    let folder = project.join(OVERRIDES).join("snapshots");
    if !update && !folder.exists() {
        return Err(Failure::new(
            "there are no snapshots yet. Store them with `ralph prompts test --update`",
        ));
    }
    let mut differing = 0;
    for (name, _) in BUILT_IN {
        let (path, now) = (folder.join(format!("{name}.md")), sample(prompts, name)?);
        let stored = read_text(&path).unwrap_or_default().replace("\r\n", "\n");
        differing += usize::from(stored != now);
        if stored != now && update {
            write_atomically(&path, &now).doing("store a snapshot")?;
        } else if stored != now {
            say!("{}", display::diff(&display::path(&path), &stored, &now));
        }
    }
    match differing {
        _ if update => say!("{differing} of {} snapshots updated.", BUILT_IN.len()),
        0 => say!("All {} prompts match their snapshots.", BUILT_IN.len()),
        _ => say!(
            "{differing} of {} prompts differ. `ralph prompts test --update` accepts them.",
            BUILT_IN.len()
        ),
    }
    Ok(super::verdict(update || differing == 0))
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
            ("build-refactor", "build", json!({"kind": "refactor", "clean_start": true})),
            ("build-founding", "build", json!({"kind": "chore", "founding": true, "failure": null})),
            ("repair-clash", "repair", json!({"conflicts": []})),
        ] {
            let mut variables = json!(PromptVariables::sample());
            variables.as_object_mut().unwrap().extend(change.as_object().cloned().unwrap());
            insta::assert_snapshot!(snapshot, Prompts::default().render(name, variables).unwrap());
        }
    }
}
