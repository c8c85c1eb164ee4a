//! One confined shell command, and what it printed.

use std::process::Command;

use ralph_core::evidence::{CheckRun, Exit, Instrumented, Transcript};
use ralph_core::regex;
use ralph_core::text::{head, printable};
use tempfile::TempDir;
use tokio::runtime::Handle;

use super::Work;
use super::site::Site;
use crate::error::{Error, Result};
use crate::process::{Mark, Next, Process, Tail};
use crate::sandbox::Confinement;

const EXCERPT_BYTES: usize = 3000;

/// A confined command that has not been started.
pub struct Script {
    command: Command,
    mark: Mark,
    name: String,
    check: Instrumented,
}

/// A command whose sandbox has been started, and which waits to be let go.
pub struct Shell {
    process: Process,
    /// Its whole command line and environment.
    spelling: String,
    name: String,
    check: Instrumented,
}

/// A shell that was started for the next check in its slot, which is most often the same command again.
pub struct Spare {
    pub shell: Shell,
    pub temporary: TempDir,
}

impl Script {
    /// Starts it, unless `spare` is the very same command.
    pub fn start(self, spare: Option<Shell>) -> Result<Shell> {
        let Self { command, mark, name, check } = self;
        let spelling = format!("{command:?}");
        let ready = spare.filter(|spare| spare.spelling == spelling).map(|spare| spare.process);
        let process = ready.map_or_else(|| Process::start(command, Some(mark), true), Ok)?;
        Ok(Shell { process, spelling, name, check })
    }
}

impl Work<'_> {
    pub fn script(&self, site: &Site, confinement: &Confinement, name: &str, check: Instrumented) -> Script {
        let mut command = confinement.command("sh", &site.worktree.root);
        let script = format!("read -r _ && cd \"$1\" || exit; shift; {}", check.command);
        command
            .args(["-c", &script, "sh"])
            .arg(&site.worktree.project)
            .envs(site.env.iter().cloned())
            .env("RALPH_REPORTS", site.reports());
        command.envs([
            ("CI", "true"),
            ("NO_COLOR", "1"),
            ("CARGO_TERM_COLOR", "never"),
            ("CARGO_TERM_QUIET", "false"),
            ("CARGO_TERM_VERBOSE", "false"),
        ]);
        command.env_remove("RUST_TEST_NOCAPTURE");
        for (variable, options) in &check.options {
            command.env(
                variable,
                format!("{} {options}", std::env::var(variable).unwrap_or_default()).trim_start(),
            );
        }
        Script { command, mark: self.local.mark(), name: name.into(), check }
    }

    /// Lets the command go, and follows it to its end or its time limit.
    pub fn finish(&self, site: &Site, Shell { process, name, check, .. }: Shell) -> Result<CheckRun> {
        self.log.line(&format!("$ {name}"));
        let (mut transcript, mut excerpt) = (Transcript::default(), Excerpt::default());
        let exit = Handle::current().block_on(async {
            let mut process = process.feed("\n".into());
            let mut limit = std::pin::pin!(tokio::time::sleep(self.local.options.check_time));
            let stopped = loop {
                tokio::select! {
                    next = process.next() => match next {
                        Next::Exit(code) => return Ok(Exit::Code(code)),
                        Next::Stdout(line) | Next::Stderr(line) => {
                            let line = printable(&line);
                            transcript.line(&line);
                            excerpt.push(&line);
                            self.log.line(&line);
                        }
                    },
                    () = &mut limit => break Ok(Exit::TimedOut),
                    () = self.cancel.cancelled() => break Err(Error::Cancelled),
                }
            };
            process.stop(drop).await;
            stopped
        })?;
        let output =
            self.log.redact(&excerpt.text()).replace(&format!("{}/", site.worktree.project.display()), "");
        Ok(CheckRun {
            command: name,
            is_runner: check.is_runner,
            has_later_steps: check.has_later_steps,
            exit,
            results: transcript.finish(),
            output,
        })
    }
}

/// The part of a long output that explains a failure: from the first sign of one, and the end.
struct Excerpt {
    first_failure: String,
    rest: Tail,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self { first_failure: String::new(), rest: Tail::new(EXCERPT_BYTES) }
    }
}

impl Excerpt {
    fn push(&mut self, line: &str) {
        let starts = || {
            regex!(r"^\s*(failures:|error[:\[]|=+ (FAILURES|ERRORS)|--- FAIL|FAIL |✖ failing|not ok)")
                .is_match(line)
        };
        if self.first_failure.is_empty() && starts() {
            self.first_failure = ralph_core::text::tail(
                &std::mem::replace(&mut self.rest, Tail::new(EXCERPT_BYTES)).text(),
                400,
            ) + "\n";
        }
        if (1..EXCERPT_BYTES).contains(&self.first_failure.len()) {
            self.first_failure += &(head(line, EXCERPT_BYTES) + "\n");
        } else {
            self.rest.push(line);
        }
    }

    fn text(&self) -> String {
        (self.first_failure.clone() + &self.rest.text()).trim().into()
    }
}
