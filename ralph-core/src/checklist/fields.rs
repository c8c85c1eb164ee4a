//! What the words of a task say: its id, its dependencies, its commands.

use super::commands::command;
use super::{Kind, Task};
use crate::{Diagnostic, regex};

/// The id and title of a heading that names a task, such as `Task 3: Parse dates` or `US-001 Export`.
pub fn heading_id(words: &str) -> Option<(String, &str)> {
    let named = regex!(
        r"(?x) ^ (?:[^\pL\pN]|[0-9]+[.)]\s)*
          (?: (?i:task|iteration|(?:user\s)?story)\s\#?([A-Za-z]{0,4}-?[0-9]+(?:\.[0-9]+)*[a-z]?\b | [A-Z]\b)
            | ((?i:us|task|story|t)-?(?:[A-Z]+-)?[0-9]+(?:\.[0-9]+)*[a-z]?\b)
            | (?i:task|iteration)\s(?i:(final|setup|zero|one|two|three|[ivx]+)): )
          [\s:.*_\]–—-]*"
    );
    let found = named.captures(words)?;
    let id = found.iter().skip(1).flatten().next()?.as_str();
    let title = words[found.get_match().end()..].trim_end_matches(['#', '*', ' ']);
    Some((id.into(), if title.is_empty() { words } else { title }))
}

/// The id (empty if there is none) and title of a box, such as `T1 Parse dates` or `**2.1** Add login`.
pub fn box_id(words: &str) -> (String, String) {
    let (first, rest) = words.split_once(' ').unwrap_or((words, ""));
    let id = first.trim_matches(['*', '_', '`', '[', ']', ':', '.', ')']);
    // A bare number is a count, as in `404 page`, unless punctuation makes it a label.
    let is_label = first.ends_with(['.', ':', ')', '*']) || id.contains(|c: char| !c.is_ascii_digit());
    let is_id = regex!(r"^(?:[Tt]|[A-Z]{1,6}-|US|TASK)?[0-9]+(?:\.[0-9]+)*[a-z]?$").is_match(id)
        && !regex!(r"^(?:UTF|ISO|RFC|SHA|AES|CVE|AC|SC|N?FR)-|^[0-9]+[a-z]$").is_match(id);
    if is_id && is_label && !rest.is_empty() {
        (id.into(), rest.trim_start_matches([':', '-', '–', '—', ' ']).into())
    } else {
        (String::new(), words.into())
    }
}

/// Whether a step cannot be done, or not be seen to be done, without a person.
pub fn needs_person(words: &str) -> bool {
    let words = words.to_lowercase().replace(['*', '_'], "");
    let tagged = regex!(r"(?-u)[(\[](manual|human)[)\]]").is_match(&words);
    let worded = regex!(
        r"(?x) ^(\[[a-z0-9]+\]|(task|step)\s[0-9.]+:|[^\pL\pN])*
          ( (manual|human):
          | deploy(\s(it|to|on)(\s|$)|\s(the|a)\s.*\sto\s(prod|staging)|\.?$)
          | (publish|release|submit)\s(.*\s)?(to|on)\s(the\s)?(npm|pypi|crates\.io|(app|play|web)\sstore|marketplace|production)
          | publish(\s(the|a)(\snew)?\s(package|release|crate|version)|\.?$)
          | manual\s(smoke|test|verification|check|qa) | manually\s(test|verify|check|review|confirm|inspect)
          | (check|verify|test|confirm|review|inspect)\s(.*\s)?(by\shand|manually|in\s(the\s|a\s)?browser) )"
    );
    // "Verify in browser using the dev-browser skill" is addressed to an agent.
    tagged || (worded.is_match(&words) && !words.contains("browser using"))
}

/// Reads the tags and hints in a title, as spec-kit and people write them.
pub fn read_title(task: &mut Task) {
    let title = task.title.to_lowercase();
    task.has_own_id = !task.id.is_empty();
    task.order.parallel = task.title.contains("[P]");
    task.optional |=
        ["(optional)", "[optional]"].iter().any(|tag| title.contains(tag)) || title.starts_with("optional:");
    task.ends_red |= title.contains("failing")
        && regex!(r"^(\[\w+\] *)*(write|add|create) (a |the )?failing (\w+ )?tests?\b").is_match(&title)
        && !regex!(r"\b(then|implement|pass)\b").is_match(&title);
    if let Some((_, named)) = title.split_once("depends on") {
        task.order.mentions.extend(mentions(named.split(')').next().unwrap_or(named)));
    }
    if needs_person(&title) {
        task.kind = Some(Kind::Manual);
    }
}

/// Reads one line of a task's detail, if it is a `key: value` that Ralph knows.
fn read_line(line: &str, task: &mut Task) -> Result<(), Diagnostic> {
    let Some((label, value)) = line.split_once([':', '：']) else { return Ok(()) };
    let label = label.trim_start_matches(|c: char| c.is_whitespace() || "-*+".contains(c));
    let key = label.trim_matches(['*', '_', ' ']).to_lowercase();
    let value = value.strip_prefix("**").unwrap_or(value).trim();
    // Ralph's own fields are held to their rules. Spelt otherwise, the same words may be another tool's prose.
    let is_own_field = label == key;
    match key.as_str() {
        "needs"
            if is_own_field
                || names(value)
                    .iter()
                    .all(|name| regex!(r"^(?i:t|[a-z]+-)?[0-9][0-9.]*$").is_match(name)) =>
        {
            task.needs.extend(names(value));
            task.order.stated = true;
        }
        "depends on" | "dependencies" | "blocked by" => {
            let says_none = regex!(r"(?i-u)^(none|nothing|n/a)\b").is_match(value);
            task.order.stated |= says_none;
            task.order.mentions.extend(mentions(if says_none { "" } else { value }));
        }
        "kind" => match value.trim_matches(['`', '*', '.']).parse() {
            Ok(kind) => task.kind = Some(kind),
            Err(_) if is_own_field => {
                return Err(task.fault(
                    format!("`{value}` is not a kind of task"),
                    "use behaviour, coverage, refactor, chore or manual",
                ));
            }
            Err(_) => {}
        },
        "files" | "file" => task.files.extend(paths(value)),
        "verify" | "verification" | "done when" => task.verify.extend(command(value, is_own_field)),
        "spec" => {
            task.spec = spec(value).filter(|path| is_own_field || value.contains("](") || !path.contains(' '))
        }
        "priority" => task.priority = priority(value),
        _ => {}
    }
    Ok(())
}

