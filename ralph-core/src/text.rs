//! Keeping text from users, models and agents short and harmless.

use crate::regex;

/// `text` without escape sequences, control characters or direction overrides. Tabs and newlines
/// stay.
pub fn printable(text: &str) -> String {
    let hidden = regex!(
        r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\p{Cc}\u{202a}-\u{202e}\u{2066}-\u{2069}--\n\t]"
    );
    hidden.replace_all(text, "").into_owned()
}

/// `text` as one printable line, with single spaces.
pub fn one_line(text: &str) -> String {
    let joined = text.split_whitespace().collect::<Vec<_>>().join(" ");
    // Most text is plain, and need not pay for compiling the pattern in `printable`.
    let is_plain_ascii = joined.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    if is_plain_ascii {
        joined
    } else {
        printable(&joined)
    }
}

/// The first `bytes` of `text` at most, with an ellipsis where it was cut.
pub fn head(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)])
    }
}

/// The last `bytes` of `text` at most, with an ellipsis where it was cut.
pub fn tail(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        let start = text.ceil_char_boundary(text.len() - bytes);
        format!("…{}", &text[start..])
    }
}

/// Lower-case words joined by hyphens: safe as a file name and as part of a git ref. May be empty.
pub fn slug(text: &str) -> String {
    const MAX_BYTES: usize = 48;
    let text = text.to_lowercase();
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug = words.join("-");
    slug[..slug.floor_char_boundary(MAX_BYTES)]
        .trim_end_matches('-')
        .into()
}

/// `text` for a commit or a pull request, in which `Fixes #12` would have a forge close that issue.
pub fn without_closing_words(text: &str) -> String {
    let closing = regex!(
        r"(?i)\b(clos|fix|resolv|reopen)(\w{0,3}):?\s+(\S*(?:[#!]|\bgh-|/issues/|/pulls?/)[0-9])"
    );
    closing.replace_all(text, "$1$2 issue $3").into_owned()
}

/// `3 tasks`, `1 task`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// The first few of `items`, joined by commas, and how many more there are.
pub fn some_of<T: AsRef<str>>(items: &[T]) -> String {
    const SHOWN: usize = 8;
    let shown = items
        .iter()
        .take(SHOWN)
        .map(AsRef::as_ref)
        .collect::<Vec<_>>()
        .join(", ");
    if items.len() > SHOWN {
        format!("{shown} and {} more", items.len() - SHOWN)
    } else {
        shown
    }
}

/// A hash that is the same in every build, for names that are stored (FNV-1a).
pub fn stable_hash(bytes: impl AsRef<[u8]>) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x0100_0000_01b3;
    // Short names use the high bits, which the last bytes reach only after a few more rounds.
    const PADDING: [u8; 8] = [0; 8];

    let mut hash = OFFSET_BASIS;
    for byte in bytes.as_ref().iter().chain(&PADDING) {
        hash = (hash ^ u64::from(*byte)).wrapping_mul(PRIME);
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_never_survive() {
        assert_eq!(
            printable("a\x1b[31mb\x1b]0;title\x07c\r\u{9b}\u{202e}d\n\te\x1b"),
            "abcd\n\te"
        );
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("日本語", 4), "日…");
        assert_eq!(tail("日本語", 4), "…語");
    }

    #[test]
    fn no_text_closes_an_issue() {
        for (text, expected) in [
            (
                "Fixes #12, closes: a/b#3",
                "Fixes issue #12, closes issue a/b#3",
            ),
            (
                "resolved https://h/a/b/issues/4",
                "resolved issue https://h/a/b/issues/4",
            ),
            ("Fix GH-5", "Fix issue GH-5"),
            ("Fix the date, as in #12", "Fix the date, as in #12"),
        ] {
            assert_eq!(without_closing_words(text), expected);
        }
    }

    #[test]
    fn a_slug_holds_no_path() {
        assert_eq!(slug("../../Über uns/.git"), "über-uns-git");
    }
}
