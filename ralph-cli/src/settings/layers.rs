//! A setting comes from a flag, then a `RALPH_*` variable, then `ralph.toml`, then the user's own file.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use ralph_core::{Diagnostic, files, nearest, regex};
use ralph_exec::wake::Sink;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Settings, trust};
use crate::args::Flags;
use crate::failure::{Doing, Failure, Result};

pub type Layer = Map<String, Value>;

impl Settings {
    /// The settings for a command that may run what they name.
    pub fn load(project: &Path, flags: &Flags) -> Result<Self> {
        let own = project_layer(project)?;
        trust::require(project, &own)?;
        Self::with_layer(own, flags)
    }

    /// The settings for a command that runs nothing.
    pub fn peek(project: &Path, flags: &Flags) -> Result<Self> {
        Self::with_layer(project_layer(project)?, flags)
    }

    /// The sinks of every layer that can be read, since a broken file is one of the things that they must report.
    pub fn usable_sinks(project: &Path, flags: &Flags) -> Vec<Sink> {
        let own = project_layer(project).and_then(|own| trust::require(project, &own).map(|()| own));
        let layers = [user_layer(), own, environment()].map(Result::unwrap_or_default);
        Self::merged(layers, flags).unwrap_or_default().each_sink().flatten().collect()
    }

    fn with_layer(project: Layer, flags: &Flags) -> Result<Self> {
        Self::merged([user_layer()?, project, environment()?], flags)
    }

    fn merged(layers: [Layer; 3], flags: &Flags) -> Result<Self> {
        let flags = json!(flags).as_object().cloned().unwrap_or_default();
        let mut merged = Layer::new();
        for (name, value) in layers.into_iter().flatten().chain(flags).filter(|(_, value)| !value.is_null()) {
            match (merged.get_mut(&name), value) {
                (Some(Value::Object(earlier)), Value::Object(more)) => earlier.extend(more),
                (_, value) => drop(merged.insert(name, value)),
            }
        }
        Self::deserialize(merged).doing("use the settings")
    }

    pub fn schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }
}

fn user_file() -> PathBuf {
    etcetera::choose_base_strategy()
        .map(|base| base.config_dir())
        .unwrap_or_default()
        .join("ralph/config.toml")
}

pub fn user_layer() -> Result<Layer> {
    file_layer(&user_file())
}

pub fn project_layer(project: &Path) -> Result<Layer> {
    let path = project.join("ralph.toml");
    let layer = file_layer(&path)?;
    if layer.contains_key("planner-url") {
        let hint = format!(
            "a repository must not choose where your key goes; set it in {} or as RALPH_PLANNER_URL",
            user_file().display()
        );
        return Err(Diagnostic::new(path, "`planner-url` is not allowed here", hint).into());
    }
    Ok(layer)
}

fn file_layer(path: &Path) -> Result<Layer> {
    if !path.exists() {
        return Ok(Layer::new());
    }
    let text = files::read_text(path)?;
    let read = toml::from_str::<Settings>(&text).and_then(|_| toml::from_str(&text));
    read.map_err(|error| {
        let line =
            error.span().map(|span| text[..text.floor_char_boundary(span.start)].matches('\n').count() + 1);
        let (message, hint) = explain(error.message());
        Diagnostic { line, ..Diagnostic::new(path, message, hint) }.into()
    })
}

fn explain(error: &str) -> (String, String) {
    let quoted: Vec<&str> = error.split('`').skip(1).step_by(2).collect();
    match (quoted.split_first(), regex!("^unknown (field|variant)").captures(error)) {
        (Some((unknown, known)), Some(kind)) => {
            let hint = nearest(unknown, known.iter().copied()).map_or(format!("use one of {}", known.join(", ")), |name| format!("did you mean `{name}`?"));
            (format!("there is no {} `{unknown}`", if &kind[1] == "field" { "setting" } else { "value" }), hint)
        }
        _ if error.contains("expected a sequence") => (error.into(), "write a list, as in [\"one\", \"two\"]".into()),
        _ => (error.into(), "text goes in straight quotes and a number in none, as in heartbeat = \"6m\" or jobs = 2; `ralph schema` has each type".into()),
    }
}

/// Reads each variable as the first kind of value that its setting accepts.
fn environment() -> Result<Layer> {
    let mut layer = Layer::new();
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    for (variable, text) in variables.filter(|(_, text)| !text.is_empty()) {
        let Some(name) = variable.strip_prefix("RALPH_").map(|name| name.to_lowercase().replace('_', "-"))
        else {
            continue;
        };
        let name = if name == "check" { "checks".into() } else { name };
        let switch = [(true, ["on", "yes", "1", "true"]), (false, ["off", "no", "0", "false"])]
            .into_iter()
            .find(|(_, words)| words.contains(&text.to_lowercase().as_str()));
        let readings = [
            Some(json!(text)),
            serde_json::from_str(&text).ok(),
            switch.map(|(on, _)| json!(on)),
            Some(text.lines().collect()),
        ];
        let tried: Vec<_> = readings
            .into_iter()
            .flatten()
            .map(|value| Settings::deserialize(json!({&name: &value})).map(|_| value))
            .collect();
        match tried
            .iter()
            .flatten()
            .next()
            .ok_or_else(|| tried[0].as_ref().err().map(ToString::to_string).unwrap_or_default())
        {
            Ok(value) => drop(layer.insert(name, value.clone())),
            // Ralph gives agents variables of its own, and other tools use the prefix too.
            Err(error) if error.starts_with("unknown field") => {}
            Err(error) => {
                return Err(Failure::new(format!("{variable} is not valid: {error}. Mend or unset it")));
            }
        }
    }
    Ok(layer)
}
