//! A JSON or YAML value that knows where it stands in its file, so that a tick can replace it.

use std::ops::Range;

use crate::text::one_line;

/// The deepest that values may nest.
pub const MAX_DEPTH: usize = 64;

pub struct Node {
    pub span: Range<usize>,
    pub value: Value,
}

pub enum Value {
    Null,
    Bool(bool),
    /// A string, or a number as it is written.
    Text(String),
    List(Vec<Node>),
    Map(Vec<Field>),
}

pub struct Field {
    pub key: String,
    pub node: Node,
}

/// Why a file cannot be read, with the offset of the cause.
pub struct Unreadable {
    pub offset: usize,
    pub message: String,
    pub hint: &'static str,
}

impl Unreadable {
    pub fn too_deep(offset: usize) -> Self {
        let message = format!("values nest deeper than the limit of {MAX_DEPTH}");
        let hint = "flatten them";
        Self {
            offset,
            message,
            hint,
        }
    }
}

impl Field {
    /// `names` are in lower case, and match `dependsOn` and `depends_on` alike.
    pub fn is_any_of(&self, names: &[&str]) -> bool {
        let letters = || self.key.bytes().filter(|byte| !b"_- ".contains(byte));
        let is = |name: &&str| {
            letters()
                .map(|byte| byte.to_ascii_lowercase())
                .eq(name.bytes())
        };
        names.iter().any(is)
    }
}

impl Node {
    /// None, unless it is a map.
    pub fn fields(&self) -> &[Field] {
        match &self.value {
            Value::Map(fields) => fields,
            _ => &[],
        }
    }

    /// None, unless it is a list.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The field with the first of these names that it has.
    pub fn field(&self, names: &[&str]) -> Option<&Field> {
        let named = |name: &&str| self.fields().iter().find(|field| field.is_any_of(&[name]));
        names.iter().find_map(named)
    }

    /// That field's text, if it is a string or a number.
    pub fn text_of(&self, names: &[&str]) -> Option<&str> {
        self.field(names)?.node.text()
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// On one line, for people.
    pub fn inline(&self) -> String {
        match &self.value {
            Value::Null => String::new(),
            Value::Bool(value) => value.to_string(),
            Value::Text(text) => one_line(text),
            Value::List(items) => Vec::from_iter(items.iter().map(Self::inline)).join(", "),
            Value::Map(fields) => {
                let pair = |field: &Field| format!("{}: {}", field.key, field.node.inline());
                Vec::from_iter(fields.iter().map(pair)).join("; ")
            }
        }
    }
}

/// The fields as labelled paragraphs or lists, for an agent to read.
pub fn prose<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    let mut prose = String::new();
    for Field { key, node } in fields {
        let body = match &node.value {
            Value::Text(text) => text.clone(),
            Value::List(items) => items
                .iter()
                .map(|item| format!("\n- {}", item.inline()))
                .collect(),
            _ => node.inline(),
        };
        if !body.is_empty() {
            prose += &format!("{key}: {body}\n");
        }
    }
    prose
}
