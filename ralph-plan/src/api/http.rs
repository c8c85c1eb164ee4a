//! Sending a request, and telling a failure that may pass from one that will not.

use std::time::Duration;

use ralph_core::text::{head, one_line};
use reqwest::{Client, Request, Response};
use serde_json::Value;

use crate::{Error, Result};

const CONNECT_TIME: Duration = Duration::from_secs(20);
const IDLE_TIME: Duration = Duration::from_mins(5);

pub fn client(base_url: &str) -> Result<Client> {
    if !reqwest::Url::parse(base_url).is_ok_and(|url| url.scheme().starts_with("http")) {
        return Err(Error::Rejected(
            "the planner's base URL is not valid. It must start with http:// or https://".into(),
        ));
    }
    // A redirect could carry the key, or the repository's files, to another host.
    let builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIME)
        .read_timeout(IDLE_TIME);
    builder.build().map_err(|error| Error::Rejected(format!("no HTTP client could be made: {error}")))
}

pub async fn send(client: &Client, request: Request) -> Result<Response> {
    let response = client.execute(request).await.map_err(|error| {
        let cause =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        Error::unavailable(format!(
            "it cannot be reached ({})",
            cause.map(ToString::to_string).unwrap_or_default()
        ))
    })?;
    let header =
        |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok()).map(String::from);
    // Some servers report an error with status 200, in place of the stream.
    if response.status().is_success() && !header("content-type").is_some_and(|kind| kind.contains("json")) {
        return Ok(response);
    }
    let seconds =
        |name: &str, scale: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * scale).ok();
    let (retry_after, should_retry) =
        (seconds("retry-after-ms", 0.001).or(seconds("retry-after", 1.0)), header("x-should-retry"));
    let status = response.status().as_u16();
    let body = response.text().await.unwrap_or_default();
    let error = serde_json::from_str::<Value>(&body)
        .map_or_else(|_| Value::from(body), |body| body.get("error").unwrap_or(&body).clone());
    Err(match (failure(Some(status).filter(|status| *status >= 300), &error), should_retry.as_deref()) {
        (Error::Unavailable { message, .. }, Some("false")) => Error::Rejected(message),
        (Error::Unavailable { message, .. }, _) | (Error::Rejected(message), Some("true")) => {
            Error::Unavailable { message, retry_after }
        }
        (error, _) => error,
    })
}

/// What the `error` object of a body or of a stream amounts to.
pub fn failure(status: Option<u16>, error: &Value) -> Error {
    let said =
        head(&one_line(error["message"].as_str().or(error.as_str()).unwrap_or(&error.to_string())), 500);
    let codes = [&error["type"], &error["code"], &error["details"]["error_code"]]
        .map(|code| code.as_str().unwrap_or_default());
    let is = |names: &[&str]| codes.iter().any(|code| names.contains(code));
    let status = status.or(error["code"].as_u64().and_then(|code| code.try_into().ok()));
    let said = said.trim_end_matches('.');
    match status {
        _ if is(&["exceed_context_size_error", "context_length_exceeded"]) => {
            Error::Truncated(format!("its context is full: {said}"))
        }
        _ if is(&["insufficient_quota", "enforced_spend_limit_reached", "billing_error"])
            || status == Some(402) =>
        {
            Error::Rejected(format!(
                "the account has no credit: {said}. Add credit, or choose another `--planner`"
            ))
        }
        // The service's own words are left out, because some quote the key.
        Some(code @ (401 | 403)) => Error::Rejected(format!(
            "the planner's key was refused (HTTP {code}). Set a valid one, or choose another `--planner`"
        )),
        Some(404) => Error::Rejected(format!(
            "the model or the API was not found: {said}. Check `--planner-model` and the base URL"
        )),
        Some(code @ (408 | 409 | 429 | 500..)) => Error::unavailable(format!("HTTP {code}, {said}")),
        None if !is(&[
            "invalid_request_error",
            "invalid_prompt",
            "authentication_error",
            "permission_error",
        ]) =>
        {
            Error::unavailable(said)
        }
        _ => Error::Rejected(format!("the request was rejected: {said}. Try another `--planner-model`")),
    }
}
