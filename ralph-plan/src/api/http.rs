//! Sending a request, and getting back a stream or the reason why there is none.

use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Request, Response, Url};
use serde_json::Value;
use tracing::debug;

use super::failure::classify_error;
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_TIMEOUT: Duration = Duration::from_mins(5);

pub fn http_client(base_url: &str) -> Result<Client> {
    let is_http = Url::parse(base_url).is_ok_and(|url| url.scheme().starts_with("http"));
    if !is_http {
        let reason = "the planner's base URL is not valid. It must start with http:// or https://";
        return Err(Error::Rejected(reason.into()));
    }
    Client::builder()
        // A redirect could carry the key, or the repository's files, to another host.
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(IDLE_TIMEOUT)
        .build()
        .map_err(|error| Error::Rejected(format!("no HTTP client could be made: {error}")))
}

/// The part of a URL that is safe to show: the rest may hold a password or a token.
pub fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    url.host_str().map(String::from)
}

/// Sends `request`, and gives the response if it is the start of a stream.
pub async fn open_stream(client: &Client, request: Request) -> Result<Response> {
    let response = client.execute(request).await.map_err(|error| {
        Error::unavailable(format!("it cannot be reached ({})", root_cause(&error)))
    })?;
    debug!(status = response.status().as_u16(), "the service responded");
    // Some servers report an error with status 200, in place of the stream.
    let is_json = header(&response, "content-type").is_some_and(|kind| kind.contains("json"));
    if response.status().is_success() && !is_json {
        Ok(response)
    } else {
        Err(error_in(response).await)
    }
}

async fn error_in(response: Response) -> Error {
    let retry_after = retry_after(&response);
    let should_retry = match header(&response, "x-should-retry") {
        Some("true") => Some(true),
        Some("false") => Some(false),
        _ => None,
    };
    let status = response.status().as_u16();
    let error_status = if status >= 300 { Some(status) } else { None };

    // Where the service says whether to try again, it knows best.
    match classify_error(error_status, &error_object(response).await) {
        Error::Unavailable { message, .. } if should_retry == Some(false) => {
            Error::Rejected(message)
        }
        Error::Unavailable { message, .. } => Error::Unavailable {
            message,
            retry_after,
        },
        denied @ Error::Denied { .. } if should_retry == Some(true) => Error::Unavailable {
            message: denied.to_string(),
            retry_after,
        },
        error => error,
    }
}

/// The `error` of the body, or else all of it, be it JSON or plain text.
async fn error_object(response: Response) -> Value {
    let body = match response.text().await {
        Ok(body) => body,
        // The status alone still says what to do.
        Err(error) => {
            debug!(error = %error.without_url(), "the body of an error cannot be read");
            String::new()
        }
    };
    match serde_json::from_str::<Value>(&body) {
        Ok(json) => json.get("error").unwrap_or(&json).clone(),
        Err(_) => Value::String(body),
    }
}

/// How long the service asks to be left alone. A date, or anything else but a number, counts as not
/// asking.
fn retry_after(response: &Response) -> Option<Duration> {
    duration_header(response, "retry-after-ms", 0.001)
        .or_else(|| duration_header(response, "retry-after", 1.0))
}

fn duration_header(response: &Response, name: &str, seconds_per_unit: f64) -> Option<Duration> {
    let units: f64 = header(response, name)?.parse().ok()?;
    Duration::try_from_secs_f64(units * seconds_per_unit).ok()
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The outer errors only say that a request failed, and quote its URL.
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
