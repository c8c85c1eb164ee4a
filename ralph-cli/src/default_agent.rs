//! Finding an agent for a user who has chosen none.

use ralph_exec::{AgentProgram, Error};

use crate::failure::{Failure, Result};
use crate::hints::executor_message;
use crate::settings::Settings;
use crate::workers;

/// The chosen agent, or else the first that is installed and signed in.
pub async fn choose(settings: &Settings) -> Result<String> {
    if let Some(chosen) = &settings.agent {
        return Ok(chosen.clone());
    }
    if settings.uses_workers() {
        return on_workers(settings).await;
    }
    let mut cures = vec![];
    for name in AgentProgram::BUILT_IN {
        match settings.agent_named(name)?.billing().await {
            Ok(_) => return Ok(name.into()),
            Err(Error::AgentMissing { .. }) => {}
            Err(error) => cures.push(executor_message(&error, "--agent")),
        }
    }
    if cures.is_empty() {
        return Err(Failure::new(format!(
            "no agent is on PATH. Install one, as with `npm install -g @openai/codex`, or name your \
             own with `--agent`. Ralph knows {}",
            AgentProgram::BUILT_IN.join(", ")
        )));
    }
    Err(Failure::new(format!(
        "no agent is signed in. Sign one in, or name one with `--agent`:\n  {}",
        cures.join("\n  ")
    )))
}

/// A run may start before any worker has, and then waits for one with the usual agent.
async fn on_workers(settings: &Settings) -> Result<String> {
    let workers = workers::list(settings).await?;
    let is_offered = |name: &&str| {
        let mut usable = workers.iter().filter(|worker| worker.problem.is_none());
        usable.any(|worker| worker.agents.iter().any(|agent| agent == name))
    };
    let offered = AgentProgram::BUILT_IN.into_iter().find(is_offered);
    Ok(offered.unwrap_or(settings.agent_name()).into())
}
