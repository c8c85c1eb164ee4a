//! Putting the settings together from all their sources.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::flags::Flags;
use super::layer::{self, Layer};
use super::schema::Settings;
use super::{environment, files, trust};
use crate::failure::{OrCannot, Result};
use crate::terminal::print_warning;

/// The settings for a command that may run what they name, for which `ralph.toml` must be trusted.
pub fn load(project: &Path, flags: &Flags) -> Result<Settings> {
    load_with(trusted_project_layer(project)?, flags)
}

/// The settings for a command that runs nothing that they name.
pub fn load_without_trust(project: &Path, flags: &Flags) -> Result<Settings> {
    load_with(files::project_layer(project)?, flags)
}

/// The settings that hold whatever the project is.
#[cfg(feature = "temporal")]
pub fn load_outside_project(flags: &Flags) -> Result<Settings> {
    load_with(Layer::new(), flags)
}

/// The settings of every source that can be read, with a warning for each that cannot.
///
/// This does not fail, because broken settings are among the things that a message must report.
pub fn load_usable(project: &Path, flags: &Flags) -> Settings {
    let sources = [
        ("your config.toml", files::user_layer()),
        ("ralph.toml", trusted_project_layer(project)),
        ("the RALPH_* variables", environment::layer()),
    ];
    let mut layers = Vec::new();
    for (source, layer) in sources {
        match layer {
            Ok(layer) => layers.push(layer),
            Err(_) => warn_of_unusable(source, project),
        }
    }
    layers.push(flags_layer(flags));
    Settings::deserialize(layer::merge(layers)).unwrap_or_else(|_| {
        warn_of_unusable("the settings", project);
        Settings::default()
    })
}

/// The cause is left out: it can quote a webhook's URL, and this often ends up in a log.
fn warn_of_unusable(source: &str, project: &Path) {
    print_warning(format!(
        "{source} cannot be used, so messages go only to the places named elsewhere. \
         Run `ralph doctor` in {} to see why",
        project.display()
    ));
}

fn load_with(project_layer: Layer, flags: &Flags) -> Result<Settings> {
    let merged = layer::merge([
        files::user_layer()?,
        project_layer,
        environment::layer()?,
        flags_layer(flags),
    ]);
    Settings::deserialize(merged).or_cannot("use the settings")
}

fn trusted_project_layer(project: &Path) -> Result<Layer> {
    let layer = files::project_layer(project)?;
    trust::require(project, &layer)?;
    Ok(layer)
}

fn flags_layer(flags: &Flags) -> Layer {
    match json!(flags) {
        Value::Object(layer) => layer,
        _ => unreachable!("a struct serializes as an object"),
    }
}
