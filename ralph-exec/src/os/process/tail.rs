//! The last lines of a stream, within a size.

use ralph_core::text::{printable, tail};

pub struct Tail {
    text: String,
    max_bytes: usize,
}

impl Tail {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            text: String::new(),
            max_bytes,
        }
    }

    pub fn push(&mut self, line: &str) {
        self.text += &tail(line, self.max_bytes);
        self.text.push('\n');
        // Cutting copies the text, so it is done only now and then.
        if self.text.len() > 4 * self.max_bytes {
            self.text = tail(&self.text, self.max_bytes);
        }
    }

    pub fn text(&self) -> String {
        printable(&tail(&self.text, self.max_bytes))
    }
}
