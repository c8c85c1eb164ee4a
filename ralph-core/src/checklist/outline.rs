//! The headings, boxes and code of a markdown file, by source offset.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::source::Lines;
use super::{Document, MAX_DEPTH};
use crate::{Diagnostic, regex};

pub struct Outline<'a> {
    pub text: &'a str,
    pub lines: Lines,
    /// Where the content starts, after any front matter.
    pub start: usize,
    pub headings: Vec<Heading>,
    /// List items that have a box, in order. An item's descendants follow it.
    pub items: Vec<Item>,
    /// Code and comments, in order.
    inert: Vec<Range<usize>>,
}

pub struct Heading {
    pub level: u8,
    /// The heading itself.
    pub span: Range<usize>,
    /// Its words, after any box.
    pub words: Range<usize>,
    pub checkbox: Option<Checkbox>,
}

pub struct Item {
    /// The item and everything under it.
    pub span: Range<usize>,
    /// Its first paragraph, after the box.
    pub words: Range<usize>,
    pub checkbox: Checkbox,
}

#[derive(Clone)]
pub struct Checkbox {
    /// What is between the brackets.
    pub inside: Range<usize>,
    pub done: bool,
    pub optional: bool,
    pub end: usize,
}

impl<'a> Outline<'a> {
    pub fn of(document: &'a Document) -> Result<Self, Diagnostic> {
        let text = document.text.as_str();
        let front_matter = regex!(
            r#"(?sR)\A(?:---|\+\+\+)[ \t]*[\r\n]+(?:#[^\r\n]*[\r\n]+)*[\w"'-]+ ?[:=].*?[\r\n](?:---|\+\+\+)[ \t]*(?:[\r\n]|\z)"#
        );
        let start =
            document.start() + front_matter.find(&text[document.start()..]).map_or(0, |found| found.end());
        let mut outline =
            Self { text, lines: Lines::of(text), start, headings: vec![], items: vec![], inert: vec![] };
        outline.parse().and_then(|()| outline.add_stray_boxes()).map_err(|offset| {
            let message = format!("lists nest deeper than the limit of {MAX_DEPTH}");
            Diagnostic::new(&document.path, message, "flatten them").at(outline.lines.number(offset))
        })?;
        if let Some(offset) = outline.coloured_box() {
            let hint = "remove the codes, which come with text pasted from a terminal";
            return Err(Diagnostic::new(&document.path, "a colour code hides this box", hint)
                .at(outline.lines.number(offset)));
        }
        outline.extend_items();
        outline.end_titles();
        Ok(outline)
    }

    /// A box that a person sees and Markdown does not, so that its task would be left out in silence.
    fn coloured_box(&self) -> Option<usize> {
        let coloured = regex!(r"(?mR)^[ \t\d.)*+-]*(\x1b\[[\d;]*m[ \t\d.)*+-]*)+\[[ xX]\]");
        coloured.find_iter(self.text).map(|found| found.end() - 1).find(|offset| !self.is_inert(*offset))
    }

