//! The planner on call, for a task that is stuck.

use ralph_core::checklist::Kind;
use ralph_core::evidence::RefusalText;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::error::{Defects, Result};
use crate::plan::kind_in_any_case;
use crate::planner::{Conversation, Planner};

// The doc comments on these two types are part of what the model is told.

/// A task for a fresh agent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct FollowUp {
    /// An imperative line, fit to be the subject of a commit.
    pub title: String,
    /// A spec that stands alone: paths, signatures and the cases to test.
    pub detail: String,
    /// What evidence it must give.
    #[serde(deserialize_with = "kind_in_any_case")]
    pub kind: Kind,
}

/// What to do about a stuck task.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Replan {
    /// What the task's next agents must know.
    pub guidance: String,
    /// Smaller tasks to do before it, in order.
    pub first: Vec<FollowUp>,
    /// Empty, unless only a person can unblock it.
    pub question: String,
}

/// What the planner is shown of a task that agents have failed at.
#[derive(Clone, Copy, Debug, Default)]
pub struct StuckTask<'a> {
    /// The task and its spec.
    pub task: &'a str,
    /// The plan around it.
    pub context: &'a str,
    /// Why each attempt was refused.
    pub failures: &'a [RefusalText],
    /// The work that was refused last.
    pub diff: &'a str,
    /// What the agents have noted.
    pub notes: &'a [String],
}

impl Planner {
    /// Clarifies a task, splits off `most` tasks at most, or finds the question that blocks it.
    pub async fn replan(&self, stuck: &StuckTask<'_>, most: usize) -> Result<Replan> {
        let failures = stuck.failures.iter();
        let failures: Vec<_> = failures
            .map(|failure| json!({"reason": failure.reason, "output": failure.output}))
            .collect();
        let variables = json!({
            "task": stuck.task,
            "context": stuck.context,
            "failures": failures,
            "diff": stuck.diff,
            "notes": stuck.notes,
            "most": most,
        });
        let prompt = self.prompts.render("replan", variables)?;
        let validate = |replan| validate_replan(replan, most);
        self.ask(&mut Conversation::default(), prompt, validate)
            .await
    }
}

fn validate_replan(replan: Replan, most: usize) -> Result<Replan, Defects> {
    if replan.first.len() > most {
        return Err(vec![format!("`first` may hold {most} tasks at most")]);
    }
    if is_blank(&replan.guidance) && is_blank(&replan.question) {
        return Err(vec!["give either guidance or a question".into()]);
    }
    require_titles_and_specs(&replan.first)?;
    Ok(replan)
}

fn require_titles_and_specs(tasks: &[FollowUp]) -> Result<(), Defects> {
    if tasks
        .iter()
        .any(|task| is_blank(&task.title) || is_blank(&task.detail))
    {
        return Err(vec!["every task needs a title and a spec".into()]);
    }
    Ok(())
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}