fn names(value: &str) -> Vec<String> {
    let words = value.split(|c: char| c.is_whitespace() || ",;、，&".contains(c));
    let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let filler = ["", "none", "nothing", "n/a", "and", "task", "tasks"];
    words.filter(|word| !filler.contains(&word.to_lowercase().as_str())).map(String::from).collect()
}

/// The ids that prose names, with ranges spelt out. A number after another word, as in `React 18`, is no id.
fn mentions(prose: &str) -> Vec<String> {
    const LONGEST_RANGE: u32 = 200;
    let prose = regex!(r"\([^)]*\)").replace_all(prose, "");
    let (mut ids, mut follows_word) = (vec![], false);
    for name in names(&prose) {
        match regex!(r"^([A-Za-z]+-?)([0-9]+)[-–](?:[A-Za-z]+-?)?([0-9]+)$").captures(&name) {
            Some(range) => {
                let (first, last, width): (u32, u32, _) =
                    (range[2].parse().unwrap_or(0), range[3].parse().unwrap_or(0), range[2].len());
                ids.extend(
                    (first..=last.min(first.saturating_add(LONGEST_RANGE)))
                        .map(|number| format!("{}{number:0width$}", &range[1])),
                );
            }
            None if follows_word && name.starts_with(|c: char| c.is_ascii_digit()) => {}
            None => ids.push(name.clone()),
        }
        follows_word = !name.contains(|c: char| c.is_ascii_digit());
    }
    ids
}

/// Reads the lines of a task's detail. The items nested under an empty `files:` are its value.
pub fn read_detail<'a>(lines: impl Iterator<Item = &'a str>, task: &mut Task) -> Vec<Diagnostic> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut faults, mut list) = (vec![], None);
    for line in lines.filter(|line| !line.trim().is_empty()) {
        list = list.filter(|outer| indent(line) > *outer);
        match list.and_then(|_| listed_paths(line)) {
            Some(listed) => task.files.extend(paths(listed)),
            None => faults.extend(read_line(line, task).err()),
        }
        if regex!(r"(?i)^[\s*+-]*files?\**:[*\s]*$").is_match(line) {
            list = Some(indent(line));
        }
    }
    faults
}

/// The paths that an item starts with. Naming a file lets a task change it, so one in a remark must not count.
fn listed_paths(item: &str) -> Option<&str> {
    let start = regex!(
        r"(?x) ^\s*[-*+]\s+ (\**(?i:create|new|add|modify|change|edit|update|delete|remove|tests?)[:*]*\s+)?
            (?<paths> (`[^`]+`[\s,]*)+ | [^\s:`]*[/.]([^\s:]*[^\s:,.])? )"
    );
    Some(start.captures(item)?.name("paths")?.as_str())
}

fn paths(value: &str) -> Vec<String> {
    let unremarked = regex!(r"\s\([^)]*\)(\s|[,;]|$)").replace_all(value, "$1");
    let quoted: Vec<&str> = unremarked.split('`').skip(1).step_by(2).collect();
    let paths = if quoted.is_empty() {
        unremarked.split([',', ';']).flat_map(spaced_paths).collect()
    } else {
        quoted
    };
    let paths = paths.into_iter().map(|path| path.trim().trim_start_matches("./"));
    paths.filter(|path| !path.is_empty() && !path.eq_ignore_ascii_case("none")).map(String::from).collect()
}

/// A space parts two paths only after one that is plainly whole, since a name can hold one too.
fn spaced_paths(text: &str) -> Vec<&str> {
    let words: Vec<&str> = text.split_whitespace().filter(|word| *word != "and").collect();
    let are_whole = words.iter().rev().skip(1).all(|word| regex!(r"(\.\w+|[/*])$").is_match(word));
    if are_whole { words } else { vec![text] }
}

fn spec(value: &str) -> Option<String> {
    let linked = regex!(r"\]\(<?(.*?)>?\)").captures(value).map(|link| link[1].replace("%20", " "));
    let path = linked.unwrap_or_else(|| value.trim_matches('`').into());
    let path = path.split('#').next()?.replace('\\', "/");
    (regex!(r"(?i)\.(md|markdown|txt|rst|adoc)$").is_match(&path) && !path.contains("://")).then_some(path)
}

/// A number, `P1`, or a word from `critical` to `low`.
pub fn priority(value: &str) -> Option<u32> {
    let word = value.split_whitespace().next()?.to_lowercase();
    let ranked = (0..).zip(["critical", "high", "medium", "low"]).find(|(_, name)| *name == word);
    ranked.map(|(rank, _)| rank).or_else(|| word.trim_start_matches('p').parse().ok())
}
