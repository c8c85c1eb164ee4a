//! The conversation that leads from a goal to a plan: an outline first, then the specs that it
//! lacks.

use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tracing::debug;

use crate::draft::Draft;
use crate::error::{Defects, Result, accept};
use crate::model::Progress;
use crate::plan::{Plan, Question, Specs, missing_criteria};
use crate::planner::{Conversation, Planner};
use crate::render::{read_back_defects, render_plan};
use crate::samples::check_overrides;

const MAX_QUESTIONS: usize = 5;
/// A larger plan comes as an outline, and its specs in batches.
const INLINE_SPECS: usize = 12;
const SPECS_PER_CALL: usize = 6;
const CALLS_AT_ONCE: usize = 4;

impl Planner {
    /// Plans `goal` as the checklist `prd`. `answer` gets the model's questions; the answers become
    /// the plan's assumptions.
    pub async fn plan(
        &self,
        goal: &str,
        prd: impl AsRef<Path>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Draft> {
        check_overrides(&self.prompts)?;
        let prd = prd.as_ref();
        let mut plan = self
            .cached(goal, self.ask_for_outline(goal, prd, answer))
            .await?;
        self.complete_specs(goal, &mut plan).await?;
        render_plan(&plan, prd, &self.prompts)
    }

    /// Asks for a plan, and once more if the answers to its questions are not the ones it assumed.
    async fn ask_for_outline(
        &self,
        goal: &str,
        prd: &Path,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Plan> {
        let variables = json!({
            "goal": goal,
            "overview": self.workspace.list(""),
            "guidance": self.workspace.guidance(),
            "inline_specs": INLINE_SPECS,
        });
        let prompt = self.prompts.render("plan", variables)?;
        let validate = |plan: Plan| self.validate_plan(plan, prd);
        let mut conversation = Conversation::default();
        let mut plan = self.ask(&mut conversation, prompt, validate).await?;

        plan.questions.truncate(MAX_QUESTIONS);
        let mut answered = plan.questions.clone();
        for question in &mut answered {
            question.suggested = answer(question);
        }
        if answered == plan.questions {
            return Ok(plan);
        }

        let answers: Vec<String> = answered.iter().map(describe_answer).collect();
        let prompt = self
            .prompts
            .render("defects", json!({"defects": answers}))?;
        let mut plan = self.ask(&mut conversation, prompt, validate).await?;
        plan.record_answers(answered);
        Ok(plan)
    }

    fn validate_plan(&self, mut plan: Plan, prd: &Path) -> Result<Plan, Defects> {
        plan.renumber();
        let mut defects = plan.defects();
        if defects.is_empty() {
            defects = match render_plan(&plan, prd, &self.prompts) {
                Ok(draft) => read_back_defects(&draft, &plan),
                Err(error) => vec![error.to_string()],
            };
        }
        if plan.lacks_closing_test() {
            defects.push(
                "the plan must end with a `coverage` task that tests the features together".into(),
            );
        }
        accept(plan, defects)
    }

    /// Asks, in batches, for the specs that the outline left out.
    async fn complete_specs(&self, goal: &str, plan: &mut Plan) -> Result<()> {
        let ids: Vec<String> = plan
            .tasks
            .iter()
            .filter(|task| task.lacks_spec())
            .map(|task| task.id.clone())
            .collect();
        let mut batches = ids.chunks(SPECS_PER_CALL);
        let Some(first_batch) = batches.next() else {
            return Ok(());
        };
        debug!(tasks = ids.len(), "asking for specs");
        let outline = format!(
            "<goal>\n{goal}\n</goal>\n\n<plan>\n{}\n</plan>",
            json!(plan)
        );

        // The first call goes alone, so that the others find the outline in the provider's cache.
        let specs = self.ask_for_specs(&outline, first_batch).await?;
        self.add_specs(plan, specs);

        let calls: Vec<_> = batches
            .map(|batch| self.ask_for_specs(&outline, batch))
            .collect();
        let mut answers = stream::iter(calls).buffer_unordered(CALLS_AT_ONCE);
        while let Some(specs) = answers.try_next().await? {
            self.add_specs(plan, specs);
        }
        Ok(())
    }

    async fn ask_for_specs(&self, outline: &str, ids: &[String]) -> Result<Specs> {
        let prompt = self.prompts.render("specs", json!({"ids": ids}))?;
        let mut conversation = Conversation::with_shared_prefix(outline);
        let ask = self.ask(&mut conversation, prompt, |specs| {
            validate_specs(specs, ids)
        });
        self.cached(&format!("{outline}{ids:?}"), ask).await
    }

    fn add_specs(&self, plan: &mut Plan, specs: Specs) {
        plan.add_specs(specs);
        let written = plan.tasks.iter().filter(|task| !task.lacks_spec()).count();
        self.report(Progress::Specs(written, plan.tasks.len()));
    }
}

fn describe_answer(answered: &Question) -> String {
    format!(
        "You asked: {} The answer is: {}",
        answered.question, answered.suggested
    )
}

/// Requires a spec for each of `ids`, and drops any other.
fn validate_specs(mut answer: Specs, ids: &[String]) -> Result<Specs, Defects> {
    answer
        .specs
        .retain(|given| ids.contains(&given.id) && !given.spec.acceptance.is_empty());
    let defects = ids
        .iter()
        .filter(|id| !answer.specs.iter().any(|given| given.id == **id))
        .map(|id| missing_criteria(id))
        .collect();
    accept(answer, defects)
}
