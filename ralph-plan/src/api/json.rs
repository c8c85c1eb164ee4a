//! Reading streamed JSON, in which servers leave out whatever is empty.

use serde_json::{Value, json};
use tracing::debug;

/// The string `value`, or an empty one if it is absent.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of the array `value`, or none if it is absent.
pub fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The arguments of a tool call, as an object, because the APIs take nothing else back in the
/// history.
///
/// Malformed ones become none, so that the tool tells the model what is missing.
pub fn arguments_object(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(object @ Value::Object(_)) => object,
        _ => {
            debug!(
                bytes = text.len(),
                "a tool call has no object for its arguments"
            );
            json!({})
        }
    }
}
