//! Writing reports as text, Markdown or HTML.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use ralph_core::regex;
use ralph_core::text::printable;
use ralph_exec::RunRef;
use serde::Serialize;

use super::content::Report;
use crate::args::ReportFormat;
use crate::failure::{OrCannot, Result};
use crate::terminal::outln;

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Full,
    /// Text leaves out what the run's own output has just shown, and Markdown the next commands.
    Brief,
}

#[derive(Serialize)]
struct Page<'a> {
    reports: &'a [Report],
    brief: bool,
}

/// Prints the brief report that closes a run's output.
pub fn print_summary(run: &RunRef) -> Result<()> {
    let report = Report::of(run, ReportFormat::Text)?;
    outln!(
        "\n{}",
        render(&[report], ReportFormat::Text, Length::Brief)?
    );
    Ok(())
}

/// The report as the text of a pull request.
pub fn brief(run: &RunRef) -> Result<String> {
    let report = Report::of_work(run, ReportFormat::Markdown)?;
    let text = render(&[report], ReportFormat::Markdown, Length::Brief)?;
    // Others read it, and a path on this machine may hold the user's name.
    Ok(
        match std::env::home_dir().filter(|home| home.parent().is_some()) {
            Some(home) => text.replace(&plain_markdown(&format!("{}/", home.display())), "\\~/"),
            None => text,
        },
    )
}

pub fn render(reports: &[Report], format: ReportFormat, length: Length) -> Result<String> {
    // The name's extension is what turns on escaping for HTML.
    let (name, template) = match format {
        ReportFormat::Text => ("report.txt", include_str!("templates/report.txt.j2")),
        ReportFormat::Markdown => ("report.md", include_str!("templates/report.md.j2")),
        ReportFormat::Html => ("report.html", include_str!("templates/report.html.j2")),
    };
    let page = Page {
        reports,
        brief: length == Length::Brief,
    };
    let text = environment()?
        .render_named_str(name, template, Serde(page))
        .or_cannot("write the report")?;
    Ok(printable(text.trim_end()))
}

fn environment() -> Result<Environment<'static>> {
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()
        .or_cannot("set up the report")?;
    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_filter("plain", plain_markdown);
    environment.add_filter("code", ralph_core::prompts::code);
    Ok(environment)
}

/// Markdown that shows `text` as it is, with no formatting, link or mention.
fn plain_markdown(text: &str) -> String {
    // GitHub finds mentions, issue numbers and URLs in spite of a backslash, but not across a
    // zero-width space.
    regex!(r"[\\`*_\[\]<>|~&!$]")
        .replace_all(text, r"\$0")
        .replace('@', "@\u{200b}")
        .replace('#', "#\u{200b}")
        .replace("GH-", "GH-\u{200b}")
        .replace("://", ":\u{200b}//")
}
