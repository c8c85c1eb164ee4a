//! The conversation that leads to a plan.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};
use ralph_core::Usage;
use ralph_core::checklist::Kind;
use ralph_core::files::write_atomically;
use ralph_core::prompts::Prompts;
use ralph_core::text::stable_hash;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::plan::{Plan, Question, Specs, TaskSpec};
use crate::{Draft, Error, Model, Progress, Request, Result, Workspace, schema};

/// How often an answer is sent back.
const MAX_CORRECTIONS: usize = 2;
const MAX_QUESTIONS: usize = 5;
/// A larger plan comes as an outline, and its specs in batches.
const INLINE_SPECS: usize = 12;
const SPECS_PER_CALL: usize = 6;
const CALLS_AT_ONCE: usize = 4;
/// From this size on, a plan must end by testing its features together.
const NEEDS_CLOSING_TEST: usize = 3;

/// A model and a repository.
pub struct Planner {
    model: Arc<dyn Model>,
    workspace: Workspace,
    pub(crate) prompts: Prompts,
    on_progress: Box<dyn Fn(&Progress) + Send + Sync>,
    keep: Option<PathBuf>,
    usage: Mutex<Usage>,
}

/// One exchange with the model, which a follow-up can continue.
#[derive(Default)]
pub(crate) struct Conversation {
    shared: String,
    history: Vec<Value>,
}

impl Planner {
    /// A planner with the built-in prompts.
    pub fn new(model: Arc<dyn Model>, workspace: Workspace) -> Self {
        Self {
            model,
            workspace,
            prompts: Prompts::default(),
            on_progress: Box::new(|_| {}),
            keep: None,
            usage: Mutex::default(),
        }
    }

    /// Uses these prompts.
    pub fn with_prompts(self, prompts: Prompts) -> Self {
        Self { prompts, ..self }
    }

