//! The places that a message can go.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use ralph_core::regex;
use ralph_core::text::stable_hash;
use serde_json::json;

use super::failure::DeliveryFailure;
use super::mirror::Mirror;
use super::wake::Wake;
use super::webhook::{Webhook, text_for_openclaw};
use crate::error::Result;
use crate::os::process;

const DELIVERY_TIME: Duration = Duration::from_secs(30);
const DESKTOP_TIME: Duration = Duration::from_secs(2);

/// Somewhere to send messages. Its `Debug` and `Display` never show a webhook's path or a command's
/// arguments, which may be secrets.
#[derive(Clone)]
pub struct Sink(Target);

impl PartialEq for Sink {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Sink {}

#[derive(Clone)]
enum Target {
    Shell(String),
    Webhook(Webhook),
    OpenClaw,
    Desktop,
    Mirror(Arc<dyn Mirror>),
}

impl Sink {
    /// A shell command, which gets the message on stdin as one line of JSON.
    pub fn command(command: impl Into<String>) -> Self {
        Self(Target::Shell(command.into()))
    }

    /// A notice on the desktop, where there is one.
    pub fn desktop() -> Self {
        Self(Target::Desktop)
    }

    /// The `openclaw` program.
    pub fn openclaw() -> Self {
        Self(Target::OpenClaw)
    }

    /// A URL. Its format follows from its host, or from `slack+`, `discord+`, `ntfy+` or
    /// `openclaw+` before it.
    pub fn webhook(url: &str) -> Result<Self> {
        Ok(Self(Target::Webhook(Webhook::parse(url)?)))
    }

    pub(crate) fn mirror(mirror: impl Mirror + 'static) -> Self {
        Self(Target::Mirror(Arc::new(mirror)))
    }

    pub(super) fn as_mirror(&self) -> Option<&dyn Mirror> {
        match &self.0 {
            Target::Mirror(mirror) => Some(&**mirror),
            _ => None,
        }
    }

    /// Names this sink on disk without revealing it. Waiting messages are found by it, so it must
    /// stay the same in every version.
    pub(super) fn key(&self) -> String {
        let whole = match &self.0 {
            Target::Shell(command) => format!("command `{command}`"),
            Target::Webhook(webhook) => webhook.url.to_string(),
            Target::OpenClaw => "openclaw".into(),
            Target::Desktop => "desktop notice".into(),
            Target::Mirror(mirror) => mirror.name().into(),
        };
        format!("{:016x}", stable_hash(whole))
    }

    /// Sends one message. A command runs in `folder`. The error says why not.
    pub async fn deliver(&self, wake: &Wake, folder: &Path) -> Result<(), String> {
        let delivered = self.try_delivery(wake, folder).await;
        delivered.map_err(|failure| failure.cause)
    }

    pub(super) async fn try_delivery(
        &self,
        wake: &Wake,
        folder: &Path,
    ) -> Result<(), DeliveryFailure> {
        match &self.0 {
            Target::Webhook(webhook) => webhook.deliver(wake, DELIVERY_TIME).await,
            Target::Shell(code) => {
                let mut command = Command::new("sh");
                command.args(["-c", code]);
                let input = format!("{}\n", json!(wake));
                run(command, folder, Some(input), DELIVERY_TIME).await
            }
            Target::OpenClaw => {
                let mut command = Command::new("openclaw");
                command.args(["system", "event", "--mode", "now"]);
                command.args(["--text", &text_for_openclaw(wake)]);
                run(command, folder, None, DELIVERY_TIME).await
            }
            Target::Desktop => run(desktop_notice(&wake.text()), folder, None, DESKTOP_TIME).await,
            Target::Mirror(mirror) => mirror.update(folder).await,
        }
    }

    /// Whether a failure is not worth trying again or reporting: many machines have no desktop.
    pub fn is_best_effort(&self) -> bool {
        matches!(self.0, Target::Desktop)
    }
}

/// The text is an argument, and never part of a script.
fn desktop_notice(text: &str) -> Command {
    if cfg!(target_os = "macos") {
        let show = r#"display notification (item 1 of argv) with title "Ralph""#;
        let mut command = Command::new("osascript");
        command.args(["-e", "on run argv", "-e", show, "-e", "end run", text]);
        command
    } else {
        let mut command = Command::new("notify-send");
        command.args(["--", "Ralph", text]);
        command
    }
}

async fn run(
    mut command: Command,
    folder: &Path,
    input: Option<String>,
    time_limit: Duration,
) -> Result<(), DeliveryFailure> {
    // The project may have been moved, which is all the more reason to tell the user.
    let existing = folder.ancestors().find(|folder| folder.is_dir());
    command.current_dir(existing.unwrap_or(folder));
    let ran = process::capture(command, input, time_limit).await;
    let ran = ran.map_err(|error| error.to_string())?;
    if ran.succeeded() {
        return Ok(());
    }
    // Programs such as curl repeat the URL that they failed on, which may be a secret.
    let complaint = ran.complaint();
    let cause = regex!(r"\S+://\S+").replace_all(&complaint, "[a URL]");
    Err(cause.into_owned().into())
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Target::Shell(command) => {
                let mut words = command.split_whitespace();
                let program = words.find(|word| !word.contains(['=', ':'])).unwrap_or("");
                if program == command {
                    write!(f, "command `{program}`")
                } else {
                    write!(f, "command `{program} …`")
                }
            }
            Target::Webhook(webhook) => webhook.fmt(f),
            Target::OpenClaw => f.write_str("openclaw"),
            Target::Desktop => f.write_str("desktop notice"),
            Target::Mirror(mirror) => f.write_str(mirror.name()),
        }
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
