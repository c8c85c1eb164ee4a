//! Finding a way to reach the planning model.
//!
//! Each key is read only together with the base URL that belongs to it, so that no key goes to
//! another provider's server.

use std::env::{self, VarError};
use std::sync::Arc;

use ralph_core::regex;
use ralph_plan::{ApiModel, DEFAULT_MODEL, DEFAULT_OPENAI_MODEL, Model};

use super::program::ProgramModel;
use crate::failure::{Failure, Result};
use crate::settings::{Provider, Settings};

/// The model that the settings name, or else the first that is set up.
pub async fn choose_model(settings: &Settings) -> Result<Arc<dyn Model>> {
    if let Some(provider) = settings.planner {
        return connect(provider, settings).await;
    }
    if settings.planner_url.is_some() {
        return connect(Provider::Compatible, settings).await;
    }
    let mut reasons = String::new();
    for &provider in providers_of(settings.planner_model.as_deref()) {
        match connect(provider, settings).await {
            Ok(model) => return Ok(model),
            Err(failure) => reasons += &format!("\n  {}: {failure}", provider.name()),
        }
    }
    Err(Failure::new(format!(
        "no planning model is set up. Any one of these will do:{reasons}"
    )))
}

/// The providers that could serve a model of this name, in order of preference.
fn providers_of(model: Option<&str>) -> &'static [Provider] {
    use Provider::{Anthropic, Claude, Codex, Compatible, Openai};
    match model {
        None | Some("") => &[Anthropic, Claude, Openai, Codex, Compatible],
        Some(name) if regex!("^(claude-|opus|sonnet|haiku|fable)").is_match(name) => {
            &[Anthropic, Claude, Compatible]
        }
        Some(name) if regex!("^(gpt-|o)[0-9]").is_match(name) => &[Openai, Codex, Compatible],
        Some(_) => &[Compatible],
    }
}

async fn connect(provider: Provider, settings: &Settings) -> Result<Arc<dyn Model>> {
    let model = settings.planner_model.as_deref();
    Ok(match provider {
        Provider::Anthropic => Arc::new(anthropic(model.unwrap_or(DEFAULT_MODEL))?),
        Provider::Openai => Arc::new(openai(model.unwrap_or(DEFAULT_OPENAI_MODEL))?),
        Provider::Compatible => Arc::new(compatible(model, settings.planner_url.as_deref())?),
        Provider::Claude => {
            Arc::new(ProgramModel::connect("claude", model.or(Some("opus"))).await?)
        }
        Provider::Codex => Arc::new(ProgramModel::connect("codex", model).await?),
    })
}

/// The API does not know the short names that the `claude` program does.
fn full_name(model: &str) -> &str {
    match model {
        "opus" => DEFAULT_MODEL,
        "sonnet" => "claude-sonnet-5-6",
        "haiku" => "claude-haiku-5-5",
        "fable" => "claude-fable-5-2",
        other => other,
    }
}

fn anthropic(model: &str) -> Result<ApiModel> {
    let key = match variable("ANTHROPIC_API_KEY")? {
        Some(key) => key,
        None => variable("ANTHROPIC_AUTH_TOKEN")?.ok_or_else(|| not_set("ANTHROPIC_API_KEY"))?,
    };
    let url = variable("ANTHROPIC_BASE_URL")?;
    let url = url.as_deref().unwrap_or("https://api.anthropic.com");
    Ok(ApiModel::anthropic(full_name(model), url, &key)?)
}

fn openai(model: &str) -> Result<ApiModel> {
    let key = variable("OPENAI_API_KEY")?.ok_or_else(|| not_set("OPENAI_API_KEY"))?;
    let url = variable("OPENAI_BASE_URL")?;
    let url = url.as_deref().unwrap_or("https://api.openai.com/v1");
    Ok(ApiModel::openai(model, url, &key)?)
}

fn compatible(model: Option<&str>, planner_url: Option<&str>) -> Result<ApiModel> {
    let incomplete = || not_set("`--planner-url` and `--planner-model`");
    let model = model.ok_or_else(incomplete)?;
    let (url, key_variable) = match planner_url {
        Some(url) => (url.to_owned(), "RALPH_PLANNER_KEY"),
        None => (
            variable("OPENAI_BASE_URL")?.ok_or_else(incomplete)?,
            "OPENAI_API_KEY",
        ),
    };
    // A local server often needs no key.
    let key = variable(key_variable)?.unwrap_or_default();
    Ok(ApiModel::compatible(model, &url, &key)?)
}

/// A variable's value, trimmed. A blank one counts as not set.
fn variable(name: &str) -> Result<Option<String>> {
    match env::var(name) {
        Ok(value) if value.trim().is_empty() => Ok(None),
        Ok(value) => Ok(Some(value.trim().to_owned())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Failure::new(format!(
            "{name} is not valid: it is not UTF-8 text. Mend or unset it"
        ))),
    }
}

fn not_set(what: &str) -> Failure {
    Failure::new(format!("set {what}"))
}
