//! Picking task ids and paths out of what people write.

use crate::regex;

/// The most ids that a range such as `T1-T9` adds to its first.
const LONGEST_RANGE: u32 = 200;

/// The words of a list of ids, without punctuation or filler.
pub fn ids_in_list(list: &str) -> Vec<String> {
    const FILLER: [&str; 7] = ["", "none", "nothing", "n/a", "and", "task", "tasks"];
    list.split(|c: char| c.is_whitespace() || ",;、，&".contains(c))
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| !FILLER.contains(&word.to_lowercase().as_str()))
        .map(String::from)
        .collect()
}

/// The words of `prose` that may be ids, with ranges spelt out.
pub fn ids_in_prose(prose: &str) -> Vec<String> {
    let without_remarks = regex!(r"\([^)]*\)").replace_all(prose, "");
    let mut ids = vec![];
    let mut follows_plain_word = false;
    for word in ids_in_list(&without_remarks) {
        // A number after another word, as in `React 18`, is no id.
        let is_version = follows_plain_word && word.starts_with(|c: char| c.is_ascii_digit());
        follows_plain_word = !word.contains(|c: char| c.is_ascii_digit());
        if let Some(range) = expand_range(&word) {
            ids.extend(range);
        } else if !is_version {
            ids.push(word);
        }
    }
    ids
}

/// `T001-T003` as `T001`, `T002` and `T003`.
fn expand_range(word: &str) -> Option<Vec<String>> {
    let range =
        regex!(r"^(?<prefix>[A-Za-z]+-?)(?<first>[0-9]+)[-–](?:[A-Za-z]+-?)?(?<last>[0-9]+)$")
            .captures(word)?;
    let prefix = &range["prefix"];
    let width = range["first"].len();
    // Only a number too large to be an id fails to parse.
    let first: u32 = range["first"].parse().unwrap_or(0);
    let last: u32 = range["last"].parse().unwrap_or(0);
    let numbers = first..=last.min(first.saturating_add(LONGEST_RANGE));
    Some(
        numbers
            .map(|number| format!("{prefix}{number:0width$}"))
            .collect(),
    )
}

/// The paths in a list. If any is in backticks, only those count.
pub fn paths_in_list(list: &str) -> Vec<String> {
    let without_remarks = regex!(r"\s\([^)]*\)(\s|[,;]|$)").replace_all(list, "$1");
    let paths: Vec<&str> = if without_remarks.contains('`') {
        without_remarks.split('`').skip(1).step_by(2).collect()
    } else {
        without_remarks
            .split([',', ';'])
            .flat_map(split_paths_at_spaces)
            .collect()
    };
    paths
        .into_iter()
        .map(|path| path.trim().trim_start_matches("./"))
        .filter(|path| !path.is_empty() && !path.eq_ignore_ascii_case("none"))
        .map(String::from)
        .collect()
}

/// A name can hold a space, so one parts two paths only after a path that is plainly whole.
fn split_paths_at_spaces(text: &str) -> Vec<&str> {
    let words: Vec<&str> = text
        .split_whitespace()
        .filter(|word| *word != "and")
        .collect();
    let Some((_last, leading)) = words.split_last() else {
        return vec![];
    };
    let are_whole = leading
        .iter()
        .all(|word| regex!(r"(\.\w+|[/*])$").is_match(word));
    if are_whole { words } else { vec![text] }
}

/// The paths that a list item starts with, if it starts with any.
///
/// Naming a file lets a task change it, so one in a remark must not count.
pub fn paths_leading_item(item: &str) -> Option<Vec<String>> {
    let start = regex!(
        r"(?x) ^\s*[-*+]\s+ (\**(?i:create|new|add|modify|change|edit|update|delete|remove|tests?)[:*]*\s+)?
            (?<paths> (`[^`]+`[\s,]*)+ | [^\s:`]*[/.]([^\s:]*[^\s:,.])? )"
    );
    let found = start.captures(item)?;
    Some(paths_in_list(&found["paths"]))
}

/// The local text file that `value` names, plainly or as a link.
pub fn document_path(value: &str) -> Option<String> {
    let target = match regex!(r"\]\(<?(.*?)>?\)").captures(value) {
        Some(link) => link[1].replace("%20", " "),
        None => value.trim_matches('`').into(),
    };
    let anchor = target.find('#').unwrap_or(target.len());
    let path = target[..anchor].replace('\\', "/");
    let is_text = regex!(r"(?i)\.(md|markdown|txt|rst|adoc)$").is_match(&path);
    let is_local = !path.contains("://");
    (is_text && is_local).then_some(path)
}
