//! How a file says that a task is done, and how to say so in the file's own way.

use super::node::{Field, Node, Unreadable, Value};
use crate::checklist::document::{Document, Format};
use crate::checklist::task::Tick;
use crate::regex;

/// Fields that are true or false. The first two mean nothing else in any tool's file.
const FLAGS: &[&str] = &[
    "passes",
    "completed",
    "done",
    "complete",
    "passed",
    "passing",
    "finished",
    "implemented",
    "checked",
    "isdone",
    "iscomplete",
    "iscompleted",
];
const STATUSES: &[&str] = &["status", "state"];

/// The field in which an entry says how far it is.
pub fn done_field(entry: &Node) -> Option<&Field> {
    let is_flag = |field: &&Field| {
        field.is_any_of(FLAGS) && matches!(field.node.value, Value::Bool(_) | Value::Null)
    };
    entry
        .field(&FLAGS[..2])
        .or_else(|| entry.fields().iter().find(is_flag))
        .or_else(|| entry.field(STATUSES))
}

pub enum Status {
    Done,
    Open,
    /// Deferred or cancelled.
    SetAside,
    /// A word that Ralph does not know, and takes for open.
    Unknown(String),
}

pub fn status(entry: &Node) -> Option<Status> {
    let word = entry.text_of(STATUSES)?;
    let done =
        regex!("^(done|completed?|closed|finished|pass(ed|es|ing)?|merged|implemented|resolved)$");
    let open = regex!(
        r"(?x) ^( | pending | to.?do | open | new | ready | backlog | planned | queued | not.?started | started
            | doing | wip | active | (in.?)?(progress|review) | blocked | fail(ed|ing)? | incomplete | draft )$"
    );
    Some(match word.to_lowercase().as_str() {
        "deferred" | "cancelled" | "canceled" => Status::SetAside,
        word if done.is_match(word) => Status::Done,
        word if open.is_match(word) => Status::Open,
        _ => Status::Unknown(word.into()),
    })
}

/// How one list marks its entries.
pub struct Marking<'a> {
    document: &'a Document,
    document_index: usize,
    /// The field that an entry gets if it has none.
    key: &'a str,
    done_word: &'a str,
}

impl<'a> Marking<'a> {
    /// As its entries do, or else with the field `usual`.
    pub fn of(
        entries: &'a [Node],
        usual: &'a str,
        document: &'a Document,
        document_index: usize,
    ) -> Self {
        let done_entry = entries
            .iter()
            .find(|entry| matches!(status(entry), Some(Status::Done)));
        Self {
            document,
            document_index,
            key: entries
                .iter()
                .find_map(done_field)
                .map_or(usual, |field| &field.key),
            done_word: done_entry
                .and_then(|entry| entry.text_of(STATUSES))
                .unwrap_or("done"),
        }
    }

    /// The edit that marks `entry` as done, unless it is done or empty.
    pub fn tick(&self, entry: &Node) -> Result<Option<Tick>, Unreadable> {
        let Some(field) = done_field(entry) else {
            return Ok(self.tick_by_inserting(entry));
        };
        let is_done = match field.node.value {
            _ if field.is_any_of(STATUSES) => matches!(status(entry), Some(Status::Done)),
            Value::Bool(is_done) => is_done,
            Value::Null => false,
            _ => {
                return Err(Unreadable {
                    offset: field.node.span.start,
                    message: format!("`{}` is neither true nor false", field.key),
                    hint: "write one of them, without quotes",
                });
            }
        };
        let space = if field.node.span.is_empty() { " " } else { "" };
        Ok((!is_done).then(|| Tick {
            document: self.document_index,
            range: field.node.span.clone(),
            replacement: format!("{space}{}", self.done_value(&field.key)).into(),
        }))
    }

    fn done_value(&self, key: &str) -> String {
        match (
            STATUSES.contains(&key.to_lowercase().as_str()),
            self.document.format(),
        ) {
            (false, _) => "true".into(),
            (true, Format::Json) => format!("\"{}\"", self.done_word),
            (true, _) => self.done_word.into(),
        }
    }

    fn tick_by_inserting(&self, entry: &Node) -> Option<Tick> {
        entry.fields().first()?;
        let text = &self.document.text;
        let own = &text[entry.span.start..];
        let (key, value) = (self.key, self.done_value(self.key));
        let (place, field) = match own.strip_prefix('{') {
            Some(inside) if self.document.format() == Format::Json => (
                text.len() - inside.trim_start().len(),
                format!("\"{key}\": {value}, "),
            ),
            Some(inside) => (text.len() - inside.len(), format!("{key}: {value}, ")),
            // It takes the place of the first field, which moves to a line of its own.
            None => {
                let line = text[..entry.span.start].rsplit(['\n', '\r']).next()?;
                let indent = " ".repeat(line.trim_start_matches('\u{feff}').chars().count());
                let end = regex!(r"\r\n?|\n")
                    .find(text)
                    .map_or("\n", |end| end.as_str());
                (entry.span.start, format!("{key}: {value}{end}{indent}"))
            }
        };
        Some(Tick {
            document: self.document_index,
            range: place..place,
            replacement: field.into(),
        })
    }
}