    /// Calls `on_progress` as things happen.
    pub fn with_progress(self, on_progress: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Box::new(on_progress), ..self }
    }

    /// Keeps paid-for answers in `folder`: rejected ones to read, and good ones so that planning the same goal
    /// resumes after an interruption. Remove the folder once the plan is written.
    pub fn keeping_answers_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { keep: Some(folder.into()), ..self }
    }

    /// What it has spent so far.
    pub fn usage(&self) -> Usage {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Plans `goal` as the checklist `prd`. `answer` gets the model's questions; the answers become the plan's assumptions.
    pub async fn plan(
        &self,
        goal: &str,
        prd: impl AsRef<Path>,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Draft> {
        crate::samples::check(&self.prompts)?;
        let prd = prd.as_ref();
        let mut plan = self.remembered(goal, self.outline(goal, prd, answer)).await?;
        let lacking: Vec<String> =
            plan.tasks.iter().filter(|task| task.lacks_spec()).map(|task| task.id.clone()).collect();
        let outline = format!("<goal>\n{goal}\n</goal>\n\n<plan>\n{}\n</plan>", json!(plan));
        let mut batches = lacking
            .chunks(SPECS_PER_CALL)
            .map(|ids| self.specs(&outline, ids))
            .collect::<Vec<_>>()
            .into_iter();
        // The first call goes alone, so that the others find the shared prefix in the cache.
        let first = stream::iter(batches.next()).then(|call| call);
        let mut answers = std::pin::pin!(first.chain(stream::iter(batches).buffer_unordered(CALLS_AT_ONCE)));
        while let Some(Specs { specs }) = answers.try_next().await? {
            for TaskSpec { id, spec } in specs {
                plan.tasks
                    .iter_mut()
                    .filter(|task| task.id == id && task.lacks_spec())
                    .for_each(|task| task.spec = spec.clone());
            }
            self.report(Progress::Specs(
                plan.tasks.iter().filter(|task| !task.lacks_spec()).count(),
                plan.tasks.len(),
            ));
        }
        Draft::render(&plan, prd, &self.prompts)
    }

    async fn outline(
        &self,
        goal: &str,
        prd: &Path,
        answer: &mut (dyn FnMut(&Question) -> String + Send),
    ) -> Result<Plan> {
        let variables = json!({"goal": goal, "overview": self.workspace.list(""), "guidance": self.workspace.guidance(), "inline_specs": INLINE_SPECS});
        let validate = |plan: Plan| self.validate(plan, prd);
        let mut conversation = Conversation::default();
        let mut plan = self.ask(&mut conversation, self.prompts.render("plan", variables)?, validate).await?;
        plan.questions.truncate(MAX_QUESTIONS);
        let answered: Vec<Question> = plan
            .questions
            .iter()
            .map(|asked| Question { suggested: answer(asked), ..asked.clone() })
            .collect();
        if answered != plan.questions {
            let defects: Vec<String> = answered
                .iter()
                .map(|asked| format!("You asked: {} The answer is: {}", asked.question, asked.suggested))
                .collect();
            plan = self
                .ask(
                    &mut conversation,
                    self.prompts.render("defects", json!({"defects": defects}))?,
                    validate,
                )
                .await?;
            plan.questions.retain(|asked| answered.iter().all(|own| own.question != asked.question));
            plan.questions.splice(..0, answered);
        }
        Ok(plan)
    }

    fn validate(&self, mut plan: Plan, prd: &Path) -> Result<Plan, Vec<String>> {
        plan.renumber();
        let mut defects = plan.defects();
        if defects.is_empty() {
            defects = Draft::render(&plan, prd, &self.prompts)
                .map_or_else(|error| vec![error.to_string()], |draft| draft.defects(&plan));
        }
        let closes = plan
            .tasks
            .iter()
            .rfind(|task| !matches!(task.kind, Kind::Chore | Kind::Manual))
            .is_some_and(|task| task.kind == Kind::Coverage);
        if !closes
            && plan.tasks.iter().filter(|task| task.kind == Kind::Behaviour).count() >= NEEDS_CLOSING_TEST
        {
            defects.push("the plan must end with a `coverage` task that tests the features together".into());
        }
        if defects.is_empty() { Ok(plan) } else { Err(defects) }
    }

    async fn specs(&self, outline: &str, ids: &[String]) -> Result<Specs> {
        let validate = |mut answer: Specs| {
            answer.specs.retain(|spec| ids.contains(&spec.id) && !spec.spec.acceptance.is_empty());
            let missing = ids.iter().filter(|id| answer.specs.iter().all(|spec| spec.id != **id));
            let defects: Vec<String> =
                missing.map(|id| format!("task {id} has no acceptance criteria")).collect();
            if defects.is_empty() { Ok(answer) } else { Err(defects) }
        };
        let mut conversation = Conversation { shared: outline.into(), history: vec![] };
        let prompt = self.prompts.render("specs", json!({"ids": ids}))?;
        self.remembered(&format!("{outline}{ids:?}"), self.ask(&mut conversation, prompt, validate)).await
    }

    /// Asks until `validate` accepts the answer, within a bound.
    pub(crate) async fn ask<A: DeserializeOwned + JsonSchema, T>(
        &self,
        conversation: &mut Conversation,
        mut prompt: String,
        validate: impl Fn(A) -> Result<T, Vec<String>>,
    ) -> Result<T> {
        let (system, schema) = (&self.prompts.render("planner", json!({}))?, &schema::of::<A>());
        let answer_now = &self.prompts.render("answer", json!({"schema": schema.to_string()}))?;
        let report = &|progress| self.report(progress);
        for corrections in 0.. {
            let shared = if conversation.history.is_empty() { conversation.shared.as_str() } else { "" };
            let request = Request {
                system,
                shared,
                prompt: &prompt,
                schema,
                answer_now,
                workspace: &self.workspace,
                report,
            };
            let text = self.model.ask(&request, &mut conversation.history).await?;
            let defects = match parse(&text).and_then(&validate) {
                Ok(accepted) => return Ok(accepted),
                Err(defects) => defects,
            };
            let kept = self
                .keep
                .as_ref()
                .map(|folder| folder.join(format!("rejected-{:016x}.json", stable_hash(&text))));
            let kept = kept.filter(|path| write_atomically(path, &text).is_ok());
            if corrections == MAX_CORRECTIONS {
                return Err(Error::Defective { defects, kept });
            }
            prompt = self.prompts.render("defects", json!({"defects": defects}))?;
            self.report(Progress::SentBack(defects));
        }
        unreachable!("the loop ends at the last correction")
    }

    async fn remembered<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(path) =
            self.keep.as_ref().map(|folder| folder.join(format!("{:016x}.json", stable_hash(key))))
        else {
            return ask.await;
        };
        if let Some(answer) = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok())
        {
            self.report(Progress::Resumed);
            return Ok(answer);
        }
        let answer = ask.await?;
        // An answer that cannot be kept is still an answer.
        _ = write_atomically(&path, json!(answer).to_string());
        Ok(answer)
    }

    fn report(&self, progress: Progress) {
        if let Progress::Spent(usage) = progress {
            *self.usage.lock().unwrap_or_else(PoisonError::into_inner) += usage;
        }
        (self.on_progress)(&progress);
    }
}

/// A model that is not held to the schema may put words or a code fence around its JSON.
fn parse<A: DeserializeOwned>(text: &str) -> Result<A, Vec<String>> {
    let json = &text[text.find('{').unwrap_or(0)..];
    A::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| vec![format!("it is not JSON that follows the schema: {error}")])
}
