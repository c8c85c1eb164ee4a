//! Everything that Ralph says to an agent or a model, as templates that a project can override.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

use crate::diagnostic::{Diagnostic, Remedy, nearest};
use crate::files::{list_folder, read_text, unreadable_folder};
use crate::regex;
use crate::text::{one_line, printable};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../prompts/", $name, ".md.j2")))),*] };
}

/// Every built-in template, by name.
pub const BUILT_IN: &[(&str, &str)] = built_in![
    "tests",
    "build",
    "repair",
    "dispute",
    "audit",
    "acceptance",
    "brief",
    "rules",
    "services",
    "browser",
    "planner",
    "plan",
    "specs",
    "defects",
    "revise",
    "replan",
    "answer",
    "prd",
    "architecture",
    "spec",
];

/// The folder, within a project, that holds its overrides.
pub const OVERRIDES: &str = "ralph-prompts";

const EXTENSION: &str = ".md.j2";

/// A set of templates. Using an undefined variable is an error.
#[derive(Clone, Debug)]
pub struct Prompts {
    environment: Environment<'static>,
    /// Where diagnostics say that the templates are.
    folder: PathBuf,
    overridden: BTreeSet<String>,
}

impl Default for Prompts {
    fn default() -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.expect("the default delimiters are valid"));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.add_filter("fenced", fenced);
        environment.add_filter("code", code);
        environment.add_filter("inline", inline);
        environment.set_loader(|name| Ok(built_in_source(name).map(String::from)));
        Self {
            environment,
            folder: "prompts".into(),
            overridden: BTreeSet::new(),
        }
    }
}

impl Prompts {
    /// The built-in templates, with those in the project's [`OVERRIDES`] folder in their place.
    pub fn for_project(project: &Path) -> Result<Self, Diagnostic> {
        let mut prompts = Self {
            folder: project.join(OVERRIDES),
            ..Self::default()
        };
        let paths = match list_folder(&prompts.folder) {
            Ok(paths) => paths,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(prompts),
            Err(error) => return Err(unreadable_folder(&prompts.folder, &error)),
        };
        for path in paths {
            if let Some(name) = template_name(&path) {
                prompts.add_override(&name, &path)?;
            }
        }
        Ok(prompts)
    }

    /// The built-in template with this name.
    pub fn source(name: &str) -> Result<&'static str, Diagnostic> {
        built_in_source(name).ok_or_else(|| unknown_prompt(name, Path::new(name)))
    }

    /// Whether the project has its own version of this template.
    pub fn is_overridden(&self, name: &str) -> bool {
        self.overridden.contains(name)
    }

    /// Renders a template with the fields of `variables`.
    pub fn render(&self, name: &str, variables: impl Serialize) -> Result<String, Diagnostic> {
        self.environment
            .get_template(name)
            .and_then(|template| template.render(Serde(variables)))
            .map_err(|error| self.template_fault(name, &error))
    }

    fn add_override(&mut self, name: &str, path: &Path) -> Result<(), Diagnostic> {
        if built_in_source(name).is_none() {
            return Err(unknown_prompt(name, path));
        }
        let source = read_text(path)?
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n");
        self.environment
            .add_template_owned(name.to_owned(), source)
            .map_err(|error| self.template_fault(name, &error))?;
        self.overridden.insert(name.into());
        Ok(())
    }

    fn template_fault(&self, name: &str, error: &minijinja::Error) -> Diagnostic {
        let error = innermost(error);
        let name = error.name().unwrap_or(name);
        let message = match error.detail() {
            Some(detail) => format!("{}: {detail}", error.kind()),
            None => error.kind().to_string(),
        };
        let file = self.folder.join(format!("{name}{EXTENSION}"));
        let hint = "mend the template, or delete it to use the built-in one";
        Diagnostic {
            line: error.line(),
            ..Diagnostic::new(file, message, hint)
        }
    }
}

fn built_in_source(name: &str) -> Option<&'static str> {
    BUILT_IN
        .iter()
        .find(|(built_in, _)| *built_in == name)
        .map(|(_, source)| *source)
}

/// The name of the template in this file, if it is one.
fn template_name(path: &Path) -> Option<String> {
    let file_name = path.file_name()?.to_string_lossy();
    file_name.strip_suffix(EXTENSION).map(String::from)
}

fn unknown_prompt(name: &str, file: &Path) -> Diagnostic {
    let message = format!("there is no prompt named `{name}`");
    match nearest(name, BUILT_IN.iter().map(|(name, _)| *name)) {
        Some(guess) => Diagnostic::new(file, message, format!("did you mean `{guess}`?")),
        None => Diagnostic::new(file, message, "use the name of a built-in prompt")
            .with_remedy(Remedy::ListPrompts),
    }
}

/// An error in an included template is wrapped in one for the line that includes it.
fn innermost(mut error: &minijinja::Error) -> &minijinja::Error {
    while let Some(source) = std::error::Error::source(error)
        && let Some(inner) = source.downcast_ref()
    {
        error = inner;
    }
    error
}

/// A run of backticks that is longer than any in `text`.
fn fence_for(text: &str, min_length: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest_run + 1))
}

/// A code block that `text` cannot break out of.
pub fn fenced(text: &str) -> String {
    let fence = fence_for(text, 3);
    format!("{fence}\n{}\n{fence}", printable(text).trim_end())
}

/// A code span that `text` cannot break out of.
pub fn code(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let fence = fence_for(&text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", text.trim())
}

/// One line of markdown that starts no block, box or comment.
pub fn inline(text: &str) -> String {
    let list_number = regex!(r"^([0-9]+)([.)])");
    let block_marker = regex!(r"^([-+*#>\[<~=|_•–]|```)");
    let line = one_line(text)
        .replace("<!--", "<\\!--")
        .replace("<pre", "<\u{2060}pre");
    let line = list_number.replace(&line, r"$1\$2");
    block_marker.replace(&line, r"\$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_may_be_absent_but_not_unreadable() {
        let project = tempfile::tempdir().unwrap();
        assert!(Prompts::for_project(project.path()).is_ok());

        let folder = project.path().join(OVERRIDES);
        std::fs::write(&folder, "not a folder").unwrap();
        let fault = Prompts::for_project(project.path()).unwrap_err();
        assert_eq!(fault.file, folder);
        assert!(
            fault.message.starts_with("cannot read this folder"),
            "{fault}"
        );
    }
}
