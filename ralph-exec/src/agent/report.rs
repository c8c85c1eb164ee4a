//! The optional, untrusted report on the last line of an agent's last message.

use ralph_core::checklist::Kind;
use ralph_core::text::{head, one_line};
use serde_json::Value;

use crate::model::{AgentReport, Claim};

const MAX_FIELD_BYTES: usize = 600;
const MAX_REPORT_BYTES: usize = 8000;
/// What the prompt's own example has for `blocked`.
const EXAMPLE_QUESTION: &str = "one precise question";
/// What agents write for `blocked` when they are not.
const NOT_A_QUESTION: &[&str] = &["none", "no", "false", "null", "n/a"];

/// Reads the JSON object that ends `message`. Anything else is no report.
pub fn read_report(message: &str) -> AgentReport {
    let Some(report) = last_json_object(message) else {
        return AgentReport::default();
    };
    // A program that echoes its prompt ends on the prompt's example.
    if report["blocked"] == EXAMPLE_QUESTION {
        return AgentReport::default();
    }
    let is_question = |text: &String| !NOT_A_QUESTION.contains(&text.to_lowercase().as_str());
    AgentReport {
        notes: short_text(&report["notes"]),
        blocked: short_text(&report["blocked"]).filter(is_question),
        claim: claim(&report),
    }
}

fn last_json_object(message: &str) -> Option<Value> {
    let message = message.trim_end_matches(|c: char| c == '`' || c.is_whitespace());
    let start = message.ceil_char_boundary(message.len().saturating_sub(MAX_REPORT_BYTES));
    let end = &message[start..];
    end.match_indices('{')
        .find_map(|(brace, _)| serde_json::from_str(&end[brace..]).ok())
}

fn claim(report: &Value) -> Option<Claim> {
    let kind = short_text(&report["kind"])?;
    if kind == "done" {
        let tests = report["tests"].as_array().into_iter().flatten();
        return Some(Claim::AlreadyDone(tests.filter_map(short_text).collect()));
    }
    match kind.parse().ok()? {
        kind @ (Kind::Chore | Kind::Refactor | Kind::Coverage) => Some(Claim::Kind(kind)),
        Kind::Behaviour | Kind::Manual => None,
    }
}

fn short_text(value: &Value) -> Option<String> {
    let text = head(&one_line(value.as_str()?), MAX_FIELD_BYTES);
    (!text.is_empty()).then_some(text)
}
