//! What minitest prints when it is verbose.

use super::test_results::{Status, TestResults};
use crate::regex;

#[derive(Debug, Default)]
pub struct Minitest {
    is_running: bool,
    /// A test whose verdict was pushed to a later line by its own output.
    pending: Option<String>,
}

impl Minitest {
    pub fn line(&mut self, line: &str, results: &mut TestResults) {
        if line.starts_with("# Running") || line.starts_with("Finished in ") {
            self.is_running = line.starts_with('#');
        }
        if !self.is_running {
            return;
        }
        // A spec's tests are numbered in the order of the file, which a new one would change.
        if let Some(found) = regex!(r"^(\S.*?#test_.*?) = ").captures(line) {
            self.pending = Some(regex!("#test_[0-9]{4}_").replace(&found[1], "#").into());
        }
        if let Some(found) = regex!(r"[0-9]+\.[0-9]+ s = (\S)$").captures(line)
            && let Some(name) = self.pending.take()
        {
            let status = match &found[1] {
                "." => Status::Passed,
                "S" => Status::Skipped,
                _ => Status::Failed,
            };
            results.record([name.as_str()], status);
        }
    }
}
