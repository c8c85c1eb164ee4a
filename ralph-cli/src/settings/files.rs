//! Settings from the project's `ralph.toml` and the user's `config.toml`.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use ralph_core::files::read_text;
use ralph_core::{Diagnostic, nearest};

use super::layer::Layer;
use super::schema::Settings;
use crate::failure::Result;
use crate::files::is_absent;

pub fn user_layer() -> Result<Layer> {
    match user_file() {
        Some(path) => read_layer(&path),
        None => Ok(Layer::new()),
    }
}

pub fn project_layer(project: &Path) -> Result<Layer> {
    let path = project.join("ralph.toml");
    let layer = read_layer(&path)?;
    if layer.contains_key("planner-url") {
        let user_file = user_file().unwrap_or_else(|| "~/.config/ralph/config.toml".into());
        let hint = format!(
            "a repository must not choose where your key goes; set it in {} or as RALPH_PLANNER_URL",
            user_file.display()
        );
        return Err(Diagnostic::new(path, "`planner-url` is not allowed here", hint).into());
    }
    Ok(layer)
}

/// A user with no home folder has no such file.
fn user_file() -> Option<PathBuf> {
    match etcetera::choose_base_strategy() {
        Ok(folders) => Some(folders.config_dir().join("ralph/config.toml")),
        Err(error) => {
            tracing::debug!(%error, "there is no folder for the user's settings");
            None
        }
    }
}

fn read_layer(path: &Path) -> Result<Layer> {
    if is_absent(path) {
        return Ok(Layer::new());
    }
    let text = read_text(path)?;
    parse(&text).map_err(|error| diagnose(path, &text, &error).into())
}

fn parse(text: &str) -> Result<Layer, toml::de::Error> {
    // Validated before it is merged with other layers, while a fault can be traced to its line.
    toml::from_str::<Settings>(text)?;
    toml::from_str(text)
}

fn diagnose(path: &Path, text: &str, error: &toml::de::Error) -> Diagnostic {
    let message = error.message();
    let fault = match UnknownName::in_message(message) {
        Some(unknown) => Diagnostic::new(path, unknown.message(), unknown.hint()),
        None => Diagnostic::new(path, message, syntax_hint(message)),
    };
    match error.span() {
        Some(span) => fault.at(line_number(text, span.start)),
        None => fault,
    }
}

fn syntax_hint(message: &str) -> &'static str {
    if message.contains("expected a sequence") {
        r#"write a list, as in ["one", "two"]"#
    } else {
        "text goes in straight quotes and a number in none, as in heartbeat = \"6m\" or jobs = 2; \
         `ralph schema` has each type"
    }
}

fn line_number(text: &str, offset: usize) -> usize {
    let before = &text[..text.floor_char_boundary(offset)];
    before.matches('\n').count() + 1
}

/// A setting or a value that does not exist, and those that do.
struct UnknownName<'a> {
    noun: &'static str,
    name: &'a str,
    known: Vec<&'a str>,
}

impl<'a> UnknownName<'a> {
    /// Reads serde's "unknown field `a`, expected one of `b`, `c`", which has no typed form.
    fn in_message(message: &'a str) -> Option<Self> {
        let noun = if message.starts_with("unknown field") {
            "setting"
        } else if message.starts_with("unknown variant") {
            "value"
        } else {
            return None;
        };
        let mut quoted = message.split('`').skip(1).step_by(2);
        let name = quoted.next()?;
        let known = quoted.collect();
        Some(Self { noun, name, known })
    }

    fn message(&self) -> String {
        format!("there is no {} `{}`", self.noun, self.name)
    }

    fn hint(&self) -> String {
        match nearest(self.name, self.known.iter().copied()) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("use one of {}", self.known.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_absent_but_not_unreadable() {
        let project = tempfile::tempdir().unwrap();
        assert!(project_layer(project.path()).unwrap().is_empty());
        std::os::unix::fs::symlink("moved.toml", project.path().join("ralph.toml")).unwrap();
        let failure = project_layer(project.path()).unwrap_err().to_string();
        assert!(
            failure.contains("ralph.toml: cannot read this file"),
            "{failure}"
        );
    }
}
