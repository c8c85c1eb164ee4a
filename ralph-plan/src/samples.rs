//! Fixed variables for the planner's prompts: for snapshots, and to try an override before anything is spent.

use ralph_core::Diagnostic;
use ralph_core::prompts::{BUILT_IN, Prompts};
use serde_json::{Value, json};

/// Variables that reach every part of the planner's prompt `name`; `None` if it is not one of the planner's.
pub fn sample_variables(name: &str) -> Option<Value> {
    let task = json!({
        "id": "T1", "title": "Export entries as CSV", "summary": "Add `to_csv`.", "kind": "behaviour", "needs": [],
        "files": ["src/csv.rs"], "interfaces": ["pub fn to_csv(entries: &[Entry]) -> String"],
        "acceptance": ["A comma in a title is quoted."], "out_of_scope": ["Import"], "verify": "cargo test csv",
    });
    let plan = json!({
        "title": "CSV export", "goal": "Users can export their diary.", "non_goals": ["Import"], "questions": [],
        "architecture": ["The format lives in `src/csv.rs`."], "checks": ["cargo test"], "tasks": [task],
    });
    Some(match name {
        "planner" => json!({}),
        "plan" => {
            json!({"goal": "Add CSV export", "overview": "Cargo.toml\nsrc/lib.rs\n", "guidance": ["AGENTS.md"], "inline_specs": 12})
        }
        "specs" => json!({"ids": ["T1", "T2"]}),
        "defects" => json!({"defects": ["task `T2` needs `T9`, which is not in the plan"]}),
        "revise" => {
            json!({"request": "Use semicolons", "files": [{"path": "PRD.md", "text": "- [ ] T1 Export entries as CSV"}]})
        }
        "replan" => {
            json!({"task": "T1 Export entries as CSV", "context": "# CSV export", "most": 4, "failures": [{"reason": "tests failed: quotes", "output": "$ cargo test"}]})
        }
        "review" => {
            json!({"plan": "- [x] T1 Export entries as CSV", "diff": "+pub fn to_csv", "weak": ["T2 Document it: checks only"], "most": 8})
        }
        "answer" => json!({"schema": r#"{"type":"object"}"#}),
        "prd" => json!({"plan": plan, "assumptions": ["Which separator? A comma."]}),
        "spec" => json!({"task": task}),
        _ => return None,
    })
}

pub(crate) fn check(prompts: &Prompts) -> Result<(), Diagnostic> {
    let overridden = BUILT_IN.iter().map(|(name, _)| *name).filter(|name| prompts.is_overridden(name));
    overridden
        .filter_map(|name| Some((name, sample_variables(name)?)))
        .try_for_each(|(name, variables)| prompts.render(name, variables).map(drop))
}
