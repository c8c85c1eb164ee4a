//! Commit messages in a repository's own style.

use crate::checklist::Kind;
use crate::regex;
use crate::text::one_line;

/// What git's own tools, and most linters, take for the longest line.
const WIDTH: usize = 72;

/// How a repository words its subjects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// The change in plain words.
    #[default]
    Plain,
    /// `feat: add dates`, or with a capital letter after the colon.
    Conventional {
        /// Whether it has that capital.
        is_capitalised: bool,
    },
    /// The user's own text, with `{title}`, `{id}` and `{type}` in it.
    Template(String),
}

/// What a commit does.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// The id of its task.
    pub id: &'a str,
    /// One line.
    pub title: &'a str,
    /// What sort of work it is.
    pub kind: Kind,
}

impl Style {
    /// The one that most of these subjects have. Merges and reverts are worded by git, and say nothing.
    pub fn of_history<'a>(subjects: impl IntoIterator<Item = &'a str>) -> Self {
        let is_by_person = |subject: &&str| !regex!("^(Merge|Revert) ").is_match(subject);
        let subjects = Vec::from_iter(subjects.into_iter().filter(is_by_person));
        let described = Vec::from_iter(subjects.iter().filter_map(|subject| description(subject)));
        let capitalised = described
            .iter()
            .filter(|text| text.starts_with(char::is_uppercase));
        // One such commit may be chance.
        if described.len() < 2 || 2 * described.len() <= subjects.len() {
            return Self::Plain;
        }
        Self::Conventional {
            is_capitalised: 2 * capitalised.count() > described.len(),
        }
    }

    /// The first line of the message.
    pub fn subject(&self, change: &Change<'_>) -> String {
        let title = one_line(change.title);
        let subject = match self {
            Self::Template(template) => regex!(r"\{(title|id|type)\}")
                .replace_all(template, |found: &regex::Captures| match &found[1] {
                    "title"
                        if regex!(r"^(\{type\}|[a-z]+)(\(.*\))?: \{title\}").is_match(template) =>
                    {
                        uncapitalised(&title)
                    }
                    "title" => title.clone(),
                    "id" => change.id.into(),
                    _ => type_of(change).into(),
                })
                .into(),
            Self::Conventional { is_capitalised } if description(&title).is_none() => {
                let words = title.trim_end_matches('.');
                let words = if *is_capitalised {
                    words.into()
                } else {
                    uncapitalised(words)
                };
                format!("{}: {words}", type_of(change))
            }
            Self::Conventional { .. } | Self::Plain => title,
        };
        shortened(&subject, WIDTH)
    }
}

/// `text` as a paragraph that starts with `label`. Its later lines are indented, so that nothing in it
/// can pass for a trailer, a comment or a revert.
pub fn paragraph(label: &str, text: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .subsequent_indent("  ")
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&format!("{label}: {}", one_line(text)), options)
}

/// What follows the type in a Conventional Commit.
fn description(subject: &str) -> Option<&str> {
    let prefix = regex!(
        r"^(feat|fix|chore|docs|tests?|refactor|build|ci|perf|style|revert)(\([^)]*\))?!?: "
    );
    Some(&subject[prefix.find(subject)?.end()..])
}

fn type_of(change: &Change<'_>) -> &'static str {
    match change.kind {
        Kind::Behaviour if regex!(r"(?i)^(fix|mend|repair|correct)\b").is_match(change.title) => {
            "fix"
        }
        Kind::Behaviour => "feat",
        Kind::Coverage => "test",
        Kind::Refactor => "refactor",
        Kind::Chore | Kind::Manual => "chore",
    }
}

/// A name such as `CSV` or `GitHub` keeps its capitals.
fn uncapitalised(text: &str) -> String {
    let first_word = regex!(r"^\p{Lu}\p{Ll}*\b");
    first_word
        .replace(text, |word: &regex::Captures| word[0].to_lowercase())
        .into()
}

/// `subject`, cut at a word if it has more than `width` characters.
pub fn shortened(subject: &str, width: usize) -> String {
    let Some((end, _)) = subject.char_indices().nth(width) else {
        return subject.into();
    };
    let cut = subject[..end]
        .rfind(' ')
        .filter(|space| *space > end / 2)
        .unwrap_or(end);
    subject[..cut]
        .trim_end_matches([',', ';', ':', '.', ' '])
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_follows_the_history() {
        let lower = "feat: a|fix(core)!: b|Tidy|Merge branch 'x'";
        let long = "Word ".repeat(20);
        for (history, title, kind, expected) in [
            ("Add a|feat: b", "Add dates", Kind::Behaviour, "Add dates"),
            ("chore: start", "Add dates", Kind::Behaviour, "Add dates"),
            ("net: a|mm: b", "Add dates", Kind::Behaviour, "Add dates"),
            (lower, "Add dates.", Kind::Behaviour, "feat: add dates"),
            (lower, "Fix dates", Kind::Behaviour, "fix: fix dates"),
            (lower, "CSV export", Kind::Coverage, "test: CSV export"),
            (lower, "docs: say more", Kind::Chore, "docs: say more"),
            ("feat: A|fix: B", "Tidy", Kind::Refactor, "refactor: Tidy"),
            ("", &long, Kind::Chore, &long[..69]),
        ] {
            let change = Change {
                id: "T1",
                title,
                kind,
            };
            assert_eq!(
                Style::of_history(history.split('|')).subject(&change),
                expected
            );
        }
    }

    #[test]
    fn a_title_stays_text_in_a_template() {
        let change = Change {
            id: "T1",
            title: "Add {id}",
            kind: Kind::Chore,
        };
        let style = Style::Template("[{id}] {type}: {title}".into());
        assert_eq!(style.subject(&change), "[T1] chore: Add {id}");
    }

    #[test]
    fn no_line_of_a_paragraph_starts_with_its_text() {
        let text = format!(
            "{}\nThis reverts commit 1\n\nRalph-Task: T9",
            "a ".repeat(32)
        );
        let lines = paragraph("Notes", &text);
        assert!(
            lines.lines().skip(1).all(|line| line.starts_with("  ")),
            "{lines}"
        );
    }
}
