//! Any other agent program, described by its command line.

use std::process::Command;

use async_trait::async_trait;
use ralph_core::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::program::{Dialect, Heard, Reader};
use super::{Ending, Launch, Reply};
use crate::error::Result;
use crate::process::Tail;
use crate::sandbox::{Confinement, under_home};

/// A program that reads a prompt on stdin, edits the files in its working folder, and exits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Template {
    /// The program and its arguments. `{model}` stands for the chosen model; with none, that argument is left out.
    pub command: Vec<String>,
    /// Folders that it must write besides the worktree, such as `~/.myagent`.
    #[serde(default)]
    pub writable: Vec<String>,
    /// Whether it runs in Ralph's sandbox. Turn this off only for a program that has one of its own.
    #[serde(default = "confined_by_default")]
    pub sandbox: bool,
}

fn confined_by_default() -> bool {
    true
}

impl Template {
    /// These ask for approval in ways that nobody could answer, so Ralph's sandbox takes the place of their prompts.
    pub(super) fn preset(name: &str) -> Option<Self> {
        let (command, writable) = match name {
            "opencode" => (
                "opencode run --model={model}",
                ".local/share/opencode .local/state/opencode .cache/opencode .config/opencode",
            ),
            "gemini" => ("gemini --approval-mode=yolo --skip-trust --model={model}", ".gemini"),
            _ => return None,
        };
        let words = |text: &str| text.split(' ').map(String::from).collect();
        Some(Self { command: words(command), writable: words(writable), sandbox: true })
    }
}

#[async_trait]
impl Dialect for Template {
    fn program(&self) -> &str {
        self.command.first().map_or("", String::as_str)
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Command {
        let own: Vec<_> = self.writable.iter().map(|path| under_home(path)).collect();
        own.iter().for_each(|folder| _ = std::fs::create_dir_all(folder));
        // Resolved here, so that a relative path means the user's file and not the worktree's copy of it.
        let program = which::which(self.program()).unwrap_or_else(|_| self.program().into());
        let base = launch.confinement.clone();
        // The program itself needs its key and its service, so neither can be kept from its commands.
        let confinement = Confinement {
            enabled: base.enabled && self.sandbox,
            offline: false,
            secrets: base
                .secrets
                .into_iter()
                .filter(|name| name.starts_with("RALPH_") || name == "SSH_AUTH_SOCK")
                .collect(),
            writable: [base.writable, own].concat(),
            needed: [base.needed, vec![program.clone()]].concat(),
            hidden: base.hidden,
        };
        let mut command = confinement.command(&program.to_string_lossy(), launch.folder);
        let mut args: Vec<String> = vec![];
        for arg in self.command.iter().skip(1) {
            match model {
                Some(model) => args.push(arg.replace("{model}", model)),
                None if arg == "{model}" => drop(args.pop_if(|flag| flag.starts_with('-'))),
                None if arg.contains("{model}") => {}
                None => args.push(arg.clone()),
            }
        }
        command.args(args).env("PWD", launch.folder);
        command
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(Plain(Tail::new(8000)))
    }

    async fn preflight(&self, _: bool) -> Result<String> {
        Ok(if self.sandbox { "" } else { "(outside Ralph's sandbox)" }.into())
    }

    fn measures(&self) -> (bool, bool) {
        (false, false)
    }

    fn may_need(&self, secret: &str) -> bool {
        ralph_core::regex!("_API_KEY$|^(ANTHROPIC|CLAUDE_CODE|CODEX|OPENAI|GEMINI|GOOGLE)_").is_match(secret)
    }
}

struct Plain(Tail);

impl Reader for Plain {
    fn line(&mut self, line: &str) -> Vec<Heard> {
        self.0.push(line);
        vec![Heard::Activity(line.into())]
    }

    fn is_over(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>, _: &Launch) -> (Option<Ending>, Reply) {
        (None, Reply { message: self.0.text(), usage: Usage::of_call(None, None), ..Reply::default() })
    }
}
