//! What the words of a task say: its id, its dependencies, its commands.

use super::outline::Outline;
use super::{Kind, Task};
use crate::{Diagnostic, regex};

/// The id and title of a heading that names a task, such as `Task 3: Parse dates` or `US-001 Export`.
pub fn heading_id(words: &str) -> Option<(String, &str)> {
    let named = regex!(
        r"^[*_]*(?:(?i:task|iteration|story) #?([A-Za-z]{0,4}-?[0-9]+(?:\.[0-9]+)*[a-z]?\b|[A-Z]\b)|((?i:us|task|story|t)-?(?:[A-Z]+-)?[0-9]+(?:\.[0-9]+)*[a-z]?\b))[\s:.*_–—-]*"
    );
    let found = named.captures(words)?;
    let id = found.get(1).or(found.get(2))?.as_str();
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
        && !regex!(r"^(?:UTF|ISO|RFC|SHA|AES|CVE)-|^[0-9]+[a-z]$").is_match(id);
    if is_id && is_label && !rest.is_empty() {
        (id.into(), rest.trim_start_matches([':', '-', '–', '—', ' ']).into())
    } else {
        (String::new(), words.into())
    }
}

/// Whether a step cannot be done, or not be seen to be done, without a person.
pub fn needs_person(words: &str) -> bool {
    regex!(
        r"(?ix-u) ^(\[\w+\]\s*|[[:punct:]\s])*( \[(manual|human)\] | (manual|human):
            | deploy(\s(it|to|on)\b|\s(the|a)\s[[:ascii:]]*\bto\b|\.?$)
            | (publish|release|submit)\s[[:ascii:]]*\b(npm|pypi|crates\.io|store|marketplace|production)\b
            | publish(\s(the|a)(\snew)?\s(package|release|crate|version)|\.?$)
            | manual(ly)?\s(smoke|test|verif|check|qa|review|confirm|inspect)
            | (check|verify|test|confirm|review|inspect)\s[[:ascii:]]*\b(by\shand|manually|in\s(the\s|a\s)?browser)\b )
        | [(\[](manual|human)[)\]]"
    )
    .is_match(words)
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
        task.order.mentions.extend(names(named.split(')').next().unwrap_or(named)));
    }
    if needs_person(&title) {
        task.kind = Some(Kind::Manual);
    }
}

/// Reads one line of a task's detail, if it is a `key: value` that Ralph knows.
pub fn read_line(line: &str, task: &mut Task) -> Result<(), Diagnostic> {
    let Some((label, value)) = line.split_once([':', '：']) else { return Ok(()) };
    let label = label.trim_start_matches(|c: char| c.is_whitespace() || "-*+".contains(c));
    let key = label.trim_matches(['*', '_', ' ']).to_lowercase();
    let value = value.strip_prefix("**").unwrap_or(value).trim();
    match key.as_str() {
        "needs" => {
            let named = names(value);
            if label == "needs" || named.iter().all(|name| name.contains(|c: char| c.is_ascii_digit())) {
                task.needs.extend(named);
                task.order.stated = true;
            }
        }
        "depends on" | "dependencies" | "blocked by" => {
            let named = names(value);
            task.order.stated |= named.is_empty();
            task.order.mentions.extend(named);
        }
        "kind" => {
            let name = value.trim_matches(['`', '*', '.']);
            let hint = "use behaviour, coverage, refactor, chore or manual";
            task.kind =
                Some(name.parse().map_err(|_| task.fault(format!("`{name}` is not a kind of task"), hint))?);
        }
        "files" | "file" => task.files.extend(paths(value)),
        "verify" | "verification" | "done when" => task.verify.extend(command(value)),
        "spec" => task.spec = spec(value),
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

fn paths(value: &str) -> Vec<String> {
    let quoted: Vec<&str> = value.split('`').skip(1).step_by(2).collect();
    let paths = if quoted.is_empty() { value.split([',', ';']).collect() } else { quoted };
    let paths = paths.into_iter().map(|path| path.trim().trim_start_matches("./"));
    paths.filter(|path| !path.is_empty() && !path.eq_ignore_ascii_case("none")).map(String::from).collect()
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

/// The command that `value` names, unless it is prose about something else.
pub fn command(value: &str) -> Option<String> {
    let fence = &value[..value.len() - value.trim_start_matches('`').len()];
    let known = |text: &str| {
        regex!(r"^(\./|(cargo|npm|npx|pnpm|yarn|bunx?|node|deno|pytest|python3?|uv|poetry|tox|ruff|mypy|tsc|go|make|just|mvn|gradle|dotnet|swift|bundle|sh|bash|cd|grep|test -\w)( |$))")
            .is_match(text) && !regex!(r"^(make sure|go to|just \w+ the)\b").is_match(text)
    };
    if fence.is_empty() {
        return (known(value) && !value.contains('`')).then(|| value.into());
    }
    let (code, rest) = value[fence.len()..].split_once(fence)?;
    let code = code.trim();
    let rest = rest.trim().trim_end_matches('.');
    let says_it_passes = regex!(r"^(passes|pass|succeeds|exits|must pass|is green|[-–—#(])").is_match(rest);
    (!code.is_empty() && (rest.is_empty() || (says_it_passes && known(code)))).then(|| code.into())
}

/// The commands under `## Checks`, and under the headings that other tools use for the same thing.
pub fn checks(outline: &Outline) -> Vec<String> {
    let is_checks =
        regex!(r"(?i-u)^[[:punct:]\s0-9]*(checks|(verification|validation) commands|quality gates)[\s:#*]*$");
    let sections = (0..outline.headings.len())
        .filter(|index| is_checks.is_match(&outline.text[outline.headings[*index].words.clone()]));
    let mut commands = vec![];
    for section in sections {
        let mut fenced = false;
        let mut continued = String::new();
        for (line, inert) in outline.lines_in(outline.section(section)) {
            let line = line.trim();
            if line.starts_with("```") || line.starts_with("~~~") {
                fenced = !fenced;
            } else if let Some(start) = line.strip_suffix('\\').filter(|_| fenced) {
                continued.push_str(start);
            } else if fenced && !line.is_empty() && !line.starts_with('#') {
                commands.push(std::mem::take(&mut continued) + line.trim_start_matches("$ "));
            } else if !inert {
                let label = regex!(r"^([-*+•]|[0-9]+[.)])\s*([*\w ]{1,30}:\**\s+)?");
                commands.extend(command(&label.replace(line, "")));
            }
        }
    }
    commands
}
