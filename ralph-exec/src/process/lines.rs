//! A pipe read line by line, however long its lines are.

use std::io::{self, PipeReader};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;

/// The rest of a longer line is dropped.
pub const MAX_LINE: usize = 1 << 20;

pub struct Lines {
    pipe: Option<BufReader<Receiver>>,
    line: Vec<u8>,
}

impl Lines {
    pub fn new(pipe: PipeReader) -> io::Result<Self> {
        Ok(Self {
            pipe: Some(BufReader::with_capacity(1 << 16, Receiver::from_owned_fd(pipe.into())?)),
            line: vec![],
        })
    }

    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    /// The next line, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            let pipe = self.pipe.as_mut()?;
            let chunk = pipe.fill_buf().await.unwrap_or_default();
            if chunk.is_empty() {
                self.pipe = None;
                return (!self.line.is_empty()).then(|| self.take());
            }
            let end = chunk.iter().position(|byte| *byte == b'\n');
            let length = end.unwrap_or(chunk.len());
            self.line.extend(&chunk[..length.min(MAX_LINE - self.line.len())]);
            pipe.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Some(self.take());
            }
        }
    }

    fn take(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned()
    }
}
