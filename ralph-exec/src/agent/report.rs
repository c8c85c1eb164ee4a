//! The optional, untrusted report on the last line of an agent's last message.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Answer, Verdict};
use ralph_core::text::{head, one_line};
use serde_json::Value;

use crate::model::{AgentReport, Claim};

/// How much of the end of a last message is kept. An auditor's answers can be long.
pub const MAX_MESSAGE_BYTES: usize = 200_000;
const MAX_FIELD_BYTES: usize = 1000;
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
    let notes = short_text(&report["notes"]);
    AgentReport {
        blocked: blocked(&report["blocked"], notes.as_deref()),
        notes,
        remember: short_text(&short_texts(&report["remember"]).join(" ").into()),
        outdated: short_texts(&report["outdated"]),
        subject: short_text(&report["subject"]),
        claim: claim(&report),
        answers: report["answers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(answer)
            .collect(),
    }
}

fn last_json_object(message: &str) -> Option<Value> {
    let message = message.trim_end_matches(|c: char| c == '`' || c.is_whitespace());
    if !message.ends_with('}') {
        return None;
    }
    let mut starts = message.rmatch_indices('{');
    starts.find_map(|(brace, _)| serde_json::from_str(&message[brace..]).ok())
}

/// Whatever is not a plain "no" is taken for blocked.
fn blocked(value: &Value, notes: Option<&str>) -> Option<String> {
    let is_question = |text: &String| !NOT_A_QUESTION.contains(&text.to_lowercase().as_str());
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::String(_) => short_text(value).filter(is_question),
        Value::Array(items) if items.is_empty() => None,
        Value::Number(number) if number.as_u64() == Some(0) => None,
        Value::Bool(true) | Value::Number(_) => Some(
            notes
                .unwrap_or("The agent says that it is blocked, but not why.")
                .into(),
        ),
        Value::Array(_) | Value::Object(_) => short_text(&value.to_string().into()),
    }
}

/// One that cannot be read is no answer, and its question is asked again.
fn answer(value: &Value) -> Option<Answer> {
    let question = match &value["question"] {
        Value::String(number) => number.parse().ok()?,
        number => usize::try_from(number.as_u64()?).ok()?,
    };
    let verdict = match value["answer"].as_str()?.trim().to_lowercase().as_str() {
        "yes" => Verdict::Yes,
        "no" => Verdict::No,
        "unsure" => Verdict::Unsure,
        _ => return None,
    };
    let tests = value["tests"].as_array();
    Some(Answer {
        question,
        verdict,
        because: short_text(&value["because"]).unwrap_or("It gave no reason.".into()),
        tests: tests.map(|tests| tests.iter().filter_map(short_text).collect()),
        screenshots: short_texts(&value["screenshots"]),
    })
}

fn claim(report: &Value) -> Option<Claim> {
    let kind = short_text(&report["kind"])?;
    if kind == "done" {
        return Some(Claim::AlreadyDone(short_texts(&report["tests"])));
    }
    match kind.parse().ok()? {
        kind @ (Kind::Chore | Kind::Refactor | Kind::Coverage) => Some(Claim::Kind(kind)),
        Kind::Behaviour | Kind::Manual => None,
    }
}

/// Of a list, or of a single text in its place.
fn short_texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().filter_map(short_text).collect(),
        single => Vec::from_iter(short_text(single)),
    }
}

fn short_text(value: &Value) -> Option<String> {
    let text = head(&one_line(value.as_str()?), MAX_FIELD_BYTES);
    (!text.is_empty()).then_some(text)
}
