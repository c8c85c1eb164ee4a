//! What the Responses API and Chat Completions share: the async-openai client, without its own
//! retries.

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use serde_json::{Value, json};

use super::failure::{malformed_key, stream_cut};
use super::http::{http_client, open_stream};
use super::prices::Tokens;
use crate::error::{Error, Result};

pub type OpenAiClient = Client<OpenAIConfig>;

/// The key is always set, even to nothing: the client would otherwise take one from the
/// environment.
pub fn client_config(base_url: &str, key: &str) -> Result<OpenAIConfig> {
    if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(malformed_key());
    }
    Ok(OpenAIConfig::new()
        .with_api_base(base_url.trim_end_matches('/'))
        .with_api_key(key))
}

/// A client that sends through [`open_stream`], so that every API fails and is retried alike.
pub fn openai_client(base_url: &str, config: OpenAIConfig) -> Result<OpenAiClient> {
    let http = http_client(base_url)?;
    let send = move |factory: HttpRequestFactory| {
        let http = http.clone();
        async move {
            let request = factory.build().await?;
            let response = open_stream(&http, request).await;
            response.map_err(|error| OpenAIError::Boxed(Box::new(error)))
        }
    };
    Ok(Client::with_config(config).with_http_service(tower::service_fn(send)))
}

/// Takes our own error back out of the client's. Any other comes from reading the stream.
pub fn from_client_error(error: OpenAIError) -> Error {
    let OpenAIError::Boxed(boxed) = error else {
        return stream_cut();
    };
    match boxed.downcast::<Error>() {
        Ok(own) => *own,
        Err(other) => Error::unavailable(other),
    }
}

/// The tokens in `usage`, if it has them. The two APIs name the counts differently.
pub fn tokens_in(usage: &Value, input_key: &str, output_key: &str) -> Option<Tokens> {
    let input_with_cached = usage[input_key].as_u64()?;
    let details = &usage[format!("{input_key}_details")];
    let cached = details["cached_tokens"].as_u64().unwrap_or(0);
    Some(Tokens {
        input: input_with_cached.saturating_sub(cached),
        cache_write: 0,
        cache_read: cached,
        output: usage[output_key].as_u64()?,
    })
}

/// These APIs cache a common prefix by themselves, so `shared` only has to come first.
pub fn plain_user_message(shared: &str, text: &str) -> Value {
    let content = format!("{shared}\n\n{text}");
    json!({"role": "user", "content": content.trim_start()})
}
