//! Choosing the planning model, and connecting it with the executor.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use ralph_core::prompts::Prompts;
use ralph_core::text::{head, one_line};
use ralph_core::{Usage, regex};
use ralph_exec::{Advice, Advisor, Agent, AgentProgram, Ending, Finished, NewTask, Stuck};
use ralph_plan::{
    ApiModel, DEFAULT_MODEL, DEFAULT_OPENAI_MODEL, FollowUp, Model, Planner, Progress, Request, Workspace,
};
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::settings::{Provider, Settings};

/// The model that the settings name, or else the first that is set up.
pub async fn choose(settings: &Settings) -> Result<Arc<dyn Model>> {
    use Provider::{Anthropic, Claude, Codex, Compatible, Openai};
    let model = settings.planner_model.as_deref().unwrap_or_default();
    let candidates = match settings.planner {
        Some(provider) => return connect(provider, settings).await,
        None if settings.planner_url.is_some() => return connect(Compatible, settings).await,
        None if model.is_empty() => &[Anthropic, Claude, Openai, Codex, Compatible][..],
        None if regex!("^(claude-|opus|sonnet|haiku|fable)").is_match(model) => {
            &[Anthropic, Claude, Compatible]
        }
        None if regex!("^(gpt-|o)[0-9]").is_match(model) => &[Openai, Codex, Compatible],
        None => &[Compatible],
    };
    let mut reasons = String::new();
    for provider in candidates {
        match connect(*provider, settings).await {
            Ok(model) => return Ok(model),
            Err(failure) => reasons += &format!("\n  {}: {failure}", format!("{provider:?}").to_lowercase()),
        }
    }
    Err(Failure::new(format!("no planning model is set up. Any one of these will do:{reasons}")))
}

/// Each key is read only together with the base URL that belongs to it.
async fn connect(provider: Provider, settings: &Settings) -> Result<Arc<dyn Model>> {
    let variable = |name: &str| {
        std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    };
    let missing = |what: &str| Failure::new(format!("set {what}"));
    let model = settings.planner_model.as_deref();
    Ok(Arc::new(match provider {
        Provider::Anthropic => {
            let key = variable("ANTHROPIC_API_KEY")
                .or_else(|| variable("ANTHROPIC_AUTH_TOKEN"))
                .ok_or_else(|| missing("ANTHROPIC_API_KEY"))?;
            ApiModel::anthropic(
                model.unwrap_or(DEFAULT_MODEL),
                &variable("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com".into()),
                &key,
            )?
        }
        Provider::Openai => {
            let key = variable("OPENAI_API_KEY").ok_or_else(|| missing("OPENAI_API_KEY"))?;
            ApiModel::openai(
                model.unwrap_or(DEFAULT_OPENAI_MODEL),
                &variable("OPENAI_BASE_URL").unwrap_or("https://api.openai.com/v1".into()),
                &key,
            )?
        }
        Provider::Compatible => {
            let own = settings.planner_url.clone().map(|url| (url, variable("RALPH_PLANNER_KEY")));
            let found =
                own.or_else(|| Some((variable("OPENAI_BASE_URL")?, variable("OPENAI_API_KEY")))).zip(model);
            let ((url, key), model) =
                found.ok_or_else(|| missing("`--planner-url` and `--planner-model`"))?;
            ApiModel::compatible(model, &url, &key.unwrap_or_default())?
        }
        Provider::Claude | Provider::Codex => {
            let mut program =
                AgentProgram::named(if provider == Provider::Claude { "claude" } else { "codex" })?;
            program.model = model.or((provider == Provider::Claude).then_some("opus")).map(String::from);
            let name = program
                .preflight(false)
                .await
                .map_err(|error| Failure::new(error.to_string().replace("--agent", "--planner")))?;
            return Ok(Arc::new(ProgramModel { program, name }));
        }
    }))
}

/// A signed-in `claude` or `codex`, asked read-only.
struct ProgramModel {
    program: AgentProgram,
    name: String,
}

#[async_trait]
impl Model for ProgramModel {
    fn name(&self) -> String {
        format!("the program {}", self.name)
    }

    fn reports_cost(&self) -> bool {
        self.program.reports_cost()
    }

    async fn ask(&self, request: &Request<'_>, history: &mut Vec<Value>) -> ralph_plan::Result<String> {
        let rejected = |error: &dyn std::fmt::Display| ralph_plan::Error::Rejected(error.to_string());
        // The program reads files by itself, so it gets a copy that has no ignored file and no secret.
        let copy = tempfile::tempdir().map_err(|error| rejected(&error))?;
        request.workspace.copy_to(copy.path()).map_err(|error| rejected(&error))?;
        history.push(format!("{}\n\n{}", request.shared, request.prompt).trim().into());
        let prompt = [request.system]
            .into_iter()
            .chain(history.iter().filter_map(Value::as_str))
            .collect::<Vec<_>>()
            .join("\n\n");
        let show = |text: &str| (request.report)(Progress::Looked(head(&one_line(text), 120)));
        let reply = self
            .program
            .ask(copy.path(), &prompt, request.schema, &show)
            .await
            .map_err(|error| rejected(&error))?;
        (request.report)(Progress::Spent(reply.usage));
        history.push(format!("<your_answer>\n{}\n</your_answer>", reply.message).into());
        match reply.ending {
            Ending::Done => Ok(reply.message),
            Ending::Fatal(message) => Err(rejected(&message.replace("--agent", "--planner"))),
            Ending::Failed(message)
            | Ending::Fault(message)
            | Ending::Outage(message)
            | Ending::UsageLimit { message, .. } => {
                Err(ralph_plan::Error::Unavailable { message, retry_after: None })
            }
            Ending::Cancelled => Err(rejected(&"the planner was stopped")),
        }
    }
}

/// The planner, as the executor's advisor.
pub struct OnCall {
    pub model: Arc<dyn Model>,
    pub prompts: Prompts,
}

impl OnCall {
    fn planner(&self, folder: &Path) -> Planner {
        Planner::new(self.model.clone(), Workspace::open(folder)).with_prompts(self.prompts.clone())
    }
}

#[async_trait]
impl Advisor for OnCall {
    async fn replan(&self, stuck: Stuck<'_>) -> (Result<Advice, String>, Usage) {
        let planner = self.planner(stuck.folder);
        let advice = planner.replan(stuck.task, stuck.context, stuck.failures, Advice::MAX_PARTS).await.map(
            |replan| match replan.question.trim() {
                "" => Advice::Retry { guidance: replan.guidance, first: new_tasks(replan.first) },
                question => Advice::Ask(question.into()),
            },
        );
        (advice.map_err(|error| error.to_string()), planner.usage())
    }

    async fn review(&self, finished: Finished<'_>) -> (Result<Vec<NewTask>, String>, Usage) {
        let planner = self.planner(finished.folder);
        let findings =
            planner.review(finished.plan, finished.diff, finished.weak, Advice::MAX_FINDINGS).await;
        (findings.map(new_tasks).map_err(|error| error.to_string()), planner.usage())
    }

    fn reports_cost(&self) -> bool {
        self.model.reports_cost()
    }
}

fn new_tasks(tasks: Vec<FollowUp>) -> Vec<NewTask> {
    tasks.into_iter().map(|FollowUp { title, detail, kind }| NewTask { title, detail, kind }).collect()
}
