//! From YAML to nodes.

use std::ops::Range;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::node::{Field, MAX_DEPTH, Node, Unreadable, Value};

/// The one document in `text`, from the offset `start` on.
pub fn parse(text: &str, start: usize) -> Result<Node, Unreadable> {
    let content = &text[start..];
    let mut reader = Reader {
        parser: Parser::new_from_str(content),
        text,
        offsets: content
            .char_indices()
            .map(|(offset, _)| start + offset)
            .collect(),
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, span) => {
                return Ok(root.unwrap_or(Node {
                    span,
                    value: Value::Null,
                }));
            }
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (_, span) if root.is_some() => {
                return Err(refusal(
                    &span,
                    "a second YAML document starts here",
                    "join them into one",
                ));
            }
            (event, span) => root = Some(reader.node(event, span, 0)?),
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    /// Of each character, since the parser counts those.
    offsets: Vec<usize>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Unreadable> {
        let offset = |index: usize| self.offsets.get(index).copied().unwrap_or(self.text.len());
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                Ok((event, offset(span.start.index())..offset(span.end.index())))
            }
            Some(Err(error)) => Err(Unreadable {
                offset: offset(error.marker().index()),
                message: format!("this is not valid YAML: {}", error.info()),
                hint: "mend it; YAML is indented with plain spaces, and has no code fence",
            }),
            None => Ok((Event::StreamEnd, self.text.len()..self.text.len())),
        }
    }

    fn node(
        &mut self,
        event: Event<'a>,
        mut span: Range<usize>,
        depth: usize,
    ) -> Result<Node, Unreadable> {
        if depth > MAX_DEPTH {
            return Err(Unreadable::too_deep(span.start));
        }
        let value = match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) => plain(&text),
            Event::Scalar(text, ..) => Value::Text(text.into()),
            Event::SequenceStart(..) => Value::List(self.children(&mut span, depth)?),
            Event::MappingStart(..) => {
                let mut children = self.children(&mut span, depth)?.into_iter();
                let mut fields = vec![];
                while let (Some(key), Some(mut node)) = (children.next(), children.next()) {
                    if fields.is_empty() {
                        span.start = span.start.min(key.span.start);
                    }
                    self.place_empty_value(&key, &mut node);
                    fields.push(Field {
                        key: key.inline(),
                        node,
                    });
                }
                Value::Map(fields)
            }
            // A tick in what an alias stands for would tick every task that shares it.
            _ => {
                return Err(refusal(
                    &span,
                    "Ralph does not follow YAML aliases",
                    "write it out",
                ));
            }
        };
        Ok(Node { span, value })
    }

    /// Reads to the end of a list or a map, and extends its `span` to there.
    fn children(&mut self, span: &mut Range<usize>, depth: usize) -> Result<Vec<Node>, Unreadable> {
        let mut children = vec![];
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd, end) => {
                    span.end = end.end.max(span.start);
                    return Ok(children);
                }
                (event, own) => children.push(self.node(event, own, depth + 1)?),
            }
        }
    }

    /// A value that is left out has no place of its own, so it gets the one after its colon.
    fn place_empty_value(&self, key: &Node, node: &mut Node) {
        let is_written = matches!(
            self.text.get(node.span.clone()),
            Some("null" | "Null" | "NULL" | "~")
        );
        if matches!(node.value, Value::Null)
            && !is_written
            && let Some(colon) = self.text[key.span.end..].find(':')
        {
            let place = key.span.end + colon + 1;
            node.span = place..place;
        }
    }
}

fn plain(text: &str) -> Value {
    match text.to_lowercase().as_str() {
        "" | "~" | "null" => Value::Null,
        "true" | "yes" => Value::Bool(true),
        "false" | "no" => Value::Bool(false),
        _ => Value::Text(text.into()),
    }
}

fn refusal(span: &Range<usize>, message: &str, hint: &'static str) -> Unreadable {
    Unreadable {
        offset: span.start,
        message: message.into(),
        hint,
    }
}
