//! The commands that a markdown plan names as its checks.

use std::ops::Range;

use super::builder::TaskBuilder;
use crate::checklist::formats::commands::{Wording, commands_in_block, parse_commands};
use crate::regex;
use crate::text::head;

/// The commands under `## Checks`, and under the headings that other tools use for the same thing.
pub fn read_checks(builder: &mut TaskBuilder) {
    let outline = builder.outline;
    let checks_title = regex!(
        r"(?i-u)^[[:punct:]\s0-9]*(checks|(verification|validation) commands|quality gates)[\s:#*]*$"
    );
    for (index, heading) in outline.headings.iter().enumerate() {
        if checks_title.is_match(&outline.text[heading.title.clone()]) {
            read_section(builder, heading.span.end..outline.section(index).end);
        }
    }
}

fn read_section(builder: &mut TaskBuilder, section: Range<usize>) {
    let outline = builder.outline;
    let mut commands = vec![];
    let mut open_block: Option<Vec<&str>> = None;
    for line in outline.lines_in(section) {
        let text = line.text.trim();
        if text.starts_with("```") || text.starts_with("~~~") {
            match open_block.take() {
                Some(block) => commands.extend(commands_in_block(&block)),
                None => open_block = Some(vec![]),
            }
        } else if let Some(block) = &mut open_block {
            block.push(text);
        } else if !line.is_code_or_comment {
            let found = commands_in_line(text);
            // A subheading, or a line that only leads in to what follows, is no check.
            if found.is_empty() && !regex!(r"^(#|[-*_ ]*$)|:\**$").is_match(text) {
                let message = format!("this line among the checks is not run: {}", head(text, 200));
                let hint = "if it is a command, write only that, in backticks";
                builder.warn(builder.diagnostic(line.start, &message, hint));
            }
            commands.extend(found);
        }
    }
    builder.plan.checks.extend(commands);
}

/// The commands in a line such as "- Lint: `cargo clippy`".
fn commands_in_line(line: &str) -> Vec<String> {
    let marker_and_label = regex!(r"^([-*+•]|[0-9]+[.)])\s*([*\w ]{1,30}:\**\s+)?");
    parse_commands(&marker_and_label.replace(line, ""), Wording::Native)
}
