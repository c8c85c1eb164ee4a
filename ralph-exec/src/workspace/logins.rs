//! The user's logins to package registries.

use ralph_core::{ecosystem, regex};

use crate::os::sandbox::home::{self, Entry};
use crate::os::sandbox::tool_settings::ToolSettings;
use crate::os::sandbox::{matches_any, own_variables};
use crate::os::secrets::seems_secret;
use crate::os::{Access, Confinement};

/// Only a package manager gets them, and only while it runs none of the project's code.
#[derive(Default)]
pub struct Logins {
    /// By their usual paths in the home folder.
    files: Vec<&'static str>,
    variables: Vec<String>,
    /// Those that stand in the tools' settings.
    pub values: Vec<String>,
}

impl Logins {
    pub fn of_user() -> Self {
        let mut logins = Self::default();
        for (path, settings) in ToolSettings::of_user() {
            if !settings.logins.is_empty() {
                logins.files.push(path);
            }
            for login in settings.logins {
                match regex!(r"\$\{(env\.)?(\w+)").captures(&login) {
                    Some(variable) => logins.variables.push(variable[2].into()),
                    None => logins.values.push(login),
                }
            }
        }
        let mut files = ecosystem::home(|home| home.logins);
        files.retain(|path| home::of_user(path).is_file());
        logins.files.extend(files);

        let of_tools = ecosystem::home(|home| home.variables);
        for (name, value) in own_variables() {
            if matches_any(&of_tools, &name) && seems_secret(&name, &value) {
                logins.variables.push(name);
            }
        }
        logins
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.variables.is_empty()
    }

    pub fn give_to(&self, confinement: &mut Confinement) {
        for path in &self.files {
            let users = home::of_user(path);
            confinement.allow(&users, Access::Read);
            confinement.home_contents.put(path, Entry::Link(users));
        }
        confinement.passed.extend(self.variables.iter().cloned());
    }

    /// What to tell the user if this output of a failed command asks for a login.
    pub fn wall_in(&self, output: &str) -> Option<String> {
        let is_refused = regex!(r"(?i)\bE?40[13]\b|unauthori[sz]ed|ENEEDAUTH").is_match(output);
        let files = self.files.iter().map(|path| format!("~/{path}"));
        let places: Vec<String> = files.chain(self.variables.iter().cloned()).collect();
        (is_refused && !self.is_empty()).then(|| {
            format!(
                "The logins in {} are kept from install scripts. Fetch the dependencies in your \
                 checkout first, or show them with `read` or `pass-env` in ralph.toml",
                places.join(", ")
            )
        })
    }
}
