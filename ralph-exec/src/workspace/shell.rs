//! One confined shell command, and what it printed.

use std::process::Command;
use std::time::Duration;

use ralph_core::checks::Instrumented;
use ralph_core::regex;
use ralph_core::results::{CheckRun, Exit, Transcript};
use ralph_core::text::{head, tail};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::prepared::{PreparedWorktree, new_value};
use crate::error::{Error, Result};
use crate::os::process::{Output, Process, ProcessMark, Streams, Tail};
use crate::os::sandbox::walls_in;
use crate::store::Log;

const EXCERPT_BYTES: usize = 3000;
/// How much is kept of what comes just before the first sign of a failure.
const LEAD_IN_BYTES: usize = 400;

/// Runs the checks and the set-up command of one job.
#[derive(Clone, Copy)]
pub struct Shell<'a> {
    pub run_id: &'a str,
    pub time_limit: Duration,
    pub log: &'a Log,
    pub cancel: &'a CancellationToken,
}

impl Shell<'_> {
    /// Runs `script` to its end or its time limit. `name` is the command as the user gave it.
    pub fn run(
        &self,
        place: &PreparedWorktree,
        name: &str,
        script: &Instrumented,
    ) -> Result<CheckRun> {
        self.log.line(&format!("$ {name}"));
        let command = command(place, script)?;
        let mut transcript = Transcript::default();
        let mut excerpt = Excerpt::new();
        let exit = Handle::current().block_on(self.follow(command, |line| {
            transcript.line(line);
            excerpt.push(line);
            self.log.line(line);
        }))?;
        let project = format!("{}/", place.worktree.project.display());
        let output = excerpt.text().replace(&project, "");
        let mut run = CheckRun {
            command: name.into(),
            is_runner: script.is_runner,
            is_failed_set_up: false,
            exit,
            results: transcript.finish(),
            output,
            walls: vec![],
            failed_services: vec![],
        };
        if exit != Exit::Code(0) {
            for wall in walls_in(&run.output, &place.confinement) {
                self.log.line(&wall);
                run.add_wall(wall);
            }
        }
        Ok(run)
    }

    async fn follow(&self, command: Command, mut hear: impl FnMut(&str)) -> Result<Exit> {
        let mark = ProcessMark::new(self.run_id);
        let mut process = Process::start(command, None, Some(mark), Streams::Merged)?;
        let mut time_limit = std::pin::pin!(tokio::time::sleep(self.time_limit));
        let stopped = loop {
            tokio::select! {
                output = process.next() => match output {
                    Output::Exit(code) => return Ok(Exit::Code(code)),
                    Output::Stdout(line) | Output::Stderr(line) => hear(&self.log.redact(&line)),
                },
                () = &mut time_limit => break Ok(Exit::TimedOut),
                () = self.cancel.cancelled() => break Err(Error::Cancelled),
            }
        };
        process.stop(|_| {}).await;
        stopped
    }
}

pub(super) fn command(place: &PreparedWorktree, script: &Instrumented) -> Result<Command> {
    // The shell itself enters the project's folder, which code under test may have removed.
    let code = format!("cd \"$1\" || exit; shift; {}", script.command);
    let mut command = place.confinement.command("sh", &place.worktree.root);
    command
        .args(["-c", &code, "sh"])
        .arg(&place.worktree.project)
        .envs(place.env.iter().cloned())
        .env("RALPH_REPORTS", place.reports());
    let mut own = place.confinement.variables();
    own.extend(place.env.iter().cloned());
    for variable in script.variables.iter().cloned() {
        match new_value(variable, &own)? {
            (name, Some(value)) => {
                command.env(name, &value);
                own.insert(name.into(), value);
            }
            (name, None) => {
                command.env_remove(name);
            }
        }
    }
    Ok(command)
}

/// The part of a long output that explains a failure: from the first sign of one, and the end.
struct Excerpt {
    first_failure: Option<String>,
    rest: Tail,
}

impl Excerpt {
    fn new() -> Self {
        Self {
            first_failure: None,
            rest: Tail::new(EXCERPT_BYTES),
        }
    }

    fn push(&mut self, line: &str) {
        let sign_of_failure = regex!(
            r"^\s*(failures:|error[:\[]|=+ (FAILURES|ERRORS)|--- FAIL|FAIL |✖ failing|not ok)"
        );
        if self.first_failure.is_none() && sign_of_failure.is_match(line) {
            self.first_failure = Some(tail(&self.rest.text(), LEAD_IN_BYTES) + "\n");
            self.rest = Tail::new(EXCERPT_BYTES);
        }
        match &mut self.first_failure {
            Some(failure) if failure.len() < EXCERPT_BYTES => {
                failure.push_str(&head(line, EXCERPT_BYTES));
                failure.push('\n');
            }
            _ => self.rest.push(line),
        }
    }

    fn text(&self) -> String {
        let first_failure = self.first_failure.as_deref().unwrap_or("");
        format!("{first_failure}{}", self.rest.text()).trim().into()
    }
}
