//! A legend, whose boxes only show what each mark means.

use std::collections::BTreeSet;

use super::outline::{Item, Outline};
use crate::checklist::document::Document;
use crate::diagnostic::Diagnostic;
use crate::regex;

/// With only an open box and a ticked one, it could be the work on a chart's legend.
const LEAST_MARKS: usize = 3;

/// Takes out a list that is labelled as a legend and shows each mark once, and says so.
pub fn take_out_legend(outline: &mut Outline, document: &Document) -> Option<Diagnostic> {
    let label =
        regex!(r"(?imR)^[#*_> ]*(\w+ )?(legende?|légende|leyenda|key|markers|statuses)[*_: ]*$");
    let after_label = label.find(outline.text)?.end();
    let first = outline.count_items_before(after_label);

    let mut end = after_label;
    let follows = |item: &&Item| {
        let gap = outline.text.get(end..item.span.start);
        end = item.span.end;
        gap.is_some_and(|gap| gap.trim().is_empty())
    };
    let list = Vec::from_iter(outline.items[first..].iter().take_while(follows));
    let mark = |item: &&Item| outline.text[item.checkbox.inside.clone()].trim();
    let count = list.len();
    if count < 2 || BTreeSet::from_iter(list.iter().map(mark)).len() < count {
        return None;
    }
    let (message, hint) = if count >= LEAST_MARKS {
        outline.items.drain(first..first + count);
        (
            "these boxes are read as a legend, and not as tasks",
            "if they are tasks, reword the label",
        )
    } else {
        (
            "these boxes may be a legend, but are read as tasks",
            "put a legend in a code block",
        )
    };
    Some(Diagnostic::new(&document.path, message, hint).at(outline.lines.number(after_label)))
}
