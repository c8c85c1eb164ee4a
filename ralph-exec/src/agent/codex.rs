//! Codex: its command line and its `--json` events.

use std::path::PathBuf;
use std::process::Command;

use async_trait::async_trait;
use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_core::text::{head, one_line, tail};
use ralph_core::{Usage, regex};
use serde::Deserialize;
use serde_json::json;

use super::program::{self, Dialect, Heard, Reader};
use super::{Ending, Launch, Reply};
use crate::error::{Error, Result};
use crate::machine::Session;
use crate::sandbox::under_home;

const LOG_IN: &str = "Run `codex login`, or set a valid CODEX_API_KEY";

pub(super) struct Codex;

/// The text of the user's codex settings.
pub(crate) fn config() -> String {
    let home = std::env::var_os("CODEX_HOME").map_or(under_home(".codex"), PathBuf::from);
    std::fs::read_to_string(home.join("config.toml")).unwrap_or_default()
}

#[async_trait]
impl Dialect for Codex {
    fn program(&self) -> &str {
        "codex"
    }

    fn command(&self, launch: &Launch, model: Option<&str>) -> Command {
        let confinement = launch.confinement;
        let mut command = Command::new("codex");
        command.args(["exec", "--json", "--disable", "unbounded_connection_retries"]);
        let settings = [
            r#"approval_policy="never""#.into(),
            // A login shell may reset PATH, and commands must find the tools that the checks find.
            "allow_login_shell=false".into(),
            format!("shell_environment_policy.exclude={}", json!(confinement.secrets)),
            format!("sandbox_workspace_write.network_access={}", !confinement.offline),
            "sandbox_workspace_write.exclude_slash_tmp=true".into(),
        ];
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        command.args(model.into_iter().flat_map(|model| ["-m", model]));
        if let Some(schema) = launch.schema {
            command
                .args(["--sandbox", "read-only", "--ephemeral", "--skip-git-repo-check", "--output-schema"])
                .arg(schema);
        } else if confinement.enabled {
            command.args(["--sandbox", "workspace-write"]);
            confinement.writable.iter().for_each(|folder| _ = command.arg("--add-dir").arg(folder));
        } else {
            command.args(["--sandbox", "danger-full-access"]);
        }
        command.args(launch.resume.into_iter().flat_map(|session| ["resume", &session.id])).arg("-");
        command
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<Stream>::default()
    }

    async fn preflight(&self, _: bool) -> Result<String> {
        let version = program::version("codex").await?;
        // `codex login status` knows nothing of keys in the environment, or of custom providers.
        let has_key = std::env::var_os("CODEX_API_KEY").is_some_and(|key| !key.is_empty());
        if has_key
            || regex!(r"(?m)^\s*model_provider\s*=").is_match(&config())
            || program::query("codex", &["login", "status"]).await?.succeeded()
        {
            return Ok(version);
        }
        Err(Error::unready("codex is not logged in", LOG_IN))
    }

    fn measures(&self) -> (bool, bool) {
        (true, false)
    }

