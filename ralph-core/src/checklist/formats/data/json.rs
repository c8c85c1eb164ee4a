//! From JSON to nodes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::node::{Field, MAX_DEPTH, Node, Unreadable, Value};

/// The value in `text`, from the offset `start` on.
pub fn parse(text: &str, start: usize) -> Result<Node, Unreadable> {
    node(text, read(text, &text[start..])?, 0)
}

fn node(text: &str, raw: &RawValue, depth: usize) -> Result<Node, Unreadable> {
    let own = raw.get();
    let start = offset_of(own, text);
    if depth > MAX_DEPTH {
        return Err(Unreadable::too_deep(start));
    }
    let value = match own {
        "null" => Value::Null,
        "true" | "false" => Value::Bool(own == "true"),
        _ if own.starts_with('"') => Value::Text(read(text, own)?),
        _ if own.starts_with('[') => {
            let items: Vec<&RawValue> = read(text, own)?;
            let items = items.into_iter().map(|item| node(text, item, depth + 1));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        _ if own.starts_with('{') => {
            let mut fields = vec![];
            for (key, value) in read::<BTreeMap<String, &RawValue>>(text, own)? {
                let node = node(text, value, depth + 1)?;
                fields.push(Field { key, node });
            }
            fields.sort_by_key(|field| field.node.span.start);
            Value::Map(fields)
        }
        number => Value::Text(number.into()),
    };
    let span = start..start + own.len();
    Ok(Node { span, value })
}

fn read<'a, T: Deserialize<'a>>(text: &str, part: &'a str) -> Result<T, Unreadable> {
    serde_json::from_str(part).map_err(|error| {
        let lines_before = part
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1));
        Unreadable {
            offset: offset_of(part, text) + lines_before.map(str::len).sum::<usize>(),
            message: format!("this is not valid JSON: {error}"),
            hint: "mend it; JSON has no comments, no code fence and no comma after the last item",
        }
    })
}

/// `part` borrows from `text`, so its address tells where it is.
fn offset_of(part: &str, text: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}
