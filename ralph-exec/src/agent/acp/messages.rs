//! The few messages that Ralph reads and writes. Fields that it has no use for are passed over.

use serde::Deserialize;
use serde_json::{Value, json};

pub const VERSION: u64 = 1;
pub const AUTH_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

/// A request has a method and an id, a notification only a method, and a response only an id.
#[derive(Deserialize)]
pub struct Message {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<RpcError>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl RpcError {
    /// The message is often only "Internal error", and the cause is in the data.
    pub fn text(&self) -> String {
        let details = [&self.data, &self.data["details"], &self.data["message"]];
        match details.into_iter().find_map(Value::as_str) {
            Some(details) => format!("{}: {details}", self.message),
            None => self.message.clone(),
        }
    }
}

pub fn request(id: u64, method: &str, params: Value) -> String {
    line(json!({"id": id, "method": method, "params": params}))
}

pub fn notification(method: &str, params: Value) -> String {
    line(json!({"method": method, "params": params}))
}

pub fn response(id: Value, result: Value) -> String {
    line(json!({"id": id, "result": result}))
}

pub fn method_not_found(id: Value) -> String {
    line(json!({"id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}))
}

fn line(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    format!("{message}\n")
}

/// The items of a list that may be missing.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
