//! A plan as files: rendered from the model's answer, read back to be sure, and written all or none.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::checklist::Checklist;
use ralph_core::files::{read_text, write_atomically};
use ralph_core::prompts::{Prompts, code, inline};
use ralph_core::text::{head, slug};
use ralph_core::{Diagnostics, regex};
use serde_json::json;

use crate::plan::{Plan, Task};
use crate::{Error, Result};

/// A checklist and its specs, not yet written. Paths are relative to the project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft {
    /// Which of the files is the checklist.
    pub prd: PathBuf,
    /// The text of each.
    pub files: BTreeMap<PathBuf, String>,
}

impl Draft {
    /// An existing checklist and the specs that it links to.
    pub fn read(project: impl AsRef<Path>, prd: impl Into<PathBuf>) -> Result<Self> {
        let (project, prd) = (project.as_ref(), prd.into());
        Checklist::load(project.join(&prd), None)?;
        let mut draft = Self { files: [(prd.clone(), read_text(&project.join(&prd))?)].into(), prd };
        for spec in draft.checklist()?.specs().filter(|spec| project.join(spec).is_file()) {
            draft.files.insert(spec.clone(), read_text(&project.join(spec))?);
        }
        Ok(draft)
    }

    /// The checklist, as Ralph will read it.
    pub fn checklist(&self) -> Result<Checklist, Diagnostics> {
        Checklist::parse(&self.prd, self.files.get(&self.prd).cloned().unwrap_or_default())
    }

    /// Writes every file, or none. Unless `overwrite` is set, a file that exists with other text is an error.
    pub fn write(&self, project: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        let mut changes: Vec<_> = self
            .files
            .iter()
            .map(|(path, text)| (project.as_ref().join(path), text))
            .map(|(path, text)| (fs::read(&path).ok(), path, text))
            .collect();
        changes.retain(|(old, _, text)| old.as_deref() != Some(text.as_bytes()));
        if let Some((_, path, _)) =
            changes.iter().find(|(_, path, _)| !overwrite && path.symlink_metadata().is_ok())
        {
            return Err(Error::Exists(path.clone()));
        }
        // The checklist goes last, so that even a kill cannot leave one whose specs are missing.
        changes.sort_by_key(|(_, path, _)| *path == project.as_ref().join(&self.prd));
        for (written, (_, path, text)) in changes.iter().enumerate() {
            if let Err(source) = write_atomically(path, text) {
                for (old, path, _) in &changes[..written] {
                    _ = old.as_ref().map_or_else(|| fs::remove_file(path), |old| write_atomically(path, old));
                }
                return Err(Error::Io { path: path.clone(), source });
            }
        }
        Ok(())
    }

    pub(crate) fn render(plan: &Plan, prd: &Path, prompts: &Prompts) -> Result<Self> {
        let assumptions: Vec<String> =
            plan.questions.iter().map(|asked| format!("{} {}", asked.question, asked.suggested)).collect();
        let mut text = prompts.render("prd", json!({"plan": plan, "assumptions": assumptions}))?;
        let mut draft = Self { prd: prd.into(), files: BTreeMap::new() };
        for task in &plan.tasks {
            text += &draft.add_spec(task, prompts)?;
        }
        draft.files.insert(prd.into(), text + "\n## Dependencies\n\n```mermaid\nflowchart TD\n```\n");
        draft.redraw_graph();
        Ok(draft)
    }

    /// Adds a task's spec, and gives the task's entry for the checklist.
    pub(crate) fn add_spec(&mut self, task: &Task, prompts: &Prompts) -> Result<String> {
        let stem = slug(&self.prd.file_stem().unwrap_or_default().to_string_lossy());
        let folder = if stem == "prd" { "specs".into() } else { format!("specs/{stem}") };
        let link =
            format!("{folder}/{}.md", format!("{}-{}", task.id, slug(&task.title)).trim_end_matches('-'));
        self.files
            .insert(self.prd.with_file_name("").join(&link), prompts.render("spec", json!({"task": task}))?);
        let fields = [
            ("needs", if task.needs.is_empty() { "none".into() } else { task.needs.join(", ") }),
            ("kind", task.kind.to_string()),
            ("files", task.files.iter().map(|file| code(file)).collect::<Vec<_>>().join(", ")),
            ("verify", if task.verify.is_empty() { String::new() } else { code(&task.verify) }),
            ("spec", format!("[{}]({link})", task.id)),
        ];
        let fields: String = fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| format!("  - {key}: {value}\n"))
            .collect();
        Ok(format!("- [ ] {} {}\n{fields}", task.id, inline(&task.title)))
    }

    /// Makes the checklist's Mermaid graph, if it has one, show its tasks.
    pub(crate) fn redraw_graph(&mut self) {
        let Ok(checklist) = self.checklist() else { return };
        let node = |id: &str| id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut graph = String::from("```mermaid\nflowchart TD\n");
        for task in &checklist.tasks {
            let label: String = format!("{} {}", task.id, task.title)
                .chars()
                .filter(|c| c.is_alphanumeric() || " .,-".contains(*c))
                .collect();
            graph += &format!("  {}[\"{}\"]\n", node(&task.id), head(&label, 60));
            graph.extend(task.needs.iter().map(|need| format!("  {} --> {}\n", node(need), node(&task.id))));
        }
        let text = self.files.entry(self.prd.clone()).or_default();
        *text = regex!(r"(?s)## Dependencies\n\n```mermaid\nflowchart TD\n.*?```")
            .replace(text, regex::NoExpand(&format!("## Dependencies\n\n{graph}```")))
            .into();
    }

    /// How the checklist, read back, differs from what `plan` meant.
    pub(crate) fn defects(&self, plan: &Plan) -> Vec<String> {
        let checklist = match self.checklist() {
            Ok(checklist) => checklist,
            Err(faults) => return faults.0.into_iter().map(|fault| fault.message).collect(),
        };
        if checklist.tasks.len() != plan.tasks.len() || checklist.checks.len() != plan.checks.len() {
            return vec![
                "the text reads as other tasks or checks than it lists; use plain words and no markdown"
                    .into(),
            ];
        }
        let misread = checklist.tasks.iter().zip(&plan.tasks).filter_map(|(read, meant)| match () {
            () if read.ends_red => {
                Some(format!("task {}: failing tests are never a task of their own", meant.id))
            }
            () if read.optional || read.done || read.id != meant.id => {
                Some(format!("task {}: its title must not mark it as optional or done", meant.id))
            }
            () => None,
        });
        misread.collect()
    }
}
