//! From the model's plan to markdown, which is then read back to be sure that it says the same.

use std::collections::BTreeMap;
use std::path::Path;

use ralph_core::checklist::Checklist;
use ralph_core::prompts::{Prompts, code, fenced, inline};
use ralph_core::regex;
use ralph_core::services::Service;
use ralph_core::text::{head, slug};
use serde::Serialize;
use serde_json::json;

use crate::draft::Draft;
use crate::error::{Defects, Result, defects_from};
use crate::plan::{Design, Plan, Task};

const MAX_NODE_LABEL_BYTES: usize = 60;

const LATER_REQUEST_HEADING: &str = "## Later request";
const REQUEST_HEADING: &str = "## Request";

/// The checklist `prd`, one spec for each task, and the architecture page if there is to be one.
pub fn render_plan(plan: &Plan, request: &str, prd: &Path, prompts: &Prompts) -> Result<Draft> {
    let mut draft = Draft {
        prd: prd.into(),
        files: BTreeMap::new(),
    };
    let architecture = (plan.design != Design::default()).then(|| link_from(prd, "architecture"));
    if let Some(link) = &architecture {
        let page = prompts.render("architecture", json!({"plan": plan}))?;
        draft.files.insert(prd.with_file_name(link), page);
    }

    let assumptions: Vec<String> = plan
        .questions
        .iter()
        .map(|asked| format!("{} {}", asked.question, asked.suggested))
        .collect();
    let request = format!("{REQUEST_HEADING}\n\n{}\n", fenced(request));
    let requirements = requirements_section(plan);
    let settings = settings_section(plan, architecture);
    let variables = json!({
        "plan": plan,
        "assumptions": assumptions,
        "request": request,
        "requirements": requirements,
        "settings": settings,
    });
    let mut text = prompts.render("prd", variables)?;
    for task in &plan.tasks {
        add_spec_file(&mut draft, task, prompts)?;
        text += &checklist_entry(task, prd);
    }
    // A project's own template chooses where these stand, but cannot lose them.
    for section in [request, requirements, settings] {
        if !text.contains(&section) {
            text += &format!("\n{section}");
        }
    }
    text += &format!("\n{}\n", graph_section(""));
    draft.files.insert(prd.into(), text);
    redraw_graph(&mut draft);
    Ok(draft)
}

fn requirements_section(plan: &Plan) -> String {
    if plan.requirements.is_empty() {
        return String::new();
    }
    let items = plan
        .requirements
        .iter()
        .map(|one| format!("- {} {}\n", one.id, inline(&one.text)));
    format!("## Requirements\n\n{}", String::from_iter(items))
}

fn settings_section(plan: &Plan, architecture: Option<String>) -> String {
    #[derive(Serialize)]
    struct Settings<'a> {
        closes: Option<&'a str>,
        architecture: Option<String>,
        #[serde(skip_serializing_if = "str::is_empty")]
        setup: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        services: &'a [Service],
    }

    let settings = Settings {
        closes: plan.closes.as_deref(),
        architecture,
        setup: plan.setup.trim(),
        services: &plan.services,
    };
    let toml = toml::to_string(&settings).expect("TOML can hold any text");
    if toml.is_empty() {
        return toml;
    }
    format!(
        "## Settings\n\n{}\n",
        fenced(&toml).replacen('\n', "toml ralph\n", 1)
    )
}

/// Adds the words of a revision to a plan that keeps its request.
pub fn keep_later_request(draft: &mut Draft, request: &str) {
    if let Some(text) = draft.files.get_mut(&draft.prd)
        && text.lines().any(|line| line == REQUEST_HEADING)
    {
        *text += &format!("\n{LATER_REQUEST_HEADING}\n\n{}\n", fenced(request));
    }
}

/// The words of each request that the checklist `text` keeps.
pub fn requests_in(text: &str) -> Vec<String> {
    let mut requests = vec![];
    let mut lines = text.lines();
    while lines.any(|line| line == REQUEST_HEADING || line == LATER_REQUEST_HEADING) {
        let first = lines.find(|line| !line.is_empty());
        if let Some(fence) = first.filter(|line| line.starts_with("```")) {
            let words = lines.by_ref().take_while(|line| *line != fence);
            requests.push(Vec::from_iter(words).join("\n"));
        }
    }
    requests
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
    if !task.is_kind_unstated {
        entry += &format!("  - kind: {}\n", task.kind);
    }
    if !task.covers.is_empty() {
        entry += &format!("  - covers: {}\n", task.covers.join(", "));
    }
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

fn spec_link(task: &Task, prd: &Path) -> String {
    let name = format!("{}-{}", task.id, slug(&task.title));
    link_from(prd, name.trim_end_matches('-'))
}

/// Where the page `name` goes, relative to `prd`. Any plan but `PRD.md` gets a folder of its own.
fn link_from(prd: &Path, name: &str) -> String {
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
    // The request, which comes first, may quote another plan's graph.
    if let Some(text) = draft.files.get_mut(&draft.prd)
        && let Some(old) = old_section.find_iter(text).last()
    {
        text.replace_range(old.range(), &new_section);
    }
}

fn graph_section(lines: &str) -> String {
    format!("## Dependencies\n\n```mermaid\nflowchart TD\n{lines}```")
}

fn graph_lines(checklist: &Checklist) -> String {
    let mut lines = String::new();
    for task in &checklist.tasks {
        let node = node_name(&task.id);
        let label = head(&format!("{} {}", task.id, task.title), MAX_NODE_LABEL_BYTES);
        lines += &format!("  {node}[\"{}\"]\n", as_mermaid_text(&label));
        for need in &task.needs {
            lines += &format!("  {} --> {node}\n", node_name(need));
        }
    }
    lines
}

/// Any other character could be syntax, and so is written by its number.
fn as_mermaid_text(label: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,-_/…".contains(c);
    let spelt = |c: char| {
        if is_plain(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    label.chars().map(spelt).collect()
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