    fn may_need(&self, secret: &str) -> bool {
        regex!("^(OPENAI|CODEX)_").is_match(secret) || config().contains(secret)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    r#type: String,
    thread_id: Option<String>,
    message: String,
    item: Item,
    error: Item,
    usage: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    r#type: String,
    text: String,
    message: String,
    command: String,
    aggregated_output: String,
    changes: Vec<FileChange>,
}

#[derive(Deserialize)]
struct FileChange {
    path: String,
}

/// Cached tokens are part of the input, and reasoning part of the output.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

#[derive(Default)]
struct Stream {
    thread: Option<String>,
    tokens: Option<u64>,
    message: String,
    ending: Option<Ending>,
}

impl Reader for Stream {
    fn line(&mut self, line: &str) -> Vec<Heard> {
        let Ok(line) = serde_json::from_str::<Line>(line) else { return vec![] };
        let item = line.item;
        match (line.r#type.as_str(), item.r#type.as_str()) {
            ("thread.started", _) => self.thread = line.thread_id,
            ("error", _) => return vec![Heard::Chatter(line.message)],
            ("item.started", "command_execution") => {
                return vec![Heard::Activity(format!("$ {}", item.command))];
            }
            ("item.completed", "command_execution") => {
                return vec![Heard::Activity(tail(item.aggregated_output.trim_end(), 2000))];
            }
            ("item.completed", "file_change") => {
                return item
                    .changes
                    .iter()
                    .map(|change| Heard::Activity(format!("edit {}", change.path)))
                    .collect();
            }
            ("item.completed", "reasoning") => return vec![Heard::Activity(item.text)],
            ("item.completed", "agent_message") => {
                self.message.clone_from(&item.text);
                return vec![Heard::Activity(item.text)];
            }
            ("item.completed", kind) if kind != "error" => return vec![Heard::Activity(kind.into())],
            ("turn.completed", _) => {
                (self.tokens, self.ending) = (
                    Some(line.usage.input_tokens.saturating_add(line.usage.output_tokens)),
                    Some(Ending::Done),
                );
            }
            ("turn.failed", _) => self.ending = Some(classify(&line.error.message, &ZonedDateTime::now())),
            _ => {}
        }
        vec![]
    }

    fn is_over(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self: Box<Self>, launch: &Launch) -> (Option<Ending>, Reply) {
        // On a resumed conversation the count covers both launches.
        let earlier = launch
            .resume
            .filter(|earlier| Some(&earlier.id) == self.thread.as_ref())
            .and_then(|earlier| earlier.spent.tokens);
        let usage = Usage::of_call(self.tokens.map(|total| total.saturating_sub(earlier.unwrap_or(0))), None);
        let session = self.thread.map(|id| Session { id, spent: Usage::of_call(self.tokens, None) });
        (self.ending, Reply { message: self.message, usage, session, ..Reply::default() })
    }
}

/// The final error carries no code, so its own words are all there is to go on.
pub(super) fn classify(error: &str, now: &ZonedDateTime) -> Ending {
    let said = head(&one_line(error), 400);
    let lower = said.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if mentions(&["usage limit"]) {
        Ending::UsageLimit { until: reset_time(error, now), message: said }
    } else if mentions(&[
        "status 401",
        "status 403",
        "refresh token",
        "sign in again",
        "missing environment variable",
    ]) {
        Ending::Fatal(format!("codex's login was refused: {said}. {LOG_IN}"))
    } else if mentions(&["quota exceeded", "out of credits", "status 402"]) {
        Ending::Fatal(format!("codex has no credit: {said} Add credit, or choose another `--agent`"))
    } else if lower.contains("model") && mentions(&["does not exist", "not supported", "model_not_found"]) {
        Ending::Fatal(format!("codex does not know the model: {said} Name another with `--agent-model`"))
    } else if mentions(&["context window"]) {
        Ending::Failed(said)
    } else if mentions(&[
        "429",
        "status 5",
        "high demand",
        "at capacity",
        "stream disconnected",
        "connection failed",
        "error sending request",
        "timed out",
        "timeout",
    ]) {
        Ending::Outage(said)
    } else {
        Ending::Fault(said)
    }
}

/// Reads `try again at 3:10 PM` or `at Jan 3rd, 2027 10:10 AM`, which are in local time.
fn reset_time(error: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let found = regex!(r"(?i)try again at (?:([a-z]{3} [0-9]+)[a-z]{2}, ([0-9]{4}) )?([0-9]+:[0-9]+ [AP]M)")
        .captures(error)?;
    let moment = match found.get(1) {
        Some(day) => {
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{} {} {}", day.as_str(), &found[2], &found[3]))
                .ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", &found[3]).ok()?),
    };
    // The seconds are cut off, so the reset can be up to a minute later.
    Some(moment.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp() + SignedDuration::from_mins(1))
}
