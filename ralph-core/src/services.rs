//! Programs that run beside the checks and the agents of a worktree, such as a database.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::regex;

/// They take their ports from the worktree's twenty, and leave half for the tests.
pub const MAX_SERVICES: usize = 10;

/// A command that listens on a port for as long as it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// A word such as `db`. Every command finds its port in `RALPH_PORT_DB`.
    pub name: String,
    /// A shell command that listens on `$PORT`, and stays in the foreground.
    pub command: String,
    /// A shell command that exits with 0 once it can be used. If empty, an open port is enough.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub ready: String,
}

impl Service {
    /// The variable that holds its port.
    pub fn port_variable(&self) -> String {
        format!("RALPH_PORT_{}", self.name.to_uppercase())
    }
}

/// A service that did not start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the service `{name}` {cause}")]
pub struct ServiceFailure {
    /// Its name.
    pub name: String,
    /// What happened, as in "exited with status 1".
    pub cause: String,
    /// The end of what it printed.
    pub output: String,
}

/// Why these services cannot be started together, if they cannot.
pub fn fault_in(services: &[Service]) -> Option<String> {
    if services.len() > MAX_SERVICES {
        return Some(format!("there may be {MAX_SERVICES} services at most"));
    }
    for (index, Service { name, command, .. }) in services.iter().enumerate() {
        if !regex!("^[a-z][a-z0-9_]{0,39}$").is_match(name) {
            return Some(format!(
                "the name of the service {name:?} must be one word in lower case"
            ));
        }
        // `RALPH_PORT_FIRST` and `RALPH_PORT_LAST` are the ends of the worktree's range.
        if name == "first" || name == "last" {
            return Some(format!(
                "no service may be called `{name}`, since Ralph uses its variable"
            ));
        }
        if services[..index].iter().any(|other| other.name == *name) {
            return Some(format!("the name of the service `{name}` is taken"));
        }
        if command.trim().is_empty() {
            return Some(format!("the service `{name}` has no command"));
        }
    }
    None
}
