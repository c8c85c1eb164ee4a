//! The numbered requirements under `## Requirements`.

use super::builder::TaskBuilder;
use crate::checklist::plan::Requirement;
use crate::regex;
use crate::text::one_line;

/// An item with no id, such as "Node 20", is left to the plan's other text.
pub fn read_requirements(builder: &mut TaskBuilder) {
    let title = regex!(r"(?i)^[\W\d]*(\w+\s)?requirements\W*$");
    let item = regex!(r"^(?:[-*+•]|\d+[.)])\s+[*_]*(?<id>[A-Z]{1,3}-?\d+)[*_:.)]*\s+(?<text>.+)");
    let outline = builder.outline;
    let mut read_to = 0;
    for (index, heading) in outline.headings.iter().enumerate() {
        if heading.span.start < read_to || !title.is_match(&outline.text[heading.title.clone()]) {
            continue;
        }
        read_to = outline.section(index).end;
        let mut is_in_item = false;
        for line in outline.lines_in(heading.span.end..read_to) {
            let text = line.text.trim();
            let requirements = &mut builder.plan.requirements;
            if let Some(found) = item.captures(text).filter(|_| !line.is_code_or_comment) {
                is_in_item = true;
                requirements.push(Requirement {
                    id: found["id"].into(),
                    text: one_line(&found["text"]),
                });
            } else if is_in_item
                && line.text.starts_with(char::is_whitespace)
                && let Some(last) = requirements.last_mut()
            {
                last.text = one_line(&format!("{} {text}", last.text));
            } else {
                is_in_item &= text.is_empty();
            }
        }
    }
}
