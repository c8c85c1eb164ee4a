//! Git commands that stay running.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use super::Git;
use crate::error::{At, Result};

/// A git command that answers request after request, which saves starting one for each.
pub struct Server {
    args: &'static [&'static str],
    running: Mutex<Option<(Child, BufReader<ChildStdout>)>>,
}

impl Server {
    pub fn new(args: &'static [&'static str]) -> Self {
        Self { args, running: Mutex::new(None) }
    }

    /// Sends `request`, and gives `read` the first line of the answer and the rest to read.
    pub fn ask<T>(
        &self,
        git: &Git,
        request: &[u8],
        read: impl FnOnce(String, &mut BufReader<ChildStdout>) -> io::Result<T>,
    ) -> Result<T> {
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut child, mut answers) = match running.take() {
            Some(running) => running,
            None => {
                let mut command = git.command(self.args);
                let mut child = command
                    .process_group(0)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::piped())
                    .spawn()
                    .at("git")?;
                let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
                (child, answers)
            }
        };
        let mut header = String::new();
        let sent = child.stdin.as_mut().expect("stdin is piped").write_all(request);
        if sent.and_then(|()| answers.read_line(&mut header)).unwrap_or(0) == 0 {
            return Err(super::failure(self.args, &child.wait_with_output().at("git")?));
        }
        let answer = read(header.trim_end().into(), &mut answers).at("git")?;
        *running = Some((child, answers));
        Ok(answer)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((mut child, _)) = self.running.get_mut().ok().and_then(Option::take) {
            _ = child.wait();
        }
    }
}
