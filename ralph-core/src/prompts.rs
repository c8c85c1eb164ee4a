//! Everything that Ralph says to an agent or a model, as templates that a project can override.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

use crate::{Diagnostic, files, nearest, text};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../prompts/", $name, ".md.j2")))),*] };
}

/// Every built-in template, by name.
pub const BUILT_IN: &[(&str, &str)] = built_in![
    "tests", "build", "repair", "dispute", "brief", "rules", "planner", "plan", "specs", "defects", "revise",
    "replan", "review", "answer", "prd", "spec",
];

/// The folder, within a project, that holds its overrides.
pub const OVERRIDES: &str = "ralph-prompts";

/// A set of templates. Using an undefined variable is an error.
#[derive(Clone, Debug)]
pub struct Prompts {
    environment: Environment<'static>,
    folder: PathBuf,
    overridden: BTreeSet<String>,
}

impl Default for Prompts {
    fn default() -> Self {
        let mut environment = Environment::new();
        let syntax =
            SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
        environment.set_syntax(syntax.expect("the default delimiters are valid"));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.add_filter("fenced", fenced);
        environment.add_filter("code", code);
        environment.add_filter("inline", inline);
        environment.set_loader(|name| {
            Ok(BUILT_IN.iter().find(|(own, _)| *own == name).map(|(_, source)| source.to_string()))
        });
        Self { environment, folder: "prompts".into(), overridden: BTreeSet::new() }
    }
}

impl Prompts {
    /// The built-in templates, with those in the project's [`OVERRIDES`] folder in their place.
    pub fn for_project(project: &Path) -> Result<Self, Diagnostic> {
        let mut prompts = Self { folder: project.join(OVERRIDES), ..Self::default() };
        for path in
            std::fs::read_dir(&prompts.folder).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(name) = file_name.strip_suffix(".md.j2") {
                Self::source(name).map_err(|fault| Diagnostic { file: path.clone(), ..fault })?;
                prompts.add(
                    name,
                    files::read_text(&path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
                )?;
            }
        }
        Ok(prompts)
    }

    /// The built-in template with this name.
    pub fn source(name: &str) -> Result<&'static str, Diagnostic> {
        BUILT_IN.iter().find(|(own, _)| *own == name).map(|(_, source)| *source).ok_or_else(|| {
            let guess = nearest(name, BUILT_IN.iter().map(|(name, _)| *name));
            let hint =
                guess.map_or("`ralph prompts` lists them".into(), |name| format!("did you mean `{name}`?"));
            Diagnostic::new(name, format!("there is no prompt named `{name}`"), hint)
        })
    }

    /// Whether the project has its own version of this template.
    pub fn is_overridden(&self, name: &str) -> bool {
        self.overridden.contains(name)
    }

    /// Renders a template with the fields of `variables`.
    pub fn render(&self, name: &str, variables: impl Serialize) -> Result<String, Diagnostic> {
        let rendered =
            self.environment.get_template(name).and_then(|template| template.render(Serde(variables)));
        rendered.map_err(|error| self.fault(name, &error))
    }

    fn add(&mut self, name: &str, source: String) -> Result<(), Diagnostic> {
        self.environment
            .add_template_owned(name.to_owned(), source)
            .map_err(|error| self.fault(name, &error))?;
        self.overridden.insert(name.into());
        Ok(())
    }

    fn fault(&self, name: &str, mut error: &minijinja::Error) -> Diagnostic {
        // A fault in an included template is wrapped in one for the line that includes it.
        while let Some(inner) = std::error::Error::source(error).and_then(|inner| inner.downcast_ref()) {
            error = inner;
        }
        let file = self.folder.join(format!("{}.md.j2", error.name().unwrap_or(name)));
        let message = format!(
            "{}{}",
            error.kind(),
            error.detail().map(|detail| format!(": {detail}")).unwrap_or_default()
        );
        Diagnostic {
            line: error.line(),
            ..Diagnostic::new(file, message, "mend the template, or delete it to use the built-in one")
        }
    }
}

fn backticks(text: &str, at_least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(at_least))
}

/// A code block that `text` cannot break out of.
pub fn fenced(text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}\n{}\n{fence}", text::printable(text).trim_end())
}

/// A code span that `text` cannot break out of.
pub fn code(text: &str) -> String {
    let text = text::printable(text).replace('\n', " ");
    let (fence, padding) = (backticks(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", text.trim())
}

/// One line of markdown that starts no block, box or comment.
pub fn inline(text: &str) -> String {
    let line = text::one_line(text).replace("<!--", "<\\!--").replace("<pre", "<\u{2060}pre");
    let line = crate::regex!(r"^([0-9]+)([.)])").replace(&line, r"$1\$2");
    crate::regex!(r"^([-+*#>\[<~=|_•–]|```)").replace(&line, r"\$1").into_owned()
}
