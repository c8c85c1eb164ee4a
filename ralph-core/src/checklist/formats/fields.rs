//! The `key: value` lines under a task.

use super::commands::{Wording, commands_in_block, parse_commands};
use super::references::{
    document_path, ids_in_list, ids_in_prose, paths_in_list, paths_leading_item,
};
use crate::checklist::task::Task;
use crate::diagnostic::Diagnostic;
use crate::ids::TaskId;
use crate::regex;
use crate::text::head;

const MAX_QUOTE_BYTES: usize = 200;

/// What is wrong or doubtful in a task's fields.
#[derive(Default)]
pub struct Findings {
    pub faults: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// Reads the lines of a task's detail into it. The items nested under an empty `files:` or `verify:`
/// are its value. Each line comes with whether it is code or a comment.
pub fn read_fields<'a>(lines: impl Iterator<Item = (&'a str, bool)>, task: &mut Task) -> Findings {
    let mut findings = Findings::default();
    // The empty field that the current line is under, if any, with its indent.
    let mut outer: Option<(Field, usize)> = None;
    let mut block = vec![];
    for (line, is_code) in lines.filter(|(line, _)| !line.trim().is_empty()) {
        if is_code {
            let is_command = outer.as_ref().is_some_and(|(field, _)| {
                field.key == "verify" && field.wording == Wording::Native
            }) && !regex!(r"^\s*(```|~~~|<!--)").is_match(line);
            block.extend(is_command.then(|| line.trim()));
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        outer.take_if(|(_, outer_indent)| indent <= *outer_indent);
        let field = match &outer {
            Some((list, _)) if list.is_verify() => Some(Field {
                value: line.trim().trim_start_matches(['-', '*', '+', ' ']),
                ..list.clone()
            }),
            Some(_) if let Some(paths) = paths_leading_item(line) => {
                task.files.extend(paths);
                None
            }
            _ => Field::parse(line),
        };
        let Some(field) = field else {
            continue;
        };
        let is_list = field.is_verify() || matches!(field.key.as_str(), "files" | "file");
        if is_list && field.value.trim_matches('*').is_empty() {
            outer = Some((field, indent));
        } else if field.is_verify() {
            findings.warnings.extend(field.apply_verify(task));
        } else {
            findings.faults.extend(field.apply(task).err());
        }
    }
    task.verify.extend(commands_in_block(&block));
    findings
}

#[derive(Clone)]
struct Field<'a> {
    /// In lower case, and without emphasis.
    key: String,
    value: &'a str,
    wording: Wording,
}

impl<'a> Field<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (label, value) = line.split_once([':', '：'])?;
        let label = label.trim_start_matches(|c: char| c.is_whitespace() || "-*+".contains(c));
        let key = label.trim_matches(['*', '_', ' ']).to_lowercase();
        let value = value.strip_prefix("**").unwrap_or(value).trim();
        let wording = if label == key {
            Wording::Native
        } else {
            Wording::Foreign
        };
        Some(Self {
            key,
            value,
            wording,
        })
    }

    /// A key that Ralph does not know is prose, and changes nothing.
    fn apply(&self, task: &mut Task) -> Result<(), Diagnostic> {
        match self.key.as_str() {
            "needs" => self.apply_needs(task),
            "depends on" | "dependencies" | "blocked by" => self.apply_mentions(task),
            "covers" => task.covers.extend(
                ids_in_prose(self.value)
                    .into_iter()
                    .filter(|id| looks_like_requirement(id)),
            ),
            "kind" => self.apply_kind(task)?,
            "files" | "file" => task.files.extend(paths_in_list(self.value)),
            "spec" => task.spec = self.spec(),
            "priority" => task.priority = parse_priority(self.value),
            "agent" => task.agent = self.name(),
            "model" => task.model = self.name(),
            "closes" if names_an_issue(self.value) => task.closes = Some(self.value.into()),
            _ => {}
        }
        Ok(())
    }

    fn is_verify(&self) -> bool {
        matches!(self.key.as_str(), "verify" | "verification" | "done when")
    }

    /// What is no command is still told to the agent, but its author may expect it to be run.
    fn apply_verify(&self, task: &mut Task) -> Option<Diagnostic> {
        let commands = parse_commands(self.value, self.wording);
        let is_expected_to_run = self.key != "done when" && !task.done;
        let warning = (commands.is_empty() && is_expected_to_run).then(|| {
            let message = format!(
                "this `{}` is not run: {}",
                self.key,
                head(self.value, MAX_QUOTE_BYTES)
            );
            task.fault(
                message,
                "if it is a command, write it as `- verify: `, then only that in backticks",
            )
        });
        task.verify.extend(commands);
        warning
    }

    fn apply_needs(&self, task: &mut Task) {
        let needs = ids_in_list(self.value);
        if self.wording == Wording::Native || needs.iter().all(|need| looks_like_id(need)) {
            task.needs.extend(needs.into_iter().map(TaskId::from));
            task.order.states_all_needs = true;
        }
    }

    fn apply_mentions(&self, task: &mut Task) {
        if regex!(r"(?i-u)^(none|nothing|n/a)\b").is_match(self.value) {
            task.order.states_all_needs = true;
        } else {
            task.order.mentions.extend(ids_in_prose(self.value));
        }
    }

    fn apply_kind(&self, task: &mut Task) -> Result<(), Diagnostic> {
        if let Ok(kind) = self.value.trim_matches(['`', '*', '.']).parse() {
            task.kind = Some(kind);
            task.states_kind = true;
        } else if self.wording == Wording::Native {
            return Err(task.fault(
                format!("`{}` is not a kind of task", self.value),
                "use behaviour, coverage, refactor, chore or manual",
            ));
        }
        Ok(())
    }

    /// The name of an agent or a model. `Model: User has an email` is prose.
    fn name(&self) -> Option<String> {
        let name = self.value.trim_matches('`');
        let is_name =
            self.wording == Wording::Native && regex!(r"^\w[\w.:/@\[\]-]*$").is_match(name);
        is_name.then(|| name.into())
    }

    fn spec(&self) -> Option<String> {
        let path = document_path(self.value)?;
        let is_link = self.value.contains("](");
        // As in `Spec: see section 3 of design.md`.
        let is_prose = self.wording == Wording::Foreign && !is_link && path.contains(' ');
        if is_prose { None } else { Some(path) }
    }
}

pub fn names_an_issue(text: &str) -> bool {
    regex!(r"^(#|https?://\S+/issues/)[0-9]+$").is_match(text)
}

fn looks_like_requirement(word: &str) -> bool {
    regex!(r"^[A-Z]{1,3}-?[0-9]+$").is_match(word)
}

fn looks_like_id(word: &str) -> bool {
    regex!(r"^(?i:t|[a-z]+-)?[0-9][0-9.]*$").is_match(word)
}

/// A number, `P1`, or a word from `critical` to `low`.
pub fn parse_priority(value: &str) -> Option<u32> {
    let word = value.split_whitespace().next()?.to_lowercase();
    match word.as_str() {
        "critical" => Some(0),
        "high" => Some(1),
        "medium" => Some(2),
        "low" => Some(3),
        // Some programs write every number of a JSON file with a point.
        number => number
            .trim_start_matches('p')
            .trim_end_matches(".0")
            .parse()
            .ok(),
    }
}
