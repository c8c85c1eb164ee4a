//! The commands that a markdown plan names as its checks.

use std::ops::Range;

use super::outline::Outline;
use crate::checklist::formats::commands::{Wording, commands_in_block, parse_command};
use crate::regex;

/// The commands under `## Checks`, and under the headings that other tools use for the same thing.
pub fn read_checks(outline: &Outline) -> Vec<String> {
    let checks_title = regex!(
        r"(?i-u)^[[:punct:]\s0-9]*(checks|(verification|validation) commands|quality gates)[\s:#*]*$"
    );
    let mut commands = vec![];
    for (index, heading) in outline.headings.iter().enumerate() {
        if checks_title.is_match(&outline.text[heading.title.clone()]) {
            commands.extend(commands_in_section(outline, outline.section(index)));
        }
    }
    commands
}

fn commands_in_section(outline: &Outline, section: Range<usize>) -> Vec<String> {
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
            commands.extend(command_in_line(text));
        }
    }
    commands
}

/// The command in a line such as "- Lint: `cargo clippy`".
fn command_in_line(line: &str) -> Option<String> {
    let marker_and_label = regex!(r"^([-*+•]|[0-9]+[.)])\s*([*\w ]{1,30}:\**\s+)?");
    parse_command(&marker_and_label.replace(line, ""), Wording::Native)
}
