//! From the model's plan to markdown, which is then read back to be sure that it says the same.

use std::collections::BTreeMap;
use std::path::Path;

use ralph_core::checklist::Checklist;
use ralph_core::prompts::{Prompts, code, inline};
use ralph_core::regex;
use ralph_core::text::{head, slug};
use serde_json::json;

use crate::draft::Draft;
use crate::error::{Defects, Result, defects_from};
use crate::plan::{Plan, Task};

const MAX_NODE_LABEL_BYTES: usize = 60;

/// The checklist `prd`, and one spec for each task.
pub fn render_plan(plan: &Plan, prd: &Path, prompts: &Prompts) -> Result<Draft> {
    let assumptions: Vec<String> = plan
        .questions
        .iter()
        .map(|asked| format!("{} {}", asked.question, asked.suggested))
        .collect();
    let mut text = prompts.render("prd", json!({"plan": plan, "assumptions": assumptions}))?;
    let mut draft = Draft {
        prd: prd.into(),
        files: BTreeMap::new(),
    };
    for task in &plan.tasks {
        add_spec_file(&mut draft, task, prompts)?;
        text += &checklist_entry(task, prd);
    }
    text += &format!("\n{}\n", graph_section(""));
    draft.files.insert(prd.into(), text);
    redraw_graph(&mut draft);
    Ok(draft)
}

/// Adds the spec that the [`checklist_entry`] of `task` links to.
pub fn add_spec_file(draft: &mut Draft, task: &Task, prompts: &Prompts) -> Result<()> {
    let folder = draft.prd.with_file_name("");
    let path = folder.join(spec_link(task, &draft.prd));
    let text = prompts.render("spec", json!({"task": task}))?;
    draft.files.insert(path, text);
    Ok(())
}

/// The box of `task` in the checklist `prd`, with its fields.
pub fn checklist_entry(task: &Task, prd: &Path) -> String {
    let mut entry = format!("- [ ] {} {}\n", task.id, inline(&task.title));
    if task.needs.is_empty() {
        entry += "  - needs: none\n";
    } else {
        entry += &format!("  - needs: {}\n", task.needs.join(", "));
    }
    entry += &format!("  - kind: {}\n", task.kind);
    if !task.files.is_empty() {
        let files: Vec<String> = task.files.iter().map(|file| code(file)).collect();
        entry += &format!("  - files: {}\n", files.join(", "));
    }
    if !task.verify.is_empty() {
        entry += &format!("  - verify: {}\n", code(&task.verify));
    }
    entry += &format!("  - spec: [{}]({})\n", task.id, spec_link(task, prd));
    entry
}

/// Where the spec of `task` goes, relative to `prd`. Any plan but `PRD.md` gets a folder of its
/// own.
fn spec_link(task: &Task, prd: &Path) -> String {
    let name = format!("{}-{}", task.id, slug(&task.title));
    let name = name.trim_end_matches('-');
    let plan_name = slug(&prd.file_stem().unwrap_or(prd.as_os_str()).to_string_lossy());
    if plan_name == "prd" {
        format!("specs/{name}.md")
    } else {
        format!("specs/{plan_name}/{name}.md")
    }
}

/// Makes the checklist's Mermaid graph, if it has one, show its tasks.
pub fn redraw_graph(draft: &mut Draft) {
    // A checklist with faults has no graph to draw. They are reported when it is read back.
    let Ok(checklist) = draft.checklist() else {
        return;
    };
    let old_section = regex!(r"(?s)## Dependencies\n\n```mermaid\nflowchart TD\n.*?```");
    let new_section = graph_section(&graph_lines(&checklist));
    if let Some(text) = draft.files.get_mut(&draft.prd) {
        *text = old_section
            .replace(text, regex::NoExpand(&new_section))
            .into_owned();
    }
}

fn graph_section(lines: &str) -> String {
    format!("## Dependencies\n\n```mermaid\nflowchart TD\n{lines}```")
}

fn graph_lines(checklist: &Checklist) -> String {
    let mut lines = String::new();
    for task in &checklist.tasks {
        let node = node_name(&task.id);
        let mut label = format!("{} {}", task.id, task.title);
        // Anything else may be Mermaid syntax.
        label.retain(|c| c.is_alphanumeric() || " .,-".contains(c));
        lines += &format!("  {node}[\"{}\"]\n", head(&label, MAX_NODE_LABEL_BYTES));
        for need in &task.needs {
            lines += &format!("  {} --> {node}\n", node_name(need));
        }
    }
    lines
}

fn node_name(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// How the checklist in `draft`, read back, differs from what `plan` meant.
pub fn read_back_defects(draft: &Draft, plan: &Plan) -> Defects {
    let checklist = match draft.checklist() {
        Ok(checklist) => checklist,
        Err(faults) => return defects_from(faults),
    };
    if checklist.tasks.len() != plan.tasks.len() || checklist.checks.len() != plan.checks.len() {
        let defect = "the text reads as other tasks or checks than it lists; use plain words and no markdown";
        return vec![defect.into()];
    }
    let mut defects = vec![];
    for (read, meant) in checklist.tasks.iter().zip(&plan.tasks) {
        let id = &meant.id;
        if read.ends_red {
            defects.push(format!(
                "task {id}: failing tests are never a task of their own"
            ));
        } else if read.optional || read.done || read.id != *id {
            defects.push(format!(
                "task {id}: its title must not mark it as optional or done"
            ));
        }
    }
    defects
}
