//! The headings, boxes and code of a markdown file, by source offset.

use std::ops::Range;

use crate::checklist::formats::lines::LineIndex;
use crate::text::one_line;

pub struct Outline<'a> {
    pub text: &'a str,
    pub lines: LineIndex,
    /// Where the content starts, after any front matter.
    pub start: usize,
    pub headings: Vec<Heading>,
    /// List items that have a box, in order. An item's descendants follow it.
    pub items: Vec<Item>,
    /// Code blocks and comments, in order. Nothing in them is a task or a field.
    pub code_and_comments: Vec<Range<usize>>,
}

pub struct Heading {
    pub level: u8,
    /// The heading itself, without what is under it.
    pub span: Range<usize>,
    /// Its words, after any box.
    pub title: Range<usize>,
    pub checkbox: Option<Checkbox>,
}

pub struct Item {
    /// The item and everything under it.
    pub span: Range<usize>,
    /// Its first paragraph, after the box.
    pub title: Range<usize>,
    pub checkbox: Checkbox,
}

pub struct Checkbox {
    /// What is between the brackets.
    pub inside: Range<usize>,
    pub done: bool,
    /// Whether a star follows it, as in Kiro's `[ ]*`.
    pub optional: bool,
    /// The offset after the box and any star.
    pub end: usize,
}

pub struct Line<'a> {
    pub start: usize,
    pub text: &'a str,
    pub is_code_or_comment: bool,
}

impl<'a> Outline<'a> {
    /// The title of a heading, on one line.
    pub fn heading_title(&self, heading: &Heading) -> String {
        one_line(&self.text[heading.title.clone()])
    }

    /// The title of an item, on one line.
    pub fn item_title(&self, item: &Item) -> String {
        one_line(&self.text[item.title.clone()])
    }

    pub fn is_code_or_comment(&self, offset: usize) -> bool {
        let started = self
            .code_and_comments
            .partition_point(|range| range.start <= offset);
        self.code_and_comments[..started]
            .last()
            .is_some_and(|range| range.contains(&offset))
    }

    /// From `offset` to the end of its line.
    pub fn rest_of_line(&self, offset: usize) -> &'a str {
        let rest = &self.text[offset..];
        let end = rest.bytes().position(|byte| byte == b'\n' || byte == b'\r');
        &rest[..end.unwrap_or(rest.len())]
    }

    /// The lines that start within `range`.
    pub fn lines_in(&self, range: Range<usize>) -> impl Iterator<Item = Line<'a>> {
        self.lines
            .starts_from(range.start)
            .iter()
            .take_while(move |start| **start < range.end)
            .map(|start| self.line_at(*start))
    }

    fn line_at(&self, start: usize) -> Line<'a> {
        let text = self.rest_of_line(start);
        let indent = text.len() - text.trim_start().len();
        Line {
            start,
            text,
            is_code_or_comment: self.is_code_or_comment(start + indent),
        }
    }

    /// The indexes of the items that start within `span`.
    pub fn items_in(&self, span: &Range<usize>) -> Range<usize> {
        self.count_items_before(span.start)..self.count_items_before(span.end)
    }

    pub fn count_items_before(&self, offset: usize) -> usize {
        self.items.partition_point(|item| item.span.start < offset)
    }

    /// A heading and everything under it, subheadings included.
    pub fn section(&self, index: usize) -> Range<usize> {
        let heading = &self.headings[index];
        let next = self.headings[index + 1..]
            .iter()
            .find(|next| next.level <= heading.level);
        self.span_until(heading, next)
    }

    /// A heading and what follows it, up to the next heading of any level.
    pub fn section_without_subsections(&self, index: usize) -> Range<usize> {
        self.span_until(&self.headings[index], self.headings.get(index + 1))
    }

    fn span_until(&self, heading: &Heading, next: Option<&Heading>) -> Range<usize> {
        let end = next.map_or(self.text.len(), |next| next.span.start);
        heading.span.start..end
    }
}
