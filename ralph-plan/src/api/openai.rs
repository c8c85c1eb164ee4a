//! The async-openai client, with its own retries replaced by ours.

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use serde_json::Value;

use super::http;
use crate::{Error, Result};

pub type OpenAi = Client<OpenAIConfig>;

/// The key is always set, even to nothing: the client would otherwise take one from the environment.
pub fn client(base_url: &str, key: &str, is_openai: bool) -> Result<OpenAi> {
    if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::Rejected("the planner's key has characters that no key has. Set it again".into()));
    }
    let mut config = OpenAIConfig::new().with_api_base(base_url.trim_end_matches('/')).with_api_key(key);
    if !is_openai {
        config = config.with_org_id("").with_project_id("");
    }
    let transport = http::client(base_url)?;
    let send = move |factory: HttpRequestFactory| {
        let transport = transport.clone();
        async move {
            http::send(&transport, factory.build().await?)
                .await
                .map_err(|error| OpenAIError::Boxed(Box::new(error)))
        }
    };
    Ok(Client::with_config(config).with_http_service(tower::service_fn(send)))
}

pub fn error(error: OpenAIError) -> Error {
    match error {
        OpenAIError::Boxed(inner) => inner.downcast().map_or_else(Error::unavailable, |own: Box<Error>| *own),
        _ => Error::unavailable("the stream was cut"),
    }
}

/// Tokens in the order of the prices. The input includes what came from the cache.
pub fn tokens(usage: &Value, input: &str, output: &str) -> Option<[u64; 4]> {
    let cached = usage[format!("{input}_details")]["cached_tokens"].as_u64().unwrap_or(0);
    Some([usage[input].as_u64()?.saturating_sub(cached), 0, cached, usage[output].as_u64()?])
}

pub fn joined(shared: &str, text: &str) -> String {
    format!("{shared}\n\n{text}").trim_start().into()
}
