//! A signed-in `claude` or `codex` as the planning model, asked read-only.

use std::fmt::Display;

use async_trait::async_trait;
use ralph_core::text::{head, one_line};
use ralph_exec::{Agent, AgentProgram, Ending, Reply};
use ralph_plan::{Model, Progress, Request};
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::hints::executor_message;

/// The flag that chose the program, for its errors to name.
const FLAG: &str = "--planner";
const MAX_ACTIVITY_BYTES: usize = 120;

pub struct ProgramModel {
    program: AgentProgram,
    name_and_version: String,
}

impl ProgramModel {
    /// Fails unless the program is installed and signed in.
    pub async fn connect(name: &str, model: Option<&str>) -> Result<Self> {
        let mut program = AgentProgram::named(name)?;
        program.model = model.map(String::from);
        program.setting = FLAG.into();
        let name_and_version = program
            .preflight(false)
            .await
            .map_err(|error| Failure::new(executor_message(&error, FLAG)))?;
        Ok(Self {
            program,
            name_and_version,
        })
    }
}

#[async_trait]
impl Model for ProgramModel {
    fn name(&self) -> String {
        format!("the program {}", self.name_and_version)
    }

    fn reports_cost(&self) -> bool {
        self.program.reports_cost()
    }

    async fn ask(
        &self,
        request: &Request<'_>,
        history: &mut Vec<Value>,
    ) -> ralph_plan::Result<String> {
        // The program reads files by itself, so it gets a copy that has no ignored file and no
        // secret.
        let copy = tempfile::tempdir().map_err(rejected)?;
        request.workspace.copy_to(copy.path()).map_err(rejected)?;

        let question = format!("{}\n\n{}", request.shared, request.prompt);
        history.push(question.trim().into());
        let prompt = whole_conversation(request.system, history);
        let report_activity = |text: &str| {
            (request.report)(Progress::Looked(head(&one_line(text), MAX_ACTIVITY_BYTES)));
        };
        let reply = self
            .program
            .ask(copy.path(), &prompt, request.schema, &report_activity)
            .await
            .map_err(rejected)?;

        (request.report)(Progress::Spent(reply.usage));
        history.push(format!("<your_answer>\n{}\n</your_answer>", reply.message).into());
        answer_in(reply)
    }
}

/// The program starts afresh for each question, so each prompt repeats all that was said.
fn whole_conversation(system: &str, history: &[Value]) -> String {
    let mut parts = vec![system];
    parts.extend(history.iter().filter_map(Value::as_str));
    parts.join("\n\n")
}

fn answer_in(reply: Reply) -> ralph_plan::Result<String> {
    match reply.ending {
        Ending::Done => Ok(reply.message),
        Ending::Fatal(message) => Err(rejected(message)),
        Ending::Cancelled => Err(rejected("the planner was stopped")),
        Ending::Failed(message)
        | Ending::Fault(message)
        | Ending::Outage(message)
        | Ending::UsageLimit { message, .. } => Err(ralph_plan::Error::Unavailable {
            message,
            retry_after: None,
        }),
        other => Err(rejected(format!("the planner ended with {other:?}"))),
    }
}

/// An error that trying again would not mend.
fn rejected(cause: impl Display) -> ralph_plan::Error {
    ralph_plan::Error::Rejected(cause.to_string())
}