    fn parse(&mut self) -> Result<(), usize> {
        // The parser knows no lone carriage return in a code fence. Same length, so offsets hold.
        let body = regex!(r"\r\n?").replace_all(&self.text[self.start..], |end: &regex::Captures| {
            if end[0].len() == 1 { "\n" } else { "\r\n" }
        });
        let mut depth = 0;
        for (event, range) in Parser::new(&body).into_offset_iter() {
            let span = range.start + self.start..range.end + self.start;
            match event {
                Event::Start(Tag::Item) if depth == MAX_DEPTH => return Err(span.start),
                Event::Start(Tag::Item) => {
                    depth += 1;
                    self.items.extend(self.item(span));
                }
                Event::End(TagEnd::Item) => depth -= 1,
                Event::Start(Tag::Heading { level, .. }) if depth == 0 => self.add_heading(level as u8, span),
                Event::Start(Tag::CodeBlock(_)) => self.inert.push(span),
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    let hidden = regex!(r"(?si)<!--.*?(?:-->|\z)|<pre\b.*?(?:</pre>|\z)")
                        .find_iter(&self.text[span.clone()]);
                    self.inert
                        .extend(hidden.map(|found| span.start + found.start()..span.start + found.end()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_heading(&mut self, level: u8, span: Range<usize>) {
        let line = self.line_from(span.start);
        let start = span.start + line.len() - line.trim_start_matches(['#', ' ', '\t']).len();
        let checkbox = self.checkbox(start);
        let words = checkbox.as_ref().map_or(start, |checkbox| checkbox.end)..span.start + line.len();
        self.headings.push(Heading { level, span, words, checkbox });
    }

    fn item(&self, span: Range<usize>) -> Option<Item> {
        let line = self.line_from(span.start);
        let marked = line.trim_start();
        let numbered = marked.trim_start_matches(|c: char| c.is_ascii_digit());
        let markers: &[char] =
            if numbered.len() < marked.len() { &['.', ')'] } else { &['-', '*', '+', '•', '–'] };
        let content = numbered.strip_prefix(markers)?.trim_start();
        let checkbox = self.checkbox(span.start + line.len() - content.len())?;
        let start = span.start + line.len() - marked.len();
        let end = span.end.max(span.start + line.len());
        Some(Item { words: checkbox.end..end, span: start..end, checkbox })
    }

    fn checkbox(&self, at: usize) -> Option<Checkbox> {
        let rest = self.line_from(at).strip_prefix('[')?;
        let (inside, after) = rest.split_at(rest[..rest.floor_char_boundary(8)].find(']')?);
        let mark = inside.trim();
        let done = mark.eq_ignore_ascii_case("x");
        let is_mark = done || (mark.chars().count() <= 1 && !mark.contains(char::is_alphanumeric));
        if !is_mark || after.starts_with("](") || after.starts_with("]:") {
            return None;
        }
        let optional = after.strip_prefix("]*").is_some_and(|rest| rest.starts_with(char::is_whitespace));
        let inside = at + 1..at + 1 + inside.len();
        Some(Checkbox { end: inside.end + 1 + usize::from(optional), inside, done, optional })
    }

    /// People type boxes that CommonMark reads as prose, such as `-[ ]`, or `4. [ ]` straight after a paragraph.
    fn add_stray_boxes(&mut self) -> Result<(), usize> {
        let starts = self.lines.starts().iter().filter(|start| **start > self.start).chain([&self.start]);
        let listed =
            |item: &Item| self.items.binary_search_by_key(&item.span.start, |own| own.span.start).is_ok();
        let found = starts.filter_map(|start| self.item(*start..*start));
        let stray: Vec<_> = found.filter(|item| !listed(item) && !self.is_inert(item.span.start)).collect();
        for item in &stray {
            // A stray box that is not indented past the item before it is that item's sibling.
            let column = |offset: usize| offset - self.lines.starts()[self.lines.number(offset) - 1];
            let before = self.items.partition_point(|own| own.span.start < item.span.start);
            for own in self.items[..before].iter_mut().rev().take(MAX_DEPTH) {
                if column(own.span.start) >= column(item.span.start) {
                    own.span.end = own.span.end.min(item.span.start);
                }
            }
        }
        self.items.extend(stray);
        self.items.sort_by_key(|item| item.span.start);
        let column = |offset: usize| offset - self.lines.starts()[self.lines.number(offset) - 1];
        self.items
            .iter()
            .map(|item| item.span.start)
            .find(|start| column(*start) > 4 * MAX_DEPTH)
            .map_or(Ok(()), Err)
    }

    /// What is indented under a box belongs to it even if CommonMark wants more spaces, as after `1.`.
    /// So does one of Ralph's own fields that is not indented at all.
    fn extend_items(&mut self) {
        let starts = self.lines.starts();
        let indent = |line: &str| {
            line.chars()
                .take_while(|c| c.is_whitespace())
                .map(|c| if c == '\t' { 4 } else { 1 })
                .sum::<usize>()
        };
        for index in 0..self.items.len() {
            let span = self.items[index].span.clone();
            let own = indent(self.line_from(starts[self.lines.number(span.start) - 1]));
            let following = starts[starts.partition_point(|start| *start < span.end)..]
                .iter()
                .map(|start| (*start, self.line_from(*start)));
            let belongs = |(_, line): &(usize, &str)| {
                let is_field = || regex!(r"(?i)^\s*[-*+] +(needs|kind|files|verify|spec):").is_match(line);
                indent(line) >= own + 2 || (indent(line) >= own && is_field())
            };
            let last = following.filter(|(_, line)| !line.trim().is_empty()).take_while(belongs).last();
            self.items[index].span.end = last.map_or(span.end, |(start, line)| start + line.len());
        }
    }

    /// A title runs on over wrapped lines, up to a blank line, a list, a block or a `key: value` line.
    fn end_titles(&mut self) {
        let title_end =
            regex!(r"(?:\r\n|\n|\r[^\n])[ \t]*(?:[\r\n]|[-*+•–>#<|]|[0-9]+[.)]|```|~~~|[A-Za-z_ ]{2,24}:)");
        for item in &mut self.items {
            let words = &self.text[item.words.start..item.span.end];
            item.words.end =
                item.words.start + title_end.find(words).map_or(words.len(), |found| found.start());
        }
    }

    pub fn is_inert(&self, offset: usize) -> bool {
        let after = self.inert.partition_point(|range| range.start <= offset);
        after > 0 && self.inert[after - 1].contains(&offset)
    }

    /// From `offset` to the end of its line.
    pub fn line_from(&self, offset: usize) -> &'a str {
        let rest = &self.text[offset..];
        &rest[..rest.bytes().position(|byte| byte == b'\n' || byte == b'\r').unwrap_or(rest.len())]
    }

    /// The lines that start within `range`, each with whether it is code or comment.
    pub fn lines_in(&self, range: Range<usize>) -> impl Iterator<Item = (&'a str, bool)> {
        let first = self.lines.starts().partition_point(|start| *start < range.start);
        self.lines.starts()[first..].iter().take_while(move |start| **start < range.end).map(|start| {
            let line = self.line_from(*start);
            (line, self.is_inert(start + line.len() - line.trim_start().len()))
        })
    }

    /// The indexes of the items that start within `span`.
    pub fn items_in(&self, span: &Range<usize>) -> Range<usize> {
        let before = |offset: usize| self.items.partition_point(|item| item.span.start < offset);
        before(span.start)..before(span.end)
    }

    /// A heading and everything under it.
    pub fn section(&self, index: usize) -> Range<usize> {
        let heading = &self.headings[index];
        let next = self.headings[index + 1..].iter().find(|next| next.level <= heading.level);
        heading.span.start..next.map_or(self.text.len(), |next| next.span.start)
    }
}
