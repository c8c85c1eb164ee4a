//! What headings say about the tasks under them.

use super::outline::Outline;
use crate::checklist::formats::titles::optional_tag;
use crate::checklist::task::Optional;
use crate::regex;
use crate::text::head;

/// Every task carries a copy of its group's name.
const MAX_GROUP_BYTES: usize = 200;

/// What tasks inherit from the headings, or the epic, that they stand under.
#[derive(Clone, Default)]
pub struct Scope {
    /// The phase, or else the nearest heading or epic.
    pub group: String,
    pub in_phase: bool,
    pub optional: Optional,
    /// The tasks are for a person.
    pub manual: bool,
    /// The tasks write tests that are meant to fail.
    pub tests_first: bool,
}

impl Scope {
    /// The scope under an epic's box.
    pub fn of_epic(title: &str, optional: Optional) -> Self {
        Self {
            group: head(title, MAX_GROUP_BYTES),
            optional,
            ..Self::default()
        }
    }

    /// The scope under a heading within this one.
    fn under_heading(&self, title: &str) -> Self {
        let words = title
            .trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase();
        let mut scope = self.clone();
        scope.tests_first |= announces_tests_first(&words);
        scope.manual |= announces_manual_steps(&words);
        if announces_optional_work(&words) {
            scope.optional = scope
                .optional
                .max(Optional::Guessed)
                .max(optional_tag(title));
        }
        if !self.in_phase {
            scope.in_phase = words.starts_with("phase");
            scope.group = head(title, MAX_GROUP_BYTES);
        }
        scope
    }
}

/// The scope under each heading.
pub fn heading_scopes(outline: &Outline) -> Vec<Scope> {
    let headings = &outline.headings;
    let top_level_count = headings.iter().filter(|heading| heading.level == 1).count();
    let mut scopes: Vec<Scope> = vec![];
    let mut ancestors: Vec<usize> = vec![];
    for (index, heading) in headings.iter().enumerate() {
        ancestors.retain(|ancestor| headings[*ancestor].level < heading.level);
        let title = outline.heading_title(heading);
        let is_document_title = index == 0 && heading.level == 1 && top_level_count == 1;
        let scope = match ancestors.last() {
            Some(parent) => scopes[*parent].under_heading(&title),
            // The document's title is about the work, and does not sort it.
            None if is_document_title => Scope {
                group: head(&title, MAX_GROUP_BYTES),
                ..Scope::default()
            },
            None => Scope::default().under_heading(&title),
        };
        scopes.push(scope);
        ancestors.push(index);
    }
    scopes
}

fn announces_tests_first(words: &str) -> bool {
    words.starts_with("tests for user story")
        || regex!(r"^phase [0-9.]+: tests first").is_match(words)
}

fn announces_manual_steps(words: &str) -> bool {
    let manual = regex!(
        r"(?x) ^post-completion | ^manual(\s(steps|tasks|test[a-z]*|verification|checks|qa))?$
            | ^human[\s-](decisions?|reviews?|tasks|steps|only|todos?)(\s(queue|needed|required))?$
            | (^|[(:—–-]\s*) ( (needs|requires|for)\s(a\s|the\s)?(humans?|person|people|owner)
                | (user|human|manual|owner)\s(actions?|input)(\s(needed|required))? )$
            | \((manual|human)$"
    );
    manual.is_match(words)
}

fn announces_optional_work(words: &str) -> bool {
    let optional = regex!(
        r"^(optional|(optional|future) (tasks|work|ideas|enhancements|improvements|features)|nice.to.haves?|out of scope|stretch goals?)( [(\[]optional)?$"
    );
    optional.is_match(words)
}
