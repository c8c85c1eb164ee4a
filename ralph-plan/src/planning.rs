//! The conversation that leads from a goal to a plan: an outline first, then the specs that it
//! lacks.

use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use ralph_core::checklist::{Checklist, Format, Task, says_the_same};
use serde_json::json;
use tracing::debug;

use crate::draft::Draft;
use crate::error::{Defects, Error, Result, accept};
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
/// How often a plan's commands are tried.
const MAX_TRIALS: usize = 3;

/// What is to be planned.
struct Job<'a> {
    goal: &'a str,
    prd: &'a Path,
    /// What Ralph reads in the goal, if that is someone's own plan.
    list: Option<Checklist>,
    /// The URL of the issue whose text the goal is, if it is one.
    issue: Option<&'a str>,
}

impl Job<'_> {
    fn listed_tasks(&self) -> impl Iterator<Item = &Task> {
        let tasks = self.list.iter().flat_map(|list| &list.tasks);
        tasks.filter(|task| !task.done && !task.may_stay_open())
    }

    /// Gives `plan` the commands that the list states, and says which of its tasks are missing.
    fn keep_list_in(&self, plan: &mut Plan) -> Defects {
        if let Some(list) = self.list.as_ref().filter(|list| !list.checks.is_empty()) {
            let mut checks = list.checks.clone();
            checks.retain(|check| !check.contains('\n') && !plan.checks.contains(check));
            plan.checks.extend(checks);
        }
        let mut defects = vec![];
        for listed in self.listed_tasks() {
            match plan
                .tasks
                .iter_mut()
                .find(|task| says_the_same(&task.title, &listed.title))
            {
                Some(task)
                    if !listed.verify.is_empty() && !listed.verify.concat().contains('\n') =>
                {
                    task.verify = listed.verify.join(" && ");
                }
                Some(_) => {}
                None => defects.push(format!("no task has the title {:?}", listed.title)),
            }
        }
        defects
    }
}

impl Planner {
    /// Plans `goal` as the checklist `prd`. `answer` gets the model's questions; the answers become
    /// the plan's assumptions.
    pub async fn plan(
        &self,
        goal: &str,
        prd: impl AsRef<Path>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Draft> {
        let job = Job {
            goal,
            prd: prd.as_ref(),
            list: None,
            issue: None,
        };
        self.carry_out(&job, answer).await
    }

    /// As [`plan`](Self::plan), for someone's own list or prose in the file `path`. Each open task that
    /// Ralph reads in it is kept, and gains needs, a kind and criteria.
    pub async fn plan_from(
        &self,
        path: impl AsRef<Path>,
        text: &str,
        prd: impl AsRef<Path>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Draft> {
        // Prose is no checklist, and the model then finds the tasks in it.
        let list = Checklist::parse(path, text).unwrap_or_else(|_| Checklist::default());
        let job = Job {
            goal: text,
            prd: prd.as_ref(),
            list: Some(list),
            issue: None,
        };
        self.carry_out(&job, answer).await
    }

    /// As [`plan`](Self::plan), for the `text` of the issue at `url`, which the plan then closes.
    ///
    /// A stranger may have written it, so the plan names no command, no files and no kind, and the
    /// project's own checks judge it.
    pub async fn plan_issue(
        &self,
        url: &str,
        text: &str,
        prd: impl AsRef<Path>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Draft> {
        let job = Job {
            goal: text,
            prd: prd.as_ref(),
            list: None,
            issue: Some(url),
        };
        self.carry_out(&job, answer).await
    }

    async fn carry_out(
        &self,
        job: &Job<'_>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Draft> {
        check_overrides(&self.prompts)?;
        if Format::of(job.prd).is_some_and(|format| format != Format::Markdown) {
            let reason = "the planner writes markdown. Give the plan a name that ends in .md";
            return Err(Error::Rejected(reason.into()));
        }
        let mut plan = self
            .cached(job.goal, self.ask_for_outline(job, answer))
            .await?;
        self.complete_specs(job.goal, &mut plan).await?;
        if let Some(url) = job.issue {
            plan.confine_to_issue(url);
        }
        render_plan(&plan, job.goal, job.prd, &self.prompts)
    }

    /// Asks for a plan, and again if the answers to its questions are not the ones it assumed, or if
    /// its commands do not work.
    async fn ask_for_outline(
        &self,
        job: &Job<'_>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Plan> {
        let machine = match &self.machine {
            Some(machine) => machine.describe().await,
            None => vec![],
        };
        let variables = json!({
            "goal": job.goal,
            "is_own_list": job.list.is_some(),
            "listed": Vec::from_iter(job.listed_tasks().map(|task| &task.title)),
            "overview": self.workspace.list(""),
            "guidance": self.workspace.guidance(),
            "machine": machine,
            "inline_specs": INLINE_SPECS,
        });
        let prompt = self.prompts.render("plan", variables)?;
        let mut conversation = Conversation::default();
        let mut plan = self
            .ask(&mut conversation, prompt, |plan| {
                self.validate_plan(plan, job)
            })
            .await?;

        plan.questions.truncate(MAX_QUESTIONS);
        let mut answered = plan.questions.clone();
        for question in &mut answered {
            question.suggested = answer(question);
        }
        if answered != plan.questions {
            let answers: Vec<String> = answered.iter().map(describe_answer).collect();
            plan = self.ask_again(&mut conversation, &answers, job).await?;
        }
        if job.issue.is_none() {
            plan = self
                .with_working_commands(plan, &mut conversation, job)
                .await?;
        }
        plan.record_answers(answered);
        Ok(plan)
    }

    async fn ask_again(
        &self,
        conversation: &mut Conversation,
        points: &[String],
        job: &Job<'_>,
    ) -> Result<Plan> {
        let prompt = self.prompts.render("defects", json!({"defects": points}))?;
        self.ask(conversation, prompt, |plan| self.validate_plan(plan, job))
            .await
    }

    /// The project's own checks may be red, which no plan can help. So a plan is never refused for this.
    async fn with_working_commands(
        &self,
        mut plan: Plan,
        conversation: &mut Conversation,
        job: &Job<'_>,
    ) -> Result<Plan> {
        let Some(machine) = &self.machine else {
            return Ok(plan);
        };
        for tries_left in (0..MAX_TRIALS).rev() {
            self.report(Progress::TryingCommands);
            let checklist = render_plan(&plan, job.goal, job.prd, &self.prompts)?.checklist()?;
            let faults = machine.try_commands(&checklist).await;
            if faults.is_empty() {
                break;
            }
            let tried = plan.clone();
            if tries_left > 0 {
                self.report(Progress::SentBack(faults.clone()));
                plan = self.ask_again(conversation, &faults, job).await?;
            }
            if plan.commands() == tried.commands() {
                self.report(Progress::CommandsFail(faults));
                break;
            }
        }
        Ok(plan)
    }

    fn validate_plan(&self, mut plan: Plan, job: &Job) -> Result<Plan, Defects> {
        plan.renumber();
        let mut defects = job.keep_list_in(&mut plan);
        defects.extend(plan.defects());
        if defects.is_empty() {
            defects = match render_plan(&plan, job.goal, job.prd, &self.prompts) {
                Ok(draft) => read_back_defects(&draft, &plan),
                Err(error) => vec![error.to_string()],
            };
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
