//! What the title of a task says: its id, its tags, and whether it needs a person.

use super::references::ids_in_prose;
use crate::checklist::task::{Kind, Optional, Task};
use crate::regex;

/// The text of a heading or a box, split into id and title.
#[derive(Clone)]
pub struct TaskName {
    /// Empty if there is none.
    pub id: String,
    pub title: String,
}

impl TaskName {
    /// A name that is all title.
    pub fn without_id(text: &str) -> Self {
        Self {
            id: String::new(),
            title: text.into(),
        }
    }

    /// Of a heading that names a task, such as `Task 3: Parse dates` or `US-001 Export`.
    pub fn of_heading(text: &str) -> Option<Self> {
        let id_prefix = regex!(
            r"(?x) ^ (?:[^\pL\pN]|[0-9]+[.)]\s)*
              (?: (?i:task|iteration|(?:user\s)?story)\s\#?([A-Za-z]{0,4}-?[0-9]+(?:\.[0-9]+)*[a-z]?\b | [A-Z]\b)
                | ((?i:us|task|story|t)-?(?:[A-Z]+-)?[0-9]+(?:\.[0-9]+)*[a-z]?\b)
                | (?i:task|iteration)\s(?i:(final|setup|zero|one|two|three|[ivx]+)): )
              [\s:.*_\]–—-]*"
        );
        let found = id_prefix.captures(text)?;
        // Each of the pattern's three alternatives captures the id in a group of its own.
        let id = found.get(1).or(found.get(2)).or(found.get(3))?;
        let rest = text[found.get_match().end()..].trim_end_matches(['#', '*', ' ']);
        let title = if rest.is_empty() { text } else { rest };
        Some(Self {
            id: id.as_str().into(),
            title: title.into(),
        })
    }

    /// Of a heading that is a word, a number and a colon in any language, with that word.
    pub fn of_numbered_heading(text: &str) -> Option<(String, Self)> {
        let numbered = regex!(
            r"(?x) ^[^\pL\pN]* (?<word>[\pL\pM]+) \s?[\#№]? (?<id>\d+(?:\.\d+)*) [*_]* \s? ([:：]|\.\s) [\s*_]* (?<title>.+)"
        );
        let found = numbered.captures(text)?;
        let name = Self {
            id: found["id"].into(),
            title: found["title"].trim_end_matches(['#', '*', ' ']).into(),
        };
        Some((found["word"].to_lowercase(), name))
    }

    /// Of a box, such as `T1 Parse dates` or `**2.1** Add login`.
    pub fn of_box(text: &str) -> Self {
        if let Some((first_word, rest)) = text.split_once(' ')
            && !rest.is_empty()
            && let Some(id) = id_in_word(first_word)
        {
            Self {
                id: id.into(),
                title: rest.trim_start_matches([':', '-', '–', '—', ' ']).into(),
            }
        } else {
            Self::without_id(text)
        }
    }

    pub fn has_id(&self) -> bool {
        !self.id.is_empty()
    }
}

fn id_in_word(word: &str) -> Option<&str> {
    let id_shape = regex!(r"^(?:[Tt]|[A-Z]{1,6}-|US|TASK)?[0-9]+(?:\.[0-9]+)*[a-z]?$");
    // Standards, requirements and measures: `UTF-8`, `FR-2`, `4k`.
    let lookalike = regex!(r"^(?:UTF|ISO|RFC|SHA|AES|CVE|AC|SC|N?FR)-|^[0-9]+[a-z]$");
    let id = word.trim_matches(['*', '_', '`', '[', ']', ':', '.', ')']);
    // A bare number is a count, as in `404 page`, unless punctuation makes it a label.
    let is_count = id.chars().all(|c| c.is_ascii_digit()) && !word.ends_with(['.', ':', ')', '*']);
    let is_id = id_shape.is_match(id) && !lookalike.is_match(id) && !is_count;
    is_id.then_some(id)
}

/// Reads the tags and hints in a title, as spec-kit and people write them.
pub fn read_title(task: &mut Task) {
    let title = task.title.to_lowercase();
    task.has_own_id = !task.id.is_empty();
    task.order.parallel = task.title.contains("[P]");
    task.mark_optional(optional_tag(&title));
    task.ends_red |= only_writes_failing_tests(&title);
    if let Some((_, rest)) = title.split_once("depends on") {
        let end = rest.find(')').unwrap_or(rest.len());
        task.order.mentions.extend(ids_in_prose(&rest[..end]));
    }
    if needs_person(&title) {
        task.kind = Some(Kind::Manual);
        task.states_kind = is_tagged_manual(&title);
    }
}

/// A tag stands at either end. Within a title, as in "Take an (optional) limit", it is a word.
pub fn optional_tag(title: &str) -> Optional {
    let tag = regex!(
        r"(?i)^(\[\w+\]|[\s*_])*([(\[]optional[)\]]|optional:)|[(\[]optional[)\]][\s*_.:]*$"
    );
    // The plain search comes first, so that most plans never compile the pattern.
    Optional::stated_if(title.to_lowercase().contains("optional") && tag.is_match(title))
}

fn only_writes_failing_tests(title: &str) -> bool {
    // The plain search comes first, so that most plans never compile the patterns.
    title.contains("failing")
        && regex!(r"^(\[\w+\] *)*(write|add|create) (a |the )?failing (\w+ )?tests?\b")
            .is_match(title)
        && !regex!(r"\b(then|implement|pass)\b").is_match(title)
}

fn is_tagged_manual(title: &str) -> bool {
    regex!(r"(?-u)[(\[](manual|human)[)\]]").is_match(title)
}

/// Whether a step cannot be done, or not be seen to be done, without a person.
pub fn needs_person(step: &str) -> bool {
    let manual_wording = regex!(
        r"(?x) ^(\[[a-z0-9]+\]|(task|step)\s[0-9.]+:|[^\pL\pN])*
          ( (manual|human):
          | deploy(\s(it|to|on)(\s|$)|\s(the|a)\s.*\sto\s(prod|staging)|\.?$)
          | (publish|release|submit)\s(.*\s)?(to|on)\s(the\s)?(npm|pypi|crates\.io|(app|play|web)\sstore|marketplace|production)
          | publish(\s(the|a)(\snew)?\s(package|release|crate|version)|\.?$)
          | manual\s(smoke|test|verification|check|qa) | manually\s(test|verify|check|review|confirm|inspect)
          | (check|verify|test|confirm|review|inspect)\s(.*\s)?
              (by\shand|manually|in\s(the\s|a\s)?browser($|\s*[^\s\w-]|\s(that|and|whether|if|at|for|on|with)\s)) )"
    );
    let step = step.to_lowercase().replace(['*', '_'], "");
    // As in "Verify in browser using the dev-browser skill".
    let addresses_agent = step.contains("browser using");
    is_tagged_manual(&step) || (manual_wording.is_match(&step) && !addresses_agent)
}
