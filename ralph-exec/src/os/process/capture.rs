//! Running a short command to its end.

use std::process::Command;
use std::time::Duration;

use ralph_core::text::{one_line, tail};

use super::child::{Output, Process, Streams};
use super::tail::Tail;
use crate::error::Result;

const KEPT_BYTES: usize = 16_000;

/// What a short command printed.
pub struct Captured {
    /// `None` if it ran out of time.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// Why it failed, on one line.
    pub fn complaint(&self) -> String {
        let Some(code) = self.code else {
            return "it ran out of time".into();
        };
        for stream in [&self.stderr, &self.stdout] {
            if !stream.trim().is_empty() {
                return one_line(&tail(stream, 400));
            }
        }
        format!("exit status {code}")
    }
}

/// Runs a command to its end or to `limit`, and keeps the end of what it prints.
pub async fn capture(command: Command, input: Option<String>, limit: Duration) -> Result<Captured> {
    let mut process = Process::start(command, input, None, Streams::Apart)?;
    let mut stdout = Tail::new(KEPT_BYTES);
    let mut stderr = Tail::new(KEPT_BYTES);
    let read = async {
        loop {
            match process.next().await {
                Output::Stdout(line) => stdout.push(&line),
                Output::Stderr(line) => stderr.push(&line),
                Output::Exit(code) => return code,
            }
        }
    };
    let code = tokio::time::timeout(limit, read).await.ok();
    Ok(Captured {
        code,
        stdout: stdout.text(),
        stderr: stderr.text(),
    })
}
