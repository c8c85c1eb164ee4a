//! Telling a failure that may pass from one that will not.

use ralph_core::text::{head, one_line};
use serde_json::Value;

use super::json::text_of;
use crate::error::{Error, Remedy};

const MAX_MESSAGE_BYTES: usize = 500;

const CONTEXT_FULL: &[&str] = &["exceed_context_size_error", "context_length_exceeded"];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "enforced_spend_limit_reached",
    "billing_error",
];
/// Within a stream there is no status, and only these codes say that trying again is futile.
const PERMANENT: &[&str] = &[
    "invalid_request_error",
    "invalid_prompt",
    "authentication_error",
    "permission_error",
];

/// What the `error` object of a body or of a stream amounts to.
pub fn classify_error(http_status: Option<u16>, error: &Value) -> Error {
    let message = message_of(error);
    let status = http_status.or_else(|| status_in(error));
    if has_code(error, CONTEXT_FULL) {
        return Error::Truncated(format!("its context is full: {message}"));
    }
    if has_code(error, NO_CREDIT) || status == Some(402) {
        return Error::Denied {
            cause: format!("the account has no credit: {message}"),
            remedy: Remedy::AddCredit,
        };
    }
    match status {
        // The service's own words are left out, because some quote the key.
        Some(401) => Error::Denied {
            cause: "the planner's key was refused (HTTP 401)".into(),
            remedy: Remedy::ReplaceKey,
        },
        // The key is known, and only the service can say what it may not do.
        Some(403) => Error::Denied {
            cause: format!("the request was forbidden (HTTP 403): {message}"),
            remedy: Remedy::TryAnotherModel,
        },
        Some(404) => Error::Denied {
            cause: format!("the model or the API was not found: {message}"),
            remedy: Remedy::CheckModelAndUrl,
        },
        Some(code @ (408 | 409 | 429 | 500..)) => {
            Error::unavailable(format!("HTTP {code}, {message}"))
        }
        None if !has_code(error, PERMANENT) => Error::unavailable(message),
        _ => Error::Denied {
            cause: format!("the request was rejected: {message}"),
            remedy: Remedy::TryAnotherModel,
        },
    }
}

/// The service's own words, fit to stand within a sentence.
fn message_of(error: &Value) -> String {
    let message = match error["message"].as_str().or(error.as_str()) {
        Some(message) => one_line(message),
        None => one_line(&error.to_string()),
    };
    head(&message, MAX_MESSAGE_BYTES)
        .trim_end_matches('.')
        .into()
}

/// Some servers give an HTTP status as the error's `code`.
fn status_in(error: &Value) -> Option<u16> {
    let code = error["code"].as_u64()?;
    u16::try_from(code).ok()
}

/// Each service has its own place for the code.
fn has_code(error: &Value, codes: &[&str]) -> bool {
    [
        &error["type"],
        &error["code"],
        &error["details"]["error_code"],
    ]
    .into_iter()
    .any(|code| codes.contains(&text_of(code)))
}

pub fn stream_cut() -> Error {
    Error::unavailable("the stream was cut")
}

pub fn content_filtered() -> Error {
    Error::Refused("a content filter stopped it".into())
}

pub fn malformed_key() -> Error {
    Error::Rejected("the planner's key has characters that no key has. Set it again".into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_denial_says_what_to_change() {
        for (status, expected) in [
            (400, Remedy::TryAnotherModel),
            (401, Remedy::ReplaceKey),
            (402, Remedy::AddCredit),
            (403, Remedy::TryAnotherModel),
            (404, Remedy::CheckModelAndUrl),
        ] {
            match classify_error(Some(status), &json!({"message": "no"})) {
                Error::Denied { remedy, .. } => assert_eq!(remedy, expected),
                other => panic!("HTTP {status} gave {other:?}"),
            }
        }
    }
}
