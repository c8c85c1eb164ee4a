//! What headings say about the tasks under them.

use super::outline::Outline;
use crate::regex;
use crate::text::{head, one_line};

/// Every task carries a copy of its group's name.
const MAX_GROUP_BYTES: usize = 200;

/// What a heading, and those above it, say.
#[derive(Clone, Default)]
pub struct Place {
    pub group: String,
    pub in_phase: bool,
    pub optional: bool,
    pub manual: bool,
    pub tests_first: bool,
}

impl Place {
    /// The place of the tasks under an epic's box.
    pub fn under_box(words: &str, optional: bool) -> Self {
        Self { group: head(words, MAX_GROUP_BYTES), optional, ..Self::default() }
    }
}

/// One place for each heading.
pub fn places(outline: &Outline) -> Vec<Place> {
    let has_title = outline.headings.iter().filter(|heading| heading.level == 1).count() == 1;
    let (mut above, mut places) = (Vec::<(u8, Place)>::new(), vec![]);
    for heading in &outline.headings {
        above.retain(|(level, _)| *level < heading.level);
        let mut place = above.last().map(|(_, place)| place.clone()).unwrap_or_default();
        let words = one_line(&outline.text[heading.words.clone()]);
        // The document's title is about the work, and does not sort it.
        let is_title = has_title && heading.level == 1 && places.is_empty();
        let plain = if is_title {
            String::new()
        } else {
            words.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
        };
        place.tests_first |= plain.starts_with("tests for user story")
            || regex!(r"^phase [0-9.]+: tests first").is_match(&plain);
        place.manual |=
            regex!(r"^(post-completion|manual( (steps|tasks|test[a-z]*|verification|checks|qa))?$)")
                .is_match(&plain);
        place.optional |= regex!(r"^((optional|future)( (tasks|work|ideas|enhancements|improvements|features))?|nice.to.haves?|out of scope|stretch goals?)$").is_match(&plain);
        if !place.in_phase {
            (place.in_phase, place.group) = (plain.starts_with("phase"), head(&words, MAX_GROUP_BYTES));
        }
        above.push((heading.level, place.clone()));
        places.push(place);
    }
    places
}
