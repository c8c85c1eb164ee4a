//! Telling a shell command from prose about one.

use super::outline::Outline;
use crate::regex;

/// The command that `value` names. In one of Ralph's own fields, whatever is in backticks is one.
pub fn command(value: &str, is_own_field: bool) -> Option<String> {
    let starts_like_one = |text: &str| {
        regex!(r"^(\./|(cargo|npm|npx|pnpm|yarn|bunx?|node|deno|pytest|python3?|uv|poetry|tox|ruff|mypy|tsc|go|make|just|mvn|gradle|dotnet|swift|bundle|sh|bash|cd|grep|test -[a-z])( |$))")
            .is_match(text)
    };
    let fence = &value[..value.len() - value.trim_start_matches('`').len()];
    if fence.is_empty() {
        let is_prose =
            regex!(r"`| (pass(es)?|should|must|succeeds|sure|a|an|and|the|to|in|is|are|with)( |\.?$)")
                .is_match(value);
        return (starts_like_one(value) && !is_prose).then(|| value.into());
    }
    let (code, rest) = value[fence.len()..].split_once(fence)?;
    let (code, rest) = (code.trim(), rest.trim().trim_end_matches('.'));
    let says_it_passes = regex!(r"^($|passes|pass|succeeds|exits|must pass|is green|[-–—#(])").is_match(rest);
    (!code.is_empty() && says_it_passes && (is_own_field || starts_like_one(code))).then(|| code.into())
}

/// The commands under `## Checks`, and under the headings that other tools use for the same thing.
pub fn checks(outline: &Outline) -> Vec<String> {
    let is_checks =
        regex!(r"(?i-u)^[[:punct:]\s0-9]*(checks|(verification|validation) commands|quality gates)[\s:#*]*$");
    let sections = (0..outline.headings.len())
        .filter(|index| is_checks.is_match(&outline.text[outline.headings[*index].words.clone()]));
    let mut commands = vec![];
    for section in sections {
        let mut fenced: Option<Vec<&str>> = None;
        for (line, inert) in outline.lines_in(outline.section(section)) {
            let line = line.trim();
            match (line.starts_with("```") || line.starts_with("~~~"), &mut fenced) {
                (true, None) => fenced = Some(vec![]),
                (true, Some(_)) => commands.extend(script(&fenced.take().unwrap_or_default())),
                (false, Some(lines)) => lines.extend(
                    (!line.is_empty() && !line.starts_with('#')).then(|| line.trim_start_matches("$ ")),
                ),
                (false, None) if inert => {}
                (false, None) => commands.extend(command(
                    &regex!(r"^([-*+•]|[0-9]+[.)])\s*([*\w ]{1,30}:\**\s+)?").replace(line, ""),
                    true,
                )),
            }
        }
    }
    commands
}

/// A code block is one check a line, unless its lines depend on each other.
fn script(lines: &[&str]) -> Vec<String> {
    let carries_over = regex!(r"^(cd|export|source|\.|set|for|while|if|case) |^\w+=\S*$|(\\|&&|\|)$");
    if lines.iter().any(|line| carries_over.is_match(line)) {
        return vec![format!("set -e\n{}", lines.join("\n"))];
    }
    lines.iter().map(|line| line.to_string()).collect()
}
