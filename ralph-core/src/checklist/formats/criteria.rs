//! The acceptance criteria that a task's text or its spec lists under a heading or a label.

use crate::checklist::task::Criterion;
use crate::regex;
use crate::text::one_line;

/// The outermost items of each list under "Acceptance criteria" and its kin, with whatever is
/// nested in them. Ticked ones are left out.
pub fn listed_criteria(markdown: &str) -> Vec<Criterion> {
    let items = listed_items(markdown).into_iter();
    items
        .filter(|item| !item.is_ticked)
        .map(Item::into_criterion)
        .collect()
}

/// Those that have no box. In a plan, each box has been read already.
pub fn criteria_without_boxes(markdown: &str) -> Vec<Criterion> {
    let items = listed_items(markdown).into_iter();
    items
        .filter(|item| !item.has_box)
        .map(Item::into_criterion)
        .collect()
}

struct Item {
    text: String,
    has_box: bool,
    is_ticked: bool,
}

impl Item {
    fn into_criterion(self) -> Criterion {
        one_line(&self.text).into()
    }
}

/// The list that is being read.
struct List {
    /// Its items are indented at least this far.
    least_indent: usize,
    /// The level of the heading that opened it. Only one as high closes it.
    heading_level: Option<usize>,
    /// The indent of the item that later lines may go on with.
    open_item: Option<usize>,
}

fn listed_items(markdown: &str) -> Vec<Item> {
    let label = regex!(
        r"(?ix) ^(?<hashes>\#*) (?<bullet>[-*+]\s)? [\s*_\p{So}]* ([0-9][0-9.)]*\s+)? (the\s)?
            (acceptance(\s(criteria|scenarios|tests))? | success\scriteria | definition\sof\sdone)
            [*_\s]* (\([^)]*\) | are | is)? [*_\s]* ( [:：] [*_\s]* (?<rest>.*) )? $"
    );
    let list_item = regex!(r"^(?:[-*+•]|[0-9]+[.)])\s+(?:\[(?<mark>.?)\]\s+)?(?<text>.*)");

    let mut items: Vec<Item> = vec![];
    let mut list: Option<List> = None;
    let mut is_in_code = false;
    for line in markdown.trim_start_matches('\u{feff}').lines() {
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        let is_fence = text.starts_with("```") || text.starts_with("~~~");
        is_in_code ^= is_fence;
        if is_in_code || is_fence || text.is_empty() {
            continue;
        }
        if let Some(found) = label.captures(text) {
            let level = found["hashes"].len();
            list = Some(List {
                least_indent: indent + usize::from(found.name("bullet").is_some()),
                heading_level: (level > 0).then_some(level),
                open_item: None,
            });
            let rest = found
                .name("rest")
                .map(|rest| rest.as_str())
                .filter(|rest| !rest.is_empty());
            items.extend(rest.map(|rest| Item {
                text: rest.into(),
                has_box: false,
                is_ticked: false,
            }));
            continue;
        }
        let Some(open) = &mut list else {
            continue;
        };

        let level = text.len() - text.trim_start_matches('#').len();
        if open.open_item.is_some_and(|own| indent > own) {
            let last = items.len() - 1;
            items[last].text += &format!(" {text}");
        } else if let Some(found) = list_item
            .captures(text)
            .filter(|_| indent >= open.least_indent)
        {
            let mark = found.name("mark").map(|mark| mark.as_str());
            open.open_item = Some(indent);
            items.push(Item {
                text: found["text"].into(),
                has_box: mark.is_some(),
                is_ticked: matches!(mark, Some("x" | "X")),
            });
        } else if open
            .heading_level
            .is_some_and(|own| level == 0 || level > own)
        {
            open.open_item = None;
        } else {
            list = None;
        }
    }
    items
}
