//! From markdown to an outline: CommonMark first, then allowances for how people really type.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::outline::{Checkbox, Heading, Item, Outline};
use crate::checklist::document::Document;
use crate::checklist::formats::lines::LineIndex;
use crate::diagnostic::Diagnostic;
use crate::regex;

/// The deepest that lists may nest.
pub const MAX_DEPTH: usize = 32;
const TAB_WIDTH: usize = 4;
/// The closing bracket of a box is within this many bytes of the opening one.
const MAX_BOX_BYTES: usize = 8;

/// Markdown that is refused, with the offset of the cause.
enum Unreadable {
    NestedTooDeep(usize),
    ColouredBox(usize),
}

pub fn parse_outline(document: &Document) -> Result<Outline<'_>, Diagnostic> {
    let mut outline = Outline {
        text: &document.text,
        lines: LineIndex::of(&document.text),
        start: end_of_front_matter(document),
        headings: vec![],
        items: vec![],
        code_and_comments: vec![],
    };
    match fill_outline(&mut outline) {
        Ok(()) => Ok(outline),
        Err(Unreadable::NestedTooDeep(offset)) => {
            let message = format!("lists nest deeper than the limit of {MAX_DEPTH}");
            let fault = Diagnostic::new(&document.path, message, "flatten them");
            Err(fault.at(outline.lines.number(offset)))
        }
        Err(Unreadable::ColouredBox(offset)) => {
            let hint = "remove the codes, which come with text pasted from a terminal";
            let fault = Diagnostic::new(&document.path, "a colour code hides this box", hint);
            Err(fault.at(outline.lines.number(offset)))
        }
    }
}

fn fill_outline(outline: &mut Outline) -> Result<(), Unreadable> {
    read_commonmark(outline)?;
    add_stray_boxes(outline);
    refuse_deep_indents(outline)?;
    refuse_coloured_boxes(outline)?;
    for index in 0..outline.items.len() {
        let end = end_of_item(outline, &outline.items[index]);
        let item = &mut outline.items[index];
        item.span.end = end;
        item.title.end = item.title.start + title_length(&outline.text[item.title.start..end]);
    }
    Ok(())
}

fn end_of_front_matter(document: &Document) -> usize {
    let front_matter = regex!(
        r#"(?sR)\A(?:---|\+\+\+)[ \t]*[\r\n]+(?:#[^\r\n]*[\r\n]+)*[\w"'-]+ ?[:=].*?[\r\n](?:---|\+\+\+)[ \t]*(?:[\r\n]|\z)"#
    );
    let start = document.content_start();
    match front_matter.find(&document.text[start..]) {
        Some(found) => start + found.end(),
        None => start,
    }
}

fn read_commonmark(outline: &mut Outline) -> Result<(), Unreadable> {
    let body = replace_lone_returns(&outline.text[outline.start..]);
    // A pasted heading may have a no-break space after its hashes. Two spaces are as long.
    let body = regex!(r"(?m)^(#+)\u{a0}").replace_all(&body, "$1  ");
    let mut depth = 0;
    for (event, range) in Parser::new(&body).into_offset_iter() {
        let span = outline.start + range.start..outline.start + range.end;
        match event {
            Event::Start(Tag::Item) => {
                depth += 1;
                if depth > MAX_DEPTH {
                    return Err(Unreadable::NestedTooDeep(span.start));
                }
                if let Some(item) = parse_item(outline, span) {
                    outline.items.push(item);
                }
            }
            Event::End(TagEnd::Item) => depth -= 1,
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => {
                let heading = parse_heading(outline, level as u8, span);
                outline.headings.push(heading);
            }
            Event::Start(Tag::CodeBlock(_)) => outline.code_and_comments.push(span),
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => add_html_comments(outline, span),
            _ => {}
        }
    }
    Ok(())
}

/// The parser knows no lone carriage return in a code fence. The length stays, so offsets hold.
fn replace_lone_returns(text: &str) -> Cow<'_, str> {
    regex!(r"\r\n?").replace_all(text, |line_end: &regex::Captures| match &line_end[0] {
        "\r" => "\n",
        _ => "\r\n",
    })
}

/// Of the HTML in `span`, only comments and `<pre>` hide a box. One in `<details>` still counts.
fn add_html_comments(outline: &mut Outline, span: Range<usize>) {
    let comment_or_pre = regex!(r"(?si)<!--.*?(?:-->|\z)|<pre\b.*?(?:</pre>|\z)");
    for found in comment_or_pre.find_iter(&outline.text[span.clone()]) {
        let range = span.start + found.start()..span.start + found.end();
        outline.code_and_comments.push(range);
    }
}

fn parse_heading(outline: &Outline, level: u8, span: Range<usize>) -> Heading {
    let line = outline.rest_of_line(span.start);
    let line_end = span.start + line.len();
    let content_start = line_end - line.trim_start_matches(['#', ' ', '\t', '\u{a0}']).len();
    let checkbox = parse_checkbox(outline, content_start);
    let title_start = checkbox
        .as_ref()
        .map_or(content_start, |checkbox| checkbox.end);
    Heading {
        level,
        span,
        title: title_start..line_end,
        checkbox,
    }
}

/// The list item at `span`, if it has a box. It takes up its first line at least.
fn parse_item(outline: &Outline, span: Range<usize>) -> Option<Item> {
    let line = outline.rest_of_line(span.start);
    let line_end = span.start + line.len();
    let unindented = line.trim_start();
    let content = strip_list_marker(unindented)?.trim_start();
    let checkbox = parse_checkbox(outline, line_end - content.len())?;
    let start = line_end - unindented.len();
    let end = span.end.max(line_end);
    Some(Item {
        span: start..end,
        title: checkbox.end..end,
        checkbox,
    })
}

