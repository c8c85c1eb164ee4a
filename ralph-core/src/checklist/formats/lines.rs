//! From byte offsets to lines.

/// Where each line of a text starts. A line ends in `\n`, `\r\n` or a lone `\r`.
pub struct LineIndex {
    starts: Vec<usize>,
}

impl LineIndex {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let mut starts = vec![0];
        for (offset, byte) in bytes.iter().enumerate() {
            let is_lone_return = *byte == b'\r' && bytes.get(offset + 1) != Some(&b'\n');
            if *byte == b'\n' || is_lone_return {
                starts.push(offset + 1);
            }
        }
        Self { starts }
    }

    /// The number, from 1, of the line that holds `offset`.
    pub fn number(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    /// The start of the line that holds `offset`.
    pub fn line_start(&self, offset: usize) -> usize {
        self.starts[self.number(offset) - 1]
    }

    /// How many bytes into its line `offset` is.
    pub fn column(&self, offset: usize) -> usize {
        offset - self.line_start(offset)
    }

    /// The starts of the lines that begin at `offset` or later.
    pub fn starts_from(&self, offset: usize) -> &[usize] {
        let first = self.starts.partition_point(|start| *start < offset);
        &self.starts[first..]
    }
}
