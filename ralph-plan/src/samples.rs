//! Fixed variables for the planner's prompts: for snapshots, and to try an override before anything
//! is spent.

use ralph_core::Diagnostic;
use ralph_core::prompts::{BUILT_IN, Prompts};
use serde_json::{Value, json};

/// Variables that reach every part of the planner's prompt `name`; `None` if it is not one of the
/// planner's.
pub fn sample_variables(name: &str) -> Option<Value> {
    let variables = match name {
        "planner" => json!({}),
        "plan" => json!({
            "goal": "Add CSV export",
            "overview": "Cargo.toml\nsrc/lib.rs\n",
            "guidance": ["AGENTS.md"],
            "is_own_list": true,
            "listed": ["Export entries as CSV"],
            "machine": ["Installed: cargo 1.95.0"],
            "inline_specs": 12,
        }),
        "specs" => json!({"ids": ["T1", "T2"]}),
        "defects" => json!({"defects": ["task `T2` needs `T9`, which is not in the plan"]}),
        "revise" => json!({
            "request": "Use semicolons",
            "files": [{"path": "PRD.md", "text": "- [ ] T1 Export entries as CSV"}],
        }),
        "replan" => json!({
            "task": "T1 Export entries as CSV",
            "context": "# CSV export",
            "most": 4,
            "failures": [{"reason": "tests failed: quotes", "output": "$ cargo test"}],
            "diff": "+pub fn to_csv",
            "notes": ["T1: the spec does not say how to quote"],
        }),
        "answer" => json!({"schema": r#"{"type":"object"}"#}),
        "prd" => json!({
            "plan": sample_plan(),
            "assumptions": ["Which separator? A comma."],
            "request": "## Request\n\n```\nAdd CSV export\n```\n",
            "requirements": "## Requirements\n\n- R1 `diary export` prints each entry as a row.\n",
            "settings": "## Settings\n\n```toml ralph\narchitecture = \"specs/architecture.md\"\n```\n",
        }),
        "architecture" => json!({"plan": sample_plan()}),
        "spec" => json!({"task": sample_task()}),
        _ => return None,
    };
    Some(variables)
}

fn sample_plan() -> Value {
    json!({
        "title": "CSV export",
        "goal": "Users can export their diary.",
        "non_goals": ["Import"],
        "questions": [],
        "architecture": ["The format lives in `src/csv.rs`."],
        "requirements": [{"id": "R1", "text": "`diary export` prints each entry as a row."}],
        "design": {
            "data_model": ["struct Entry { title: String }"],
            "interfaces": ["pub fn to_csv(entries: &[Entry]) -> String // from T1"],
            "decisions": [{"decision": "Quote every cell.", "reason": "Spreadsheets then keep leading zeros."}],
            "risks": ["A title may start with `=`, so it gets a leading quote."],
        },
        "setup": "",
        "services": [],
        "checks": ["cargo test"],
        "tasks": [sample_task()],
    })
}

fn sample_task() -> Value {
    json!({
        "id": "T1",
        "title": "Export entries as CSV",
        "summary": "Add `to_csv`.",
        "kind": "behaviour",
        "needs": [],
        "covers": ["R1"],
        "files": ["src/csv.rs"],
        "interfaces": ["pub fn to_csv(entries: &[Entry]) -> String"],
        "acceptance": ["A comma in a title is quoted."],
        "out_of_scope": ["Import"],
        "verify": "cargo test csv",
    })
}

/// Renders each of the planner's prompts that the project overrides, to find a fault before it
/// costs anything.
pub(crate) fn check_overrides(prompts: &Prompts) -> Result<(), Diagnostic> {
    for (name, _) in BUILT_IN {
        if prompts.is_overridden(name)
            && let Some(variables) = sample_variables(name)
        {
            prompts.render(name, variables)?;
        }
    }
    Ok(())
}
