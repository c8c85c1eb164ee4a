//! Plans with a model of your own: `cargo run -p ralph-plan --example own_model`.

use std::sync::Arc;

use ralph_plan::{Model, Planner, Request, Result, Workspace, async_trait};
use serde_json::{Value, json};

/// Stands in for a call to your own service.
struct OneTask;

#[async_trait]
impl Model for OneTask {
    fn name(&self) -> String {
        "one task".into()
    }

    async fn ask(&self, request: &Request<'_>, _history: &mut Vec<Value>) -> Result<String> {
        let listing = request
            .workspace
            .call("list_files", &json!({}))
            .unwrap_or_default();
        let task = json!({
            "id": "T1",
            "title": "Export entries as CSV",
            "summary": format!("The project starts with {}.", listing.lines().next().unwrap_or("nothing")),
            "acceptance": ["A comma in a title is quoted."],
            "verify": "cargo test csv",
        });
        Ok(json!({"title": "CSV export", "goal": "Export the diary.", "checks": ["cargo test"], "tasks": [task]}).to_string())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let planner = Planner::new(Arc::new(OneTask), Workspace::open("."));
    let draft = planner
        .plan("Add CSV export", "PRD.md", &mut |question| {
            question.suggested.clone()
        })
        .await?;
    // `draft.write(".", false)` would put these on disk.
    draft
        .files
        .iter()
        .for_each(|(path, text)| println!("── {}\n{text}", path.display()));
    Ok(())
}
