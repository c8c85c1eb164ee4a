//! A pipe read line by line, however long its lines are.

use std::io::{self, PipeReader};

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;

pub const MAX_LINE_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 1 << 16;

pub struct Lines {
    /// `None` once it has ended.
    pipe: Option<BufReader<Receiver>>,
    line: Vec<u8>,
    /// The rest of a longer line is dropped.
    pub max_bytes: usize,
}

impl Lines {
    pub fn new(pipe: PipeReader) -> io::Result<Self> {
        let receiver = Receiver::from_owned_fd(pipe.into())?;
        Ok(Self {
            pipe: Some(BufReader::with_capacity(BUFFER_BYTES, receiver)),
            line: vec![],
            max_bytes: MAX_LINE_BYTES,
        })
    }

    /// The next line, or `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            let pipe = self.pipe.as_mut()?;
            let chunk = match pipe.fill_buf().await {
                Ok([]) => return self.end(),
                Ok(chunk) => chunk,
                Err(error) => {
                    tracing::warn!(%error, "a program's output cannot be read to its end");
                    return self.end();
                }
            };
            let newline = chunk.iter().position(|byte| *byte == b'\n');
            let length = newline.unwrap_or(chunk.len());
            let room = self.max_bytes - self.line.len();
            self.line.extend(&chunk[..length.min(room)]);
            if newline.is_some() {
                pipe.consume(length + 1);
                return Some(self.take_line());
            }
            pipe.consume(length);
        }
    }

    /// The last line may lack its newline.
    fn end(&mut self) -> Option<String> {
        self.pipe = None;
        if self.line.is_empty() {
            return None;
        }
        Some(self.take_line())
    }

    fn take_line(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        String::from_utf8_lossy(&line).into_owned()
    }
}
