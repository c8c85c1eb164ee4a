//! The planner on call: a stuck task, and the review of finished work.

use ralph_core::checklist::Kind;
use ralph_core::evidence::Refusal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::planner::Conversation;
use crate::{Planner, Result};

/// A task for a fresh agent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct FollowUp {
    /// An imperative line, fit to be the subject of a commit.
    pub title: String,
    /// A spec that stands alone: paths, signatures and the cases to test.
    pub detail: String,
    /// What evidence it must give.
    #[serde(deserialize_with = "crate::plan::any_case")]
    pub kind: Kind,
}

/// What to do about a stuck task.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Replan {
    /// What the task's next agents must know.
    pub guidance: String,
    /// Smaller tasks to do before it, in order.
    pub first: Vec<FollowUp>,
    /// Empty, unless only a person can unblock it.
    pub question: String,
}

/// What a review found.
#[derive(Deserialize, JsonSchema)]
struct Review {
    findings: Vec<FollowUp>,
}

impl Planner {
    /// Clarifies `task`, splits off `most` tasks at most, or finds the question that blocks it.
    pub async fn replan(
        &self,
        task: &str,
        context: &str,
        failures: &[Refusal],
        most: usize,
    ) -> Result<Replan> {
        let failures: Vec<_> = failures
            .iter()
            .map(|failure| json!({"reason": failure.reason, "output": failure.output}))
            .collect();
        let prompt = self.prompts.render(
            "replan",
            json!({"task": task, "context": context, "failures": failures, "most": most}),
        )?;
        let validate = |replan: Replan| match replan.first.len() {
            parts if parts > most => Err(vec![format!("`first` may hold {most} tasks at most")]),
            _ if replan.guidance.trim().is_empty() && replan.question.trim().is_empty() => {
                Err(vec!["give either guidance or a question".into()])
            }
            _ => require_specs(&replan.first).map(|()| replan),
        };
        self.ask(&mut Conversation::default(), prompt, validate).await
    }

    /// Reads `diff` against `plan` for what tests miss, starting with the tasks in `weak`.
    pub async fn review(
        &self,
        plan: &str,
        diff: &str,
        weak: &[String],
        most: usize,
    ) -> Result<Vec<FollowUp>> {
        let prompt =
            self.prompts.render("review", json!({"plan": plan, "diff": diff, "weak": weak, "most": most}))?;
        self.ask(&mut Conversation::default(), prompt, |review: Review| {
            require_specs(&review.findings).map(|()| review.findings)
        })
        .await
    }
}

fn require_specs(tasks: &[FollowUp]) -> Result<(), Vec<String>> {
    let is_whole = tasks.iter().all(|task| !task.title.trim().is_empty() && !task.detail.trim().is_empty());
    if is_whole { Ok(()) } else { Err(vec!["every task needs a title and a spec".into()]) }
}
