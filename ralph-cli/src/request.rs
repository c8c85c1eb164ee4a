//! How a run was asked for, kept in its folder so that later commands and restarts use the same
//! flags.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use ralph_core::files::write_atomically;
use ralph_exec::{Options, Run, RunRef};
use serde::{Deserialize, Serialize};

use crate::args::ExecArgs;
use crate::failure::{Failure, OrCannot, Result};
use crate::files::if_present;
use crate::format::shell_quote;
use crate::settings::{self, Settings};
use crate::terminal::print_warning;
use crate::{default_agent, workers};

const FILE_NAME: &str = "request.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub exec: ExecArgs,
    /// The command that resumes the run, as a person would type it.
    #[serde(rename = "again")]
    pub resume_command: String,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            exec: ExecArgs::default(),
            resume_command: "ralph exec".into(),
        }
    }
}

impl Request {
    /// The request that this process was started with, which the same command line resumes.
    pub fn as_typed(exec: ExecArgs) -> Self {
        let arguments = std::env::args_os()
            .skip(1)
            .map(|argument| argument.to_string_lossy().into_owned());
        Self {
            exec,
            resume_command: command_line(arguments),
        }
    }

    /// For running agents or checks, which must not happen without the run's limits and flags.
    pub fn load(run: &RunRef) -> Result<Self> {
        Ok(read(&run.folder.join(FILE_NAME))?.pinned_to(run))
    }

    /// For stopping a run, reporting on it and sending its messages, which must work whatever is
    /// broken.
    pub fn load_or_warn(run: &RunRef) -> Self {
        Self::load(run).unwrap_or_else(|failure| {
            print_warning(failure);
            Self::default().pinned_to(run)
        })
    }

    /// With the agent that Ralph finds, if none is chosen. A restart then takes the same.
    pub async fn with_agent(mut self, project: &Path) -> Result<Self> {
        let settings = settings::load(project, &self.exec.flags)?;
        if settings.agent.is_none() {
            match default_agent::choose(&settings).await {
                Ok(name) => self.exec.flags.agent = Some(name),
                Err(failure) if self.exec.dry_run => print_warning(failure),
                Err(failure) => return Err(failure),
            }
        }
        Ok(self)
    }

    /// Keeps a later change of the settings from making this the request for another run.
    fn pinned_to(mut self, run: &RunRef) -> Self {
        self.exec.flags.branch = Some(run.branch.clone());
        self.exec.flags.task_unit = run.task_unit;
        self
    }

    pub fn save(&self, run: &RunRef) -> Result<()> {
        let json = serde_json::json!(self).to_string();
        write_atomically(&run.folder.join(FILE_NAME), json).or_cannot("save the run's arguments")
    }

    /// Whether no supervisor has given a sign of life since the run's request was saved.
    pub fn is_unanswered(run: &RunRef) -> bool {
        let saved = fs::metadata(run.folder.join(FILE_NAME)).and_then(|file| file.modified());
        match (saved, run.heartbeat()) {
            (Ok(saved), Some(beat)) => Timestamp::try_from(saved).is_ok_and(|saved| saved > beat),
            (_, beat) => beat.is_none(),
        }
    }

    pub fn options(&self, settings: &Settings, project: &Path, plan: PathBuf) -> Result<Options> {
        let mut options = settings::run_options(settings, project, plan)?;
        options.only = self.exec.only.clone();
        options.optional = self.exec.optional;
        options.limits.mend = self.exec.mend;
        Ok(options)
    }

    /// The run's settings, as far as they can be read.
    pub fn usable_settings(&self, run: &RunRef) -> Settings {
        settings::load_usable(&run.project, &self.exec.flags)
    }

    /// Ends what the run still has on other machines, if it used any. No supervisor may be running it.
    pub async fn leave_workers(&self, run: &RunRef) {
        if run.is_on_workers()
            && let Err(failure) = workers::leave(run, &self.usable_settings(run)).await
        {
            print_warning(format!(
                "its jobs on the workers may go on, and its refs stay on `origin`: {failure}"
            ));
        }
    }

    /// Opens an earlier run with these arguments.
    pub async fn reopen(&self, run: &RunRef) -> Result<Run> {
        let settings = settings::load(&run.project, &self.exec.flags)?;
        let options = self.options(&settings, &run.project, run.plan.clone())?;
        Ok(Run::open(options).await?)
    }
}

/// The command is shown in logs and a URL can be a secret, so a `--wake` with one is left to fill
/// in.
fn command_line(arguments: impl IntoIterator<Item = String>) -> String {
    let mut words = vec!["ralph".to_owned()];
    let mut follows_wake = false;
    for argument in arguments {
        let has_url = argument.contains("://");
        let shown = if has_url && follows_wake {
            "CMD"
        } else if has_url && argument.starts_with("--wake=") {
            "--wake=CMD"
        } else {
            &argument
        };
        words.push(shell_quote(shown));
        follows_wake = argument == "--wake";
    }
    words.join(" ")
}

fn read(path: &Path) -> Result<Request> {
    let bytes = match if_present(fs::read(path)) {
        Ok(Some(bytes)) => bytes,
        // A run that was started through the library has no such file.
        Ok(None) => return Ok(Request::default()),
        Err(error) => return Err(unusable(path, &format!("cannot be read: {error}"))),
    };
    // The parser's own message is left out, because it can quote a `--wake` command's secret.
    serde_json::from_slice(&bytes).map_err(|_| unusable(path, "is damaged"))
}

fn unusable(path: &Path, problem: &str) -> Failure {
    Failure::new(format!(
        "the run's flags are not known, because {} {problem}. \
         Run `ralph exec` with them again, or delete the file to go on without them",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_stored(json: &str) -> Result<Request> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        fs::write(&path, json).unwrap();
        read(&path)
    }

    #[test]
    fn the_stored_spelling_is_read_and_written() {
        let stored = r#"{"exec":{"only":["T1"],"flags":{"max-cost":2.5,"planner-model":"opus"}},"again":"ralph exec a.md"}"#;
        let request = read_stored(stored).unwrap();
        assert_eq!(request.exec.only, ["T1"]);
        assert_eq!(request.exec.flags.max_cost, Some(2.5));
        assert_eq!(
            request.exec.flags.planner.planner_model.as_deref(),
            Some("opus")
        );
        assert_eq!(serde_json::json!(request)["again"], "ralph exec a.md");
    }

    #[test]
    fn the_resume_command_hides_a_wake_command_with_a_url() {
        for (typed, expected) in [
            (
                "exec 'my plan.md' --wake ./tell",
                "ralph exec 'my plan.md' --wake ./tell",
            ),
            (
                "exec --wake 'curl https://host/key'",
                "ralph exec --wake CMD",
            ),
            (
                "exec '--wake=curl https://host/key'",
                "ralph exec '--wake=CMD'",
            ),
        ] {
            assert_eq!(command_line(shlex::split(typed).unwrap()), expected);
        }
    }

    #[test]
    fn a_missing_file_means_no_flags() {
        let folder = tempfile::tempdir().unwrap();
        let request = read(&folder.path().join(FILE_NAME)).unwrap();
        assert_eq!(request.resume_command, "ralph exec");
    }

    #[test]
    fn a_damaged_file_is_an_error_that_quotes_none_of_it() {
        for stored in ["", "{", r#"{"exec":"secret-key","again":""}"#] {
            let failure = read_stored(stored).err().unwrap().to_string();
            assert!(failure.contains("request.json is damaged"), "{failure}");
            assert!(!failure.contains("secret-key"), "{failure}");
        }
    }
}
