//! Telling a shell command from prose about one.

use crate::regex;

/// Whose wording a value is in, which decides how readily it is taken at face value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wording {
    /// One of Ralph's own fields, spelt as documented, and so held to its rules.
    Native,
    /// A person's or another tool's, where the same words may be prose.
    Foreign,
}

/// The commands that `value` names. In one of Ralph's own fields, whatever is in backticks is one.
pub fn parse_commands(value: &str, wording: Wording) -> Vec<String> {
    if !value.starts_with('`') {
        let has_shape = starts_with_known_program(value)
            || (wording == Wording::Native && has_path_or_flag(value));
        return Vec::from_iter((has_shape && !reads_as_prose(value)).then(|| value.into()));
    }
    let joint = regex!(r"^(?:(?:passes|and|then|&&|[,;+&])\s*)+`");
    let mut commands = vec![];
    let mut rest = value;
    while let Some((code, remark)) = split_code_span(rest) {
        let may_be_command = wording == Wording::Native || starts_with_known_program(code);
        if !may_be_command || code.is_empty() {
            break;
        }
        commands.push(code.into());
        match joint.find(remark) {
            Some(found) => rest = &remark[found.end() - 1..],
            None if expects_success(remark) => return commands,
            None => break,
        }
    }
    vec![]
}

/// The commands in a code block: one a line, unless its lines depend on each other.
pub fn commands_in_block(lines: &[&str]) -> Vec<String> {
    let affects_next_line =
        regex!(r"^(cd|export|source|\.|set|for|while|if|case) |^\w+=\S*$|(\\|&&|\|)$");
    let commands: Vec<String> = lines
        .iter()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.trim_start_matches("$ ").into())
        .collect();
    if commands.iter().any(|line| affects_next_line.is_match(line)) {
        vec![format!("set -e\n{}", commands.join("\n"))]
    } else {
        commands
    }
}

/// The code in the span that `value` starts with, and the text after it.
fn split_code_span(value: &str) -> Option<(&str, &str)> {
    let after_fence = value.trim_start_matches('`');
    let fence = &value[..value.len() - after_fence.len()];
    let (code, rest) = after_fence.split_once(fence)?;
    Some((code.trim(), rest.trim()))
}

fn starts_with_known_program(text: &str) -> bool {
    let program = regex!(
        r"(?x) ^ ( \./
          | ( cargo|npm|npx|pnpm|yarn|bunx?|node|deno|pytest|python3?|uv|poetry|tox|ruff|mypy|tsc
            | go|make|just|mvn|gradle|dotnet|swift|bundle|rake|rspec|composer|phpunit|cmake|ctest|sh|bash|cd|grep|test\x20-[a-z] ) (\x20|$) )"
    );
    program.is_match(text)
}

/// As in `rspec spec/a_spec.rb` or `bin/check --all`.
fn has_path_or_flag(text: &str) -> bool {
    regex!(r"^[a-z_./][\w./-]*( |$)").is_match(text)
        && regex!(r"\w/\w.*\.\w+|^\S*/| --?\w").is_match(text)
}

/// As in `make a request` or `npm test passes`.
fn reads_as_prose(text: &str) -> bool {
    regex!(r"`| (pass(es)?|should|must|succeeds|sure|a|an|and|the|to|in|is|are|with)( |\.?$)")
        .is_match(text)
}

/// Whether the words after a command, if there are any, leave it as one that must pass.
fn expects_success(remark: &str) -> bool {
    regex!(r"^($|(both |all )?pass|succeeds|exits|must pass|is green|[-–—#(])")
        .is_match(remark.trim_end_matches('.'))
}
