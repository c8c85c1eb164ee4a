//! The optional, untrusted report on the last line of an agent's last message.

use ralph_core::checklist::Kind;
use ralph_core::text::{head, one_line};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_FIELD_BYTES: usize = 600;
const MAX_REPORT_BYTES: usize = 8000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Report {
    pub notes: Option<String>,
    pub blocked: Option<String>,
    pub claim: Option<Claim>,
}

/// Why the agent thinks that a task needs no failing test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Claim {
    Kind(Kind),
    Done(Vec<String>),
}

impl Report {
    /// Reads the JSON object that ends `message`. Anything else is no report.
    pub fn read(message: &str) -> Self {
        let end = message.trim_end_matches(|c: char| c == '`' || c.is_whitespace());
        let end = &end[end.ceil_char_boundary(end.len().saturating_sub(MAX_REPORT_BYTES))..];
        let report = end
            .match_indices('{')
            .find_map(|(start, _)| serde_json::from_str::<Value>(&end[start..]).ok())
            .unwrap_or_default();
        let text = |value: &Value| {
            Some(head(&one_line(value.as_str()?), MAX_FIELD_BYTES)).filter(|text| !text.is_empty())
        };
        let claim = match text(&report["kind"]).as_deref() {
            Some("done") => {
                Some(Claim::Done(report["tests"].as_array().into_iter().flatten().filter_map(text).collect()))
            }
            kind => kind
                .and_then(|kind| kind.parse().ok())
                .filter(|kind| ![Kind::Behaviour, Kind::Manual].contains(kind))
                .map(Claim::Kind),
        };
        // A program that echoes its prompt ends on the prompt's own example.
        if report["blocked"] == "one precise question" {
            return Self::default();
        }
        let is_question =
            |text: &String| !["none", "no", "false", "null", "n/a"].contains(&text.to_lowercase().as_str());
        Self { notes: text(&report["notes"]), blocked: text(&report["blocked"]).filter(is_question), claim }
    }
}