fn strip_list_marker(line: &str) -> Option<&str> {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+', '•', '–'])
    }
}

fn parse_checkbox(outline: &Outline, offset: usize) -> Option<Checkbox> {
    let rest = outline.rest_of_line(offset).strip_prefix('[')?;
    let length = rest[..rest.floor_char_boundary(MAX_BOX_BYTES)].find(']')?;
    let mark = rest[..length].trim();
    let after_box = &rest[length + 1..];

    let done = mark.eq_ignore_ascii_case("x");
    // A letter or a digit makes it a tag, such as `[P]`.
    let is_open = mark.chars().count() <= 1 && !mark.contains(char::is_alphanumeric);
    let is_link = after_box.starts_with(['(', ':']);
    if is_link || !(done || is_open) {
        return None;
    }

    let optional = after_box
        .strip_prefix('*')
        .is_some_and(|rest| rest.starts_with(char::is_whitespace));
    let inside = offset + 1..offset + 1 + length;
    let closing = if optional { "]*" } else { "]" };
    Some(Checkbox {
        end: inside.end + closing.len(),
        inside,
        done,
        optional,
    })
}

/// People type boxes that CommonMark reads as prose, such as `-[ ]`, or `4. [ ]` straight after a
/// paragraph.
fn add_stray_boxes(outline: &mut Outline) {
    // The content can start within a line, after a byte-order mark.
    let later_lines = outline.lines.starts_from(outline.start + 1);
    let strays: Vec<Item> = std::iter::once(&outline.start)
        .chain(later_lines)
        .filter_map(|start| parse_item(outline, *start..*start))
        .filter(|item| is_stray(outline, item))
        .collect();
    for stray in &strays {
        end_siblings_at(outline, stray.span.start);
    }
    outline.items.extend(strays);
    outline.items.sort_by_key(|item| item.span.start);
}

fn is_stray(outline: &Outline, item: &Item) -> bool {
    let start = item.span.start;
    let is_listed = outline
        .items
        .binary_search_by_key(&start, |listed| listed.span.start)
        .is_ok();
    !is_listed && !outline.is_code_or_comment(start)
}

/// A stray box that is not indented past an item before it is not part of that item.
fn end_siblings_at(outline: &mut Outline, stray_start: usize) {
    let stray_column = outline.lines.column(stray_start);
    let earlier_count = outline.count_items_before(stray_start);
    for item in outline.items[..earlier_count]
        .iter_mut()
        .rev()
        .take(MAX_DEPTH)
    {
        if outline.lines.column(item.span.start) >= stray_column {
            item.span.end = item.span.end.min(stray_start);
        }
    }
}

/// Stray boxes nest by their indent alone, so the limit on depth has to apply to that too.
fn refuse_deep_indents(outline: &Outline) -> Result<(), Unreadable> {
    for item in &outline.items {
        if outline.lines.column(item.span.start) > TAB_WIDTH * MAX_DEPTH {
            return Err(Unreadable::NestedTooDeep(item.span.start));
        }
    }
    Ok(())
}

/// A person sees such a box and markdown does not, so its task would be left out in silence.
fn refuse_coloured_boxes(outline: &Outline) -> Result<(), Unreadable> {
    let coloured_box = regex!(r"(?mR)^[ \t\d.)*+-]*(\x1b\[[\d;]*m[ \t\d.)*+-]*)+\[[ xX]\]");
    for found in coloured_box.find_iter(outline.text) {
        let closing_bracket = found.end() - 1;
        if !outline.is_code_or_comment(closing_bracket) {
            return Err(Unreadable::ColouredBox(closing_bracket));
        }
    }
    Ok(())
}

/// Where `item` ends, with the lines that belong to it although CommonMark says otherwise.
fn end_of_item(outline: &Outline, item: &Item) -> usize {
    let first_line = outline.rest_of_line(outline.lines.line_start(item.span.start));
    let item_indent = indent_width(first_line);
    let mut end = item.span.end;
    for &start in outline.lines.starts_from(item.span.end) {
        let line = outline.rest_of_line(start);
        if line.trim().is_empty() {
            continue;
        }
        if !continues_item(line, item_indent) {
            break;
        }
        end = start + line.len();
    }
    end
}

/// What is indented under a box belongs to it even if CommonMark wants more spaces, as after `1.`.
/// So does one of Ralph's own fields that is not indented at all.
fn continues_item(line: &str, item_indent: usize) -> bool {
    let own_field = regex!(r"(?i)^\s*[-*+] +(needs|kind|covers|files|verify|spec):");
    let indent = indent_width(line);
    indent >= item_indent + 2 || (indent >= item_indent && own_field.is_match(line))
}

fn indent_width(line: &str) -> usize {
    line.chars()
        .take_while(|c| c.is_whitespace())
        .map(|c| if c == '\t' { TAB_WIDTH } else { 1 })
        .sum()
}

/// A title runs on over wrapped lines, up to a blank line, a list, a block or a `key: value` line.
fn title_length(item_text: &str) -> usize {
    let title_end = regex!(
        r"(?:\r\n|\n|\r[^\n])[ \t]*(?:[\r\n]|[-*+•–>#<|]|[0-9]+[.)]|```|~~~|[A-Za-z_ ]{2,24}:)"
    );
    title_end
        .find(item_text)
        .map_or(item_text.len(), |found| found.start())
}
